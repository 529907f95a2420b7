//! Knowing how far a queue has got, without a lock and without a signal for each packet.
//!
//! Work enters a ring in **submissions** of consecutive slots. Each slot has a **mark**, a signal
//! that serves the submission which starts there. The producer sets it to `2 * end + 1`, and the
//! device takes the 1 off when it has finished the submission. So from any index that is known to
//! have retired, an even mark leads to the next one, and a mark left from an earlier lap leads
//! nowhere. A kernel can forge marks, but that only makes its own context free its memory early.

use core::time::Duration;

use super::Channel;
use crate::abi::AmdSignal;
use crate::context::{Line, State, Wake};
use crate::heap::Shared;
use crate::memory::{Allocation, Handle, Mapped, Role};
use crate::platform::EventSet;
use crate::signal::SignalCell;
use crate::sync::{AtomicBool, AtomicU64, Ordering::*};
use crate::{Context, Error, Result};

const MARK_BYTES: usize = size_of::<AmdSignal>();

/// A point in one queue's work: the end of a submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Each context numbers its own queues, so an address goes with the id.
    timeline: (u64, u64),
    pub(super) end: u64,
}

/// What to do when a ring has no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhenFull {
    Wait,
    Fail,
}

/// Whether a producer is the only one that has reserved slots and not yet noted what they use.
#[derive(Clone, Copy)]
pub(crate) enum Company {
    /// It was when it reserved, and until it has finished nobody else can be.
    Alone,
    Unknown,
}

pub(crate) struct Timeline {
    pub id: u64,
    pub channel: Shared<Channel>,
    /// The marks, and after them the owner's extra bytes.
    memory: Allocation,
    /// What each mark holds but for its value.
    pub mark_image: AmdSignal,
    events: EventSet,
    /// How many of the ring's read index make one slot.
    read_units: u64,
    reserved: AtomicU64,
    /// The slots whose uses have been noted, by producers of each [`Company`].
    noted_alone: AtomicU64,
    noted_in_company: AtomicU64,
    retired: AtomicU64,
    abandoned: AtomicBool,
}

impl Timeline {
    /// Starts to track `channel`, and closes it on failure.
    pub fn open(
        state: &State,
        channel: Shared<Channel>,
        read_units: u64,
        extra_bytes: usize,
    ) -> Result<Shared<Self>> {
        let open = || {
            let (id, marks) = (state.new_id(), channel.memory.slot_count() as usize);
            let bytes = marks * MARK_BYTES + extra_bytes;
            let memory = state.allocate_control(channel.device, bytes, Role::Queue)?;
            let line = Line::for_number(id);
            let mark_image = state.space.connect(line)?;
            let all = memory.mapped();
            for mark in (0..marks).map(|nth| all.range(nth * MARK_BYTES, MARK_BYTES)) {
                SignalCell::initialise(mark, &mark_image);
            }
            state.add_timeline(Self {
                id,
                channel: channel.clone(),
                memory,
                mark_image,
                events: state.space.events_of(line),
                read_units,
                reserved: AtomicU64::new(0),
                noted_alone: AtomicU64::new(0),
                noted_in_company: AtomicU64::new(0),
                retired: AtomicU64::new(0),
                abandoned: AtomicBool::new(false),
            })
        };
        open().inspect_err(|_| state.close_channel(&channel))
    }

    #[inline]
    pub fn slots(&self) -> u64 {
        self.channel.memory.slot_count()
    }

    /// Part of the extra bytes, which start on a page, and its address.
    #[inline]
    pub fn extra(&self, offset: usize, len: usize) -> (Mapped<'_>, u64) {
        self.part(self.slots() as usize * MARK_BYTES + offset, len)
    }

    #[inline]
    pub(super) fn mark(&self, index: u64) -> (Mapped<'_>, u64) {
        self.part((index & (self.slots() - 1)) as usize * MARK_BYTES, MARK_BYTES)
    }

    #[inline]
    fn part(&self, offset: usize, len: usize) -> (Mapped<'_>, u64) {
        (self.memory.mapped().range(offset, len), self.memory.address() + offset as u64)
    }

    #[inline]
    pub fn ticket(&self, end: u64) -> Ticket {
        Ticket { timeline: (self.id, self.memory.address()), end }
    }

    /// Follows the marks, and returns the index below which all work has finished.
    fn advance(&self) -> u64 {
        let known = self.retired.load(Acquire);
        let (mut retired, reserved) = (known, self.reserved.load(Relaxed));
        loop {
            let mark = SignalCell::value_in(self.mark(retired).0).load(Acquire) as u64;
            if mark % 2 == 1 || mark / 2 <= retired || mark / 2 > reserved {
                break;
            }
            retired = mark / 2;
        }
        if retired > known {
            self.retired.fetch_max(retired, AcqRel).max(retired)
        } else {
            self.retired.load(Acquire)
        }
    }

