//! Tests across crates, and benchmarks.

pub mod command;
pub mod library;
pub mod puppet;
