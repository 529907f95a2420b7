//! The bare hardware: address spaces, queues and the engines that read them.
//!
//! Whoever uses this module plays the driver. It makes a [`Space`], maps host memory into it,
//! attaches a [`Queue`] by its addresses, and hears of interrupts and faults as a [`Driver`].
//! Everything that the device reads from mapped memory is untrusted.

mod chip;
mod compute;
mod copy;
mod driver;
mod queue;
mod scheduler;
mod space;
mod view;
mod workers;

use alloc::boxed::Box;

use aqueduct_core::{Result, heap};
pub use chip::Chip;
pub use driver::{Driver, Fault, Halt, Seen};
pub use queue::{Doorbell, Queue, QueueSetup};
pub use scheduler::Progress;
pub(crate) use scheduler::Scheduler;
pub use space::{Mapping, Space, SpaceSetup};

use crate::Board;

/// The engines of any number of GPUs, and the threads that drive them. Dropping it ends the threads.
pub struct Device {
    pub(crate) scheduler: Scheduler,
}

impl Device {
    /// A device that starts up to `workers` threads, each only once there is work for it.
    pub fn new(board: impl Board, workers: usize) -> Result<Self> {
        Ok(Self { scheduler: Scheduler::new(heap::boxed(board)?, workers)? })
    }

    /// The board that it runs on.
    pub fn board(&self) -> &dyn Board {
        self.scheduler.board()
    }

    /// Makes an empty address space, whose interrupts and faults go to `driver`.
    pub fn space(&self, setup: SpaceSetup, driver: Box<dyn Driver>) -> Result<Space> {
        Space::new(self.scheduler.clone(), setup, driver)
    }

    /// Gives the next queue that has work a turn of at most about `budget` wave instructions.
    /// Any number of threads may call it at once, and any budget makes progress.
    pub fn step(&self, budget: u64) -> Progress {
        self.scheduler.step(workers::Runner::Caller, budget).progress
    }

    /// Lends the calling processor to the device for good, as a second core of a board does. It
    /// idles through the [`Board`] when there is no work.
    pub fn serve(&self) {
        self.scheduler.serve();
    }

    /// Has the device look at its doorbells and awaited signals now, not at its next poll.
    pub fn nudge(&self) {
        self.scheduler.nudge();
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.scheduler.dismiss_workers();
    }
}
