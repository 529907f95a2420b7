//! Waiting for raw signals, on the caller's thread or on the service thread.

use core::time::Duration;

use super::{Notice, Pinned, RawContext, RawSignal};
use crate::context::{Action, Asleep, Wake, Watched};
use crate::sync::Ordering::Acquire;
use crate::{Condition, Error, Fault, Result, heap};

/// How long a wait that never sleeps goes without asking the platform about faults.
const SPIN_SLICE_NS: u64 = 1_000_000;

/// About a round trip to an idle device.
const FIRST_LOOKS: u32 = 60;

/// How soon a new sleeper on a raw signal looks at it again, in case [`RawSignal::release`] did not
/// see it. A store is on its way for well under a microsecond.
pub(crate) const SECOND_LOOK: Duration = Duration::from_millis(10);

/// How to wait. The default is for ever, and asleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Patience {
    /// When to fail with [`Error::Timeout`].
    pub timeout: Option<Duration>,
    /// Whether to keep the processor, and so notice changes that raise no event.
    pub spin: bool,
}

#[inline]
fn test(signal: RawSignal, condition: Condition) -> Option<i64> {
    Some(signal.value().load(Acquire)).filter(|value| condition.is_met_by(*value))
}

impl RawContext {
    /// As [`Signal::wait`](crate::Signal::wait), with the ordering of [`RawSignal::acquire`].
    #[inline]
    pub fn wait(&self, signal: RawSignal, condition: Condition, patience: Patience) -> Result<i64> {
        self.wait_relaxed(signal, condition, patience).inspect(|_| self.read_order.after_wait())
    }

    /// As [`wait`](Self::wait), without ordering later reads of write-combining memory.
    #[inline]
    pub fn wait_relaxed(
        &self,
        signal: RawSignal,
        condition: Condition,
        patience: Patience,
    ) -> Result<i64> {
        self.wait_for([signal].into_iter(), patience, || test(signal, condition))
    }

    /// As [`Context::wait_any`](crate::Context::wait_any), over handles. Those that are not alive
    /// count as absent.
    #[inline]
    pub fn wait_any(
        &self,
        set: impl Iterator<Item = (u64, Condition)> + Clone,
        patience: Patience,
    ) -> Result<Option<(usize, i64)>> {
        let signals = set.clone().filter_map(|(handle, _)| self.signal(handle));
        self.wait_for(signals, patience, || {
            let mut any_alive = false;
            for (index, (handle, condition)) in set.clone().enumerate() {
                let Some(signal) = self.signal(handle) else { continue };
                if let Some(value) = test(signal, condition) {
                    return Some(Some((index, value)));
                }
                any_alive = true;
            }
            (!any_alive).then_some(None)
        })
    }

    /// As [`Context::wait_all`](crate::Context::wait_all), over handles. `met` gets each index with
    /// its satisfying value, which is 0 for a handle that is not alive.
    pub fn wait_all(
        &self,
        set: impl Iterator<Item = (u64, Condition)>,
        patience: Patience,
        mut met: impl FnMut(usize, i64),
    ) -> Result<()> {
        let state = self.state();
        let until = state.deadline_after(patience.timeout);
        for (index, (handle, condition)) in set.enumerate() {
            let wait = |signal| {
                let rest = || Patience { timeout: state.time_until(until), ..patience };
                test(signal, condition)
                    .map_or_else(|| self.wait_relaxed(signal, condition, rest()), Ok)
            };
            met(index, self.signal(handle).map_or(Ok(0), wait)?);
        }
        state.check()
    }

    #[inline]
    fn wait_for<'a, T>(
        &self,
        signals: impl Iterator<Item = RawSignal<'a>> + Clone,
        patience: Patience,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        self.state().check()?;
        match poll() {
            Some(outcome) => Ok(outcome),
            None => self.block(signals, patience, poll),
        }
    }

    #[inline(never)]
    fn block<'a, T>(
        &self,
        signals: impl Iterator<Item = RawSignal<'a>> + Clone,
        Patience { timeout, spin }: Patience,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        let state = self.state();
        // Reading the clock takes longer than a look, so the first looks go without.
        for round in 0..if timeout.is_none() { FIRST_LOOKS } else { 0 } {
            state.space.port.relax(round);
            if let Some(outcome) = poll() {
                return Ok(outcome);
            }
        }
        let until = state.deadline_after(timeout);
        if spin {
            let mut outcome = None;
            loop {
                let slice_end = until.min(state.space.machine.now_ns() + SPIN_SLICE_NS);
                state.block(slice_end, &Wake::Nothing, SPIN_SLICE_NS, &mut || {
                    outcome = poll();
                    outcome.is_some()
                })?;
                if outcome.is_some() || slice_end == until {
                    return outcome.ok_or(Error::Timeout);
                }
            }
        }
        if signals.clone().any(|signal| signal.notice() == Notice::Polling) {
            return state.wait_for(timeout, Wake::Nothing, poll);
        }
        let mut handles = signals.map(RawSignal::handle);
        let first = handles.next();
        // A sleeper must withdraw from the very signals that it announced itself to, and one of
        // them may be destroyed meanwhile.
        let rest = heap::collect(handles.map(Ok))?;
        let each = |visit: &mut dyn FnMut(u64)| first.iter().chain(&rest).copied().for_each(visit);
        let wake = Wake::Signals(&each);
        // Announced before the spin that starts every wait, which a store in flight cannot outlast.
        let asleep = Asleep::new(&state.space, &wake);
        let mut wait = |timeout| state.wait_for(timeout, Wake::Events(asleep.events), &mut poll);
        match timeout.is_none_or(|timeout| timeout > SECOND_LOOK).then(|| wait(Some(SECOND_LOOK))) {
            None | Some(Err(Error::Timeout)) => wait(state.time_until(until)),
            Some(outcome) => outcome,
        }
    }

    /// Calls `handler` on the service thread when `signal` meets `condition`, and again for as long
    /// as it returns true.
    pub fn on(
        &self,
        signal: RawSignal,
        condition: Condition,
        handler: impl FnMut(i64) -> bool + Send + 'static,
    ) -> Result<()> {
        self.state().check()?;
        let pinned = Pinned::new(&self.signals, signal.handle());
        let pinned = pinned.filter(|_| signal.notice() == Notice::Interrupt);
        let pinned = pinned.ok_or_else(|| Error::invalid("the signal is destroyed or polled"))?;
        self.watch(Watched::Raw(pinned), condition, Action::Repeat(heap::boxed(handler)?))
    }

    /// Calls `work` soon on the service thread, unless the context ends first.
    pub fn defer(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let call = heap::boxed(|outcome: Result<i64>| outcome.map_or((), |_| work()))?;
        self.watch(Watched::Constant(0), Condition::Equal(0), Action::Call(call))
    }

    /// Calls `handler` on the service thread when the context ends.
    pub fn on_fault(&self, handler: impl FnOnce(Fault) + Send + 'static) -> Result<()> {
        let call = heap::boxed(|outcome| {
            if let Err(Error::Fault(fault)) = outcome {
                handler(fault);
            }
        })?;
        self.watch(Watched::Constant(0), Condition::NotEqual(0), Action::Call(call))
    }

    fn watch(&self, watched: Watched, condition: Condition, action: Action) -> Result<()> {
        self.state().check()?;
        if matches!(watched, Watched::Constant(_)) {
            // The first signal brings the event that wakes the service thread.
            self.destroy_signal(self.create_signal(0, Notice::Interrupt)?.handle());
        }
        self.context().start_service()?;
        self.state().watch(watched, condition, action).map(drop)
    }
}
