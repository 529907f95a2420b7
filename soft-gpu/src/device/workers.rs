//! Who calls `step`, and when they sleep.
//!
//! The first worker is the *watcher*. It alone polls for what nobody announces, such as a store to
//! an awaited signal, ever less often while nothing happens. The others sleep until a long piece of
//! work recruits them. A thread that waits for the device *helps*: it runs short steps itself, so a
//! small kernel never crosses between cores, and the watcher then keeps out of its way.

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::Result;
use aqueduct_core::heap::{self, TryVec};
use portable_atomic::Ordering::{Relaxed, SeqCst};
use portable_atomic::{AtomicBool, AtomicUsize};

use super::{Progress, Scheduler};
use crate::sync::{Gate, Mutex, relax, yield_now};

/// A worker's budget for one step. It bounds the wait of an unmap, a stop or another queue.
const WORKER_BUDGET: u64 = 400_000;
/// A helper's, which is small because it has its own wait to get back to.
const HELPER_BUDGET: u64 = 40_000;
/// How long a worker keeps looking for work before it sleeps.
const SPIN_NS: u64 = 50_000;
/// The watcher naps for an eighth of the time since the last activity, within these bounds. A
/// doorbell does not cut the shortest nap short, so steady traffic makes no system calls.
const SHORTEST_NAP_NS: u64 = 100_000;
const LONGEST_NAP_NS: u64 = 5_000_000;

/// The reasons to wake a worker.
const DOORBELL: u32 = 1;
const NEEDED: u32 = 2;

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
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self { limit: AtomicUsize::new(limit), ..Self::default() }
    }

    /// How many threads may be running workgroups soon.
    pub fn width(&self) -> u64 {
        self.limit.load(Relaxed).max(self.serving.load(Relaxed)).max(1) as u64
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

    /// Calls for more threads, because there is long work that nobody is doing.
    pub(super) fn recruit(&self) {
        let workers = self.workers();
        let woke_watcher = workers.watcher.open(self.board(), NEEDED);
        if !workers.others.open(self.board(), NEEDED) && !woke_watcher {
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
        let threads = core::mem::take(&mut *workers.threads.lock());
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
        self.step(HELPER_BUDGET).progress
    }

    /// Runs a whole step in place of the workers that the device lacks.
    pub fn stand_in(&self) -> Progress {
        self.step(WORKER_BUDGET).progress
    }

    fn work(&self, number: usize) {
        let (workers, board) = (self.workers(), self.board());
        workers.is_served.store(true, SeqCst);
        let is_watcher = number == 0;
        let gate = if is_watcher { &workers.watcher } else { &workers.others };
        let mut active_ns = board.now_ns();
        loop {
            let quiet_ns = board.now_ns().saturating_sub(active_ns);
            let nap_ns = (quiet_ns / 8).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
            let is_long = nap_ns > SHORTEST_NAP_NS;
            let ticket = gate.arm(if is_long { NEEDED | DOORBELL } else { NEEDED });
            if workers.dismissed.load(SeqCst) {
                return;
            }
            let active = if self.step(WORKER_BUDGET).progress >= Progress::Polled {
                self.work_while_there_is_any(is_watcher);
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

    fn work_while_there_is_any(&self, is_watcher: bool) {
        let workers = self.workers();
        let (mut last_unfinished, mut idle_since_ns, mut round) = (None, None, 0);
        while !workers.dismissed.load(Relaxed) {
            let step = self.step(WORKER_BUDGET);
            if step.progress >= Progress::Polled {
                (idle_since_ns, round) = (None, 0);
            }
            match step.progress {
                Progress::Worked => {
                    // Going back and forth between two busy queues is work for two.
                    if step.unfinished.zip(last_unfinished).is_some_and(|(now, last)| now != last) {
                        self.recruit();
                    }
                    last_unfinished = step.unfinished;
                }
                Progress::Polled => yield_now(),
                Progress::Idle | Progress::Blocked => {
                    let now_ns = self.board().now_ns();
                    let idle_ns = now_ns.saturating_sub(*idle_since_ns.get_or_insert(now_ns));
                    if idle_ns > SPIN_NS || is_watcher && workers.helped.load(Relaxed) {
                        return;
                    }
                    relax(round);
                    round = round.saturating_add(1);
                }
            }
        }
    }
}
