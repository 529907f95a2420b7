//! Remembering which queued work uses an allocation, and freeing it only after that work.

use alloc::boxed::Box;

use spin::Once;

use super::Allocation;
use crate::context::{Lock, State};
use crate::heap::{self, Shared};
use crate::queue::Timeline;
use crate::sync::{AtomicU64, Ordering::*};
use crate::{Context, Error, Result};

/// An allocation's last use on one queue. Uses form a list that only grows, and never beyond the
/// number of queues that were open at once, because a closed queue's entry is taken over.
#[derive(Default)]
struct Use {
    /// The queue's [`Timeline::id`], or 0.
    timeline: AtomicU64,
    end: AtomicU64,
    next: Once<Box<Use>>,
}

/// An allocation that queues may use.
pub(crate) struct Resource {
    pub allocation: Allocation,
    uses: Use,
    next_in_graveyard: Option<Box<Resource>>,
}

impl Resource {
    #[inline]
    fn uses(&self) -> impl Iterator<Item = &Use> {
        core::iter::successors(Some(&self.uses), |entry| entry.next.get().map(|next| &**next))
    }

    #[inline]
    fn use_on(&self, timeline: &Timeline) -> Option<&Use> {
        self.uses().find(|entry| entry.timeline.load(Acquire) == timeline.id)
    }

    /// The queues that may still use the allocation, each with the index that it must reach.
    fn pending(&self, state: &State) -> impl Iterator<Item = (Shared<Timeline>, u64)> {
        self.uses().filter_map(|entry| {
            let timeline = state.timeline(entry.timeline.load(Acquire))?;
            // Another queue may just have taken the entry over, with an index of its own.
            let end = entry.end.load(Acquire).min(timeline.reserved());
            (!timeline.has_retired(end)).then_some((timeline, end))
        })
    }

    fn is_idle(&self, state: &State) -> bool {
        state.has_stopped() || self.pending(state).next().is_none()
    }
}

struct Owned {
    context: Context,
    /// Absent only during the drop.
    resource: core::mem::ManuallyDrop<Box<Resource>>,
}

/// A user's share in a [`Resource`], which keeps its context open.
#[derive(Clone)]
pub(crate) struct Handle(Shared<Owned>);

impl Handle {
    pub fn new(context: &Context, allocation: Allocation) -> Result<Self> {
        let resource = Resource { allocation, uses: Use::default(), next_in_graveyard: None };
        let resource = core::mem::ManuallyDrop::new(heap::boxed(resource)?);
        heap::shared(Owned { context: context.clone(), resource }).map(Self)
    }

    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.0.resource.allocation
    }

    /// Does all that can fail before a use on `timeline`. Only the first use there takes a lock.
    #[inline]
    pub fn admit(&self, state: &State, timeline: &Timeline) -> Result<()> {
        self.check_context(state)?;
        match self.0.resource.use_on(timeline) {
            Some(_) => Ok(()),
            None => self.enlist(timeline),
        }
    }

    #[inline]
    pub fn check_context(&self, state: &State) -> Result<()> {
        if !core::ptr::eq(self.context().state(), state) {
            return Err(Error::invalid("a buffer, signal or kernel belongs to another context"));
        }
        Ok(())
    }

    #[cold]
    fn enlist(&self, timeline: &Timeline) -> Result<()> {
        let (state, resource) = (self.context().state(), &self.0.resource);
        resource.allocation.map_on(timeline.channel.device)?;
        let open = state.space.lock(&state.timelines);
        if resource.use_on(timeline).is_some() {
            return Ok(());
        }
        let mut entry = &resource.uses;
        while open.contains_key(&entry.timeline.load(Relaxed)) {
            entry = entry.next.try_call_once(|| heap::boxed(Use::default()))?;
        }
        entry.end.store(0, Relaxed);
        entry.timeline.store(timeline.id, Release);
        Ok(())
    }

    /// Notes that `timeline`, which has [admitted](Self::admit) it, uses it until index `end`.
    #[inline]
    pub fn mark(&self, timeline: &Timeline, end: u64) {
        if let Some(entry) = self.0.resource.use_on(timeline) {
            entry.end.fetch_max(end, Release);
        }
    }

    /// Waits for all the work that has been queued with it.
    pub fn wait_idle(&self) -> Result<()> {
        let state = self.context().state();
        state.check()?;
        let mut pending = self.0.resource.pending(state);
        pending.try_for_each(|(timeline, end)| timeline.wait(state, end, None))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let state = self.context.state();
        if state.space.is_forked() {
            return;
        }
        // SAFETY: this is the drop, so the field is not used again.
        let resource = unsafe { core::mem::ManuallyDrop::take(&mut self.resource) };
        if !resource.is_idle(state) {
            state.space.lock(&state.graveyard.0).bury(resource);
        }
    }
}

/// Resources that were dropped while work still used them.
#[derive(Default)]
pub(crate) struct Graveyard(Lock<Graves>);

#[derive(Default)]
struct Graves {
    first: Option<Box<Resource>>,
    len: usize,
    skipped_sweeps: usize,
}

impl Graves {
    fn bury(&mut self, mut resource: Box<Resource>) {
        resource.next_in_graveyard = self.first.take();
        self.first = Some(resource);
        self.len += 1;
    }

    fn exhume(&mut self) -> Option<Box<Resource>> {
        let mut resource = self.first.take()?;
        self.first = resource.next_in_graveyard.take();
        self.len -= 1;
        Some(resource)
    }
}

impl Drop for Graves {
    /// A long list must not be dropped by recursion.
    fn drop(&mut self) {
        while self.exhume().is_some() {}
    }
}

impl Graveyard {
    /// Frees what is no longer in use. Unless `thorough`, a long list is swept only now and then,
    /// which keeps the average cost of a call constant.
    pub fn sweep(&self, state: &State, thorough: bool) {
        const CHECKS_PER_CALL: usize = 32;
        let mut graves = state.space.lock(&self.0);
        if !thorough && graves.skipped_sweeps < graves.len / CHECKS_PER_CALL {
            graves.skipped_sweeps += 1;
            return;
        }
        let mut taken = core::mem::take(&mut *graves);
        drop(graves);
        while let Some(resource) = taken.exhume() {
            if !resource.is_idle(state) {
                state.space.lock(&self.0).bury(resource);
            }
        }
    }
}
