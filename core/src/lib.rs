//! Queues, signals, memory, code loading and clocks for AMD GPUs, without an OS.
//!
//! On Linux, use `aqueduct-linux`, which re-exports this crate and opens a device. Anywhere else,
//! implement [`platform::Platform`] and hand it to [`Machine::new`].
//!
//! From the bottom up:
//! - [`abi`] has the layouts that hardware reads, and [`platform`] what a port supplies.
//! - [`loader`] parses and links code objects, without a device.
//! - A [`Context`] is one GPU address space, and a [`Device`] one GPU within it.
//! - [`Buffer`]s, [`Signal`]s and [`Kernel`]s are tracked by the [`Queue`]s that use them, so they
//!   can be read, written or dropped at any time. Launching machine code is the one `unsafe` act.
//! - [`RawQueue`] and [`raw`] track nothing, for clients that write packets themselves.
//!
//! The crate has no global state. It allocates only through calls that can fail, and it never
//! prints.

#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]
#![cfg_attr(test, allow(clippy::disallowed_methods, clippy::disallowed_macros))]

extern crate alloc;
#[cfg(any(test, loom))]
extern crate std;

/// The hidden first line of an example that needs a device.
macro_rules! example_gpu {
    () => {
        " # let gpu = aqueduct_core::Machine::new(aqueduct_soft_gpu::SoftGpu::new(Default::default())?)?.open(0)?;"
    };
}

pub mod abi;
mod clock;
#[cfg(feature = "conformance")]
pub mod conformance;
mod context;
mod copy;
mod device;
mod dispatch;
mod error;
mod executable;
mod fault;
pub mod heap;
pub mod loader;
mod machine;
mod memory;
pub mod platform;
mod posing;
mod queue;
pub mod raw;
mod signal;
pub mod sync;
mod text;
mod timing;
mod trace;

pub use clock::{Clocks, TickConverter};
pub use context::{Context, ContextOptions};
pub use copy::{CopyQueue, Rows, Transfer};
pub use device::Device;
pub use dispatch::{Arg, Args, AsArg, ByValue, Grid};
pub use error::{Error, Result};
pub use executable::{Executable, ExecutableBuilder, Kernel, LoadObserver, LoadedObject, Variable};
pub use fault::{Access, Fault, FaultKind};
pub use machine::Machine;
pub use memory::{
    AllocationInfo, Buffer, BufferOptions, Element, MemoryUsage, Pool, Role, View, ViewMut,
};
pub use platform::{Location, Priority, Trust};
pub use queue::{
    AgentCall, Batch, HostQueue, HostServer, Queue, QueueOptions, RawQueue, Sequence, Step, Ticket,
};
pub use signal::{Callback, Condition, Signal, SignalFuture};
pub use sync::Ordering;
pub use text::Text;
pub use timing::Timing;
pub use trace::{Recording, Span, SpanKind, Trace};
