//! AMD GPU machine code on the CPU: decoder, disassembler and vectorised executor.
//!
//! A device describes a dispatch in a [`Launch`], hands runs of its workgroups to a
//! [`ComputeUnit`], and calls [`ComputeUnit::run`] until it says [`Stop::Finished`]. The code sees
//! nothing but the [`Memory`] it is given. [`Instruction`] decodes and prints machine code.

#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod fault;
mod launch;
mod memory;
mod stub;

pub use fault::{Access, Fault, FaultKind, OutOfMemory, Space};
pub use launch::{Launch, LaunchError, WaveSize};
pub use memory::{Memory, Region};
pub use stub::{CodeCache, ComputeUnit, DecodeError, Instruction, Stop};
