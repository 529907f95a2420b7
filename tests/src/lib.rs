//! Tests across crates, and benchmarks.

pub mod command;
pub mod library;
pub mod puppet;

/// Runs the manual's samples.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct RustManual;
