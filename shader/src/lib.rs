//! AMD GPU machine code on the CPU: decoder, disassembler and vectorised executor.
//!
//! A device describes a dispatch in a [`Launch`], hands runs of its workgroups to a
//! [`ComputeUnit`], and calls [`ComputeUnit::run`] until it says [`Stop::Finished`]. The code sees
//! nothing but the [`Memory`] it is given. [`Instruction`] decodes and prints machine code.
//!
//! # Inside
//!
//! | Module | Its job |
//! |---|---|
//! | `table` | Describes each instruction once: number, name, operand types and meaning |
//! | `math` | The arithmetic that the table's longer entries call |
//! | `isa` | Decodes and prints instructions |
//! | `translate` | Turns each basic block, once, into steps with their operands resolved |
//! | `exec` | The steps. Each one serves many waves at a time |
//! | `simd` | Compiles the steps for each of the host's vector instruction sets |
//! | `unit` | Starts workgroups, and keeps their waves together and fairly scheduled |

#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod exec;
mod fault;
mod heap;
mod isa;
mod launch;
mod math;
mod memory;
mod mode;
mod simd;
mod table;
mod translate;
mod unit;

pub use fault::{Access, Fault, FaultKind, OutOfMemory, Space};
pub use isa::{DecodeError, Instruction};
pub use launch::{Launch, LaunchError, WaveSize};
pub use memory::{Memory, Region};
pub use simd::Simd;
pub use translate::CodeCache;
pub use unit::{ComputeUnit, Stop};
