//! The program's own memory, locked so that devices can reach it.

use core::ptr::NonNull;

use super::RawContext;
use crate::heap::TryVec;
use crate::platform::Block;
use crate::{Error, Result};

/// A range that [`RawContext::lock`] has locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockedRange {
    /// Where the CPU has it.
    pub host: u64,
    /// Where devices have it.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// Bit `n` is set if device `n` reaches it.
    pub devices: u64,
    /// What the first lock called it.
    pub tag: u8,
}

impl LockedRange {
    /// The distance of `address` from the start, if it is one of the range's on either side.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let offsets = [self.address, self.host].map(|start| address.wrapping_sub(start));
        offsets.into_iter().find(|offset| *offset < self.bytes)
    }
}

pub(super) struct Entry {
    range: LockedRange,
    block: Block,
    /// An unlock does not say which of the locks at its address it ends, so all the entries with
    /// that address last until none of them has a lock.
    locks: u32,
}

impl Entry {
    fn share(&mut self, raw: &RawContext, device: usize) -> Result<()> {
        if self.range.devices >> device & 1 == 0 {
            raw.state().space.port.map(&self.block, device)?;
            self.range.devices |= 1 << device;
        }
        Ok(())
    }
}

impl RawContext {
    /// Lets `devices` reach `bytes` at `host`, and returns the address at which they do. That is
    /// `host` itself unless the range shares a page with another that is locked.
    ///
    /// # Safety
    /// The memory stays valid until it is [unlocked](Self::unlock). Devices may change any of its
    /// pages meanwhile.
    pub unsafe fn lock(
        &self,
        host: NonNull<u8>,
        bytes: u64,
        devices: &[usize],
        tag: u8,
    ) -> Result<u64> {
        let space = &self.state().space;
        self.state().check()?;
        devices.iter().try_for_each(|&device| space.machine.device_info(device).map(drop))?;
        let start = host.addr().get() as u64;
        let (Some(&first), true) = (devices.first(), bytes > 0 && bytes < u64::MAX - start) else {
            return Err(Error::invalid("a lock needs a device, and a range of memory"));
        };
        let mut entries = space.lock(&self.locked);
        let covers = |entry: &Entry| entry.range.host == start && entry.range.bytes >= bytes;
        if let Some(entry) = entries.iter_mut().find(|entry| covers(entry)) {
            devices.iter().try_for_each(|&device| entry.share(self, device))?;
            entry.locks += 1;
            return Ok(entry.range.address);
        }
        entries.try_reserve(1)?;
        // SAFETY: the caller keeps the memory valid until the block is freed.
        let block = unsafe { space.port.register(first, host, bytes) }?;
        let (address, reached) = (block.address, 1 << first);
        let range = LockedRange { host: start, address, bytes, devices: reached, tag };
        let mut entry = Entry { range, block, locks: 1 };
        let shared = devices.iter().try_for_each(|&device| entry.share(self, device));
        // SAFETY: nobody has learnt the block's address.
        shared.inspect_err(|_| unsafe { space.port.free(&block) })?;
        entries.try_push(entry).map(|()| address)
    }

    /// Ends one lock of the range that starts at `host`, and says whether there was any.
    pub fn unlock(&self, host: u64) -> bool {
        let space = &self.state().space;
        if space.is_forked() {
            return false;
        }
        let mut entries = space.lock(&self.locked);
        let is_held = |entry: &Entry| entry.range.host == host && entry.locks > 0;
        let Some(entry) = entries.iter_mut().find(|entry| is_held(entry)) else { return false };
        entry.locks -= 1;
        if !entries.iter().any(is_held) {
            for entry in entries.extract_if(.., |entry| entry.range.host == host) {
                // SAFETY: the block is the program's memory, which no queue's structures use.
                unsafe { space.port.free(&entry.block) };
            }
        }
        true
    }

    /// The largest locked range that holds `address`. It takes time linear in their number.
    pub fn find_locked(&self, address: u64) -> Option<LockedRange> {
        let space = &self.state().space;
        let entries = (!space.is_forked()).then(|| space.lock(&self.locked))?;
        let ranges = entries.iter().map(|entry| entry.range);
        ranges.filter(|range| range.offset_of(address).is_some()).max_by_key(|range| range.bytes)
    }

    /// Where `device` can have `bytes` at `address`, if one locked range holds them.
    pub(super) fn reach_locked(
        &self,
        address: u64,
        bytes: u64,
        device: usize,
    ) -> Option<Result<u64>> {
        self.state().space.lock(&self.locked).iter_mut().find_map(|entry| {
            let offset = entry.range.offset_of(address)?;
            let fits = bytes <= entry.range.bytes - offset;
            fits.then(|| entry.share(self, device).map(|()| entry.range.address + offset))
        })
    }

    pub(super) fn unlock_all(&self) {
        let space = &self.state().space;
        for entry in space.lock(&self.locked).drain(..) {
            // SAFETY: as in `unlock`.
            unsafe { space.port.free(&entry.block) };
        }
    }
}
