//! Copies and fills that take their turn among a queue's kernels.

use super::{Queue, Ticket};
use crate::{Element, Error, Result, Transfer, View, ViewMut};

impl Queue {
    /// Copies `source` to `target`, in order with the queue's other work.
    pub fn copy<'a, T: Element>(
        &self,
        source: impl Into<View<'a, T>>,
        target: impl Into<ViewMut<'a, T>>,
    ) -> Result<Ticket> {
        self.transfer(Transfer::copy(source, target)?)
    }

    /// Sets each element of `target` to `value`, in order with the queue's other work.
    pub fn fill<'a, T: Element>(
        &self,
        target: impl Into<ViewMut<'a, T>>,
        value: T,
    ) -> Result<Ticket> {
        self.transfer(Transfer::fill(target, value)?)
    }

    /// Runs `transfer` on the copy engine, in order with the queue's other work.
    ///
    /// A card has few copy queues. If it has none left for this queue, the call waits for the
    /// earlier work and then for the transfer.
    pub fn transfer(&self, transfer: Transfer) -> Result<Ticket> {
        let (context, state) = (&self.stream.context, self.stream.context.state());
        transfer.resources().try_for_each(|resource| resource.check_context(state))?;
        state.check()?;
        // The engine that the fallback needs must not lose its queue to this one.
        let shared = state.staging_engine(self.device.index())?;
        let copies =
            self.copies.get_or_create(&state.space, || match self.device.copy_queue() {
                Err(Error::System { .. } | Error::Unsupported(_)) => Ok(None),
                copies => copies.map(Some),
            })?;
        let Some(copies) = copies else {
            self.synchronize()?;
            shared.transfer(context, &transfer, None, None)?;
            return shared.synchronize(state).map(|()| self.tail());
        };
        if !self.stream.timeline.is_drained() {
            let ready = self.device.signal(1)?;
            self.signal(&ready)?;
            copies.wait_for(&ready)?;
        }
        let done = self.device.signal(1)?;
        copies.submit_and_zero(transfer, &done)?;
        self.wait_for_all(&[&done])
    }
}
