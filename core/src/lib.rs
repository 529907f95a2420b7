//! Queues, signals, memory, code loading and clocks for AMD GPUs, without an OS.

#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]
#![cfg_attr(test, allow(clippy::disallowed_methods, clippy::disallowed_macros))]

extern crate alloc;
#[cfg(any(test, loom))]
extern crate std;

pub mod abi;
mod error;
mod fault;
pub mod heap;
pub mod loader;
pub mod platform;
pub mod sync;
mod text;

pub use error::{Error, Result};
pub use fault::{Access, Fault, FaultKind};
pub use text::Text;
