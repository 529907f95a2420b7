//! What a context knows about its queues, and how it ends.

use alloc::vec::Vec;

use hashbrown::HashMap;
use spin::Once;
use spin::mutex::SpinMutexGuard;

use super::gates::Gates;
use super::{Lazy, Line, Lock, NEVER, Space, Watchers};
use crate::copy::CopyEngine;
use crate::executable::LoadedCode;
use crate::heap::{self, Shared, TryVec};
use crate::memory::{Allocation, Graveyard, Role};
use crate::platform::{BlockFlags, BlockRequest, FaultReport, Location};
use crate::queue::{Channel, Timeline};
use crate::sync::{AtomicBool, AtomicU64, Ordering::*};
use crate::trace::Tracer;
use crate::{Error, Fault, FaultKind, Result};

/// The part of a context that its service thread shares. It holds no [`Context`](crate::Context)
/// except on a user's behalf, in a pending callback or a running trace.
pub(crate) struct State {
    channels: Lock<Vec<Shared<Channel>>>,
    /// The queues that track their work, by id. One that is absent has no work left.
    pub timelines: Lock<HashMap<u64, Shared<Timeline>>>,
    /// How many of those have no user any more.
    abandoned: AtomicU64,
    /// For each device, the copy engine behind host reads and writes. It never waits on a signal,
    /// so no user's queue can hold it up.
    staging: Vec<Lazy<CopyEngine>>,
    pub graveyard: Graveyard,
    pub watchers: Watchers,
    pub(super) gates: Gates,
    pub tracer: Tracer,
    pub code: LoadedCode,
    pub(super) deadline: AtomicU64,
    fault: Once<Fault>,
    ended: AtomicBool,
    stopped: AtomicBool,
    next_id: AtomicU64,
    pub space: Shared<Space>,
}

impl State {
    pub(super) fn new(space: Shared<Space>, options: &crate::ContextOptions) -> Result<Self> {
        let devices = space.machine.devices().iter();
        Ok(Self {
            channels: Lock::default(),
            timelines: Lock::default(),
            abandoned: AtomicU64::new(0),
            staging: heap::collect(devices.map(|_| Ok(Default::default())))?,
            graveyard: Graveyard::default(),
            watchers: Watchers::default(),
            gates: Gates::default(),
            tracer: Tracer::default(),
            code: LoadedCode::new(options),
            deadline: AtomicU64::new(NEVER),
            fault: Once::new(),
            ended: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            next_id: AtomicU64::new(1),
            space,
        })
    }

