//! Who calls `step`, and when they sleep.
//!
//! The first worker is the *watcher*. It alone polls for what nobody announces, such as a store to
//! an awaited signal, ever less often while nothing happens. The others sleep until a long piece of
//! work recruits them. A thread that waits for the device *helps*: it runs short steps itself, so a
//! small kernel never crosses between cores, and the watcher then keeps out of its way. A
//! worker that a helper has recruited *stands by* for its next call, which saves waking it.

use alloc::{boxed::Box, vec::Vec};
use core::mem::{replace, take};

use aqueduct_core::Result;
use aqueduct_core::heap::{self, TryVec};
use portable_atomic::Ordering::{Relaxed, SeqCst};
use portable_atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::{Progress, Scheduler};
use crate::sync::{Gate, Mutex, relax, spin_while, yield_now};

/// A worker's budget for one step. It bounds the wait of an unmap, a stop or another queue.
const WORKER_BUDGET: u64 = 400_000;
/// A helper's, which is small because it has its own wait to get back to.
const HELPER_BUDGET: u64 = 40_000;
/// How long a worker keeps looking for work before it sleeps.
const SPIN_NS: u64 = 50_000;
/// How long a helper goes on when it could sleep. Beyond it, two wake-ups cost little.
const STAMINA_NS: u64 = 1_000_000;
/// The watcher naps for an eighth of the time since the last activity, within these bounds. A
/// doorbell does not cut the shortest nap short, so steady traffic makes no system calls.
const SHORTEST_NAP_NS: u64 = 100_000;
const LONGEST_NAP_NS: u64 = 5_000_000;

/// The reasons to wake a worker.
const DOORBELL: u32 = 1;
const NEEDED: u32 = 2;

/// Which thread takes a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// One of the program's own.
    Caller,
    Worker(usize),
}

#[derive(Default)]
pub(super) struct Workers {
    /// The most threads to start. It drops to the number started if the board refuses one.
    limit: AtomicUsize,
    /// The threads that were started or lent.
    serving: AtomicUsize,
    threads: Mutex<Vec<Box<dyn Send + Sync>>>,
    /// Whether a worker really runs. `serving` also counts one whose start may yet fail.
    is_served: AtomicBool,
    watcher: Gate,
    others: Gate,
    /// Whether a thread has helped since the watcher last looked.
    helped: AtomicBool,
    dismissed: AtomicBool,
    calls: Calls,
}

/// What workers that stand by spin on, in a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Calls {
    /// Counts the calls for more threads.
    made: AtomicU32,
    /// The workers that would notice one without being woken.
    listeners: AtomicUsize,
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self { limit: AtomicUsize::new(limit), ..Self::default() }
    }

    /// How many threads can run at a time. Processors that were lent add to the caller's.
    pub fn width(&self) -> u64 {
        let (limit, serving) = (self.limit.load(Relaxed), self.serving.load(Relaxed));
        (if serving > limit { serving + 1 } else { limit.max(1) }) as u64
    }
}

impl Scheduler {
    #[inline]
    pub(super) fn doorbell_rang(&self) {
        self.wake_watcher(DOORBELL);
    }

    /// Ends the watcher's nap, if there is anything to watch.
    pub fn nudge(&self) {
        if !self.is_dormant() {
            self.workers().helped.store(false, Relaxed);
            self.wake_watcher(NEEDED);
        }
    }

    #[inline]
    fn wake_watcher(&self, reason: u32) {
        let workers = self.workers();
        if workers.serving.load(SeqCst) == 0 {
            self.start_worker(0);
        } else {
            workers.watcher.open(self.board(), reason);
        }
    }

    /// Calls for more threads, because there is work for `wanted` in all.
    pub(super) fn recruit(&self, by: Runner, wanted: u64) {
        let (workers, board) = (self.workers(), self.board());
        workers.calls.made.fetch_add(1, SeqCst);
        let awake = workers.calls.listeners.load(SeqCst) as u64 + u64::from(by == Runner::Caller);
        // Whoever comes calls for the next.
        if awake < wanted.min(workers.width())
            && !workers.watcher.open(board, NEEDED)
            && !workers.others.open(board, NEEDED)
        {
            self.start_worker(workers.serving.load(SeqCst));
        }
    }

    /// Starts the worker with this number, unless it exists or is one too many.
    fn start_worker(&self, number: usize) {
        let workers = self.workers();
        if number >= workers.limit.load(Relaxed) {
            return;
        }
        let mut threads = workers.threads.lock();
        if workers.dismissed.load(SeqCst)
            || workers.serving.compare_exchange(number, number + 1, SeqCst, SeqCst).is_err()
        {
            return;
        }
        let mut start = || -> Result<()> {
            threads.try_reserve(1)?;
            let scheduler = self.clone();
            threads.try_push(self.board().spawn(heap::boxed(move || scheduler.work(number))?)?)
        };
        if start().is_err() {
            // The work still gets done: by the other workers, or else inside waits.
            workers.limit.store(number, Relaxed);
            workers.serving.fetch_sub(1, SeqCst);
        }
    }

    pub(super) fn serve(&self) {
        self.work(self.workers().serving.fetch_add(1, SeqCst));
    }

    pub(super) fn dismiss_workers(&self) {
        let workers = self.workers();
        workers.dismissed.store(true, SeqCst);
        if self.board().is_forked() {
            return;
        }
        let threads = take(&mut *workers.threads.lock());
        workers.watcher.open(self.board(), NEEDED);
        workers.others.open(self.board(), NEEDED);
        drop(threads);
    }

