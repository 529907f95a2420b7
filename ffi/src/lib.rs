//! `libhsa-runtime64.so.1`: the C interface of AMD's ROCR, over the core's raw layer.
//!
//! Each exported function has the name and the parameters that AMD's headers give it, and they
//! document it. This crate checks arguments, names things by handle and words results; the work is
//! the core's.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)]

#[macro_use]
mod export;

pub mod abi;
mod audit;
mod code;
mod extension;
mod memory;
mod queue;
mod runtime;
mod signal;
mod system;
mod time;
mod topology;
mod unsupported;
