//! Runs AMD GPU kernels on Linux without ROCm.

mod disassembly;
mod kfd;

pub use aqueduct_build_id::{BUILD_ID, VERSION};
pub use aqueduct_core::*;
pub use disassembly::disassemble;
pub use kfd::{Kfd, smi};