    /// Whether work gets done with no help from those who wait for it.
    pub fn has_workers(&self) -> bool {
        self.workers().is_served.load(SeqCst) && !self.workers().dismissed.load(Relaxed)
    }

    /// Whether work starts a worker, unless the board refuses the thread.
    pub fn may_get_workers(&self) -> bool {
        self.workers().limit.load(Relaxed) > 0 && !self.workers().dismissed.load(Relaxed)
    }

    /// Runs a short step on behalf of a thread that has nothing better to do.
    pub fn help(&self) -> Progress {
        let helped = &self.workers().helped;
        if !helped.load(Relaxed) {
            helped.store(true, Relaxed);
        }
        self.step(Runner::Caller, HELPER_BUDGET).progress
    }

    /// Goes on helping for a while, if there is work. Returns whether the wait has ended.
    pub fn help_on(
        &self,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) -> bool {
        let end_ns =
            self.board().now_ns().saturating_add(STAMINA_NS).min(deadline_ns.unwrap_or(u64::MAX));
        let (mut patient_until_ns, mut round) = (0, 0u32);
        loop {
            let worked = self.help() == Progress::Worked;
            if !still_waiting() {
                return true;
            }
            let now_ns = self.board().now_ns();
            if worked {
                (patient_until_ns, round) = (now_ns.saturating_add(SPIN_NS), 0);
            }
            if now_ns >= patient_until_ns.min(end_ns) {
                return false;
            }
            relax(round);
            round = round.saturating_add(1);
        }
    }

    /// Runs a whole step in place of the workers that the device lacks.
    pub fn stand_in(&self) -> Progress {
        self.step(Runner::Caller, WORKER_BUDGET).progress
    }

    fn work(&self, number: usize) {
        let (workers, board) = (self.workers(), self.board());
        workers.is_served.store(true, SeqCst);
        let (runner, is_watcher) = (Runner::Worker(number), number == 0);
        let gate = if is_watcher { &workers.watcher } else { &workers.others };
        let (mut active_ns, mut calls_heard) = (board.now_ns(), 0);
        loop {
            let quiet_ns = board.now_ns().saturating_sub(active_ns);
            let nap_ns = (quiet_ns / 8).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
            let is_long = nap_ns > SHORTEST_NAP_NS;
            let ticket = gate.arm(if is_long { NEEDED | DOORBELL } else { NEEDED });
            if workers.dismissed.load(SeqCst) {
                return;
            }
            let was_called = workers.calls.made.load(SeqCst) != calls_heard;
            let active =
                if was_called || self.step(runner, WORKER_BUDGET).progress >= Progress::Polled {
                    workers.calls.listeners.fetch_add(1, SeqCst);
                    self.work_while_there_is_any(runner, &mut calls_heard);
                    workers.calls.listeners.fetch_sub(1, SeqCst);
                    true
                } else if !is_watcher || is_long && self.is_dormant() {
                    gate.wait(board, ticket, None)
                } else {
                    gate.wait(board, ticket, Some(board.now_ns().saturating_add(nap_ns)))
                };
            if active | (is_watcher && workers.helped.swap(false, Relaxed)) {
                active_ns = board.now_ns();
            }
        }
    }

    fn work_while_there_is_any(&self, runner: Runner, calls_heard: &mut u32) {
        let workers = self.workers();
        let (mut last_unfinished, mut idle_since_ns, mut round) = (None, None, 0);
        let (mut was_called, mut was_useful) = (false, true);
        while !workers.dismissed.load(Relaxed) {
            let calls = workers.calls.made.load(SeqCst);
            was_called |= replace(calls_heard, calls) != calls;
            let step = self.step(runner, WORKER_BUDGET);
            if step.progress >= Progress::Polled {
                (idle_since_ns, round, was_useful) = (None, 0, true);
            }
            match step.progress {
                Progress::Worked => {
                    // Going back and forth between two busy queues is work for more.
                    if step.unfinished.zip(last_unfinished).is_some_and(|(now, last)| now != last) {
                        self.recruit(runner, u64::MAX);
                    }
                    last_unfinished = step.unfinished;
                }
                Progress::Polled => yield_now(),
                // More steps would take the helper's locks, and its small kernels, away from it.
                Progress::Idle | Progress::Blocked if workers.helped.load(Relaxed) => {
                    if !(take(&mut was_called) && take(&mut was_useful) && self.stand_by(calls)) {
                        return;
                    }
                }
                Progress::Idle | Progress::Blocked => {
                    let now_ns = self.board().now_ns();
                    if now_ns.saturating_sub(*idle_since_ns.get_or_insert(now_ns)) > SPIN_NS {
                        return;
                    }
                    relax(round);
                    round = round.saturating_add(1);
                }
            }
        }
    }

    /// Spins for a while, if that leaves the helper a processor. Returns whether a call has come.
    fn stand_by(&self, calls_heard: u32) -> bool {
        let (workers, board) = (self.workers(), self.board());
        let is_called = || workers.calls.made.load(SeqCst) != calls_heard;
        if (workers.calls.listeners.load(SeqCst) as u64) < workers.width() {
            let end_ns = board.now_ns().saturating_add(SPIN_NS);
            spin_while(|| !is_called() && board.now_ns() < end_ns);
        }
        is_called()
    }
}
