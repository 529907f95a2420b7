//! Sharing a few of the platform's events among any number of signals.
//!
//! A signal's address picks both its event and the counter of threads asleep on it, so a signal
//! needs no state in host memory. Sharing either one costs at most a needless wake-up.

use spin::Once;

use super::{Lock, Space};
use crate::Result;
use crate::abi::AmdSignal;
use crate::platform::{Event, EventSet};
use crate::sync::{AtomicU32, Ordering::*, fence};

const COUNTERS: usize = if cfg!(loom) { 4 } else { 127 };

/// One of the [`EventSet::CAPACITY`] ways to wake the host. Each stands for an event of its own
/// while the platform has events to give.
#[derive(Clone, Copy)]
pub(crate) struct Line(usize);

impl Line {
    /// Every sleeper listens to this one. It tells of a stalled queue or a change in the context.
    pub const CONTEXT: Self = Self(0);

    /// Spreads consecutive numbers over the other lines.
    #[inline]
    pub fn for_number(number: u64) -> Self {
        Self(1 + (number % (EventSet::CAPACITY as u64 - 1)) as usize)
    }

    #[inline]
    pub fn for_signal(address: u64) -> Self {
        Self::for_number(address / size_of::<AmdSignal>() as u64)
    }
}

pub(crate) struct Events {
    lines: [Once<(EventSet, Event)>; EventSet::CAPACITY],
    created: Lock<u8>,
    sleepers: [AtomicU32; COUNTERS],
}

impl Default for Events {
    fn default() -> Self {
        let sleepers = core::array::from_fn(|_| AtomicU32::new(0));
        Self { lines: Default::default(), created: Lock::default(), sleepers }
    }
}

impl Space {
    /// Gives `line` an event, and returns the image of a signal that raises it.
    #[inline]
    pub fn connect(&self, line: Line) -> Result<AmdSignal> {
        let (_, event) = self.event(line)?;
        let (kind, event_mailbox, event_id) = (AmdSignal::USER, event.mailbox, event.id);
        Ok(AmdSignal { kind, event_mailbox, event_id, ..AmdSignal::default() })
    }

    #[inline]
    fn event(&self, line: Line) -> Result<(EventSet, Event)> {
        self.events.lines[line.0].get().map_or_else(|| self.create_event(line), |event| Ok(*event))
    }

    #[cold]
    fn create_event(&self, line: Line) -> Result<(EventSet, Event)> {
        let slot = &self.events.lines[line.0];
        let fallback =
            (line.0 != Line::CONTEXT.0).then(|| self.event(Line::CONTEXT)).transpose()?;
        let mut created = self.lock(&self.events.created);
        let create = || match self.port.create_event() {
            Ok(event) => {
                *created += 1;
                Ok((EventSet(1 << (*created - 1)), event))
            }
            Err(error) => fallback.ok_or(error),
        };
        slot.try_call_once(create).copied()
    }

    /// The event of `line`, which is none before it is connected.
    pub fn events_of(&self, line: Line) -> EventSet {
        self.events.lines[line.0].get().map(|(set, _)| *set).unwrap_or_default()
    }

    /// The event with an `id` that a device supplied, if it is one of ours.
    pub fn events_with_id(&self, id: u32) -> EventSet {
        let events = self.events.lines.iter().filter_map(Once::get);
        events.filter(|(_, event)| event.id == id).fold(EventSet(0), |all, (set, _)| all | *set)
    }

    pub fn raise(&self, line: Line) {
        self.port.raise(self.events_of(line));
    }

    #[inline]
    fn sleepers(&self, signal: u64) -> &AtomicU32 {
        &self.events.sleepers[(signal / size_of::<AmdSignal>() as u64 % COUNTERS as u64) as usize]
    }

    /// Announces a sleeper on `signal`, who must look at its value again before sleeping.
    pub fn add_sleeper(&self, signal: u64) -> EventSet {
        self.sleepers(signal).fetch_add(1, Relaxed);
        // Pairs with the fence in `wake_sleepers`: either the writer sees this sleeper, or the
        // sleeper sees the new value.
        fence(SeqCst);
        self.events_of(Line::for_signal(signal))
    }

    pub fn remove_sleeper(&self, signal: u64) {
        self.sleepers(signal).fetch_sub(1, Relaxed);
    }

    /// Follows a change that the CPU made to `signal`. Without sleepers it makes no system call.
    #[inline]
    pub fn wake_sleepers(&self, signal: u64) {
        fence(SeqCst);
        self.wake_sleepers_unfenced(signal);
    }

    /// As [`wake_sleepers`](Self::wake_sleepers), for a caller who makes up for the fence, as a
    /// sequentially consistent read-modify-write does.
    #[inline]
    pub fn wake_sleepers_unfenced(&self, signal: u64) {
        if self.sleepers(signal).load(SeqCst) != 0 {
            self.raise(Line::for_signal(signal));
        }
    }
}
