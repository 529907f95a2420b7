//! The program's own memory, locked so that devices can reach it.

use core::ptr::NonNull;

use hashbrown::HashMap;

use super::RawContext;
use super::spans::Spans;
use crate::context::Space;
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

struct Entry {
    range: LockedRange,
    block: Block,
    /// An unlock does not say which of the locks at its address it ends, so all the entries with
    /// that address last until none of them has a lock.
    locks: u32,
}

impl Entry {
    fn share(&mut self, space: &Space, device: usize) -> Result<()> {
        if self.range.devices >> device & 1 == 0 {
            space.port.map(&self.block, device)?;
            self.range.devices |= 1 << device;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// By the address at which devices have them.
    entries: HashMap<u64, Entry>,
    /// Both sides of each entry.
    spans: Spans,
}

impl Table {
    /// The key of the largest entry around `address` that is `wanted`.
    fn find(&self, address: u64, wanted: impl Fn(&Entry) -> bool) -> Option<u64> {
        let near = self.spans.near(address).filter_map(|key| self.entries.get(&key));
        let holders = near.filter(|it| it.range.offset_of(address).is_some() && wanted(it));
        holders.max_by_key(|entry| entry.range.bytes).map(|entry| entry.range.address)
    }

    fn find_mut(&mut self, address: u64, wanted: impl Fn(&Entry) -> bool) -> Option<&mut Entry> {
        self.entries.get_mut(&self.find(address, wanted)?)
    }

    /// Registers a range that has no lock yet, and returns its key.
    ///
    /// # Safety
    /// As for [`RawContext::lock`].
    unsafe fn add(
        &mut self,
        space: &Space,
        (host, bytes): (NonNull<u8>, u64),
        device: usize,
        tag: u8,
    ) -> Result<u64> {
        self.entries.try_reserve(1)?;
        // SAFETY: the caller keeps the memory valid until the block is freed.
        let block = unsafe { space.port.register(device, host, bytes) }?;
        let (host, address) = (host.addr().get() as u64, block.address);
        let range = LockedRange { host, address, bytes, devices: 1 << device, tag };
        #[expect(clippy::disallowed_methods, reason = "reserved above")]
        self.entries.insert(address, Entry { range, block, locks: 0 });
        let listed =
            [host, address].iter().try_for_each(|at| self.spans.insert(*at, bytes, address));
        listed.inspect_err(|_| self.remove(space, address)).map(|()| address)
    }

    fn remove(&mut self, space: &Space, key: u64) {
        let Some(Entry { range, block, .. }) = self.entries.remove(&key) else { return };
        [range.host, key].iter().for_each(|at| self.spans.remove(*at, range.bytes, key));
        // SAFETY: the block is the program's memory, which no queue's structures use.
        unsafe { space.port.free(&block) };
    }

    /// Removes the entries that start at `host`, unless one of them has a lock.
    fn release(&mut self, space: &Space, host: u64) {
        if self.find(host, |entry| entry.range.host == host && entry.locks > 0).is_none() {
            while let Some(key) = self.find(host, |entry| entry.range.host == host) {
                self.remove(space, key);
            }
        }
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
        let mut table = space.lock(&self.locked);
        let covers = |entry: &Entry| entry.range.host == start && entry.range.bytes >= bytes;
        let address = match table.find(start, covers) {
            Some(address) => address,
            // SAFETY: the caller's promise.
            None => unsafe { table.add(space, (host, bytes), first, tag) }?,
        };
        let locked = table.entries.get_mut(&address).map_or(Ok(()), |entry| {
            devices.iter().try_for_each(|&device| entry.share(space, device))?;
            entry.locks += 1;
            Ok(())
        });
        locked.inspect_err(|_| table.release(space, start)).map(|()| address)
    }

    /// Ends one lock of the range that starts at `host`, and says whether there was any.
    pub fn unlock(&self, host: u64) -> bool {
        let space = &self.state().space;
        if space.is_forked() {
            return false;
        }
        let mut table = space.lock(&self.locked);
        let is_held = |entry: &Entry| entry.range.host == host && entry.locks > 0;
        let Some(entry) = table.find_mut(host, is_held) else { return false };
        entry.locks -= 1;
        table.release(space, host);
        true
    }

    /// The largest locked range that holds `address`.
    pub fn find_locked(&self, address: u64) -> Option<LockedRange> {
        let space = &self.state().space;
        let mut table = (!space.is_forked()).then(|| space.lock(&self.locked))?;
        table.find_mut(address, |_| true).map(|entry| entry.range)
    }

    /// Where `device` can have `bytes` at `address`, if one locked range holds them.
    pub(super) fn reach_locked(
        &self,
        address: u64,
        bytes: u64,
        device: usize,
    ) -> Option<Result<u64>> {
        let space = &self.state().space;
        let mut table = space.lock(&self.locked);
        let fits = |Entry { range, .. }: &Entry| {
            range.offset_of(address).is_some_and(|offset| bytes <= range.bytes - offset)
        };
        let entry = table.find_mut(address, fits)?;
        let reached = entry.range.address + entry.range.offset_of(address)?;
        Some(entry.share(space, device).map(|()| reached))
    }

    pub(super) fn unlock_all(&self) {
        let space = &self.state().space;
        for entry in core::mem::take(&mut *space.lock(&self.locked)).entries.values() {
            // SAFETY: as in `Table::remove`.
            unsafe { space.port.free(&entry.block) };
        }
    }
}
