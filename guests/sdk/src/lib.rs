//! Drive AMD GPUs from a WebAssembly guest of Aqueduct.
//!
//! Build for `wasm32-wasip2`, and start the result with `aqueduct run`.
//!
//! ```no_run
//! use aqueduct_guest::{Device, Grid};
//!
//! fn main() -> std::process::ExitCode {
//!     aqueduct_guest::run(|| {
//!         let gpu = Device::open(0)?;
//!         let saxpy = gpu.load("saxpy")?.kernel("saxpy")?;
//!         let (x, y) = (gpu.buffer_from(&[1.0f32, 2.0])?, gpu.zeros::<f32>(2)?);
//!         gpu.queue()?.launch(&saxpy, Grid::linear(2, 64), (3.0f32, &x, &y, 2u32))?;
//!         assert_eq!(*y.read()?, [3.0, 6.0]);
//!         Ok(())
//!     })
//! }
//! ```

#![warn(missing_docs)]

mod argument;
mod buffer;
mod device;
mod queue;

use std::{fmt, path::PathBuf, process::ExitCode, time::Duration};

pub use argument::{Arguments, ToArgument};
pub use buffer::{Buffer, Contents};
pub use bytemuck::Pod;
pub use device::{Device, Program};
pub use queue::Queue;
pub use raw::{
    Argument, Comparison, Condition, DeviceInfo, Error, ErrorKind, Grid, Kernel, KernelInfo,
    Launch, Parameter, ParameterKind, Sequence, Signal, Span,
};

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({ world: "command" });
}

/// The WIT interface as it is, without element types.
pub use bindings::aqueduct::gpu::gpu as raw;

/// The result of a call to the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Runs the body of `main`. An error goes to stderr as one line, and gives the exit status 1.
pub fn run(body: impl FnOnce() -> Result<(), Box<dyn std::error::Error>>) -> ExitCode {
    let Err(error) = body() else { return ExitCode::SUCCESS };
    // The generated `Display` of an `Error` prints its fields as `Debug` does.
    let message: &dyn fmt::Display = match error.downcast_ref::<Error>() {
        Some(error) => &error.message,
        None => &error,
    };
    eprintln!("error: {message}");
    ExitCode::FAILURE
}

/// The first folder that the guest may write to, as `--out-dir` grants.
pub fn out_dir() -> Option<PathBuf> {
    std::env::var_os("AQUEDUCT_OUT_DIR").map(PathBuf::from)
}

/// Waits until one of `conditions` holds, and returns its index; or `None`, after `timeout`.
pub fn wait_any(conditions: &[Condition], timeout: Option<Duration>) -> Result<Option<usize>> {
    Ok(raw::wait_any(conditions, timeout.map(nanoseconds))?.map(|index| index as usize))
}

/// Waits until each of `conditions` has held, and returns true; or false, after `timeout`.
pub fn wait_all(conditions: &[Condition], timeout: Option<Duration>) -> Result<bool> {
    raw::wait_all(conditions, timeout.map(nanoseconds))
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Signal {
    /// The condition that the signal's value compares with `value` in this way.
    pub fn is(&self, comparison: Comparison, value: i64) -> Condition<'_> {
        Condition { signal: self, comparison, value }
    }
}
