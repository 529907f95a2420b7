//! The loader against real toolchain output. Expected values are what `llvm-readelf` reports.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod code_objects;
mod support;
