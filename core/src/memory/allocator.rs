//! Allocating from the platform's blocks, within a context's limit.

use super::slab::{Class, Released, Slabs};
use super::{AllocationInfo, Mapped, MemoryUsage, Role};
use crate::context::{Lock, Space};
use crate::platform::{Block, BlockFlags, BlockRequest, Location, Node, PAGE_BYTES, Trust};
use crate::sync::{AtomicU64, Ordering::Relaxed};
use crate::{ContextOptions, Error, Result, Text};

const SMALLEST_CELL: u64 = 64;
const LARGEST_SHARED_CELL: u64 = 256 << 10;
const LARGEST_SLAB: u64 = 2 << 20;
const CELLS_PER_SLAB: u64 = 512;
/// No GPU has a larger address space, and sums of such sizes cannot overflow.
const LARGEST_REQUEST: u64 = 1 << 48;

pub(crate) struct Allocator {
    slabs: Lock<Slabs>,
    reserved: AtomicU64,
    limit: u64,
    pub(super) idle_limit: u64,
    trust: Trust,
    shares_blocks: bool,
}

impl Allocator {
    pub fn new(options: &ContextOptions, shares_blocks: bool) -> Self {
        let (limit, idle_limit) = (options.memory_limit.unwrap_or(u64::MAX), options.cache_bytes);
        let (slabs, reserved) = (Lock::default(), AtomicU64::new(0));
        Self { slabs, reserved, limit, idle_limit, trust: options.trust, shares_blocks }
    }
}

/// The allocator's side of an address space.
impl Space {
    /// Returns the allocation as if it were a block, which it is unless it shares one.
    pub(super) fn claim(&self, request: &BlockRequest, role: Role) -> Result<Block> {
        let BlockRequest { device, bytes, location, flags } = *request;
        if bytes > LARGEST_REQUEST {
            return Err(Error::OutOfMemory { bytes });
        }
        if location == Location::VisibleDevice && !self.device(device).memory_is_visible {
            return Err(Error::unsupported(format_args!(
                "the CPU cannot see the memory of GPU {device}; turn on Resizable BAR in the \
                 firmware, or use host memory"
            )));
        }
        let exposed = self.exposes_pages(location);
        let caches = self.allocator.shares_blocks && !exposed;
        let (shared, reusable) = match role {
            Role::Signal => (!exposed, !exposed),
            Role::Scratch | Role::Physical => (false, false),
            Role::Queue => (false, caches),
            Role::Buffer | Role::Code | Role::Internal | Role::Raw { .. } => {
                (caches && !flags.contains(BlockFlags::READ_ONLY), caches)
            }
        };
        let whole_pages = exposed || matches!(role, Role::Raw { .. });
        let room = if whole_pages { bytes.next_multiple_of(PAGE_BYTES) } else { bytes };
        let class = |cell_bytes, shared| Class { device, location, flags, cell_bytes, shared };
        if reusable {
            let (cell_bytes, slab_bytes) = if shared { size_class(room) } else { (room, room) };
            // Where blocks are cheap, a large slab of signals would only take room.
            let slab_bytes =
                if self.allocator.shares_blocks { slab_bytes } else { cell_bytes.max(PAGE_BYTES) };
            let class = class(cell_bytes, shared);
            if let Some(claim) = self.lock(&self.allocator.slabs).claim(&class, bytes, role)? {
                return Ok(claim);
            }
            match self.new_slab(class, slab_bytes, true, bytes, role) {
                // A whole slab does not fit, but the request alone may.
                Err(Error::OutOfMemory { .. } | Error::MemoryLimit { .. }) if shared => {}
                outcome => return outcome,
            }
        }
        self.new_slab(class(room, false), room, false, bytes, role)
    }

    /// Allocates memory that no [`Allocation`] owns. It lasts until it is
    /// [freed](Self::free_raw) or the address space ends.
    pub fn claim_raw(&self, request: &BlockRequest, role: Role) -> Result<u64> {
        if self.exposes_pages(request.location) {
            return Err(Error::unsupported("an untrusted context has no raw device memory"));
        }
        self.claim(request, role).map(|claim| claim.address)
    }

    /// Says whether `address` was the start of a raw allocation.
    pub fn free_raw(&self, address: u64) -> bool {
        let mut slabs = self.lock(&self.allocator.slabs);
        let is_raw = slabs.find(address).is_some_and(|(info, _)| {
            info.address == address && matches!(info.role, Role::Raw { .. })
        });
        if is_raw {
            let released = slabs.free(address, self.allocator.idle_limit);
            drop(slabs);
            self.release(released);
        }
        is_raw
    }

    /// Frees what [`claim`](Self::claim) gave.
    pub(super) fn free(&self, address: u64) {
        let released = self.lock(&self.allocator.slabs).free(address, self.allocator.idle_limit);
        self.release(released);
    }

    pub fn set_label(&self, address: u64, label: Text) {
        self.lock(&self.allocator.slabs).set_label(address, label);
    }

