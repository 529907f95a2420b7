//! Tests across crates, and benchmarks.

pub mod command;
pub mod hsa;
pub mod kernels;
pub mod library;
pub mod manual;
pub mod puppet;

/// Runs the manual's Rust programs.
#[cfg(doctest)]
mod programs {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/code-objects.md")]
    struct CodeObjects;

    #[doc = include_str!("../../docs/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../../docs/rust.md")]
    struct Rust;

    #[doc = include_str!("../../docs/software-gpu.md")]
    struct SoftwareGpu;
}
