//! Queues, signals, memory, code loading and clocks for AMD GPUs, without an OS.

#![no_std]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)
)]
#![cfg_attr(test, allow(clippy::disallowed_methods, clippy::disallowed_macros))]

extern crate alloc;
#[cfg(any(test, loom))]
extern crate std;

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
