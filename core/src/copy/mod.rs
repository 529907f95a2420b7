//! Asynchronous copies and fills, on a device's SDMA engine.

mod bare;
mod commands;
mod doorbell;
mod engine;
mod transfer;

use core::time::Duration;

pub(crate) use bare::BareWork;
pub(crate) use doorbell::GatedDoorbell;
pub(crate) use engine::CopyEngine;
pub(crate) use transfer::Operation;
pub use transfer::{Rows, Transfer};

use crate::platform::Priority;
use crate::queue::Stream;
use crate::{Device, Result, Signal, Ticket, Timing};

/// A stream of [`Transfer`]s that run in order, beside the device's kernels. Signals order it with
/// other queues. Like a [`Queue`](crate::Queue), it keeps what it uses alive.
///
/// ```
#[doc = example_gpu!()]
/// use aqueduct_core::{Rows, Transfer};
///
/// let (matrix, mut column) = (gpu.buffer_from(&[1u8, 2, 3, 4, 5, 6])?, gpu.zeros(3)?);
/// let rows = Rows { count: 3, len: 1, source_stride: 2, target_stride: 1 };
/// gpu.copy_queue()?.submit(Transfer::strided(matrix.view(1..)?, &mut column, rows)?)?;
/// assert_eq!(column.to_vec()?, [2, 4, 6]);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
pub struct CopyQueue {
    engine: CopyEngine,
    stream: Stream,
}

impl Device {
    /// A new copy queue. A card has only a handful for all its processes.
    pub fn copy_queue(&self) -> Result<CopyQueue> {
        let engine = CopyEngine::new(self.context().state(), self.index(), Priority::Normal)?;
        let stream = Stream { timeline: engine.timeline.clone(), context: self.context().clone() };
        Ok(CopyQueue { engine, stream })
    }
}

impl CopyQueue {
    /// Enqueues `transfer`.
    pub fn submit(&self, transfer: Transfer) -> Result<Ticket> {
        self.engine.transfer(&self.stream.context, &transfer, None, None)
    }

    /// Enqueues `transfer`, and has the device note when it starts and ends.
    pub fn submit_timed(&self, transfer: Transfer) -> Result<Timing> {
        let context = &self.stream.context;
        let timing = Timing::of_transfer(&context.device(self.stream.timeline.channel.device)?)?;
        self.engine.transfer(context, &transfer, Some(&timing), None).map(|_| timing)
    }

    /// Holds back all later transfers until `signal` is 0.
    pub fn wait_for(&self, signal: &Signal) -> Result<Ticket> {
        self.engine.wait_for(self.stream.context.state(), signal)
    }

    /// Decrements `signal` once all earlier transfers have finished.
    pub fn signal(&self, signal: &Signal) -> Result<Ticket> {
        self.engine.decrement(self.stream.context.state(), signal)
    }

    /// Enqueues `transfer`, after which `done` goes from 1 to 0. That wakes no thread of the host.
    pub(crate) fn submit_and_zero(&self, transfer: Transfer, done: &Signal) -> Result<Ticket> {
        self.engine.transfer(&self.stream.context, &transfer, None, Some(done))
    }

    /// Waits until the transfers up to `ticket` have finished.
    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>) -> Result<()> {
        self.stream.wait(ticket, timeout)
    }

    /// Waits until all the transfers so far have finished.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(self.stream.tail(), None)
    }
}
