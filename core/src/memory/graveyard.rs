//! Resources that were dropped while work still used them.

use triomphe::UniqueArc;

use super::resource::Resource;
use crate::context::{Lock, State};
use crate::sync::{AtomicBool, Ordering::Relaxed};

/// How many graves a call looks at on average, beyond those that it frees.
const CHECKS_PER_CALL: usize = 4;

#[derive(Default)]
pub(crate) struct Graveyard {
    graves: Lock<Graves>,
    /// Spares most calls the lock. It changes only under it.
    is_occupied: AtomicBool,
}

/// A list through the resources themselves, so that a drop needs no allocation.
#[derive(Default)]
struct Graves {
    newest: Option<UniqueArc<Resource>>,
    len: usize,
    skipped_sweeps: usize,
}

impl Graves {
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
    pub(super) fn bury(&self, state: &State, mut resource: UniqueArc<Resource>) {
        let mut graves = state.space.lock(&self.graves);
        resource.next_in_graveyard = graves.newest.take();
        graves.newest = Some(resource);
        graves.len += 1;
        self.is_occupied.store(true, Relaxed);
    }

    /// Frees what is no longer in use. Unless `thorough`, it gets past a resource that still is
    /// only now and then, which keeps the average cost of a call constant.
    #[inline]
    pub fn sweep(&self, state: &State, thorough: bool) {
        if self.is_occupied.load(Relaxed) {
            self.sweep_occupied(state, thorough);
        }
    }

    fn sweep_occupied(&self, state: &State, thorough: bool) {
        let mut graves = state.space.lock(&self.graves);
        // Freeing may be a system call, so it is done without the lock.
        while let Some(idle) = graves.exhume_if(|resource| resource.is_idle(state)) {
            drop((graves, idle));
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
            if !resource.is_idle(state) {
                self.bury(state, resource);
            }
        }
    }
}
