//! A ring that is attached to the device: its doorbell, its settings and its turns.

use alloc::boxed::Box;
use core::ptr::NonNull;

use aqueduct_core::abi::PACKET_BYTES;
use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{Priority, QueueKind};
use aqueduct_core::{Error, Result};
use portable_atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use portable_atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::compute::ComputeEngine;
use super::copy::CopyEngine;
use super::driver::{Fault, Halt, Outcome, Seen};
use super::space::{Space, Visit};
use super::view::{Tlb, View};
use super::workers::Runner;
use super::{Chip, Progress, Scheduler};

/// A register in host memory that is rung with plain 64-bit stores. The device polls it.
#[derive(Clone, Copy, Debug)]
pub struct Doorbell(NonNull<AtomicU64>);

// SAFETY: it is a shared reference to an atomic, whose lifetime `Doorbell::new`'s caller vouches for.
unsafe impl Send for Doorbell {}
// SAFETY: as for `Send`.
unsafe impl Sync for Doorbell {}

impl Doorbell {
    /// The device stores this after each look, so that it notices the same value rung twice.
    const SILENT: u64 = u64::MAX;

    /// The doorbell at `register`.
    ///
    /// # Safety
    /// The register is 8-byte aligned, and valid for reads and writes until each queue that is
    /// attached with it has been dropped.
    pub unsafe fn new(register: NonNull<u64>) -> Self {
        Self(register.cast())
    }

    /// Only for a queue that is being attached, is on the scheduler's list, or is in a turn.
    fn register(&self) -> &AtomicU64 {
        // SAFETY: in those states the queue has not been dropped.
        unsafe { self.0.as_ref() }
    }
}

/// The parameters of [`Space::attach`]. All addresses are GPU addresses.
#[derive(Clone, Copy, Debug)]
pub struct QueueSetup {
    /// The GPU that reads the ring.
    pub chip: Chip,
    /// Which engine reads it.
    pub kind: QueueKind,
    /// Names the queue to the [`Driver`](super::Driver), and is its doorbell id to waves.
    pub id: u32,
    /// The ring, in one executable mapping.
    pub ring: u64,
    /// Its size, a power of two.
    pub ring_bytes: u64,
    /// Where the engine stores its progress. For AQL, this is within an `amd_queue_t`.
    pub read_index: u64,
    /// Where the producers store theirs.
    pub write_index: u64,
    /// A register to watch, for a queue that is not rung through [`Queue::ring`].
    pub doorbell: Option<Doorbell>,
}

/// An attached ring. Dropping it [stops](Self::stop) it.
pub struct Queue(Shared<QueueState>);

pub(super) struct QueueState {
    pub setup: QueueSetup,
    space: Space,
    engine: Engine,
    /// The index up to which the doorbell has announced work.
    announced: AtomicU64,
    /// The index up to which work has finished.
    finished: AtomicU64,
    ended: AtomicBool,
    paused: AtomicBool,
    /// A turn's budget is the step's, shifted right by this.
    budget_shift: AtomicU32,
    enabled_cus: AtomicU32,
}

/// Boxed, so that attaching a queue does not copy them through a small board's stack.
enum Engine {
    Compute(Box<ComputeEngine>),
    Copy(Box<CopyEngine>),
}

impl Queue {
    pub(super) fn attach(space: Space, setup: &QueueSetup) -> Result<Self> {
        let QueueSetup { ring, ring_bytes, .. } = *setup;
        let fits = ring.checked_add(ring_bytes).is_some() && ring_bytes >= PACKET_BYTES as u64;
        if !fits || !ring_bytes.is_power_of_two() {
            return Err(Error::invalid(format_args!(
                "no ring has {ring_bytes} bytes at {ring:#x}"
            )));
        }
        if let Some(doorbell) = &setup.doorbell {
            doorbell.register().store(Doorbell::SILENT, Relaxed);
        }
        let queue = Self(heap::shared(QueueState {
            setup: *setup,
            space,
            engine: match setup.kind {
                QueueKind::Compute => Engine::Compute(heap::boxed(ComputeEngine::default())?),
                QueueKind::Copy => Engine::Copy(heap::boxed(CopyEngine::default())?),
            },
            announced: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            ended: AtomicBool::new(false),
            paused: AtomicBool::new(false),
            budget_shift: AtomicU32::new(budget_shift(Priority::Normal)),
            enabled_cus: AtomicU32::new(setup.chip.compute_units),
        })?);
        queue.scheduler().enlist(queue.0.clone())?;
        Ok(queue)
    }

    fn scheduler(&self) -> &Scheduler {
        self.0.space.scheduler()
    }

    /// Rings the doorbell: with the last packet's index for AQL, and the write index for SDMA.
    #[inline]
    pub fn ring(&self, value: u64) {
        let end = value.wrapping_add(u64::from(self.0.setup.kind == QueueKind::Compute));
        self.0.announced.fetch_max(end, SeqCst);
        self.scheduler().doorbell_rang();
    }

    /// Sets the queue's share of a busy device. Each level gets four times the one below.
    pub fn set_priority(&self, priority: Priority) {
        self.0.budget_shift.store(budget_shift(priority), Relaxed);
        self.remap();
    }

