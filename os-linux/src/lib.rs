//! Run AMD GPU kernels on Linux without ROCm.
