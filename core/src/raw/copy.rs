//! Copies and fills between addresses.

use core::mem::offset_of;
use core::ops::Range;
use core::ptr::with_exposed_provenance_mut;

use super::memory::each_device;
use super::{Notice, Pinned, RawContext, RawSignal};
use crate::abi::AmdSignal;
use crate::context::Watched;
use crate::copy::{BareWork, CopyEngine, Operation};
use crate::platform::{BlockFlags, BlockRequest, Location, PAGE_BYTES, Priority};
use crate::sync::{AtomicU64, Ordering::Relaxed};
use crate::{AllocationInfo, Error, Result, Role, Rows};

/// Uploads, downloads and copies among devices each have an engine, so that one which waits for a
/// signal does not hold up the other kinds.
pub(super) const DIRECTIONS: usize = 3;

/// A caller blocks while the ring is full, and may be the one who is to release what waits in it.
const RING_SLOTS: u64 = 4096;

const STAGE_BYTES: u64 = 2 << 20;

/// A copy of planes of rows, measured in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawCopy {
    /// Where to read.
    pub source: u64,
    /// Where to write.
    pub target: u64,
    /// The shape of one plane.
    pub rows: Rows,
    /// The number of planes.
    pub planes: u64,
    /// From the start of one plane to the next, in the source.
    pub source_plane_stride: u64,
    /// The same in the target.
    pub target_plane_stride: u64,
}

impl RawCopy {
    /// A copy of `bytes` in one piece.
    pub fn linear(source: u64, target: u64, bytes: u64) -> Self {
        let rows = Rows { count: 1, len: bytes, source_stride: 0, target_stride: 0 };
        Self { source, target, rows, planes: 1, source_plane_stride: 0, target_plane_stride: 0 }
    }

    /// From the first byte of one side to the end of its last, saturating.
    fn span(&self, row_stride: u64, plane_stride: u64) -> u64 {
        let last_row = self.rows.count.saturating_sub(1).saturating_mul(row_stride);
        let last_plane = self.planes.saturating_sub(1).saturating_mul(plane_stride);
        last_plane.saturating_add(last_row).saturating_add(self.rows.len)
    }

    fn operations(self) -> impl Iterator<Item = Operation> + Clone {
        (0..self.planes).map(move |plane| Operation::Copy {
            source: self.source + plane * self.source_plane_stride,
            target: self.target + plane * self.target_plane_stride,
            rows: self.rows,
        })
    }
}

