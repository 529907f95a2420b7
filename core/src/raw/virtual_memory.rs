//! Reserving addresses apart from memory, and joining the two.

use alloc::vec::Vec;
use core::ops::Range;

use super::RawContext;
use super::memory::each_device;
use crate::context::Space;
use crate::heap::{self, Shared, TryVec};
use crate::memory::Allocation;
use crate::platform::{Block, BlockRequest, Location, PAGE_BYTES};
use crate::{Error, Result, Role};

/// Memory that is to be [mapped](RawContext::map). It lasts until it is dropped and unmapped.
#[derive(Clone)]
pub struct Physical(Shared<(Allocation, u8)>);

impl Physical {
    /// A number that no other live one has.
    pub fn id(&self) -> u64 {
        self.0.0.address()
    }

    /// The index of the device that owns it.
    pub fn device(&self) -> usize {
        self.0.0.device
    }

    /// Where it lives.
    pub fn location(&self) -> Location {
        self.0.0.location
    }

    /// What [`RawContext::physical`] called it.
    pub fn tag(&self) -> u8 {
        self.0.1
    }
}

/// What a device may do with a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Nothing.
    None,
    /// Read it.
    Read,
    /// Read and write it.
    ReadWrite,
}

/// What [`RawContext::map`] has put at some addresses.
#[derive(Clone)]
#[non_exhaustive]
pub struct MappedRange {
    /// The addresses.
    pub range: Range<u64>,
    /// The memory behind them, from its start.
    pub physical: Physical,
    /// Bit `n` is set if device `n` reaches it.
    pub devices: u64,
    /// Whether they may write it.
    pub writable: bool,
}

impl MappedRange {
    /// What `device` may do with it.
    pub fn rights(&self, device: usize) -> Rights {
        match each_device(self.devices).any(|other| other == device) {
            false => Rights::None,
            true if self.writable => Rights::ReadWrite,
            true => Rights::Read,
        }
    }
}

struct Mapping {
    info: MappedRange,
    /// Present while any device reaches it.
    alias: Option<Block>,
}

impl Mapping {
    fn withdraw(&mut self, space: &Space) {
        self.info.devices = 0;
        // SAFETY: no queue's structures are in an alias.
        self.alias.take().inspect(|alias| unsafe { space.port.free(alias) });
    }

