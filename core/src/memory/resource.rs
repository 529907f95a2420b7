//! Remembering which queued work uses an allocation, and freeing it only after that work.

use alloc::boxed::Box;
use core::mem::ManuallyDrop;

use spin::Once;
use triomphe::UniqueArc;

use super::Allocation;
use crate::context::State;
use crate::heap::{self, Shared};
use crate::queue::{Company, Timeline};
use crate::sync::{AtomicU64, Ordering::*};
use crate::{Context, Error, Result};

/// An allocation's last use on one queue. Uses form a list that only grows, and never beyond the
/// number of queues that were open at once, because a closed queue's entry is taken over.
#[derive(Default)]
struct Use {
    /// The queue's [`Timeline::id`], or 0.
    timeline: AtomicU64,
    /// The use lasts to the greater of these two. Only a producer that is alone writes the first,
    /// and so needs no locked instruction.
    end_alone: AtomicU64,
    end: AtomicU64,
    next: Once<Box<Use>>,
}

/// An allocation that queues may use.
pub(super) struct Resource {
    pub allocation: Allocation,
    uses: Use,
    pub next_in_graveyard: Option<UniqueArc<Resource>>,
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
            let id = Some(entry.timeline.load(Acquire)).filter(|id| *id != 0)?;
            // Read before the queue is found open, since a closed one's entry may be taken over.
            let end = entry.end_alone.load(Acquire).max(entry.end.load(Acquire));
            let open = state.space.lock(&state.timelines);
            let timeline = open.get(&id).filter(|timeline| !timeline.has_retired(end))?;
            Some((timeline.clone(), end))
        })
    }

    pub fn is_idle(&self, state: &State) -> bool {
        state.has_stopped() || self.pending(state).next().is_none()
    }
}

/// A user's share in a [`Resource`], which keeps its context open.
#[derive(Clone)]
pub(crate) struct Handle {
    context: Context,
    resource: ManuallyDrop<Shared<Resource>>,
}

impl Handle {
    #[inline]
    pub fn new(context: &Context, allocation: Allocation) -> Result<Self> {
        let resource = Resource { allocation, uses: Use::default(), next_in_graveyard: None };
        Ok(Self { resource: ManuallyDrop::new(heap::shared(resource)?), context: context.clone() })
    }

    /// A signal of `device` that was dropped lately, and still holds what it did then.
    #[inline]
    pub fn spare_signal(context: &Context, device: usize) -> Option<Self> {
        let resource = context.state().graveyard.spare_signal(context.state(), device)?;
        Some(Self { resource: ManuallyDrop::new(resource.shareable()), context: context.clone() })
    }

    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.resource.allocation
    }

    /// Does all that can fail before a use on `timeline`. Only the first use there takes a lock.
    #[inline]
    pub fn admit(&self, state: &State, timeline: &Timeline) -> Result<()> {
        self.check_context(state)?;
        match self.resource.use_on(timeline) {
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
        let (state, resource) = (self.context().state(), &self.resource);
        resource.allocation.map_on(timeline.channel.device)?;
        let open = state.space.lock(&state.timelines);
        if resource.use_on(timeline).is_some() {
            return Ok(());
        }
        let mut entry = &resource.uses;
        while open.contains_key(&entry.timeline.load(Relaxed)) {
            entry = entry.next.try_call_once(|| heap::boxed(Use::default()))?;
        }
        entry.end_alone.store(0, Relaxed);
        entry.end.store(0, Relaxed);
        entry.timeline.store(timeline.id, Release);
        Ok(())
    }

    /// Notes that `timeline`, which has [admitted](Self::admit) it, uses it until index `end`.
    #[inline]
    pub fn note_use(&self, timeline: &Timeline, end: u64, company: Company) {
        match (self.resource.use_on(timeline), company) {
            (Some(entry), Company::Alone) => entry.end_alone.store(end, Release),
            (Some(entry), Company::Unknown) => _ = entry.end.fetch_max(end, Release),
            (None, _) => {}
        }
    }

    /// Waits for all the work that has been queued with it.
    pub fn wait_idle(&self) -> Result<()> {
        let state = self.context().state();
        state.check()?;
        let mut pending = self.resource.pending(state);
        pending.try_for_each(|(timeline, end)| timeline.wait(state, end, None))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the drop, so the field is not used again.
        let share = unsafe { ManuallyDrop::take(&mut self.resource) };
        // Most resources have one handle, which can tell so without a locked instruction.
        let last = Shared::try_unique(share).map_or_else(Shared::into_unique, Some);
        let (Some(resource), state) = (last, self.context.state()) else { return };
        if state.space.is_forked() {
            core::mem::forget(resource);
        } else {
            state.graveyard.take_in(state, resource);
        }
    }
}
