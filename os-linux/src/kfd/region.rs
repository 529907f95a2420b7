//! Ranges of addresses, reserved in the process so that they mean the same to CPU and GPU.

use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::ptr::NonNull;

use aqueduct_core::platform::PAGE_BYTES;
use aqueduct_core::{Error, Result};
use nix::sys::mman::{self, MapFlags, MmapAdvise, ProtFlags};

use super::{bus_error, file::failed, process};

const PAGE: usize = PAGE_BYTES as usize;
/// A GPU covers memory of this size and alignment with one TLB entry.
const HUGE_PAGE: usize = 2 << 20;
const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);
const UNBACKED: MapFlags = MapFlags::MAP_PRIVATE.union(MapFlags::MAP_NORESERVE);

/// What of the driver's a region maps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    Memory,
    Registers,
}

/// Whole pages of the process's addresses.
#[derive(Clone, Copy)]
pub struct Pages {
    start: NonNull<u8>,
    bytes: NonZeroUsize,
}

// SAFETY: it only describes memory.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    pub fn contain(self, address: usize) -> bool {
        address.wrapping_sub(self.start.addr().get()) < self.bytes.get()
    }

    /// Puts zeroed private memory in their place, in one step.
    ///
    /// # Safety
    /// They belong to a live [`Region`].
    pub unsafe fn blank(self) -> Result<()> {
        let (start, flags) = (Some(self.start.addr()), UNBACKED | MapFlags::MAP_FIXED);
        // SAFETY: no reference points into a region.
        let mapped = unsafe { mman::mmap_anonymous(start, self.bytes, READ_WRITE, flags) };
        mapped.map(drop).map_err(failed("mmap"))
    }
}

/// Reserved pages, followed by a guard page that turns an overrun into a fault.
pub struct Region {
    /// `None` if they are to stay reserved for good.
    reserved: Option<Pages>,
    pages: Pages,
    accessible: bool,
}

impl Region {
    /// Reserves `bytes`, rounded up to pages. The CPU cannot access them yet.
    pub fn reserve(bytes: u64) -> Result<Self> {
        let too_large = Error::OutOfMemory { bytes };
        let bytes = usize::try_from(bytes).ok().and_then(|n| n.checked_next_multiple_of(PAGE));
        let Some(bytes) = bytes.and_then(NonZeroUsize::new) else { return Err(too_large) };
        let align = if bytes.get() >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        // Aligning takes less than `align`, which leaves at least the guard page.
        let padded = bytes.saturating_add(align);
        // SAFETY: the kernel picks unused addresses.
        let base = unsafe { mman::mmap_anonymous(None, padded, ProtFlags::PROT_NONE, UNBACKED) };
        let base = base.map_err(|_| too_large)?.cast::<u8>();
        // SAFETY: the offset stays within the padding.
        let start = unsafe { base.add(base.align_offset(align)) };
        let reserved = Some(Pages { start: base, bytes: padded });
        Ok(Self { reserved, pages: Pages { start, bytes }, accessible: false })
    }

    /// Lets the CPU reach what is at `offset` of `file` through the region.
    pub fn back_with(&mut self, backing: Backing, file: impl AsFd, offset: u64) -> Result<()> {
        if backing == Backing::Registers {
            bus_error::install_handler();
        }
        let Pages { start, bytes } = self.pages;
        let flags = MapFlags::MAP_SHARED | MapFlags::MAP_FIXED;
        let mut process = process::state();
        process.driver_pages.try_reserve(1)?;
        // SAFETY: the pages are ours, and no reference points into them.
        unsafe {
            mman::mmap(Some(start.addr()), bytes, READ_WRITE, flags, file, offset.cast_signed())
                .map_err(failed("mmap"))?;
            // A child would keep the memory allocated, and could write to it.
            mman::madvise(start.cast(), bytes.get(), MmapAdvise::MADV_DONTFORK)
                .map_err(failed("madvise"))?;
        }
        process.driver_pages.insert(self.address(), (self.pages, backing));
        self.accessible = true;
        Ok(())
    }

    /// Cuts the region off from the driver's memory. Later stores land in private pages.
    pub fn disconnect(&self) -> Result<()> {
        // SAFETY: the region is alive.
        unsafe { self.pages.blank() }
    }

    /// Keeps the addresses from ever being reused, for when a GPU may still map them.
    pub fn leak(&mut self) {
        self.reserved = None;
    }

    pub fn address(&self) -> u64 {
        self.pages.start.expose_provenance().get() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.pages.bytes.get() as u64
    }

    /// The first byte, if the CPU can access the region.
    pub fn host(&self) -> Option<NonNull<u8>> {
        self.accessible.then_some(self.pages.start)
    }

    /// The place of a `T` at `offset`, if the CPU can access one there.
    pub fn cell<T>(&self, offset: u64) -> Result<NonNull<T>> {
        let fits = offset.saturating_add(size_of::<T>() as u64) <= self.bytes();
        let start = self.host().filter(|_| fits && offset.is_multiple_of(align_of::<T>() as u64));
        let start =
            start.ok_or_else(|| Error::invalid("the driver's layout is not as expected"))?;
        // SAFETY: the offset is within the pages.
        Ok(unsafe { start.add(offset as usize) }.cast())
    }

    /// Stores `value` at `offset`.
    pub fn write<T: Copy>(&mut self, offset: u64, value: T) -> Result<()> {
        // SAFETY: the cell is mapped and aligned.
        self.cell(offset).map(|cell| unsafe { cell.write(value) })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let Some(Pages { start, bytes }) = self.reserved else { return };
        let mut process = process::state();
        process.driver_pages.remove(&self.address());
        // SAFETY: the pages are ours, and whoever had a pointer into them is done with it.
        let _stays_reserved = unsafe { mman::munmap(start.cast(), bytes.get()) };
    }
}
