//! Gives the queues turns, one after another.

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::Result;
use aqueduct_core::heap::{self, Shared, TryVec};
use aqueduct_shader::ComputeUnit;

use super::queue::QueueState;
use super::workers::{Runner, Workers};
use crate::Board;
use crate::sync::Mutex;

/// What came of a [`step`](super::Device::step).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// No queue has work.
    Idle,
    /// There is work, but it waits for a value in memory, or other threads are doing it.
    Blocked,
    /// Waves ran, but only until they slept, as they do while they poll memory.
    Polled,
    /// Work was done, and there may be more.
    Worked,
}

pub(super) struct Step {
    pub progress: Progress,
    /// The place in the list of a queue that ran out of budget.
    pub unfinished: Option<usize>,
}

/// A handle to all the queues of a device, and to its workers.
#[derive(Clone)]
pub(crate) struct Scheduler(Shared<State>);

struct State {
    board: Box<dyn Board>,
    workers: Workers,
    rota: Mutex<Rota>,
    /// The registers and LDS that were last used by an address space which shares them.
    last_used: Mutex<ComputeUnit>,
}

#[derive(Default)]
struct Rota {
    queues: Vec<Shared<QueueState>>,
    /// Where the next step starts looking.
    next: usize,
}

impl Scheduler {
    pub(super) fn new(board: Box<dyn Board>, workers: usize) -> Result<Self> {
        let (rota, last_used) = Default::default();
        let state = State { board, workers: Workers::new(workers), rota, last_used };
        Ok(Self(heap::shared(state)?))
    }

    pub fn board(&self) -> &dyn Board {
        &*self.0.board
    }

    pub(super) fn workers(&self) -> &Workers {
        &self.0.workers
    }

    /// Trades an idle unit for the one that was last traded in.
    pub(super) fn trade(&self, idle: &mut ComputeUnit) {
        core::mem::swap(idle, &mut self.0.last_used.lock());
    }

    pub(super) fn enlist(&self, queue: Shared<QueueState>) -> Result<()> {
        let needs_polling = queue.needs_polling();
        self.0.rota.lock().queues.try_push(queue)?;
        if needs_polling {
            self.nudge();
        }
        Ok(())
    }

    pub(super) fn discharge(&self, queue: &Shared<QueueState>) {
        self.0.rota.lock().queues.retain(|other| !Shared::ptr_eq(other, queue));
    }

    /// Returns once every turn that was chosen on an earlier look at its queue has begun.
    pub(super) fn synchronize(&self) {
        drop(self.0.rota.lock());
    }

    /// Whether nothing can happen until a call announces it.
    pub(super) fn is_dormant(&self) -> bool {
        !self.0.rota.lock().queues.iter().any(|queue| queue.has_work() || queue.needs_polling())
    }

    pub(super) fn step(&self, runner: Runner, budget: u64) -> Step {
        let mut best = Progress::Idle;
        // Others move the rota on meanwhile, so this step keeps its own place in it.
        let (mut first, mut looked_at) = (None, 0);
        loop {
            let Some(mut rota) = self.0.rota.lock_unless_forked(self.board()) else {
                return Step { progress: Progress::Blocked, unfinished: None };
            };
            let (first, count) = (*first.get_or_insert(rota.next), rota.queues.len());
            let place_of = |n: usize| (first + n) % count;
            let Some(n) = (looked_at..count).find(|&n| rota.queues[place_of(n)].has_work()) else {
                return Step { progress: best, unfinished: None };
            };
            let place = place_of(n);
            let queue = rota.queues[place].clone();
            let turn = queue.begin_turn(runner);
            (rota.next, looked_at) = (place + 1, n + 1);
            drop(rota);

            let (progress, spent) = turn.take(budget);
            if progress == Progress::Worked {
                return Step { progress, unfinished: spent.then_some(place) };
            }
            best = best.max(progress);
        }
    }
}