    /// Lets `device` reach the allocation that holds `address`.
    pub fn share(&self, address: u64, device: usize) -> Result<()> {
        let found = self.lock(&self.allocator.slabs).find(address);
        let (AllocationInfo { device: owner, devices, location, .. }, block) = found
            .ok_or_else(|| Error::invalid(format_args!("nothing is allocated at {address:#x}")))?;
        if devices >> device & 1 != 0 {
            return Ok(());
        }
        if location != Location::Host && self.device(device).link_to(Node::Device(owner)).is_none()
        {
            return Err(Error::unsupported(format_args!(
                "GPU {device} has no link to the memory of GPU {owner}; use host memory"
            )));
        }
        self.port.map(&block, device)?;
        self.lock(&self.allocator.slabs).note_mapped(address, device);
        Ok(())
    }

    /// Whether a stranger's kernel could read another process's leftovers in the pages around an
    /// allocation. Such an allocation gets pages of its own, which are cleared in full.
    pub fn exposes_pages(&self, location: Location) -> bool {
        self.allocator.trust == Trust::Untrusted
            && location != Location::Host
            && self.allocator.shares_blocks
    }

    fn new_slab(
        &self,
        class: Class,
        slab_bytes: u64,
        reusable: bool,
        bytes: u64,
        role: Role,
    ) -> Result<Block> {
        let Class { device, location, flags, .. } = class;
        self.charge(slab_bytes)?;
        let request = BlockRequest { device, bytes: slab_bytes, location, flags };
        let block = self.port.allocate(&request).inspect_err(|_| self.refund(slab_bytes))?;
        let claim = self.lock(&self.allocator.slabs).adopt(block, class, reusable, bytes, role);
        claim.inspect_err(|_| self.free_block(&block))
    }

    fn free_block(&self, block: &Block) {
        // SAFETY: the block is off the books, so no allocation, and so no queue, refers to it.
        unsafe { self.port.free(block) };
        self.refund(block.bytes);
    }

    fn release(&self, slabs: Released) {
        slabs.into_iter().for_each(|slab| self.free_block(&slab.block));
    }

    /// Returns the cached blocks to the platform.
    pub fn trim(&self) {
        let slabs = self.lock(&self.allocator.slabs).trim();
        self.release(slabs);
    }

    /// Returns every block to the platform, raw ones included, when the address space ends.
    pub fn release_all(&mut self) {
        let slabs = self.lock(&self.allocator.slabs).take_all();
        self.release(slabs);
    }

    pub fn cached_bytes_on(&self, device: usize) -> u64 {
        self.lock(&self.allocator.slabs).idle_bytes_on(device)
    }

    /// Counts the pages of so many `bytes` toward the limit.
    pub fn charge(&self, bytes: u64) -> Result<()> {
        let (pages, limit) = (bytes.next_multiple_of(PAGE_BYTES), self.allocator.limit);
        let within = |reserved: u64| reserved.checked_add(pages).filter(|sum| *sum <= limit);
        match self.allocator.reserved.fetch_update(Relaxed, Relaxed, within) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::MemoryLimit { bytes, limit }),
        }
    }

    pub fn refund(&self, bytes: u64) {
        self.allocator.reserved.fetch_sub(bytes.next_multiple_of(PAGE_BYTES), Relaxed);
    }

    pub fn memory_usage(&self) -> MemoryUsage {
        let slabs = self.lock(&self.allocator.slabs);
        let reserved_bytes = self.allocator.reserved.load(Relaxed);
        MemoryUsage { used_bytes: slabs.used_bytes, cached_bytes: slabs.idle_bytes, reserved_bytes }
    }

    pub fn find(&self, address: u64) -> Option<AllocationInfo> {
        self.lock(&self.allocator.slabs).find(address).map(|(info, _)| info)
    }

    /// The buffer that is closest to `address`. It takes linear time, so it is for reports.
    pub fn nearest_buffer(&self, address: u64) -> Option<AllocationInfo> {
        let slabs = self.lock(&self.allocator.slabs);
        let buffers = slabs.iter().filter(|info| info.role == Role::Buffer);
        buffers.min_by_key(|info| address.abs_diff(address.clamp(info.address, info.end() - 1)))
    }

    /// Calls `visit` on a range that a device named, if it lies in one live allocation that the
    /// CPU can see. The allocation cannot be freed meanwhile.
    pub fn with_range<R>(
        &self,
        address: u64,
        bytes: usize,
        visit: impl FnOnce(Mapped) -> R,
    ) -> Option<R> {
        let slabs = self.lock(&self.allocator.slabs);
        let start = slabs.host_pointer(address, bytes as u64)?;
        // SAFETY: the range is within a block, which the lock keeps on the books.
        Some(visit(unsafe { Mapped::new(start, bytes) }))
    }
}

/// The cell that holds `bytes`, and the slab that holds such cells.
fn size_class(bytes: u64) -> (u64, u64) {
    let power = bytes.next_power_of_two().max(SMALLEST_CELL);
    if power <= LARGEST_SHARED_CELL {
        return (power, (power * CELLS_PER_SLAB).min(LARGEST_SLAB));
    }
    // Rounding by a sixteenth lets similar requests reuse a block. Beyond that it only wastes.
    let cell = bytes.next_multiple_of((power / 16).min(LARGEST_SLAB));
    (cell, cell)
}
