//! A WebAssembly sandbox whose guests drive AMD GPUs.
//!
//! A [`Host`] compiles components into [`Guest`]s and runs them, any number at once. Each run has
//! a GPU address space of its own, and can use only what its [`Grants`] name, within [`Quotas`].
//! The interface that guests see is `wit/gpu.wit`.
//!
//! ```
//! use aqueduct_linux::Choice;
//! use aqueduct_wasm::{Grants, Host};
//!
//! let gpu = aqueduct_linux::select(Choice::Soft)?;
//! let host = Host::new(gpu.machine)?;
//! let guest = host.compile(&std::fs::read("../guests/prebuilt/saxpy.wasm")?)?;
//! let code = std::fs::read("../guests/prebuilt/saxpy.hsaco")?;
//! let outcome = host.run(&guest, Grants::new().device(gpu.device).code("saxpy", code))?;
//! assert_eq!(outcome.status, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod api;
mod cache;
mod error;
mod grants;
mod guest;
mod host;
mod quotas;
mod sandbox;
mod stdio;
mod terminal;
mod wasi;

pub use error::{Error, Result};
pub use grants::{Access, Grants};
pub use guest::Guest;
pub use host::{Host, Outcome};
pub use quotas::Quotas;
/// Collects up to a given number of bytes from a guest's stdout or stderr.
pub use wasmtime_wasi::p2::pipe::MemoryOutputPipe as Capture;
