//! The arithmetic of one lane.
//!
//! Functions that fast paths use are inlined and free of loops and calls, so that the compiler
//! can run them on a whole row of lanes at once.

mod bits;
mod convert;
mod divide;
mod exact;
mod float;
mod transcendental;

pub use bits::*;
pub use convert::*;
pub use divide::*;
pub use exact::*;
pub use float::*;
pub use transcendental::*;
