//! GPU memory, from the platform's blocks up to typed buffers.

mod allocation;
mod allocator;
mod buffer;
mod graveyard;
mod mapped;
mod resource;
mod slab;
mod staging;
mod view;

pub(crate) use allocation::Allocation;
pub(crate) use allocator::Allocator;
pub use buffer::{Buffer, BufferOptions, Element};
pub(crate) use graveyard::Graveyard;
pub(crate) use mapped::{Mapped, speculation_fence, write_combining_fence};
pub(crate) use resource::Handle;
pub use view::{View, ViewMut};

use crate::Text;
use crate::platform::Location;

/// What an allocation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A [`Buffer`].
    Buffer,
    /// A loaded code object, with its variables.
    Code,
    /// A [`Signal`](crate::Signal).
    Signal,
    /// A ring, or another part of a queue.
    Queue,
    /// A queue's scratch memory.
    Scratch,
    /// Recorded arguments, or data on its way to or from a device.
    Internal,
    /// What [`RawContext::allocate`](crate::raw::RawContext::allocate) gave.
    Raw {
        /// What its user called it.
        tag: u8,
    },
    /// A [`Physical`](crate::raw::Physical).
    Physical,
}

/// What [`Context::find`](crate::Context::find) knows about an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationInfo {
    /// Where the allocation starts.
    pub address: u64,
    /// The size that was asked for.
    pub bytes: u64,
    /// The index of the device that owns it.
    pub device: usize,
    /// Bit `n` is set if device `n` reaches it.
    pub devices: u64,
    /// Where it lives.
    pub location: Location,
    /// What it is for.
    pub role: Role,
    /// What [`Buffer::set_label`] called it.
    pub label: Text,
}

impl AllocationInfo {
    /// The first address past the allocation.
    pub fn end(&self) -> u64 {
        self.address + self.bytes
    }
}

/// A context's memory, as its allocator counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// What live allocations asked for.
    pub used_bytes: u64,
    /// Empty blocks that are kept for reuse.
    pub cached_bytes: u64,
    /// All that is held of the platform, in whole pages. The memory limit applies to this.
    pub reserved_bytes: u64,
}

/// A kind of memory that a device can allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pool {
    /// The value that selects it in [`BufferOptions`].
    pub location: Location,
    /// Its size, where the device limits it.
    pub bytes: Option<u64>,
    /// Whether the CPU is sure to be able to map it.
    pub host_visible: bool,
    /// The connections between the device and it.
    pub hops: u32,
}
