//! Memory as a platform hands it out.

use core::ptr::NonNull;

/// The granularity of mappings and of their rights.
pub const PAGE_BYTES: u64 = 4096;

/// Where memory lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Location {
    /// In system memory, which both sides can see.
    Host,
    /// In the device's memory. The CPU may be unable to see it.
    #[default]
    Device,
    /// In the device's memory, mapped for the CPU too. Needs
    /// [`memory_is_visible`](super::DeviceInfo::memory_is_visible).
    VisibleDevice,
}

bitflags::bitflags! {
    /// How a device may use a block.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct BlockFlags: u8 {
        /// Devices cannot write it. The CPU still can.
        const READ_ONLY = 1;
        /// Devices can fetch instructions or packets from it.
        const EXECUTABLE = 1 << 1;
        /// Devices do not cache it, as rings, signals and kernel arguments need.
        const UNCACHED = 1 << 2;
        /// Others see a kernel's writes while it runs, as they always do in host memory.
        const COHERENT = 1 << 3;
    }
}

/// The parameters of [`AddressSpace::allocate`](super::AddressSpace::allocate).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRequest {
    /// The device that owns the block, and the first on which it is mapped.
    pub device: usize,
    /// The size, never 0. The platform rounds it up to pages if it must, and no further.
    pub bytes: u64,
    /// Where it lives.
    pub location: Location,
    /// How devices may use it.
    pub flags: BlockFlags,
}

/// One allocation of a platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The address on every device, aligned to a page.
    pub address: u64,
    /// The size that was asked for.
    pub bytes: u64,
    /// The same address as a pointer, if the CPU can see the block. It must, except in
    /// [`Location::Device`].
    pub host: Option<NonNull<u8>>,
    /// Whether the block is sure to start as zeros.
    pub zeroed: bool,
    /// The platform's own name for the block.
    pub handle: u64,
}

// SAFETY: a block only describes memory; it gives no access without `unsafe`.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}
