//! Tests across crates, and benchmarks.

pub mod command;
pub mod library;
pub mod puppet;

/// Runs the manual's samples.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/rust.md")]
    struct Rust;
}