    pub fn has_retired(&self, end: u64) -> bool {
        self.retired.load(Acquire) >= end || self.advance() >= end
    }

    /// The end of the last submission.
    pub fn reserved(&self) -> u64 {
        self.reserved.load(Relaxed)
    }

    /// Counts all work as over, because the hardware queue has been stopped.
    pub fn write_off(&self) {
        self.retired.store(u64::MAX, Release);
    }

    pub fn is_written_off(&self) -> bool {
        self.retired.load(Acquire) == u64::MAX
    }

    pub fn is_drained(&self) -> bool {
        self.has_retired(self.reserved.load(Relaxed))
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Acquire)
    }

    pub fn wait(&self, state: &State, end: u64, timeout: Option<Duration>) -> Result<()> {
        state.wait_for(timeout, Wake::Events(self.events), || self.has_retired(end).then_some(()))
    }

    /// Reserves `count` slots for a submission that uses `resources`. All that can fail comes
    /// first, because the device stops at a reserved slot until it is filled.
    #[inline]
    pub fn begin<'a>(
        &self,
        state: &State,
        count: u64,
        when_full: WhenFull,
        resources: impl Iterator<Item = &'a Handle> + Clone,
    ) -> Result<Reservation> {
        state.check()?;
        resources.clone().try_for_each(|resource| resource.admit(state, self))?;
        // Counted before the reservation, these are all slots that come before it.
        let noted_alone = self.noted_alone.load(Acquire);
        let noted = noted_alone + self.noted_in_company.load(Acquire);
        let start = match self.reserve(count) {
            Some(start) => start,
            None if when_full == WhenFull::Fail => return Err(Error::QueueFull),
            None => self.wait_for_room(state, count)?,
        };
        let end = start + count;
        let company = if start == noted { Company::Alone } else { Company::Unknown };
        resources.for_each(|resource| resource.note_use(self, end, company));
        match company {
            Company::Alone => self.noted_alone.store(noted_alone + count, Release),
            Company::Unknown => _ = self.noted_in_company.fetch_add(count, Release),
        }
        let (mark, mark_address) = self.mark(start);
        // Publishing the submission's packets orders this before the device's decrement.
        SignalCell::value_in(mark).store((2 * end + 1) as i64, Relaxed);
        Ok(Reservation { start, end, mark_address })
    }

    #[inline]
    fn reserve(&self, count: u64) -> Option<u64> {
        // A slot is free when its work has finished and the device has also moved past it.
        let read = || self.channel.ring().read_index().load(Acquire) / self.read_units;
        self.channel.room.reserve(&self.reserved, count, || self.advance().min(read()))
    }

    #[cold]
    fn wait_for_room(&self, state: &State, count: u64) -> Result<u64> {
        loop {
            let needed =
                (self.reserved.load(Relaxed) + count).saturating_sub(self.channel.room.slots());
            self.wait(state, needed, None)?;
            let mut start = None;
            // No event tells when a lagging read index catches up.
            let outcome = state.wait_for(None, Wake::Nothing, || {
                start = self.reserve(count);
                let overtaken = self.reserved() + count > needed + self.channel.room.slots();
                (start.is_some() || overtaken).then_some(())
            });
            // Reserved slots are filled even if the context has just ended: a later producer of a
            // copy queue would wait for them for ever.
            match start {
                Some(start) => return Ok(start),
                None => outcome?,
            }
        }
    }
}

/// Slots that must now be filled. The last one's work must decrement the signal at `mark_address`.
#[must_use]
pub(crate) struct Reservation {
    pub start: u64,
    pub end: u64,
    pub mark_address: u64,
}

/// A user's hold on a timeline. Without one, the queue closes as soon as it has drained.
pub(crate) struct Stream {
    pub timeline: Shared<Timeline>,
    pub context: Context,
}

impl Stream {
    /// The point that all work so far must reach.
    pub fn tail(&self) -> Ticket {
        self.timeline.ticket(self.timeline.reserved())
    }

    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>) -> Result<()> {
        if ticket != self.timeline.ticket(ticket.end) || ticket.end > self.tail().end {
            return Err(Error::invalid("the ticket is from another queue"));
        }
        let state = self.context.state();
        self.timeline.wait(state, ticket.end, timeout)?;
        state.collect(false);
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let state = self.context.state();
        if !state.space.is_forked() {
            state.note_abandoned();
            self.timeline.abandoned.store(true, Release);
            state.collect(false);
        }
    }
}
