//! Memory that is allocated and freed by address.

use super::RawContext;
use crate::platform::BlockRequest;
use crate::{Error, Result, Role};

/// The indices of the bits that are set in a mask of devices.
pub(super) fn each_device(mask: u64) -> impl Iterator<Item = usize> {
    (0..u64::BITS as usize).filter(move |device| mask >> device & 1 != 0)
}

impl RawContext {
    /// Allocates whole pages, which may hold this context's earlier data, and returns their
    /// address. [`Context::find`](crate::Context::find) reports them as [`Role::Raw`] with `tag`.
    #[inline]
    pub fn allocate(&self, request: BlockRequest, tag: u8) -> Result<u64> {
        let state = self.state();
        state.space.machine.device_info(request.device)?;
        if request.bytes == 0 {
            return Err(Error::invalid("an allocation of 0 bytes has no address"));
        }
        state.allocate_raw(request, Role::Raw { tag })
    }

    /// Frees an allocation at once, and says whether `address` was the start of one.
    ///
    /// # Safety
    /// Neither the host nor a device uses it again.
    #[inline]
    pub unsafe fn free(&self, address: u64) -> bool {
        let space = &self.state().space;
        !space.is_forked() && space.free_raw(address)
    }

    /// Lets `device` reach the allocation that holds `address`.
    pub fn allow_access(&self, address: u64, device: usize) -> Result<()> {
        let state = self.state();
        state.space.machine.device_info(device)?;
        state.check()?;
        state.space.share(address, device)
    }

    /// How much more of its own memory `device` could give, counting what this context has cached.
    pub fn available_bytes(&self, device: usize) -> Result<u64> {
        let space = &self.state().space;
        space.machine.device_info(device)?;
        self.state().check()?;
        Ok(space.port.available_bytes(device)? + space.cached_bytes_on(device))
    }
}