impl RawContext {
    /// Has `device` do `copy` once each of `after` has been 0, and then decrement `done`. Both
    /// sides must be allocated, locked or mapped. With `timed`, [`copy_ticks`](Self::copy_ticks)
    /// tells afterwards when it ran.
    ///
    /// # Safety
    /// Until then the memory and the signals stay alive, and nothing else uses the target.
    pub unsafe fn copy_async<'a>(
        &'a self,
        device: usize,
        copy: RawCopy,
        after: impl Iterator<Item = RawSignal<'a>> + Clone,
        done: RawSignal<'a>,
        timed: bool,
    ) -> Result<()> {
        let state = self.state();
        state.space.machine.device_info(device)?;
        state.check()?;
        let place = self.signals.find(done.handle());
        let place = place.ok_or_else(|| Error::invalid("the copy's signal was destroyed"))?;
        let direction = match [copy.source, copy.target].map(|side| self.owner(side)) {
            [None, _] => 0,
            [_, None] => 1,
            _ => 2,
        };
        let copy = self.reach_both(copy, device)?;
        let engine = self.part(
            device,
            |all| &all.engines[direction],
            || {
                self.signals.admit(device)?;
                CopyEngine::with_slots(state, device, Priority::Normal, RING_SLOTS)
            },
        )?;
        // The host can watch only signals that interrupt it.
        let doorbell = |signal: RawSignal| {
            engine.gated.as_ref().filter(|_| signal.notice() == Notice::Interrupt)
        };
        for signal in after.clone() {
            if let Some(doorbell) = doorbell(signal)
                && let Some(pinned) = Pinned::new(&self.signals, signal.handle())
            {
                doorbell.close_until(self.context(), Watched::Raw(pinned))?;
            }
        }
        place.book.timed_by.store(if timed { device as u32 + 1 } else { 0 }, Relaxed);
        let start_tick = done.handle() + offset_of!(AmdSignal, start_tick) as u64;
        let work = BareWork {
            after: after.filter(|&signal| doorbell(signal).is_none()).map(RawSignal::handle),
            operations: copy.operations(),
            stamps: timed.then(|| [start_tick, place.end_tick().address()]),
            done: done.handle(),
            done_value: done.value().load(Relaxed),
            interrupts: done.notice() == Notice::Interrupt,
        };
        engine.run_bare(self.context(), work)
    }

    /// The device, and its ticks, of the timed copy that `signal` last completed.
    pub fn copy_ticks(&self, signal: RawSignal) -> Option<(usize, Range<u64>)> {
        let place = self.signals.find(signal.handle())?;
        let device = place.book.timed_by.load(Relaxed).checked_sub(1)?;
        let end = place.end_tick().atomic::<AtomicU64>(0).load(Relaxed);
        Some((device as usize, signal.ticks().start..end))
    }

    /// Copies between any two places, and returns when that is done.
    ///
    /// # Safety
    /// Each side is this context's or valid for the CPU, and nothing else uses the target.
    pub unsafe fn copy(&self, source: u64, target: u64, bytes: u64) -> Result<()> {
        self.state().check()?;
        // SAFETY: the caller vouches for both sides.
        let direct = unsafe { self.copy_directly(source, target, bytes) };
        if direct.as_ref().is_err_and(|e| matches!(e, Error::Invalid(_) | Error::Unsupported(_))) {
            let (device, location, flags) =
                (self.home.index(), Location::Host, BlockFlags::empty());
            let request = BlockRequest { device, bytes: bytes.min(STAGE_BYTES), location, flags };
            let stage = self.state().allocate(request, Role::Internal)?;
            return (0..bytes).step_by(STAGE_BYTES as usize).try_for_each(|offset| {
                let bytes = (bytes - offset).min(STAGE_BYTES);
                // SAFETY: as above, and the stage is ours.
                unsafe {
                    self.copy_directly(source + offset, stage.address(), bytes)?;
                    self.copy_directly(stage.address(), target + offset, bytes)
                }
            });
        }
        direct
    }

    unsafe fn copy_directly(&self, source: u64, target: u64, bytes: u64) -> Result<()> {
        let owner = |side| self.owner_unless(side, |info| self.is_plain_memory(info, side, bytes));
        let Some(device) = owner(source).or_else(|| owner(target)) else {
            let [source, target] = [source, target].map(|side| self.for_cpu(side));
            // SAFETY: neither side needs a device, so the CPU can reach both.
            unsafe { target.copy_from(source, bytes as usize) };
            return Ok(());
        };
        let copy = self.reach_both(RawCopy::linear(source, target, bytes), device)?;
        let engine = self.state().staging_engine(device)?;
        copy.operations().try_for_each(|operation| engine.run(self.state(), operation))
    }

    /// Sets `count` words of this context's memory to `value`, and returns when that is done.
    ///
    /// # Safety
    /// Nothing else uses them meanwhile.
    pub unsafe fn fill(&self, target: u64, value: u32, count: u64) -> Result<()> {
        let (state, bytes) = (self.state(), count.saturating_mul(4));
        state.check()?;
        if !target.is_multiple_of(4) {
            return Err(Error::invalid(format_args!("no word starts at {target:#x}")));
        }
        let owner = self.owner(target);
        let address = self.reach(target, bytes, owner.unwrap_or(self.home.index()))?;
        if let Some(device) = owner {
            let fill = Operation::Fill { target: address, bytes, pattern: value };
            return state.staging_engine(device)?.run(state, fill);
        }
        let words = self.for_cpu(target).cast::<u32>();
        // SAFETY: the words are aligned, and within host memory that is allocated or locked.
        (0..count as usize).for_each(|index| unsafe { words.add(index).write(value) });
        Ok(())
    }

    /// The device to ask for what is at `address`, unless it is in host memory.
    pub fn owner(&self, address: u64) -> Option<usize> {
        self.owner_unless(address, |_| false)
    }

    /// As [`owner`](Self::owner), but `None` too for an allocation that `needs_no_device`.
    fn owner_unless(
        &self,
        address: u64,
        needs_no_device: impl Fn(&AllocationInfo) -> bool,
    ) -> Option<usize> {
        if let Some(info) = self.context().find(address) {
            let is_for_cpu = info.location == Location::Host || needs_no_device(&info);
            return (!is_for_cpu).then_some(info.device);
        }
        let mapped = self.find_mapped(address)?;
        Some(each_device(mapped.devices).next().unwrap_or(mapped.physical.device()))
    }

    /// Whether the bytes are a software device's that the CPU sees, and so behind no bus or cache.
    fn is_plain_memory(&self, info: &AllocationInfo, address: u64, bytes: u64) -> bool {
        info.location == Location::VisibleDevice
            && self.space.device(info.device).software
            && info.end().checked_sub(address).is_some_and(|rest| bytes <= rest)
    }

    fn for_cpu(&self, address: u64) -> *mut u8 {
        let locked = self.find_locked(address);
        let host = locked.and_then(|range| Some(range.host + range.offset_of(address)?));
        with_exposed_provenance_mut(host.unwrap_or(address) as usize)
    }

    fn reach_both(&self, copy: RawCopy, device: usize) -> Result<RawCopy> {
        let read = copy.span(copy.rows.source_stride, copy.source_plane_stride);
        let written = copy.span(copy.rows.target_stride, copy.target_plane_stride);
        let source = self.reach(copy.source, read, device)?;
        Ok(RawCopy { source, target: self.reach(copy.target, written, device)?, ..copy })
    }

    /// Lets `device` reach `bytes` at `address`, and returns where it has them.
    fn reach(&self, address: u64, bytes: u64, device: usize) -> Result<u64> {
        let (space, end) = (&self.state().space, address.saturating_add(bytes));
        if let Some(info) = space.find(address) {
            let is_raw = matches!(info.role, Role::Raw { .. });
            if end <= info.end().next_multiple_of(if is_raw { PAGE_BYTES } else { 1 }) {
                return space.share(address, device).map(|()| address);
            }
        }
        if let Some(outcome) = self.reach_locked(address, bytes, device) {
            return outcome;
        }
        let mut next = address;
        while let Some(mapped) = self.find_mapped(next).filter(|it| it.devices >> device & 1 != 0) {
            next = mapped.range.end;
            if end <= next {
                return Ok(address);
            }
        }
        Err(Error::invalid(format_args!("GPU {device} cannot reach {bytes} bytes at {address:#x}")))
    }
}
