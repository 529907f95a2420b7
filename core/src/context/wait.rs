//! The one loop in which every call of a context blocks.

use core::time::Duration;

use super::{Line, Space, State};
use crate::platform::{EventSet, FaultReport};
use crate::raw::SECOND_LOOK;
use crate::sync::Ordering::Relaxed;
use crate::{Error, FaultKind, Result};

/// Waking a thread takes about this long, so shorter waits are better spent spinning.
const SPIN_NS: u64 = if cfg!(loom) { 0 } else { 50_000 };

/// The longest nap of a wait that no event will end.
const LONGEST_NAP_NS: u64 = 1_000_000;

/// The value of a deadline that is not set.
pub(crate) const NEVER: u64 = u64::MAX;

type EachSignal<'a> = dyn Fn(&mut dyn FnMut(u64)) + 'a;

/// What tells a sleeping wait that it may be over.
pub(crate) enum Wake<'a> {
    /// A device raises these events.
    Events(EventSet),
    /// A device or the CPU changes one of the signals whose addresses this visits.
    Signals(&'a EachSignal<'a>),
    /// Nothing, so the wait naps and looks again.
    Nothing,
}

/// Keeps a wait announced as a sleeper.
pub(crate) struct Asleep<'a> {
    space: &'a Space,
    wake: &'a Wake<'a>,
    pub events: EventSet,
}

impl<'a> Asleep<'a> {
    pub fn new(space: &'a Space, wake: &'a Wake<'a>) -> Self {
        let mut events = space.events_of(Line::CONTEXT);
        match wake {
            Wake::Events(more) => events = events | *more,
            Wake::Signals(each) => each(&mut |signal| events = events | space.add_sleeper(signal)),
            Wake::Nothing => {}
        }
        Self { space, wake, events }
    }
}

impl Drop for Asleep<'_> {
    fn drop(&mut self) {
        if let Wake::Signals(each) = self.wake {
            each(&mut |signal| self.space.remove_sleeper(signal));
        }
    }
}

impl State {
    /// The instant at which `timeout` ends, if it starts now.
    pub fn deadline_after(&self, timeout: Option<Duration>) -> u64 {
        let ns = timeout.and_then(|timeout| u64::try_from(timeout.as_nanos()).ok());
        ns.map_or(NEVER, |ns| self.space.machine.now_ns().saturating_add(ns))
    }

    /// The timeout that ends at the instant `until`.
    pub fn time_until(&self, until: u64) -> Option<Duration> {
        let left = || Duration::from_nanos(until.saturating_sub(self.space.machine.now_ns()));
        (until != NEVER).then(left)
    }

    /// Ends the context if its deadline has passed by `now_ns`.
    pub fn check_deadline(&self, now_ns: u64) -> Result<()> {
        if now_ns >= self.deadline.load(Relaxed) {
            return Err(self.end(FaultReport::new(FaultKind::Deadline)));
        }
        Ok(())
    }

    /// Waits until `poll` gives a value, the context ends, or `timeout` passes.
    #[inline]
    pub fn wait_for<T>(
        &self,
        timeout: Option<Duration>,
        wake: Wake,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        self.check()?;
        let mut outcome = poll();
        if outcome.is_none() {
            self.block(self.deadline_after(timeout), &wake, SPIN_NS, &mut || {
                outcome = poll();
                outcome.is_some()
            })?;
        }
        outcome.ok_or(Error::Timeout)
    }

    /// Spins for `spin_ns` and then sleeps, until `ready` is true or the instant `until` passes.
    /// `ready` is not called again once it was true.
    pub fn block(
        &self,
        until: u64,
        wake: &Wake,
        spin_ns: u64,
        ready: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let Space { port, machine, .. } = &*self.space;
        let mut rounds = 0..=u32::MAX;
        let mut spin_once = || {
            port.relax(rounds.next().unwrap_or(u32::MAX));
            ready()
        };
        // Many waits are over sooner than the clock could be read, and with no limit need not.
        if spin_ns > 0 && until.min(self.deadline.load(Relaxed)) == NEVER && spin_once() {
            return Ok(());
        }
        let start = machine.now_ns();
        self.check_deadline(start)?;
        let mut now = start;
        while now < until.min(start.saturating_add(spin_ns)) {
            if spin_once() {
                return Ok(());
            }
            now = machine.now_ns();
        }

        let asleep = Asleep::new(&self.space, wake);
        loop {
            let deadline = self.deadline.load(Relaxed);
            let mut wake_at = until.min(deadline);
            let gates = self.closed_gates();
            if gates.need_second_looks() {
                wake_at = wake_at.min(self.deadline_after(Some(SECOND_LOOK)));
            }
            if matches!(wake, Wake::Nothing) {
                let now = machine.now_ns();
                wake_at = wake_at.min(now + (now.saturating_sub(start) / 4).min(LONGEST_NAP_NS));
            }
            // Even a wait that has run out sleeps once, which is how some platforms learn of
            // faults and others make progress.
            let mut done = false;
            port.sleep(
                asleep.events | gates.events(),
                (wake_at != NEVER).then_some(wake_at),
                &mut || {
                    done = done || ready();
                    let changed = self.has_ended() || self.deadline.load(Relaxed) != deadline;
                    let gates_changed = self.open_due_gates() || self.closed_gates() != gates;
                    !done && !changed && !gates_changed && !self.any_queue_stalled()
                },
            )?;
            // `ready` may have reserved slots, behind which serving a queue would wait for ever.
            if done {
                return self.check();
            }
            self.serve_stalled_queues();
            self.check()?;
            if ready() {
                return Ok(());
            }
            let now = machine.now_ns();
            self.check_deadline(now)?;
            if now >= until {
                return Ok(());
            }
        }
    }
}
