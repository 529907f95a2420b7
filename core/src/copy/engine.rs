//! Feeding one SDMA ring from many threads.
//!
//! The ring is cut into slots, so that space is reserved like an AQL ring's: with one
//! compare-and-swap, wrapping included. No packet crosses a slot's end, and no-ops fill the rest.
//! SDMA packets have no header to publish, so a producer then waits for earlier ones to commit.

use super::commands::{Command, Dialect};
use super::doorbell::{self, GatedDoorbell};
use super::{Operation, Transfer};
use crate::context::{Line, State, Watched};
use crate::heap::Shared;
use crate::memory::Handle;
use crate::platform::Priority;
use crate::queue::{Channel, Timeline, WhenFull};
use crate::sync::{AtomicU64, Ordering::*};
use crate::{Context, Error, Result, Signal, SpanKind, Ticket, Timing};

/// Some gfx9 engines take no smaller submission.
const SLOT_BYTES: usize = 256;
const SLOTS: u64 = 256;

/// The most packets of one operation in one submission. They fill under a quarter of the ring.
pub(super) const PACKETS_AT_ONCE: u64 = 512;

pub(crate) struct CopyEngine {
    pub timeline: Shared<Timeline>,
    pub(super) dialect: Dialect,
    /// Where the engine cannot be trusted to wait for signals itself.
    pub gated: Option<GatedDoorbell>,
    /// The index up to which the engine has been told of slots.
    committed: AtomicU64,
}

impl CopyEngine {
    pub fn new(state: &State, device: usize, priority: Priority) -> Result<Self> {
        Self::with_slots(state, device, priority, SLOTS)
    }

    /// An engine with a larger ring, of a power of two of `slots`.
    pub fn with_slots(
        state: &State,
        device: usize,
        priority: Priority,
        slots: u64,
    ) -> Result<Self> {
        let channel = Channel::copy(state, device, slots, SLOT_BYTES as u64, priority)?;
        let dialect = Dialect::of(state.space.device(device));
        let gated = dialect.polls_end_early.then(|| GatedDoorbell::new(state, channel.clone()));
        let gated = gated.transpose().inspect_err(|_| state.close_channel(&channel))?;
        let timeline = Timeline::open(state, channel, SLOT_BYTES as u64, 0)?;
        Ok(Self { timeline, dialect, gated, committed: AtomicU64::new(0) })
    }

    /// Enqueues `transfer`, timed if the caller or a trace wants it so.
    pub fn transfer(
        &self,
        context: &Context,
        transfer: &Transfer,
        timing: Option<&Timing>,
    ) -> Result<Ticket> {
        let state = context.state();
        let traced = (timing.is_none() && state.tracer.is_on())
            .then(|| Timing::of_transfer(&context.device(self.timeline.channel.device)?))
            .transpose()?;
        let timing = timing.or(traced.as_ref());
        let resources = transfer.resources().chain(timing.map(|timing| &timing.signal().0));
        let ticket = self.operate(state, transfer.operation, resources, timing)?;
        if let Some(timing) = timing {
            let name =
                if matches!(transfer.operation, Operation::Copy { .. }) { "copy" } else { "fill" };
            state.trace(name, SpanKind::Transfer, &self.timeline, timing);
        }
        Ok(ticket)
    }

    /// Does `operation` on memory that the caller keeps alive, and waits for it.
    pub fn run(&self, state: &State, operation: Operation) -> Result<()> {
        self.operate(state, operation, [].into_iter(), None)?;
        self.synchronize(state)
    }

    pub fn synchronize(&self, state: &State) -> Result<()> {
        self.timeline.wait(state, self.committed.load(Acquire), None)
    }