    /// Confines later dispatches to as many compute units as `mask` enables.
    pub fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        let is_enabled =
            |cu: &u32| mask.get(*cu as usize / 32).is_some_and(|w| w >> (cu % 32) & 1 != 0);
        let compute_units = self.0.setup.chip.compute_units;
        let enabled = (0..compute_units).filter(is_enabled).count() as u32;
        if enabled == 0 {
            return Err(Error::invalid(format_args!(
                "the mask enables none of the {compute_units} compute units"
            )));
        }
        self.0.enabled_cus.store(enabled, Relaxed);
        self.remap();
        Ok(())
    }

    /// Suspends the queue where it is, or lets it go on.
    pub fn set_paused(&self, paused: bool) {
        self.0.paused.store(paused, SeqCst);
        if paused {
            self.scheduler().synchronize();
            self.0.space.await_visits();
        }
        self.remap();
        self.scheduler().doorbell_rang();
    }

    /// A card remaps a queue to change it, and so takes a new copy of its `amd_queue_t`.
    fn remap(&self) {
        if let Engine::Compute(engine) = &self.0.engine {
            engine.forget_queue_state();
        }
    }

    /// Ends all work on the queue, even an endless kernel, and returns once it has ended.
    pub fn stop(&self) {
        self.0.ended.store(true, SeqCst);
        if !self.scheduler().board().is_forked() {
            self.scheduler().discharge(&self.0);
            self.0.space.await_visits();
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.stop();
    }
}

fn budget_shift(priority: Priority) -> u32 {
    match priority {
        Priority::High => 0,
        Priority::Normal => 2,
        Priority::Low => 4,
    }
}

impl QueueState {
    fn is_live(&self) -> bool {
        !(self.ended.load(Relaxed) || self.paused.load(Relaxed) || self.space.is_halted())
    }

    /// Whether a turn could find anything to do or to wait for.
    pub fn has_work(&self) -> bool {
        let rung = |doorbell: Doorbell| doorbell.register().load(Relaxed) != Doorbell::SILENT;
        (self.announced.load(SeqCst) > self.finished.load(Relaxed)
            || self.setup.doorbell.is_some_and(rung))
            && self.is_live()
    }

    /// Whether work may appear with no call to announce it.
    pub fn needs_polling(&self) -> bool {
        self.setup.doorbell.is_some() && self.is_live()
    }

    /// Only under the lock of the scheduler's list, so that whoever has taken the queue off it
    /// can wait for the last turn's visit.
    #[inline]
    pub fn begin_turn(&self, runner: Runner) -> Turn<'_> {
        Turn { queue: self, runner, visit: self.space.visit(self.setup.chip.index) }
    }
}

/// One thread's stretch of work on one queue: all that an engine knows of the world.
pub(super) struct Turn<'a> {
    queue: &'a QueueState,
    pub runner: Runner,
    pub visit: Visit<'a>,
}

impl Turn<'_> {
    /// Returns how it went, and whether the queue used its whole share of `budget`.
    pub fn take(self, budget: u64) -> (Progress, bool) {
        let mut budget = (budget >> self.queue.budget_shift.load(Relaxed)).max(1);
        let outcome = self.answer_doorbell().and_then(|()| match &self.queue.engine {
            Engine::Compute(engine) => engine.advance(&self, &mut budget),
            Engine::Copy(engine) => engine.advance(&self, &mut budget),
        });
        (outcome.unwrap_or_else(|fault| self.fail(fault)), budget == 0)
    }

    pub fn setup(&self) -> &QueueSetup {
        &self.queue.setup
    }

    pub fn scheduler(&self) -> &Scheduler {
        self.queue.space.scheduler()
    }

    pub fn is_live(&self) -> bool {
        self.queue.is_live()
    }

    pub fn enabled_cus(&self) -> u32 {
        self.queue.enabled_cus.load(Relaxed)
    }

    pub fn ticks(&self) -> u64 {
        self.setup().chip.ticks_at(self.scheduler().board().now_ns())
    }

    pub fn interrupt(&self, event_id: u32) {
        self.queue.space.driver().interrupt(event_id);
    }

    pub fn observe(&self, seen: Seen<'_>) {
        self.queue.space.driver().observe(self.setup().id, seen);
    }

    /// The index of the first unfinished packet. The copy in GPU memory is never read back.
    pub fn read_index(&self) -> u64 {
        self.queue.finished.load(Relaxed)
    }

    pub fn announced(&self) -> u64 {
        self.queue.announced.load(Acquire)
    }

    /// Gives the ring before `index` back to the producers.
    pub fn finish_up_to(&self, view: &View, index: u64) -> Outcome {
        view.writable64(self.setup().read_index, "the queue's read index")?.store(index, Release);
        self.queue.finished.store(index, Relaxed);
        Ok(())
    }

    fn answer_doorbell(&self) -> Outcome {
        let Some(register) = self.setup().doorbell.as_ref().map(Doorbell::register) else {
            return Ok(());
        };
        if register.load(Relaxed) == Doorbell::SILENT {
            return Ok(());
        }
        let end = match (register.swap(Doorbell::SILENT, SeqCst), self.setup().kind) {
            (Doorbell::SILENT, _) => return Ok(()),
            (value, QueueKind::Copy) => value,
            // A card sees every store, but here a slow producer's may have hidden a later index.
            (_, QueueKind::Compute) => View::new(self, &Tlb::default())
                .load64(self.setup().write_index, "the queue's write index")?,
        };
        self.queue.announced.fetch_max(end, SeqCst);
        Ok(())
    }

    #[cold]
    fn fail(&self, mut fault: Fault) -> Progress {
        let QueueState { setup, space, engine, ended, .. } = self.queue;
        if !ended.swap(true, SeqCst) {
            fault.report.device = Some(setup.chip.index);
            match (space.driver().fault(setup.id, &fault), engine) {
                (Halt::Space, _) => {
                    space.halt();
                    space.driver().halted(&fault);
                }
                (Halt::QueueWithStatus, Engine::Compute(engine)) => {
                    engine.report(self, fault.status)
                }
                _ => {}
            }
        }
        Progress::Worked
    }
}
