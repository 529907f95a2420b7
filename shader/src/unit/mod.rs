//! Runs workgroups.

mod files;
mod run;
mod schedule;
mod start;
mod template;

use core::fmt;
use core::ops::Range;

use crate::exec::memory::{Plans, Streams};
use crate::translate::Site;
use crate::{CodeCache, Fault, Launch, LaunchError, Memory};
use files::Files;
use run::Runner;
use schedule::Schedule;
use start::{Dispatch, UNIT_ROWS};

/// Why [`ComputeUnit::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Every workgroup has ended.
    Finished,
    /// The budget is spent.
    OutOfBudget,
    /// Every wave that could run has slept, as code does while it polls memory.
    Sleeping,
    /// A wave sent an interrupt message. Running again goes on after it.
    Interrupt {
        /// The wave's `m0` register.
        payload: u32,
    },
    /// A wave faulted, and the unit has dropped its work.
    Fault(Fault),
}

/// The registers and LDS on which workgroups run, one after another.
///
/// A unit can be reused, and can move between threads and code caches while it is under way.
/// Workgroups start with what earlier ones left in the registers and LDS, as on hardware.
#[derive(Default)]
pub struct ComputeUnit {
    launch: Launch,
    files: Files,
    plans: Plans,
    streams: Streams,
    dispatch: Dispatch,
    schedule: Schedule,
    sites: [Site; UNIT_ROWS],
}

impl ComputeUnit {
    /// An idle unit. It allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    fn drop_work(&mut self) {
        self.take_waiting();
        self.schedule.clear();
    }

    /// Drops any work under way and takes on `workgroups`, a run of the numbers below
    /// [`Launch::workgroup_count`]. Long runs are cheaper than single workgroups. `scratch` is the
    /// GPU address of [`Launch::scratch_bytes`] bytes that no other unit uses.
    ///
    /// It allocates only when the launch needs more registers or LDS than any before it.
    pub fn start(
        &mut self,
        launch: &Launch,
        workgroups: Range<u64>,
        scratch: u64,
    ) -> Result<(), LaunchError> {
        self.drop_work();
        launch.check()?;
        self.files.prepare(launch)?;
        self.launch = *launch;
        self.dispatch.begin(launch, workgroups, scratch);
        Ok(())
    }

    /// Gives back the workgroups that have not begun, so that other units can run them.
    pub fn take_waiting(&mut self) -> Range<u64> {
        core::mem::take(&mut self.dispatch.waiting)
    }

    /// Whether every workgroup that has begun has ended.
    pub fn is_idle(&self) -> bool {
        self.schedule.is_empty()
    }

    /// Runs for about `budget` wave instructions (roughly a nanosecond each; slow ones count as
    /// many), and subtracts what it used. Any budget above zero makes progress.
    pub fn run(&mut self, code: &mut CodeCache, memory: &dyn Memory, budget: &mut u64) -> Stop {
        if code.is_full() {
            code.clear();
        }
        let stop = Runner::drive(self, code, memory, budget);
        if let Stop::Fault(_) = stop {
            self.drop_work();
        }
        stop
    }
}

impl fmt::Debug for ComputeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ComputeUnit")
            .field("waiting", &self.dispatch.waiting)
            .finish_non_exhaustive()
    }
}