    fn grant(&mut self, space: &Space, device: usize, rights: Rights) -> Result<()> {
        let MappedRange { ref range, ref physical, devices, writable: was_writable } = self.info;
        let others = devices & !(1 << device);
        let (wanted, writable) = match rights {
            Rights::None => (others, was_writable),
            _ => (others | 1 << device, rights == Rights::ReadWrite),
        };
        if others != 0 && writable != was_writable {
            return Err(Error::unsupported("all GPUs must have the same rights to a mapping"));
        }
        let (range, block) = (range.clone(), physical.0.0.extent);
        if wanted & devices != devices || writable != was_writable {
            self.withdraw(space);
        }
        for device in each_device(wanted & !self.info.devices) {
            match &self.alias {
                Some(alias) => space.port.map(alias, device)?,
                None => {
                    // SAFETY: the range is reserved and free, and the mapping keeps the block.
                    let alias =
                        unsafe { space.port.alias(&block, range.clone(), writable, device) };
                    self.alias = Some(alias?);
                }
            }
            (self.info.devices, self.info.writable) = (self.info.devices | 1 << device, writable);
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Ranges {
    /// What was asked for, and the larger block that let it be aligned.
    reserved: Vec<(Range<u64>, Block)>,
    /// By address.
    mappings: Vec<Mapping>,
}

impl Ranges {
    /// The positions of the mappings that overlap `range`.
    fn overlapping(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.mappings.partition_point(|it| it.info.range.end <= range.start);
        first..self.mappings.partition_point(|it| it.info.range.start < range.end).max(first)
    }

    /// The positions of the mappings that make up exactly `range`.
    fn tiling(&self, range: &Range<u64>) -> Result<Range<usize>> {
        let positions = self.overlapping(range);
        let mut mappings = self.mappings[positions.clone()].iter().map(|it| &it.info.range);
        match mappings.try_fold(range.start, |end, next| (next.start == end).then_some(next.end)) {
            Some(end) if end == range.end => Ok(positions),
            _ => Err(Error::invalid(format_args!("{range:#x?} is not made of whole mappings"))),
        }
    }
}

fn pages(address: u64, bytes: u64) -> Result<Range<u64>> {
    let end = address.checked_add(bytes).filter(|_| (address | bytes).is_multiple_of(PAGE_BYTES));
    end.filter(|_| bytes > 0).map(|end| address..end).ok_or_else(|| {
        Error::invalid(format_args!("{bytes} bytes at {address:#x} are not whole pages"))
    })
}

impl RawContext {
    fn with_ranges<T>(&self, visit: impl FnOnce(&mut Ranges, &Space) -> Result<T>) -> Result<T> {
        let state = self.state();
        state.check()?;
        visit(&mut state.space.lock(&self.ranges), &state.space)
    }

    /// Reserves addresses for `bytes`, at a multiple of `align`, and returns the first.
    pub fn reserve(&self, bytes: u64, align: u64) -> Result<u64> {
        pages(0, bytes)?;
        if !align.is_power_of_two() {
            return Err(Error::invalid(format_args!("{align} is not a power of two")));
        }
        let padded = bytes.checked_add(align.saturating_sub(PAGE_BYTES));
        self.with_ranges(|ranges, space| {
            ranges.reserved.try_reserve(1)?;
            let block = space.port.reserve(padded.ok_or(Error::OutOfMemory { bytes })?)?;
            let start = block.address.next_multiple_of(align);
            ranges.reserved.try_push((start..start + bytes, block)).map(|()| start)
        })
    }

    /// Gives back exactly what one [`reserve`](Self::reserve) gave. Returns false, and keeps the
    /// addresses, if any of them is still mapped.
    pub fn unreserve(&self, address: u64, bytes: u64) -> Result<bool> {
        let range = pages(address, bytes)?;
        self.with_ranges(|ranges, space| {
            let position = ranges.reserved.iter().position(|(reserved, _)| *reserved == range);
            let position =
                position.ok_or_else(|| Error::invalid("there is no such reservation"))?;
            let is_empty = ranges.overlapping(&range).is_empty();
            if is_empty {
                // SAFETY: nothing is behind the addresses.
                unsafe { space.port.free(&ranges.reserved.swap_remove(position).1) };
            }
            Ok(is_empty)
        })
    }

    /// Allocates whole pages for mapping.
    pub fn physical(&self, request: BlockRequest, tag: u8) -> Result<Physical> {
        self.context().machine().device_info(request.device)?;
        pages(0, request.bytes)?;
        heap::shared((self.state().allocate(request, Role::Physical)?, tag)).map(Physical)
    }

    /// Puts the first `bytes` of `physical` at reserved addresses. No device reaches them before
    /// [`set_rights`](Self::set_rights), and the CPU never does.
    pub fn map(&self, address: u64, bytes: u64, physical: &Physical) -> Result<()> {
        let range = pages(address, bytes)?;
        self.with_ranges(|ranges, space| {
            let holds = |outer: &Range<u64>| outer.start <= range.start && range.end <= outer.end;
            let (taken, memory) = (ranges.overlapping(&range), &physical.0.0);
            if !taken.is_empty() || !ranges.reserved.iter().any(|(reserved, _)| holds(reserved)) {
                return Err(Error::invalid(format_args!("{range:#x?} is not reserved and free")));
            }
            if bytes > memory.extent.bytes || !memory.is_in(space) {
                return Err(Error::invalid("the memory is too small, or another context's"));
            }
            let info =
                MappedRange { range, physical: physical.clone(), devices: 0, writable: true };
            ranges.mappings.try_insert(taken.start, Mapping { info, alias: None })
        })
    }

    /// Removes the mappings that make up a range.
    pub fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        let range = pages(address, bytes)?;
        self.with_ranges(|ranges, space| {
            let positions = ranges.tiling(&range)?;
            ranges.mappings.drain(positions).for_each(|mut mapping| mapping.withdraw(space));
            Ok(())
        })
    }

    /// Sets what `device` may do with the mappings that make up a range.
    pub fn set_rights(
        &self,
        address: u64,
        bytes: u64,
        device: usize,
        rights: Rights,
    ) -> Result<()> {
        let range = pages(address, bytes)?;
        self.context().machine().device_info(device)?;
        self.with_ranges(|ranges, space| {
            let positions = ranges.tiling(&range)?;
            ranges.mappings[positions].iter_mut().try_for_each(|it| it.grant(space, device, rights))
        })
    }

    /// The mapping that holds `address`.
    pub fn find_mapped(&self, address: u64) -> Option<MappedRange> {
        let found = self.with_ranges(|ranges, _| {
            let mut positions = ranges.overlapping(&(address..address.saturating_add(1)));
            Ok(positions.next().map(|position| ranges.mappings[position].info.clone()))
        });
        found.ok().flatten()
    }

    pub(super) fn unreserve_all(&self) {
        let space = &self.state().space;
        let Ranges { reserved, mappings } = core::mem::take(&mut *space.lock(&self.ranges));
        mappings.into_iter().for_each(|mut mapping| mapping.withdraw(space));
        // SAFETY: nothing is behind the addresses any more.
        reserved.iter().for_each(|(_, block)| unsafe { space.port.free(block) });
    }
}
