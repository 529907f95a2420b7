//! Feeding one SDMA ring from many threads.
//!
//! The ring is cut into slots, so that space is reserved like an AQL ring's: with one
//! compare-and-swap, wrapping included. No packet crosses a slot's end, and no-ops fill the rest.
//! SDMA packets have no header to publish, so a producer then waits for earlier ones to commit.

use super::commands::{Command, Dialect};
use super::doorbell::{self, GatedDoorbell};
use super::{Operation, Transfer};
use crate::abi::AmdSignal;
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

/// Gives its argument a submission's packets, the same ones each time that it is called.
type Commands<'a> = dyn Fn(&mut dyn FnMut(Command)) + 'a;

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

    /// Enqueues `transfer`, timed if the caller or a trace wants it so. Its last act is to
    /// take `done`, which only devices wait for, from 1 to 0.
    pub fn transfer(
        &self,
        context: &Context,
        transfer: &Transfer,
        timing: Option<&Timing>,
        done: Option<&Signal>,
    ) -> Result<Ticket> {
        let state = context.state();
        let traced = (timing.is_none() && state.tracer.is_on())
            .then(|| Timing::of_transfer(&context.device(self.timeline.channel.device)?))
            .transpose()?;
        let timing = timing.or(traced.as_ref());
        let buffers = [transfer.source, Some(transfer.target)];
        let ticket = self.operate(state, transfer.operation, buffers, timing, done)?;
        if let Some(timing) = timing {
            let name =
                if matches!(transfer.operation, Operation::Copy { .. }) { "copy" } else { "fill" };
            state.trace(name, SpanKind::Transfer, &self.timeline, timing);
        }
        Ok(ticket)
    }

    /// Does `operation` on memory that the caller keeps alive, and waits for it.
    pub fn run(&self, state: &State, operation: Operation) -> Result<()> {
        self.operate(state, operation, [None; 2], None, None)?;
        self.synchronize(state)
    }

    pub fn synchronize(&self, state: &State) -> Result<()> {
        self.timeline.wait(state, self.committed.load(Acquire), None)
    }

    fn operate(
        &self,
        state: &State,
        operation: Operation,
        [source, target]: [Option<&Handle>; 2],
        timing: Option<&Timing>,
        done: Option<&Signal>,
    ) -> Result<Ticket> {
        let (dialect, len, timed) = (self.dialect, operation.len(), timing.map(Timing::signal));
        let resources = [source, target, timed.map(|it| &it.0), done.map(|it| &it.0)];
        let image = timed.map(|signal| image_of(state, signal)).transpose()?;
        let mut first = 0;
        loop {
            let end = len.min(first + PACKETS_AT_ONCE);
            let ticket = self.submit(state, &resources, &|emit| {
                if let Some(timing) = timing.filter(|_| first == 0) {
                    emit(Command::timestamp(timing.start_address()));
                }
                dialect.acquire().for_each(&mut *emit);
                (first..end).for_each(|index| emit(operation.command(index)));
                dialect.release().map(&mut *emit);
                if let Some((timing, image)) = timing.zip(image.as_ref()).filter(|_| end == len) {
                    emit(Command::timestamp(timing.end_address()));
                    emit(dialect.set_low_word(timing.signal().address(), 0));
                    dialect.interrupt(image).for_each(&mut *emit);
                }
                if let Some(done) = done.filter(|_| end == len) {
                    emit(dialect.set_low_word(done.address(), 0));
                }
            })?;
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
        let resources = [Some(&signal.0)];
        let Some(doorbell) = &self.gated else {
            let polls = self.dialect.wait_for_zero(signal.address());
            return self.submit(state, &resources, &|emit| polls.clone().for_each(emit));
        };
        // The submission below keeps the signal alive, and after this it cannot fail.
        signal.0.admit(state, &self.timeline)?;
        let watched = Watched::Unowned(state.space.clone(), signal.address());
        doorbell.close_until(signal.0.context(), watched)?;
        self.submit(state, &resources, &|_| {})
    }

    /// Decrements `signal` after all earlier work.
    pub fn decrement(&self, state: &State, signal: &Signal) -> Result<Ticket> {
        if !self.dialect.atomics {
            return Err(Error::unsupported(
                "the copy engine cannot decrement a signal without PCIe atomics; wait for its \
                 ticket, or use `Queue::transfer`",
            ));
        }
        state.check()?;
        let image = image_of(state, signal)?;
        self.submit(state, &[Some(&signal.0)], &|emit| {
            emit(Command::decrement(signal.address()));
            self.dialect.interrupt(&image).for_each(emit);
        })
    }

    pub(super) fn submit(
        &self,
        state: &State,
        resources: &[Option<&Handle>],
        commands: &Commands,
    ) -> Result<Ticket> {
        let slots = self.lay_out(commands, (0, 0), &mut |_, _, _| {});
        let resources = resources.iter().flatten().copied();
        self.give_way(state);
        let reservation = self.timeline.begin(state, slots, WhenFull::Wait, resources)?;

        let channel = &self.timeline.channel;
        let ring = channel.ring();
        let slot =
            |nth| ring.slots.range(ring.slot_of(reservation.start + nth) * SLOT_BYTES, SLOT_BYTES);
        (0..slots).for_each(|nth| slot(nth).clear());
        let mark = (reservation.mark_address, reservation.end);
        self.lay_out(commands, mark, &mut |nth, offset, bytes| slot(nth).write(offset, bytes));

        // The write index and the doorbell may only rise.
        state.space.spin(|| (self.committed.load(Acquire) == reservation.start).then_some(()));
        let end_bytes = reservation.end * SLOT_BYTES as u64;
        match &self.gated {
            Some(doorbell) => doorbell.ring(end_bytes),
            None => doorbell::ring(channel, end_bytes),
        }
        self.committed.store(reservation.end, Release);
        Ok(self.timeline.ticket(reservation.end))
    }

    /// Lets other producers commit first, unless they take long. One that waits for its turn after
    /// reserving holds up all later ones, and with more threads than cores that line never ends.
    fn give_way(&self, state: &State) {
        const ROUNDS: u32 = 100;
        let is_busy = |_: &u32| self.committed.load(Relaxed) != self.timeline.reserved();
        (0..ROUNDS).take_while(is_busy).for_each(|round| state.space.port.relax(round));
    }

    /// Gives `place` each command with its slot and offset, and then those that finish the mark of
    /// a submission with this `end`. Returns the number of slots.
    fn lay_out(
        &self,
        commands: &Commands,
        (mark_address, end): (u64, u64),
        place: &mut dyn FnMut(u64, usize, &[u8]),
    ) -> u64 {
        let (mut slot, mut offset) = (0, 0);
        let mut emit = |command: Command| {
            let bytes = command.bytes();
            if offset + bytes.len() > SLOT_BYTES {
                (slot, offset) = (slot + 1, 0);
            }
            place(slot, offset, bytes);
            offset += bytes.len();
        };
        commands(&mut emit);
        emit(self.dialect.set_low_word(mark_address, (2 * end) as u32));
        self.dialect.interrupt(&self.timeline.mark_image).for_each(emit);
        slot + 1
    }
}

/// What `signal` holds, but for its value.
fn image_of(state: &State, signal: &Signal) -> Result<AmdSignal> {
    signal.0.check_context(state)?;
    state.space.connect(Line::for_signal(signal.address()))
}
