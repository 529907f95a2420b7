//! The loader against real toolchain output. Expected values come from LLVM's tools and documents.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod code_objects;
mod containers;
mod damage;
mod exercise;
mod linking;
mod support;
mod targets;
