//! Contexts: GPU address spaces, and all that belongs to one.

mod events;
mod gates;
mod report;
mod space;
mod state;
mod wait;
mod watchers;

use alloc::boxed::Box;
use core::time::Duration;

pub(crate) use events::Line;
pub(crate) use space::{Lazy, Lock, Space};
pub(crate) use state::State;
pub(crate) use wait::{Asleep, NEVER, Wake};
pub(crate) use watchers::{Action, Watched, Watchers};

use crate::heap::{self, Shared};
use crate::platform::{FaultReport, Trust};
use crate::sync::Ordering::Relaxed;
use crate::{AllocationInfo, Device, Error, FaultKind, Machine, MemoryUsage, Result};

/// The choices for [`Machine::context`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextOptions {
    /// Whether its machine code can be trusted. The default is that it can.
    pub trust: Trust,
    /// The most memory that it may hold, counting code, queues and scratch. The default is none.
    pub memory_limit: Option<u64>,
    /// The most freed memory that it keeps for reuse. The default is 64 MiB.
    pub cache_bytes: u64,
}

impl Default for ContextOptions {
    fn default() -> Self {
        Self { trust: Trust::Trusted, memory_limit: None, cache_bytes: 64 << 20 }
    }
}

/// One GPU address space, over any number of devices.
///
/// Buffers, signals, queues and executables each belong to one context and keep it open. A fault
/// ends that context alone: its queues are killed, and every call in it returns the fault. When
/// the last of its objects is dropped, any work that is still queued is killed too.
///
/// ```
#[doc = example_gpu!()]
/// use aqueduct_core::{Condition, Error, FaultKind};
///
/// gpu.context().set_timeout(Some(core::time::Duration::from_millis(10)));
/// let outcome = gpu.signal(1).and_then(|never| never.wait(Condition::Equal(0), None));
/// assert!(matches!(outcome, Err(Error::Fault(fault)) if fault.kind == FaultKind::Deadline));
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(Shared<Owner>);

struct Owner {
    /// `None` on a platform without threads.
    service_thread: Lazy<Option<Box<dyn Send + Sync>>>,
    state: Shared<State>,
}

impl Context {
    pub(crate) fn open(machine: &Machine, options: ContextOptions) -> Result<Self> {
        let state = heap::shared(State::new(Space::open(machine, &options)?, &options)?)?;
        heap::shared(Owner { service_thread: Lazy::default(), state }).map(Self)
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        &self.0.state
    }

    /// Starts the service thread if it is not running, and says whether the platform has one.
    pub(crate) fn start_service(&self) -> Result<bool> {
        let thread = self.0.service_thread.get_or_create(&self.state().space, || {
            let state = self.0.state.clone();
            match self.machine().platform().spawn(heap::boxed(move || state.serve_until_end())?) {
                Err(Error::Unsupported(_)) => Ok(None),
                thread => thread.map(Some),
            }
        });
        thread.map(Option::is_some)
    }

    /// The machine that the context is on.
    pub fn machine(&self) -> &Machine {
        &self.state().space.machine
    }

    /// The GPU with this index, as seen from this context.
    pub fn device(&self, index: usize) -> Result<Device> {
        self.machine().device_info(index)?;
        Ok(Device::new(self.clone(), index))
    }

    /// Sets or clears the context's deadline. A call that is still blocked when it passes ends the
    /// context with [`FaultKind::Deadline`], which kills even an endless kernel. The service
    /// thread, which callbacks, scratch and raw queues start, always counts as such a call.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        let state = self.state();
        state.deadline.store(state.deadline_after(timeout), Relaxed);
        state.space.raise(Line::CONTEXT);
    }

    /// Ends the context: kills its queues, and makes every pending and later call fail.
    pub fn abort(&self) {
        self.state().end(FaultReport::new(FaultKind::Aborted));
    }

    /// Does without blocking what waits do on the side: learns of faults, gives scratch to queues
    /// that ask, and frees what finished work held. On a platform without threads it also runs
    /// the callbacks that are due. Fails if the context has ended.
    pub fn poll(&self) -> Result<()> {
        let state = self.state();
        let outcome = state.wait_for(Some(Duration::ZERO), Wake::Nothing, || None::<()>);
        if !state.space.is_forked() {
            if matches!(self.0.service_thread.get(), Some(None)) {
                state.run_watchers();
            }
            state.collect(false);
        }
        match outcome {
            Err(Error::Timeout) => Ok(()),
            outcome => outcome,
        }
    }

    /// The allocation that holds `address`. It takes logarithmic time. What has been dropped may
    /// still be found until a [`trim`](Self::trim).
    pub fn find(&self, address: u64) -> Option<AllocationInfo> {
        let space = &self.state().space;
        if space.is_forked() { None } else { space.find(address) }
    }

    /// How much memory the context holds, after freeing what finished work held.
    pub fn memory_usage(&self) -> MemoryUsage {
        let state = self.state();
        if state.space.is_forked() {
            return MemoryUsage::default();
        }
        state.collect(true);
        state.space.memory_usage()
    }

    /// Returns all freed memory to the platform.
    pub fn trim(&self) {
        let state = self.state();
        if !state.space.is_forked() {
            state.collect(true);
            state.space.trim();
        }
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Shared::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.state.space.is_forked() {
            // The thread, the queues and the memory are the parent's.
            core::mem::forget((core::mem::take(&mut self.service_thread), self.state.clone()));
        } else {
            self.state.end(FaultReport::new(FaultKind::Aborted));
        }
    }
}
