//! The workgroups of a dispatch that have not begun.

use alloc::vec::Vec;
use core::ops::Range;

use aqueduct_core::Result;
use aqueduct_core::heap::TryVec;

/// A set of numbers that hands out the lowest first. Kernels that wait for earlier workgroups, as
/// single-pass scans do, rely on that order.
#[derive(Default)]
pub struct Backlog {
    /// Neither empty nor adjacent, and the highest first. A gap is some thread's run, so there are
    /// about as many as threads.
    runs: Vec<Range<u64>>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    /// Takes up to `most` of the lowest numbers, as far as they are consecutive.
    pub fn take(&mut self, most: u64) -> Range<u64> {
        let Some(lowest) = self.runs.last_mut() else { return 0..0 };
        let taken = lowest.start..lowest.end.min(lowest.start.saturating_add(most));
        lowest.start = taken.end;
        self.runs.pop_if(|run| run.is_empty());
        taken
    }

    /// Adds numbers that are not in the set.
    pub fn put(&mut self, mut run: Range<u64>) -> Result<()> {
        if run.is_empty() {
            return Ok(());
        }
        self.runs.retain(|other| {
            let is_adjacent = other.start == run.end || other.end == run.start;
            if is_adjacent {
                run = run.start.min(other.start)..run.end.max(other.end);
            }
            !is_adjacent
        });
        let place = self.runs.partition_point(|other| other.start > run.start);
        self.runs.try_push(run)?;
        self.runs[place..].rotate_right(1);
        Ok(())
    }
}
