//! Waiting for a signal without blocking a thread of one's own.

use core::pin::Pin;
use core::task::{self, Poll};

use super::{Condition, Signal};
use crate::context::{Action, Watched};
use crate::{Context, Result, heap};

impl Signal {
    /// Calls `callback` once: with the value that met `condition`, or with the fault that ended
    /// the context. Until then it keeps the context open.
    ///
    /// Callbacks run one at a time on the context's service thread, which starts with the first
    /// that needs it. On a platform without threads they run in [`Context::poll`].
    pub fn on(
        &self,
        condition: Condition,
        callback: impl FnOnce(Result<i64>) + Send + 'static,
    ) -> Result<Callback> {
        let context = self.0.context();
        context.state().check()?;
        context.start_service()?;
        let id = context.state().watch(
            Watched::Signal(self.clone()),
            condition,
            Action::Call(heap::boxed(callback)?),
        )?;
        Ok(Callback { context: context.clone(), id })
    }

    /// A future of what [`wait`](Self::wait) returns, for any executor.
    pub fn until(&self, condition: Condition) -> SignalFuture {
        SignalFuture { signal: self.clone(), condition, watch: None }
    }
}

/// A callback that [`Signal::on`] registered. Dropping this leaves it registered.
pub struct Callback {
    context: Context,
    id: u64,
}

impl Callback {
    /// Withdraws the callback. Returns false if it is too late: it has run, or is about to.
    pub fn cancel(self) -> bool {
        let state = self.context.state();
        !state.space.is_forked() && state.unwatch(self.id)
    }
}

/// The future that [`Signal::until`] returns.
#[must_use = "a future does nothing unless it is polled"]
pub struct SignalFuture {
    signal: Signal,
    condition: Condition,
    watch: Option<Callback>,
}

impl SignalFuture {
    fn poll_once(&mut self, waker: &task::Waker) -> Result<Option<i64>> {
        self.watch.take().map(Callback::cancel);
        let context = self.signal.0.context();
        context.state().check()?;
        if let Some(value) = self.signal.test(self.condition) {
            return Ok(Some(value));
        }
        if context.start_service()? {
            let signal = Watched::Signal(self.signal.clone());
            let id = context.state().watch(signal, self.condition, Action::Wake(waker.clone()))?;
            self.watch = Some(Callback { context: context.clone(), id });
        } else {
            // With no thread to wake the task, the task itself keeps the device going.
            context.poll()?;
            waker.wake_by_ref();
        }
        Ok(None)
    }
}

impl Future for SignalFuture {
    type Output = Result<i64>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<i64>> {
        self.poll_once(task.waker()).transpose().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for SignalFuture {
    fn drop(&mut self) {
        self.watch.take().map(Callback::cancel);
    }
}
