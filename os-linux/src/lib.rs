//! Runs AMD GPU kernels on Linux without ROCm. This is the one crate that a native program needs.
//!
//! [`open`] gives a [`Device`]: the first AMD GPU, driven through `/dev/kfd`, or the software GPU
//! on a machine without one. [`select`] leaves the choice and the contexts to the caller. All the
//! rest is the core's API, re-exported.

mod choice;
#[cfg(feature = "chrome-trace")]
pub mod chrome_trace;
mod disassembly;
mod dump;
mod kfd;

pub use aqueduct_build_id::{BUILD_ID, VERSION};
pub use aqueduct_core::*;
pub use aqueduct_soft_gpu as soft_gpu;
pub use choice::{Choice, Selection, open, select};
pub use disassembly::disassemble;
pub use kfd::{Kfd, smi, system_ns};
