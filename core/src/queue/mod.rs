//! AQL queues.

mod batch;
mod channel;
mod host;
mod raw;
mod relay;
mod ring;
mod scratch;
mod submission;
mod timeline;
mod transfers;

use core::ops::RangeInclusive;
use core::time::Duration;

pub use batch::{Batch, Sequence, Step};
pub(crate) use channel::{Channel, RingMemory};
pub use host::{AgentCall, HostQueue, HostServer};
pub use raw::RawQueue;
pub(crate) use submission::{KernargLayout, MAX_KERNARG_BYTES};
use submission::{Submission, barrier_packet};
pub use timeline::Ticket;
pub(crate) use timeline::{Company, Stream, Timeline, WhenFull};

use crate::abi::{Packet, PacketType};
use crate::context::Lazy;
use crate::dispatch::{Dispatch, Needs};
use crate::memory::Handle;
use crate::platform::Priority;
use crate::sync::{AtomicU64, Ordering::*};
use crate::{Arg, Args, CopyQueue, Device, Error, Grid, Kernel, Result, Signal, Timing};

/// The choices for [`Device::queue_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueOptions {
    /// The slots in the ring, which bound the work in flight: a power of two in [`Self::SLOTS`].
    /// The default is 1024.
    pub slots: u32,
    /// How the queue competes with others.
    pub priority: Priority,
    /// Puts the ring in the device's memory, where the device reads it sooner and the host writes
    /// it more slowly. It needs a large BAR.
    pub ring_in_device_memory: bool,
}

impl QueueOptions {
    /// The smallest and the largest ring.
    pub const SLOTS: RangeInclusive<u32> = if cfg!(loom) { 2..=2 } else { 64..=131_072 };
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self { slots: 1024, priority: Priority::Normal, ring_in_device_memory: false }
    }
}

/// A stream of work for one device, which runs in order.
///
/// Any number of threads may enqueue at once. The queue remembers what each piece of work uses, so
/// buffers, kernels, signals and the queue itself may all be dropped while it is in flight. When
/// the ring is full, a call sleeps until there is room or the context's deadline passes.
///
/// ```
#[doc = example_gpu!()]
/// # let code = aqueduct_core::conformance::KERNELS;
/// use aqueduct_core::Grid;
///
/// // kernel void mix(global uint *data, uint term), which does data[i] = data[i] * 31 + term.
/// let mix = gpu.load(code)?.kernel("mix")?;
/// let (queue, mut data) = (gpu.queue()?, gpu.zeros::<u32>(100)?);
/// queue.fill(&mut data, 2)?;
/// // SAFETY: the kernel touches one element for each work-item.
/// unsafe { queue.launch(&mix, Grid::new([100], [64]), (&mut data, 5u32)) }?;
/// assert_eq!(data.to_vec()?, [67; 100]);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
pub struct Queue {
    stream: Stream,
    device: Device,
    /// Code that was loaded up to this [id](crate::context::State::new_id) is in no stale cache.
    fresh_code: AtomicU64,
    copies: Lazy<Option<CopyQueue>>,
}

impl Device {
    /// A new queue with the default options.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(QueueOptions::default())
    }

    /// A new queue.
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        let state = self.context().state();
        let channel = Channel::compute(state, self.index(), &options)?;
        let arena = submission::kernarg_arena_bytes(options.slots);
        Ok(Queue::new(self, Timeline::open(state, channel, 1, arena)?))
    }
}

impl Queue {
    fn new(device: &Device, timeline: crate::heap::Shared<Timeline>) -> Self {
        let stream = Stream { timeline, context: device.context().clone() };
        Self {
            stream,
            device: device.clone(),
            fresh_code: AtomicU64::new(0),
            copies: Lazy::default(),
        }
    }

