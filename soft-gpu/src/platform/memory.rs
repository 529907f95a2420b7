//! The host memory behind blocks.

use alloc::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use alloc::vec::Vec;
use core::ptr::NonNull;

use aqueduct_core::platform::{Block, BlockRequest, Location, PAGE_BYTES};
use aqueduct_core::{Error, Result, heap};
use portable_atomic::{AtomicU64, Ordering::Relaxed};

use super::Options;

const PAGE: usize = PAGE_BYTES as usize;
/// From this size on, zeros come from the allocator, which has fresh pages without touching them.
const LAZY_BYTES: usize = 64 << 10;

/// The memories of a machine: one for each device, and last the host's.
pub struct Memory {
    used: Vec<AtomicU64>,
    capacity: u64,
    is_visible: bool,
}

/// A block's handle holds its pool, and below that its distance from the start of its allocation.
const POOL_SHIFT: u32 = 32;

impl Memory {
    pub fn new(options: &Options) -> Result<Self> {
        let used = heap::collect((0..=options.devices).map(|_| Ok(AtomicU64::new(0))))?;
        Ok(Self { used, capacity: options.memory_bytes, is_visible: options.memory_is_visible })
    }

    /// Makes a zeroed block for a request whose device exists, and returns it with its first byte.
    pub fn allocate(&self, request: &BlockRequest) -> Result<(Block, NonNull<u8>)> {
        let BlockRequest { bytes, location, .. } = *request;
        if location == Location::VisibleDevice && !self.is_visible {
            return Err(Error::unsupported("the CPU cannot see this device's memory"));
        }
        let pool = if location == Location::Host { self.used.len() - 1 } else { request.device };
        let charge = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.capacity);
        if self.used[pool].fetch_update(Relaxed, Relaxed, charge).is_err() {
            return Err(Error::OutOfMemory { bytes });
        }
        let Some((first, padding)) = zeroed_pages(bytes) else {
            self.used[pool].fetch_sub(bytes, Relaxed);
            return Err(Error::OutOfMemory { bytes });
        };
        let block = Block {
            address: first.expose_provenance().get() as u64,
            bytes,
            host: (self.is_visible || location == Location::Host).then_some(first),
            zeroed: true,
            handle: (pool as u64) << POOL_SHIFT | padding as u64,
        };
        Ok((block, first))
    }

    /// What is left of the memory of a device that exists.
    pub fn available_bytes(&self, device: usize) -> u64 {
        self.capacity - self.used[device].load(Relaxed)
    }

    /// # Safety
    /// `block` and `first` came from [`allocate`](Self::allocate), and are not used again.
    pub unsafe fn free(&self, block: &Block, first: NonNull<u8>) {
        self.used[(block.handle >> POOL_SHIFT) as usize].fetch_sub(block.bytes, Relaxed);
        if let Some(layout) = layout(block.bytes) {
            // SAFETY: this is the pointer and the layout of the allocation.
            unsafe { dealloc(first.as_ptr().sub(block.handle as u32 as usize), layout) };
        }
    }
}

/// Room for a page-aligned block and a gap after it, so that an overrun reaches no other block.
fn layout(bytes: u64) -> Option<Layout> {
    let bytes = usize::try_from(bytes).ok()?;
    let with_gap = bytes.checked_add((bytes / 8).clamp(256, 1 << 20))?;
    // A program locks whole pages of its heap, and none of them may turn out to hold a block.
    let with_gap =
        with_gap.checked_next_multiple_of(if cfg!(feature = "std") { PAGE } else { 1 })?;
    match bytes {
        ..LAZY_BYTES => Layout::from_size_align(with_gap, PAGE).ok(),
        // Allocators clear over-aligned memory by hand, so a large block is aligned here instead.
        _ => Layout::from_size_align(with_gap.checked_add(PAGE)?, 1).ok(),
    }
}

/// The first byte of the block, and the bytes of the allocation that come before it.
fn zeroed_pages(bytes: u64) -> Option<(NonNull<u8>, usize)> {
    let layout = layout(bytes)?;
    // SAFETY: the layout is never empty, and has room for the padding and the block.
    unsafe {
        if layout.align() == PAGE {
            let first = NonNull::new(alloc(layout))?;
            first.write_bytes(0, bytes as usize);
            return Some((first, 0));
        }
        let start = NonNull::new(alloc_zeroed(layout))?;
        let padding = start.addr().get().wrapping_neg() % PAGE;
        Some((start.add(padding), padding))
    }
}
