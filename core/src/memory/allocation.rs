//! Owning a piece of an address space.

use super::{Mapped, Role};
use crate::Result;
use crate::context::Space;
use crate::heap::Shared;
use crate::platform::{Block, BlockRequest, Location, PAGE_BYTES};

/// Memory that is freed as soon as it is dropped, whatever still uses it.
pub(crate) struct Allocation {
    space: Shared<Space>,
    /// This allocation as if it were a block, which it is unless it shares one.
    pub extent: Block,
    pub device: usize,
    pub location: Location,
    pub role: Role,
}

impl Allocation {
    /// Use [`State::allocate`](crate::context::State::allocate), which wraps this.
    #[inline]
    pub fn new(space: &Shared<Space>, request: BlockRequest, role: Role) -> Result<Self> {
        let (BlockRequest { device, location, .. }, extent) =
            (request, space.claim(&request, role)?);
        Ok(Self { space: space.clone(), extent, device, location, role })
    }

    /// Runs `clear` on the allocation widened to whole pages, which must be its own.
    pub fn clear_pages(&mut self, clear: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let bytes = self.extent.bytes;
        self.extent.bytes = bytes.next_multiple_of(PAGE_BYTES);
        let outcome = clear(self);
        self.extent = Block { bytes, zeroed: true, ..self.extent };
        outcome
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.extent.address
    }

    /// The CPU's view, which is empty if it has none.
    #[inline]
    pub fn mapped(&self) -> Mapped<'_> {
        let Some(start) = self.extent.host else { return Mapped::EMPTY };
        // SAFETY: the platform keeps the block valid until it is freed, which `self` prevents.
        unsafe { Mapped::new(start, self.extent.bytes as usize) }
    }

    /// Makes the CPU's writes visible to the device.
    pub fn flush(&self) {
        if self.location != Location::Host {
            self.space.port.flush_writes(self.device);
        }
    }

    /// Lets `device` reach the memory too.
    pub fn map_on(&self, device: usize) -> Result<()> {
        if device == self.device { Ok(()) } else { self.space.share(self.address(), device) }
    }

    pub fn is_in(&self, space: &Space) -> bool {
        core::ptr::eq(&*self.space, space)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.space.is_forked() {
            self.space.free(self.address());
        }
    }
}
