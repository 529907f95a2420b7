//! Shares the workgroups of the current dispatch among threads.
//!
//! A thread claims a [`Unit`] with a run of workgroups, runs it without any lock, and releases it.
//! A unit that stops in mid-workgroup is suspended, for any thread to resume. Normally there is one
//! unit for each thread. When workgroups do not finish, they may be waiting for later ones, so more
//! are admitted, up to as many as the chip would hold.

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::Result;
use aqueduct_core::heap::{self, TryVec};
use aqueduct_shader::Stop;

use super::backlog::Backlog;
use super::dispatch::Dispatch;
use super::unit::{Run, Unit};

/// A dispatch runs alone for this many wave instructions. Most small ones end within them, in one
/// run and without waking a thread; for the others, that run measures a workgroup's cost.
const TRIAL_BUDGET: u64 = 8_000;
/// Later runs are sized to take about this many.
const RUN_BUDGET: u64 = 50_000;
/// A workgroup that has taken this many more without finishing lets another one in.
const PATIENCE: u64 = 500_000;

#[derive(Default)]
pub struct Grid {
    dispatch: Dispatch,
    /// Counts dispatches, so that a unit can tell whether it has served this one.
    serial: u64,
    backlog: Backlog,
    /// The workgroups in the next run; unknown during the trial.
    run_length: Option<u64>,
    /// The units that have served this dispatch. Each has its own part of the scratch memory.
    joined: u32,
    running: u32,
    /// Whether to start new workgroups although others are suspended.
    admit: bool,
    /// The longest-waiting first.
    suspended: Vec<Box<Unit>>,
    /// The last used on top. Units never leave their queue, so no other context sees their LDS.
    spare: Vec<Box<Unit>>,
}

impl Grid {
    pub fn is_active(&self) -> bool {
        self.running != 0 || self.has_unclaimed_work()
    }

    fn has_unclaimed_work(&self) -> bool {
        !self.backlog.is_empty() || !self.suspended.is_empty()
    }

    pub fn begin(&mut self, dispatch: Dispatch) -> Result<()> {
        self.dispatch = dispatch;
        (self.serial, self.run_length, self.joined, self.admit) = (self.serial + 1, None, 0, false);
        self.backlog.put(0..dispatch.launch.workgroup_count())
    }

    fn can_start_more(&self) -> bool {
        !self.backlog.is_empty()
            && self.running + (self.suspended.len() as u32) < self.dispatch.max_units
    }

    /// Whether a further thread would find work.
    pub fn wants_help(&self) -> bool {
        self.running < self.dispatch.max_running
            && (self.can_start_more() || !self.suspended.is_empty())
    }

    /// Finds work for one of about `threads` threads.
    pub fn claim(&mut self, threads: u64) -> Result<Option<Box<Unit>>> {
        if !self.wants_help() {
            return Ok(None);
        }
        let unit = if self.can_start_more() && (self.admit || self.suspended.is_empty()) {
            self.admit = false;
            self.start(threads)?
        } else {
            self.suspended.remove(0)
        };
        self.running += 1;
        Ok(Some(unit))
    }

    fn start(&mut self, threads: u64) -> Result<Box<Unit>> {
        let mut unit = self.spare.pop().map_or_else(|| heap::boxed(Unit::default()), Ok)?;
        if unit.serial != self.serial {
            unit.join(self.serial, &self.dispatch, self.joined);
            self.joined += 1;
        }
        let Dispatch { batch, max_run, .. } = self.dispatch;
        match self.run_length {
            None => unit.assign(self.backlog.take(max_run), TRIAL_BUDGET),
            Some(length) => {
                // Runs shrink toward the end, so that the threads finish together.
                let share = self.backlog.len().div_ceil(threads);
                let length = length.min(share).next_multiple_of(batch).min(max_run);
                unit.assign(self.backlog.take(length), u64::MAX);
            }
        }
        Ok(unit)
    }

    pub fn release(&mut self, mut unit: Box<Unit>, run: &Run) -> Result<()> {
        self.running -= 1;
        self.backlog.put(run.not_begun.clone())?;
        if run.begun != 0 && !self.backlog.is_empty() {
            self.run_length = Some((run.begun.saturating_mul(RUN_BUDGET) / run.cost.max(1)).max(1));
        }
        if run.stop == Stop::Finished {
            return self.spare.try_push(unit);
        }
        unit.unfinished_for += run.cost;
        if run.stop == Stop::Sleeping || unit.unfinished_for >= PATIENCE {
            (self.admit, unit.unfinished_for) = (true, 0);
        }
        self.suspended.try_push(unit)
    }
}