    /// A number that is not 0, and larger than any that the context gave before.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// Fails if the context has ended.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.space.port.fault() {
            None if !self.has_ended() => Ok(()),
            report => Err(self.end(report.unwrap_or_else(|| FaultReport::new(FaultKind::Aborted)))),
        }
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.ended.load(Acquire)
    }

    /// Whether the context has ended and no device runs its work any more.
    pub fn has_stopped(&self) -> bool {
        self.stopped.load(Acquire)
    }

    /// Ends the context unless it has ended already, and returns what ended it first.
    #[cold]
    pub fn end(&self, report: FaultReport) -> Error {
        if self.space.is_forked() {
            return Fault { kind: FaultKind::Forked, device: None, report: Default::default() }
                .into();
        }
        if let Some(fault) = self.fault.get() {
            return fault.clone().into();
        }
        let (explained, mut first) = (self.explain(report), false);
        let fault = self.fault.call_once(|| {
            first = true;
            // Whoever can see the fault must see this too.
            self.ended.store(true, Release);
            explained
        });
        if first {
            self.space.raise(Line::CONTEXT);
            self.space.lock(&self.channels).iter().for_each(|channel| channel.hardware.stop());
            self.stopped.store(true, Release);
        }
        fault.clone().into()
    }

    /// Takes the lock of a list that is worked through once the context has ended, so that nothing
    /// can join it too late.
    pub(super) fn lock_unless_ended<'a, T>(
        &self,
        lock: &'a Lock<T>,
    ) -> Result<SpinMutexGuard<'a, T>> {
        let guard = Some(self.space.lock(lock)).filter(|_| !self.has_ended());
        guard.ok_or_else(|| self.end(FaultReport::new(FaultKind::Aborted)))
    }

    pub fn add_channel(&self, channel: Channel) -> Result<Shared<Channel>> {
        let channel = heap::shared(channel)?;
        self.lock_unless_ended(&self.channels)?.try_push(channel.clone())?;
        Ok(channel)
    }

    pub fn close_channel(&self, channel: &Shared<Channel>) {
        channel.hardware.stop();
        self.space.lock(&self.channels).retain(|other| !Shared::ptr_eq(other, channel));
    }

    pub fn any_queue_stalled(&self) -> bool {
        self.space.lock(&self.channels).iter().any(|channel| channel.is_stalled())
    }

    /// Answers each queue that waits for the host, unless another thread is doing so.
    pub fn serve_stalled_queues(&self) {
        let stalled = || self.space.lock(&self.channels).iter().find(|c| c.is_stalled()).cloned();
        // One answer for each call: a hostile kernel can make its queue look stalled for ever.
        if let Some(channel) = stalled()
            && let Err(report) = channel.serve(self)
        {
            self.end(report);
        }
    }

    pub fn add_timeline(&self, timeline: Timeline) -> Result<Shared<Timeline>> {
        let timeline = heap::shared(timeline)?;
        let mut timelines = self.space.lock(&self.timelines);
        timelines.try_reserve(1)?;
        #[expect(clippy::disallowed_methods, reason = "reserved above")]
        timelines.insert(timeline.id, timeline.clone());
        Ok(timeline)
    }

    /// Counts a timeline that is about to be abandoned.
    pub fn note_abandoned(&self) {
        self.abandoned.fetch_add(1, Release);
    }

    /// Frees the queues and memory that were dropped while in use and no longer are.
    pub fn collect(&self, thorough: bool) {
        while self.abandoned.load(Acquire) != 0 {
            let mut timelines = self.space.lock(&self.timelines);
            let finished = |_: &u64, timeline: &mut Shared<Timeline>| {
                timeline.is_abandoned() && (self.has_stopped() || timeline.is_drained())
            };
            let Some((_, timeline)) = timelines.extract_if(finished).next() else { break };
            drop(timelines);
            self.abandoned.fetch_sub(1, Relaxed);
            self.close_channel(&timeline.channel);
        }
        self.graveyard.sweep(self, thorough);
    }

    /// Allocates memory that may hold this context's own earlier data, but never a stranger's.
    pub fn allocate(&self, request: BlockRequest, role: Role) -> Result<Allocation> {
        let mut allocation = self.with_room(|| Allocation::new(&self.space, request, role))?;
        if self.space.exposes_pages(request.location) {
            allocation.clear_pages(|pages| self.clear(pages))?;
        }
        Ok(allocation)
    }

    /// As [`Space::claim_raw`], with no housekeeping unless memory is short.
    #[inline]
    pub fn allocate_raw(&self, request: BlockRequest, role: Role) -> Result<u64> {
        self.check()?;
        let claim = || self.space.claim_raw(&request, role);
        claim().or_else(|_| self.with_room(claim))
    }

    /// Allocates uncached host memory, for structures that both sides use at once.
    pub fn allocate_control(&self, device: usize, bytes: usize, role: Role) -> Result<Allocation> {
        let (location, flags) = (Location::Host, BlockFlags::UNCACHED);
        self.allocate(BlockRequest { device, bytes: bytes as u64, location, flags }, role)
    }

    /// Runs `attempt`, and if memory is short, again after freeing all that can be.
    pub fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.check()?;
        self.collect(false);
        match attempt() {
            Err(Error::OutOfMemory { .. } | Error::MemoryLimit { .. }) => {
                self.collect(true);
                self.space.trim();
                attempt()
            }
            outcome => outcome,
        }
    }

    pub fn staging_engine(&self, device: usize) -> Result<&CopyEngine> {
        let create = || CopyEngine::new(self, device, Default::default());
        self.staging[device].get_or_create(&self.space, create)
    }
}
