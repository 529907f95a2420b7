//! Shares the workgroups of the current dispatch among threads.
//!
//! A thread claims a [`Unit`] with a run of workgroups, runs it without any lock, and releases it.
//! A unit that stops in mid-workgroup is suspended, for any thread to resume. Normally there is one
//! unit for each thread. When workgroups do not finish, they may be waiting for later ones, so more
//! are admitted, up to as many as the chip would hold.

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::Result;
use aqueduct_core::heap::TryVec;
use aqueduct_shader::Stop;

use super::backlog::Backlog;
use super::dispatch::Dispatch;
use super::pool::Pool;
use super::unit::{Caches, Run, Unit};
use crate::device::workers::Runner;

/// Work of fewer wave instructions than this is done sooner by one thread than by two.
const WORTH_SHARING: u64 = 4_000;
/// A kernel of unknown cost first runs alone for this many, which tells what the rest will cost.
const TRIAL_BUDGET: u64 = 2_000;
/// Shared runs are sized to take at most about this many.
const RUN_BUDGET: u64 = 50_000;
/// A workgroup that has taken this many more without finishing lets another one in.
const PATIENCE: u64 = 500_000;

/// A thread's next piece of work.
pub struct Claim {
    pub unit: Box<Unit>,
    pub caches: Box<Caches>,
    /// The most that it may cost before the grid is to be asked again.
    pub max_cost: u64,
    /// How many threads the dispatch could keep busy, if that is more than it has.
    pub wanted: Option<u64>,
}

#[derive(Default)]
pub struct Grid {
    /// It may be changed only while the grid is not active.
    pub dispatch: Dispatch,
    /// Counts dispatches, so that a unit can tell whether it has served this one.
    serial: u64,
    backlog: Backlog,
    /// The workgroups that have begun, and the wave instructions that they have run so far.
    begun: u64,
    spent: u64,
    /// The kernel that they belong to.
    kernel_object: u64,
    /// What a workgroup cost in the last dispatch, if that was of the same kernel; otherwise 0.
    expected: u64,
    /// The units that have served this dispatch. Each has its own part of the scratch memory.
    joined: u32,
    running: u32,
    /// Whether to start new workgroups although others are suspended.
    admit: bool,
    /// The longest-waiting first.
    suspended: Vec<Box<Unit>>,
    /// Units never leave their queue, so no other context sees their LDS.
    spare: Pool<Unit>,
    caches: Pool<Caches>,
}

impl Grid {
    pub fn is_active(&self) -> bool {
        self.running != 0 || self.has_unclaimed_work()
    }

    fn has_unclaimed_work(&self) -> bool {
        !self.backlog.is_empty() || !self.suspended.is_empty()
    }

    pub fn begin(&mut self) -> Result<()> {
        self.serial += 1;
        let last_kernel = core::mem::replace(&mut self.kernel_object, self.dispatch.kernel_object);
        self.expected = if last_kernel == self.kernel_object { self.cost_each() } else { 0 };
        (self.begun, self.spent, self.joined, self.admit) = (0, 0, 0, false);
        self.backlog.put(0..self.dispatch.launch.workgroup_count())
    }

    fn can_start_more(&self) -> bool {
        !self.backlog.is_empty()
            && self.running + (self.suspended.len() as u32) < self.dispatch.max_units
    }

    /// Whether a further thread would find work.
    fn has_room(&self) -> bool {
        self.running < self.dispatch.max_running
            && (self.can_start_more() || !self.suspended.is_empty())
    }

    /// What a workgroup has cost on average, counting those that have not finished.
    fn cost_each(&self) -> u64 {
        if self.begun == 0 { self.expected } else { self.spent.div_ceil(self.begun) }
    }

    /// Finds work for `runner`, on a machine that runs `threads` at a time.
    pub fn claim(&mut self, runner: Runner, threads: u64) -> Result<Option<Claim>> {
        // A worker makes way for a waiter, which would otherwise have to be woken.
        if !self.has_room() || runner != Runner::Caller && u64::from(self.running) >= threads {
            return Ok(None);
        }
        let left = self.backlog.len().saturating_mul(self.cost_each());
        let is_shared = left >= WORTH_SHARING;
        let unit = if self.can_start_more() && (self.admit || self.suspended.is_empty()) {
            self.admit = false;
            self.start(runner, if is_shared { self.run_length(threads) } else { u64::MAX })?
        } else {
            self.suspended.remove(0)
        };
        self.running += 1;

        let running = u64::from(self.running);
        let more = self.suspended.len() as u64 + left / WORTH_SHARING;
        Ok(Some(Claim {
            unit,
            caches: self.caches.take(Some(runner))?,
            // What seems too little to share may prove more, so it is looked at whenever it doubles.
            max_cost: if is_shared || left == 0 && self.spent > 0 {
                u64::MAX
            } else {
                self.spent.max(TRIAL_BUDGET)
            },
            wanted: (more > 0 && running < threads && self.has_room()).then_some(running + more),
        }))
    }

    /// Runs shrink toward the end, so that the threads finish together.
    fn run_length(&self, threads: u64) -> u64 {
        let share = self.backlog.len().div_ceil(threads);
        share.min(RUN_BUDGET.div_ceil(self.cost_each())).next_multiple_of(self.dispatch.batch)
    }

