//! Tests across crates, and benchmarks.
