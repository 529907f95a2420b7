//! Dropped resources: those that work still uses, and signals to hand out again.

use triomphe::UniqueArc;

use super::Role;
use super::resource::Resource;
use crate::abi::AmdSignal;
use crate::context::{Lock, State};
use crate::sync::{AtomicBool, Ordering::Relaxed};

/// How many graves a call looks at on average, beyond those that it frees.
const CHECKS_PER_CALL: usize = 4;

/// A context keeps one spare signal for each so many bytes that it may cache. One takes a quarter.
const CACHE_BYTES_PER_SPARE: u64 = 1024;

#[derive(Default)]
pub(crate) struct Graveyard {
    graves: Lock<Graves>,
    /// Spares most calls the lock. It changes only under it.
    is_occupied: AtomicBool,
    spare_signals: Lock<Graves>,
}

/// A list through the resources themselves, so that a drop needs no allocation.
#[derive(Default)]
struct Graves {
    newest: Option<UniqueArc<Resource>>,
    len: usize,
    skipped_sweeps: usize,
}

impl Graves {
    fn bury(&mut self, mut resource: UniqueArc<Resource>) {
        resource.next_in_graveyard = self.newest.take();
        self.newest = Some(resource);
        self.len += 1;
    }

    fn exhume_if(&mut self, test: impl FnOnce(&Resource) -> bool) -> Option<UniqueArc<Resource>> {
        let mut resource = self.newest.take_if(|resource| test(resource))?;
        self.newest = resource.next_in_graveyard.take();
        self.len -= 1;
        Some(resource)
    }
}

impl Drop for Graves {
    /// A long list must not be dropped by recursion.
    fn drop(&mut self) {
        while self.exhume_if(|_| true).is_some() {}
    }
}

impl Graveyard {
    /// Frees `resource` once no work uses it.
    pub(super) fn take_in(&self, state: &State, resource: UniqueArc<Resource>) {
        if resource.is_idle(state) {
            return self.free(state, resource);
        }
        let mut graves = state.space.lock(&self.graves);
        graves.bury(resource);
        self.is_occupied.store(true, Relaxed);
    }

    fn free(&self, state: &State, resource: UniqueArc<Resource>) {
        let allocation = &resource.allocation;
        if allocation.role == Role::Signal
            && allocation.extent.bytes == size_of::<AmdSignal>() as u64
            && let mut spares = state.space.lock(&self.spare_signals)
            && (spares.len as u64) < state.space.allocator.idle_limit / CACHE_BYTES_PER_SPARE
        {
            spares.bury(resource);
        }
    }

    #[inline]
    pub(super) fn spare_signal(&self, state: &State, device: usize) -> Option<UniqueArc<Resource>> {
        state.space.lock(&self.spare_signals).exhume_if(|spare| spare.allocation.device == device)
    }

    /// Frees what is no longer in use. Unless `thorough`, it keeps the spare signals, and gets past
    /// a resource that is in use only now and then, so that a call's average cost is constant.
    #[inline]
    pub fn sweep(&self, state: &State, thorough: bool) {
        if self.is_occupied.load(Relaxed) {
            self.sweep_occupied(state, thorough);
        }
        if thorough {
            let _spares = core::mem::take(&mut *state.space.lock(&self.spare_signals));
        }
    }

    fn sweep_occupied(&self, state: &State, thorough: bool) {
        let mut graves = state.space.lock(&self.graves);
        // Freeing may be a system call, so it is done without the lock.
        while let Some(idle) = graves.exhume_if(|resource| resource.is_idle(state)) {
            drop(graves);
            self.free(state, idle);
            graves = state.space.lock(&self.graves);
        }
        if !thorough && graves.skipped_sweeps < graves.len / CHECKS_PER_CALL {
            graves.skipped_sweeps += 1;
            return;
        }
        let mut taken = core::mem::take(&mut *graves);
        self.is_occupied.store(false, Relaxed);
        drop(graves);
        while let Some(resource) = taken.exhume_if(|_| true) {
            self.take_in(state, resource);
        }
    }
}