    /// The device that runs the work.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Enqueues `kernel`, after checking `grid` and `args` against its metadata. Once the queue has
    /// seen the kernel and the buffers, this takes no lock, no allocation and no system call.
    ///
    /// # Safety
    /// Machine code can reach all of its context's memory. The kernel must touch only what `args`
    /// give it and write only where they are mutable, and in a [trusted] context a stray write can
    /// reach further. In an untrusted one the worst outcome is wrong data in that context.
    ///
    /// [trusted]: crate::platform::Trust
    #[inline]
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, args: impl Args) -> Result<Ticket> {
        args.with(|args| self.launch_checked(kernel, &grid, args, WhenFull::Wait))
    }

    /// Like [`launch`](Self::launch), but fails with [`Error::QueueFull`] where that would wait.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline]
    pub unsafe fn try_launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        args: impl Args,
    ) -> Result<Ticket> {
        args.with(|args| self.launch_checked(kernel, &grid, args, WhenFull::Fail))
    }

    /// Like [`launch`](Self::launch), and has the device note when the kernel starts and ends.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_timed(
        &self,
        kernel: &Kernel,
        grid: Grid,
        args: impl Args,
    ) -> Result<Timing> {
        let timing = Timing::of_dispatch(&self.device)?;
        args.with(|args| self.enqueue(kernel, &grid, args, WhenFull::Wait, Some(&timing)))?;
        Ok(timing)
    }

    fn launch_checked(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        args: &[Arg],
        when_full: WhenFull,
    ) -> Result<Ticket> {
        self.enqueue(kernel, grid, args, when_full, self.timing_for_trace()?.as_ref())
    }

    #[inline]
    fn timing_for_trace(&self) -> Result<Option<Timing>> {
        let tracing = self.stream.context.state().tracer.is_on();
        tracing.then(|| Timing::of_dispatch(&self.device)).transpose()
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        grid: &Grid,
        args: &[Arg],
        when_full: WhenFull,
        timing: Option<&Timing>,
    ) -> Result<Ticket> {
        let dispatch = Dispatch::new(&self.device, kernel, grid, args)?;
        self.prepare(dispatch.needs(), when_full)?;
        let (mut packet, layout) = (dispatch.packet(), dispatch.layout());
        let signal = timing.map(Timing::signal);
        packet.completion_signal = signal.map_or(0, Signal::address);

        let slots = layout.slots() + u64::from(signal.is_some());
        let resources = dispatch.resources().chain(signal.map(|signal| &signal.0));
        let mut submission = self.begin(slots, when_full, resources)?;
        submission.dispatch(packet, layout, |kernargs| {
            kernargs.clear();
            dispatch.encode(self.address(), |offset, bytes| kernargs.write(offset, bytes));
        });
        submission.prefetch(layout);
        let ticket = submission.finish();
        if let Some(timing) = timing {
            self.trace_dispatch(kernel, timing);
        }
        Ok(ticket)
    }

    fn trace_dispatch(&self, kernel: &Kernel, timing: &Timing) {
        let state = self.stream.context.state();
        state.trace(kernel.name(), crate::SpanKind::Dispatch, &self.stream.timeline, timing);
    }

    /// Readies the queue for kernels that it may not have run before.
    #[inline]
    fn prepare(&self, needs: Needs, when_full: WhenFull) -> Result<()> {
        if needs.scratch {
            // The device will ask for scratch whether or not any thread is waiting by then.
            self.stream.context.state().check()?;
            self.stream.context.start_service()?;
        }
        if needs.code_id > self.fresh_code.load(Acquire) {
            // Any code that has an id by now is in memory, and so covered by the invalidation.
            let covered = self.stream.context.state().new_id();
            let invalidation = self.stream.timeline.channel.invalidation()?;
            self.submit_packet(invalidation.into(), true, when_full, [].into_iter())?;
            self.fresh_code.fetch_max(covered, Release);
        }
        Ok(())
    }

    #[inline]
    fn begin<'a>(
        &self,
        slots: u64,
        when_full: WhenFull,
        resources: impl Iterator<Item = &'a Handle> + Clone,
    ) -> Result<Submission<'_>> {
        let Stream { timeline, context } = &self.stream;
        Ok(Submission::new(timeline, timeline.begin(context.state(), slots, when_full, resources)?))
    }

    /// Submits `packet`, and with `then_barrier` one more that holds back all later work.
    fn submit_packet<'a>(
        &self,
        packet: Packet,
        then_barrier: bool,
        when_full: WhenFull,
        resources: impl Iterator<Item = &'a Handle> + Clone,
    ) -> Result<Ticket> {
        let slots = 1 + u64::from(then_barrier || packet.completion_signal != 0);
        let mut submission = self.begin(slots, when_full, resources)?;
        submission.packet(packet);
        Ok(submission.finish())
    }

    /// The address of the queue's `amd_queue_t`.
    #[inline]
    fn address(&self) -> u64 {
        self.stream.timeline.channel.memory.address()
    }

    /// Decrements `signal` once all earlier work has finished.
    pub fn signal(&self, signal: &Signal) -> Result<Ticket> {
        let packet = barrier_packet(PacketType::BarrierAnd, [0; 5], signal.address());
        self.submit_packet(packet, false, WhenFull::Wait, [&signal.0].into_iter())
    }

    /// Holds back all later work until each of `signals` has been 0. Another queue's
    /// [`signal`](Self::signal) can bring them there, and so can the host.
    pub fn wait_for_all(&self, signals: &[&Signal]) -> Result<Ticket> {
        signals
            .iter()
            .try_for_each(|signal| signal.0.check_context(self.stream.context.state()))?;
        let mut barriers = signals.chunks(5).map(|five| self.barrier(PacketType::BarrierAnd, five));
        barriers.try_fold(self.tail(), |_, ticket| ticket)
    }

    /// Holds back all later work until one of `signals` is 0. Hardware allows up to five. None at
    /// all holds nothing back.
    pub fn wait_for_any(&self, signals: &[&Signal]) -> Result<Ticket> {
        match signals.len() {
            0 => Ok(self.tail()),
            1..=5 => self.barrier(PacketType::BarrierOr, signals),
            count => Err(Error::invalid(format_args!(
                "a queue can wait for any of at most 5 signals, not {count}"
            ))),
        }
    }

    fn barrier(&self, kind: PacketType, signals: &[&Signal]) -> Result<Ticket> {
        let addresses = core::array::from_fn(|n| signals.get(n).map_or(0, |s| s.address()));
        let resources = signals.iter().map(|signal| &signal.0);
        self.submit_packet(barrier_packet(kind, addresses, 0), false, WhenFull::Wait, resources)
    }

    /// The ticket of all the work so far.
    pub fn tail(&self) -> Ticket {
        self.stream.tail()
    }

    /// Waits until the work up to `ticket` has finished. On [`Error::Timeout`] it goes on; to end
    /// it, use [`Context::set_timeout`](crate::Context::set_timeout) or
    /// [`abort`](crate::Context::abort).
    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>) -> Result<()> {
        self.stream.wait(ticket, timeout)
    }

    /// Waits until all the work so far has finished.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(self.tail(), None)
    }

    /// Changes how the queue competes with others.
    pub fn set_priority(&self, priority: Priority) -> Result<()> {
        self.stream.timeline.channel.set_priority(self.stream.context.state(), priority)
    }

    /// Confines later kernels to the compute units whose bits are set in `mask`.
    pub fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        self.stream.timeline.channel.set_cu_mask(self.stream.context.state(), mask)
    }
}
