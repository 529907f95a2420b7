//! Blocks whose memory is not their own: the program's, or another block's.

use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance_mut};

use aqueduct_core::platform::{Block, PAGE_BYTES};
use aqueduct_core::{Error, Result};
use portable_atomic::{AtomicU64, Ordering::Relaxed};

use crate::device::{Mapping, Space};

/// The handle of a block that is mapped, but has no memory to free.
pub const BORROWED: u64 = u64::MAX;
/// The handle of a block that is only addresses.
pub const RESERVED: u64 = u64::MAX - 1;

/// Addresses that fit a buffer descriptor's 48 bits, and where no host puts its heap.
const SPARE: Range<u64> = 0x8000_0000_0000..0xa000_0000_0000;

/// Hands out the spare addresses. None is used twice, so a stale one always faults.
#[derive(Default)]
pub struct Addresses {
    used: AtomicU64,
}

impl Addresses {
    pub fn reserve(&self, bytes: u64) -> Result<Block> {
        let with_gap = |used: u64| {
            let end = used.checked_add(bytes)?.checked_next_multiple_of(PAGE_BYTES)?;
            (end < SPARE.end - SPARE.start).then(|| end + PAGE_BYTES)
        };
        let offset = self.used.fetch_update(Relaxed, Relaxed, with_gap);
        let address = SPARE.start + offset.map_err(|_| Error::OutOfMemory { bytes })?;
        Ok(Block { address, bytes, host: None, zeroed: false, handle: RESERVED })
    }

    /// # Safety
    /// As for [`Space::map`].
    pub unsafe fn register(
        &self,
        space: &Space,
        gpu: usize,
        host: NonNull<u8>,
        bytes: u64,
    ) -> Result<Block> {
        // SAFETY: the caller vouches for the memory.
        let map_at = |start: u64| unsafe { borrow(space, gpu, host, start, bytes, true) };
        let own = host.addr().get() as u64;
        map_at(own).or_else(|_| {
            let within_page = own % PAGE_BYTES;
            map_at(self.reserve(bytes.saturating_add(within_page))?.address + within_page)
        })
    }
}

/// # Safety
/// `block` is an allocation that holds as much as `range`, and it outlives the alias.
pub unsafe fn alias(
    space: &Space,
    block: &Block,
    range: Range<u64>,
    writable: bool,
    gpu: usize,
) -> Result<Block> {
    let host = NonNull::new(with_exposed_provenance_mut(block.address as usize));
    let host = host.ok_or_else(|| Error::invalid("the block has no memory"))?;
    // SAFETY: an allocation's address is that of its memory, which the caller keeps.
    unsafe { borrow(space, gpu, host, range.start, range.end - range.start, writable) }
}

unsafe fn borrow(
    space: &Space,
    gpu: usize,
    host: NonNull<u8>,
    address: u64,
    bytes: u64,
    writable: bool,
) -> Result<Block> {
    space.check_gpu(gpu)?;
    let mapping = Mapping { address, bytes, host, writable, executable: false, gpus: 1 << gpu };
    // SAFETY: both callers pass on that promise.
    unsafe { space.map(mapping) }?;
    Ok(Block { address, bytes, host: None, zeroed: false, handle: BORROWED })
}
