//! Runs AMD GPU kernels on Linux without ROCm.

mod kfd;

pub use aqueduct_core::*;
pub use kfd::{Kfd, smi};