    fn start(&mut self, runner: Runner, length: u64) -> Result<Box<Unit>> {
        // Once all the scratch memory is given out, the top one is among those that have some.
        let may_join = self.joined < self.dispatch.max_units;
        let mut unit = self.spare.take(may_join.then_some(runner))?;
        if unit.serial != self.serial {
            unit.join(self.serial, &self.dispatch, self.joined);
            self.joined += 1;
        }
        unit.assign(self.backlog.take(length.min(self.dispatch.max_run)));
        Ok(unit)
    }

    pub fn release(&mut self, runner: Runner, claim: Claim, run: &Run) -> Result<()> {
        let Claim { mut unit, caches, .. } = claim;
        self.running -= 1;
        (self.begun, self.spent) = (self.begun + run.begun, self.spent + run.cost);
        self.backlog.put(run.not_begun.clone())?;
        self.caches.put(runner, caches)?;
        if run.stop == Stop::Finished {
            self.spare.put(runner, unit)?;
            if !self.is_active() {
                // There are caches for as many threads as ever ran at once. Only workgroups that
                // wait need more units than that, and a chip's worth can take hundreds of megabytes.
                self.spare.keep(self.caches.len());
            }
            return Ok(());
        }
        unit.unfinished_for += run.cost;
        if run.stop == Stop::Sleeping || unit.unfinished_for >= PATIENCE {
            (self.admit, unit.unfinished_for) = (true, 0);
        }
        self.suspended.try_push(unit)
    }
}

#[cfg(test)]
mod tests {
    use aqueduct_shader::Launch;

    use super::*;

    fn grid(workgroups: u32, max_units: u32) -> Grid {
        let launch = Launch { grid: [workgroups, 1, 1], workgroup: [1; 3], ..Launch::default() };
        let dispatch = Dispatch {
            launch,
            batch: 1,
            max_run: 1,
            max_units,
            max_running: 8,
            ..Dispatch::default()
        };
        let mut grid = Grid { dispatch, ..Grid::default() };
        grid.begin().unwrap();
        grid
    }

    fn run(stop: Stop, cost: u64) -> Run {
        Run { stop, cost, begun: 1, not_begun: 0..0 }
    }

    #[test]
    fn suspended_units_keep_no_decoded_code() {
        let (mut grid, mut seen) = (grid(100, 100), Vec::new());
        for _ in 0..100 {
            let claim = grid.claim(Runner::Caller, 1).unwrap().unwrap();
            seen.push(&raw const *claim.caches);
            grid.release(Runner::Caller, claim, &run(Stop::Sleeping, 1)).unwrap();
        }
        seen.dedup();
        assert_eq!((grid.suspended.len(), seen.len()), (100, 1));
    }

    #[test]
    fn a_finished_dispatch_leaves_one_unit_for_each_thread() {
        let (mut grid, runners) = (grid(100, 100), [0, 1].map(Runner::Worker));
        for stop in [Stop::Sleeping, Stop::Finished] {
            while if stop == Stop::Sleeping { grid.joined < 100 } else { grid.is_active() } {
                let claims = runners.map(|runner| grid.claim(runner, 2).unwrap().unwrap());
                for (runner, claim) in runners.into_iter().zip(claims) {
                    grid.release(runner, claim, &run(stop, 1)).unwrap();
                }
            }
        }
        assert_eq!((grid.joined, grid.spare.len()), (100, 2));
    }

    #[test]
    fn threads_that_prefer_their_own_units_stay_within_the_scratch_memory() {
        let (mut grid, runners) = (grid(3, 3), [0, 1, 2].map(Runner::Worker));
        let claims = runners.map(|runner| grid.claim(runner, 3).unwrap().unwrap());
        for (runner, claim) in runners.into_iter().zip(claims) {
            grid.release(runner, claim, &run(Stop::Finished, 1)).unwrap();
        }
        grid.dispatch.max_units = 1;
        grid.begin().unwrap();
        for runner in runners {
            let claim = grid.claim(runner, 3).unwrap().unwrap();
            grid.release(runner, claim, &run(Stop::Finished, 1)).unwrap();
        }
        assert_eq!(grid.joined, 1);
    }

    #[test]
    fn only_long_work_calls_for_threads() {
        for (cost_each, calls) in [(10, false), (1000, true)] {
            let mut grid = grid(100, 8);
            let trial = grid.claim(Runner::Caller, 2).unwrap().unwrap();
            assert_eq!(trial.wanted, None);
            grid.release(Runner::Caller, trial, &run(Stop::Finished, cost_each)).unwrap();
            assert_eq!(grid.claim(Runner::Caller, 2).unwrap().unwrap().wanted.is_some(), calls);
        }
    }

    #[test]
    fn a_kernel_that_was_long_last_time_is_shared_at_once() {
        for (kernel_object, calls) in [(0, true), (64, false)] {
            let mut grid = grid(1, 8);
            let claim = grid.claim(Runner::Caller, 2).unwrap().unwrap();
            grid.release(Runner::Caller, claim, &run(Stop::Finished, 1000)).unwrap();
            (grid.dispatch.kernel_object, grid.dispatch.launch.grid[0]) = (kernel_object, 100);
            grid.begin().unwrap();
            assert_eq!(grid.claim(Runner::Caller, 2).unwrap().unwrap().wanted.is_some(), calls);
        }
    }
}
