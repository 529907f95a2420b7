//! Holds the software GPU's results and speed against the host's compilers.
//!
//! A [`Job`] is one launch of a kernel with its data. Each [`Runner`] does it in its own way: on
//! the software GPU, as C on the host, and in the benchmarks as Rust and through PoCL.

mod gpu;
mod host;
mod job;
pub mod measure;
pub mod tools;
pub mod workloads;

pub use gpu::{GpuCode, GpuRunner, soft_gpu};
pub use host::{HostCode, HostRunner};
pub use job::{Job, Runner};
