//! The executor and the disassembler, through the crate's interface.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]

mod agreement;
mod arithmetic;
mod control;
mod cross_lane;
mod disassembly;
mod floats;
mod fuzz;
mod memory;
mod ramps;
mod support;
