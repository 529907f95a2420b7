//! An AMD GPU in software.
//!
//! It stands where the hardware stands: it reads the same rings, descriptors and signals, and runs
//! the same gfx11 machine code. What a card would fault on, hang on or silently get wrong is a
//! reported error.
//!
//! There are two layers. [`device`] is the bare hardware, for whoever wants to play the driver.
//! [`SoftGpu`] is such a driver, and implements [`Platform`](aqueduct_core::platform::Platform).
//! Both need only a [`Board`], which the `std` feature supplies as `HostBoard`.

#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]
#![cfg_attr(test, allow(clippy::disallowed_methods, clippy::disallowed_macros))]

extern crate alloc;
#[cfg(any(test, feature = "std"))]
extern crate std;

mod board;
pub mod device;
#[cfg(feature = "std")]
mod host;
mod platform;
mod sync;

pub use board::{Board, WaitWord};
#[cfg(feature = "std")]
pub use host::{HostBoard, spawn_thread};
pub use platform::{Options, SoftGpu};
pub use sync::relax;