    fn operate<'a>(
        &self,
        state: &State,
        operation: Operation,
        resources: impl Iterator<Item = &'a Handle> + Clone,
        timing: Option<&Timing>,
    ) -> Result<Ticket> {
        let (dialect, len) = (self.dialect, operation.len());
        let finish = timing.map(|timing| self.zero(state, timing.signal())).transpose()?;
        let mut first = 0;
        loop {
            let end = len.min(first + PACKETS_AT_ONCE);
            let (opens, closes) = (timing.filter(|_| first == 0), timing.filter(|_| end == len));
            let commands =
                (opens.map(|timing| Command::timestamp(timing.start_address())).into_iter())
                    .chain(dialect.acquire())
                    .chain((first..end).map(|index| operation.command(index)))
                    .chain(dialect.release())
                    .chain(closes.map(|timing| Command::timestamp(timing.end_address())))
                    .chain(closes.and(finish.clone()).into_iter().flatten());
            let ticket = self.submit(state, commands, resources.clone())?;
            if end == len {
                return Ok(ticket);
            }
            // An engine that keeps up never makes this loop block, however long it is.
            state.check_deadline(state.space.machine.now_ns())?;
            first = end;
        }
    }

    /// Holds back later work until `signal` is 0.
    pub fn wait_for(&self, state: &State, signal: &Signal) -> Result<Ticket> {
        signal.0.check_context(state)?;
        let polls = match &self.gated {
            Some(doorbell) => {
                // The submission below keeps the signal alive, and after this it cannot fail.
                signal.0.admit(state, &self.timeline)?;
                let watched = Watched::Unowned(state.space.clone(), signal.address());
                doorbell.close_until(signal.0.context(), watched)?;
                None
            }
            None => Some(self.dialect.wait_for_zero(signal.address())),
        };
        self.submit(state, polls.into_iter().flatten(), [&signal.0].into_iter())
    }

    /// Decrements `signal` after all earlier work.
    pub fn decrement(&self, state: &State, signal: &Signal) -> Result<Ticket> {
        if !self.dialect.atomics {
            return Err(Error::unsupported(
                "the copy engine cannot decrement a signal without PCIe atomics; wait for its \
                 ticket, or use `Queue::transfer`",
            ));
        }
        let commands = self.then_interrupt(state, signal, Command::decrement(signal.address()))?;
        self.submit(state, commands, [&signal.0].into_iter())
    }

    /// Takes a private `signal` from 1 to 0 after all earlier work. This needs no atomics.
    pub fn complete(&self, state: &State, signal: &Signal) -> Result<Ticket> {
        self.submit(state, self.zero(state, signal)?, [&signal.0].into_iter())
    }

    fn zero(
        &self,
        state: &State,
        signal: &Signal,
    ) -> Result<impl Iterator<Item = Command> + Clone + use<>> {
        self.then_interrupt(state, signal, self.dialect.set_low_word(signal.address(), 0))
    }

    fn then_interrupt(
        &self,
        state: &State,
        signal: &Signal,
        update: Command,
    ) -> Result<impl Iterator<Item = Command> + Clone + use<>> {
        signal.0.check_context(state)?;
        let image = state.space.connect(Line::for_signal(signal.address()))?;
        Ok([update].into_iter().chain(self.dialect.interrupt(&image)))
    }

    pub(super) fn submit<'a>(
        &self,
        state: &State,
        commands: impl Iterator<Item = Command> + Clone,
        resources: impl Iterator<Item = &'a Handle> + Clone,
    ) -> Result<Ticket> {
        let with_mark = |address, end: u64| {
            let mark = self.dialect.set_low_word(address, (2 * end) as u32);
            commands.clone().chain([mark]).chain(self.dialect.interrupt(&self.timeline.mark_image))
        };
        let slots = lay_out(with_mark(0, 0), |_, _, _| {});
        let reservation = self.timeline.begin(state, slots, WhenFull::Wait, resources)?;

        let channel = &self.timeline.channel;
        let ring = channel.ring();
        let slot =
            |nth| ring.slots.range(ring.slot_of(reservation.start + nth) * SLOT_BYTES, SLOT_BYTES);
        (0..slots).for_each(|nth| slot(nth).clear());
        let commands = with_mark(reservation.mark_address, reservation.end);
        lay_out(commands, |nth, offset, bytes| slot(nth).write(offset, bytes));

        // The write index and the doorbell may only rise.
        state.space.spin(|| (self.committed.load(Acquire) == reservation.start).then_some(()));
        let end_bytes = reservation.end * SLOT_BYTES as u64;
        match &self.gated {
            Some(doorbell) => doorbell.ring(end_bytes),
            None => doorbell::ring(channel, end_bytes),
        }
        self.committed.store(reservation.end, Release);
        Ok(reservation.ticket())
    }
}

/// Gives `place` each command with its slot and offset, and returns the number of slots.
fn lay_out(
    commands: impl Iterator<Item = Command>,
    mut place: impl FnMut(u64, usize, &[u8]),
) -> u64 {
    let (mut slot, mut offset) = (0, 0);
    for command in commands {
        let bytes = command.bytes();
        if offset + bytes.len() > SLOT_BYTES {
            (slot, offset) = (slot + 1, 0);
        }
        place(slot, offset, bytes);
        offset += bytes.len();
    }
    slot + 1
}
