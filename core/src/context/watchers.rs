//! Callbacks and wakers that wait for signals, and the thread that serves them.

use alloc::{boxed::Box, vec::Vec};
use core::task::Waker;

use hashbrown::HashMap;

use super::{Line, Lock, Space, State, Wake};
use crate::abi::AmdSignal;
use crate::heap::{Shared, TryVec};
use crate::memory::Mapped;
use crate::platform::{EventSet, FaultReport};
use crate::raw::{Pinned, SECOND_LOOK};
use crate::signal::SignalCell;
use crate::sync::{AtomicBool, AtomicU32, Ordering::*};
use crate::{Condition, FaultKind, Result, Signal};

/// What to do when a watched signal is ready or the context ends.
pub(crate) enum Action {
    Call(Box<dyn FnOnce(Result<i64>) + Send>),
    /// Watches again for as long as it returns true. It hears of no fault.
    Repeat(Box<dyn FnMut(i64) -> bool + Send>),
    Wake(Waker),
}

/// The value that a watch looks at.
pub(crate) enum Watched {
    Signal(Signal),
    Raw(Pinned),
    /// The address of a signal that something else keeps alive. It does not keep the context open.
    Unowned(Shared<Space>, u64),
    /// For an action that is due at once, or only when the context ends.
    Constant(i64),
}

impl Watched {
    fn address(&self) -> Option<u64> {
        match self {
            Self::Signal(signal) => Some(signal.address()),
            Self::Raw(signal) => Some(signal.handle),
            Self::Unowned(_, address) => Some(*address),
            Self::Constant(_) => None,
        }
    }

    pub fn load(&self) -> i64 {
        match self {
            Self::Signal(signal) => signal.load(Acquire),
            Self::Raw(signal) => signal.load(),
            Self::Unowned(space, address) => {
                let load = |signal: Mapped| SignalCell::value_in(signal).load(Acquire);
                space.with_range(*address, size_of::<AmdSignal>(), load).unwrap_or(0)
            }
            Self::Constant(value) => *value,
        }
    }
}

struct Watch {
    signal: Watched,
    condition: Condition,
    action: Action,
    /// The value that met the condition, kept because it may change again.
    met_by: Option<i64>,
}

impl Watch {
    fn is_ready(&mut self) -> bool {
        let test = || Some(self.signal.load()).filter(|value| self.condition.is_met_by(*value));
        self.met_by = self.met_by.or_else(test);
        self.met_by.is_some()
    }
}

#[derive(Default)]
pub(crate) struct Watchers {
    watches: Lock<HashMap<u64, Watch>>,
    /// The [`EventSet`] of every signal that has been watched.
    events: AtomicU32,
    /// Set by a new watch of a raw signal, which needs a [`SECOND_LOOK`].
    has_news: AtomicBool,
}

impl State {
    /// Runs `action` once, later, and returns an id with which to cancel it.
    pub fn watch(&self, signal: Watched, condition: Condition, action: Action) -> Result<u64> {
        self.check()?;
        let id = self.new_id();
        let mut watches = self.lock_unless_ended(&self.watchers.watches)?;
        watches.try_reserve(1)?;
        let (events, is_raw) =
            (u32::from(self.listen(&signal).0), matches!(signal, Watched::Raw(_)));
        let new_events = events & !self.watchers.events.fetch_or(events, Relaxed);
        self.watchers.has_news.fetch_or(is_raw, Relaxed);
        let mut watch = Watch { signal, condition, action, met_by: None };
        // Each waking makes the thread look at every watch, so it sleeps on where it can.
        let must_wake = watch.is_ready() || is_raw || new_events != 0;
        #[expect(clippy::disallowed_methods, reason = "reserved above")]
        watches.insert(id, watch);
        drop(watches);
        if must_wake {
            self.space.raise(Line::CONTEXT);
        }
        Ok(id)
    }

    /// Cancels a watch, and says whether it was still pending.
    pub fn unwatch(&self, id: u64) -> bool {
        let watch = self.space.lock(&self.watchers.watches).remove(&id);
        watch.map(|watch| self.stop_listening(&watch.signal)).is_some()
    }

    pub(super) fn listen(&self, signal: &Watched) -> EventSet {
        signal.address().map(|address| self.space.add_sleeper(address)).unwrap_or_default()
    }

    pub(super) fn stop_listening(&self, signal: &Watched) {
        signal.address().inspect(|address| self.space.remove_sleeper(*address));
    }

    /// Runs the actions that are due. They run without a lock, so they may watch again.
    pub fn run_watchers(&self) {
        loop {
            let fault = self.check().err();
            let mut watches = self.space.lock(&self.watchers.watches);
            let mut ready = watches.extract_if(|_, watch| watch.is_ready() || fault.is_some());
            // Out of heap, one at a time is slow but still gets through.
            let (first, mut rest) = (ready.next().map(|(_, watch)| watch), Vec::new());
            let more = first.is_some()
                && loop {
                    if rest.try_reserve(1).is_err() {
                        break true;
                    }
                    let Some((_, watch)) = ready.next() else { break false };
                    let _reserved = rest.try_push(watch);
                };
            drop(watches);

            for Watch { signal, condition, action, met_by } in first.into_iter().chain(rest) {
                self.stop_listening(&signal);
                match (action, met_by.map(Ok).or(fault.clone().map(Err))) {
                    (Action::Call(call), Some(outcome)) => call(outcome),
                    (Action::Repeat(mut call), Some(Ok(value))) => {
                        // Only the end of the context can refuse it: the table has just had room.
                        if call(value) {
                            let _ended = self.watch(signal, condition, Action::Repeat(call));
                        }
                    }
                    (Action::Call(_) | Action::Repeat(_), _) => {}
                    (Action::Wake(waker), _) => waker.wake(),
                }
            }
            if !more {
                return;
            }
        }
    }

    /// The service thread. It also answers stalled queues, as every wait does.
    pub(super) fn serve_until_end(&self) {
        /// Ends the context if a callback panics, so that no future waits for a dead thread.
        struct Leaving<'a>(&'a State);

        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.end(FaultReport::new(FaultKind::Aborted));
                self.0.run_watchers();
            }
        }

        let _leaving = Leaving(self);
        loop {
            let events = self.watchers.events.load(Relaxed);
            let had_news = self.watchers.has_news.swap(false, Relaxed);
            let until = self.deadline_after(had_news.then_some(SECOND_LOOK));
            let outcome = self.block(until, &Wake::Events(EventSet(events as u16)), 0, &mut || {
                let mut watches = self.space.lock(&self.watchers.watches);
                self.watchers.events.load(Relaxed) != events
                    || self.watchers.has_news.load(Relaxed)
                    || watches.values_mut().any(Watch::is_ready)
            });
            if let Err(error) = outcome {
                self.end(FaultReport::with_detail(FaultKind::DeviceLost, error));
                return;
            }
            self.run_watchers();
        }
    }
}
