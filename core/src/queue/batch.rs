//! Lists of dispatches that are checked and encoded once, and enqueued with one doorbell write.

use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashMap;

use super::{Company, KernargLayout, Queue, Ticket, WhenFull};
use crate::abi::{DispatchPacket, Header, PacketType, Scope};
use crate::dispatch::{Dispatch, Needs, check_argument};
use crate::heap::TryVec;
use crate::memory::{Handle, Role};
use crate::platform::{BlockFlags, Location};
use crate::{Arg, Args, AsArg, Buffer, Device, Error, Grid, Kernel, Result, Timing};

/// A dispatch's place in its [`Batch`] or [`Sequence`], counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step(pub usize);

struct Recorded {
    /// Its `kernarg_address` is 0 unless the arguments are resident.
    packet: DispatchPacket,
    /// Its place in [`Batch::kernels`].
    kernel: usize,
    layout: KernargLayout,
    /// Where its arguments start in [`Batch::kernargs`].
    offset: usize,
    /// Where its explicit arguments start in [`Batch::buffers`].
    first_argument: usize,
    /// Where the address of the queue goes among its arguments.
    queue_pointer: Option<u16>,
}

impl Recorded {
    fn slots(&self) -> u64 {
        if self.packet.kernarg_address == 0 { self.layout.slots() } else { 1 }
    }
}

/// What a list of dispatches uses, each with a count of its uses.
#[derive(Default)]
struct Retained(HashMap<u64, (Handle, usize)>);

impl Retained {
    /// Returns the key with which to release it. The caller has reserved room.
    fn retain(&mut self, handle: &Handle) -> u64 {
        let key = handle.allocation().address();
        #[expect(clippy::disallowed_methods, reason = "reserved by the caller")]
        let (_, uses) = self.0.entry(key).or_insert_with(|| (handle.clone(), 0));
        *uses += 1;
        key
    }

    fn release(&mut self, key: u64) {
        if let Some((_, uses)) = self.0.get_mut(&key) {
            *uses -= 1;
            if *uses == 0 {
                self.0.remove(&key);
            }
        }
    }
}

/// Dispatches for one device, checked as they are added. [`Queue::submit`] enqueues them all with
/// one doorbell write. A batch keeps what it uses alive, and after [`clear`](Self::clear) it can be
/// refilled without allocating.
pub struct Batch {
    device: Device,
    steps: Vec<Recorded>,
    /// One for each run of steps with the same kernel.
    kernels: Vec<Kernel>,
    kernargs: Vec<u8>,
    /// For each explicit argument, its key in `retained`, or 0 for a value.
    buffers: Vec<u64>,
    retained: Retained,
    needs: Needs,
    slots: u64,
}

impl Device {
    /// An empty batch.
    pub fn batch(&self) -> Batch {
        Batch {
            device: self.clone(),
            steps: Vec::new(),
            kernels: Vec::new(),
            kernargs: Vec::new(),
            buffers: Vec::new(),
            retained: Retained::default(),
            needs: Needs::default(),
            slots: 0,
        }
    }
}

impl Batch {
    /// Adds a dispatch that starts when all earlier work has finished.
    pub fn launch(&mut self, kernel: &Kernel, grid: Grid, args: impl Args) -> Result<Step> {
        args.with(|args| self.add(kernel, &grid, args, true))
    }

    /// Adds a dispatch that may overlap the one before it, and so must not depend on it.
    pub fn launch_alongside(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: impl Args,
    ) -> Result<Step> {
        args.with(|args| self.add(kernel, &grid, args, false))
    }

    fn add(&mut self, kernel: &Kernel, grid: &Grid, args: &[Arg], in_order: bool) -> Result<Step> {
        let dispatch = Dispatch::new(&self.device, kernel, grid, args)?;
        let state = self.device.context().state();
        args.iter().filter_map(Arg::handle).try_for_each(|buffer| buffer.check_context(state))?;
        let (layout, packet) = (dispatch.layout(), dispatch.packet());
        // Kernels that take different arguments can share a descriptor, so its address won't do.
        if self.kernels.last().is_none_or(|last| !core::ptr::eq(last.info(), kernel.info())) {
            self.add_kernel(kernel)?;
        }
        // Aligning to a cache line keeps one dispatch's scalar loads out of its neighbour's.
        let offset = self.kernargs.len().next_multiple_of(layout.align.max(64));
        self.steps.try_reserve(1)?;
        self.buffers.try_reserve(args.len())?;
        self.retained.0.try_reserve(args.len())?;
        self.kernargs.try_resize(offset + layout.bytes, 0)?;

        let kernargs = &mut self.kernargs[offset..];
        dispatch.encode(0, |at, bytes| kernargs[at..at + bytes.len()].copy_from_slice(bytes));
        let first_argument = self.buffers.len();
        for arg in args {
            self.buffers.try_push(arg.handle().map_or(0, |handle| self.retained.retain(handle)))?;
        }
        let header =
            Header::new(PacketType::KernelDispatch, in_order, Scope::System, Scope::System);
        let packet = DispatchPacket { header, ..packet };
        let (kernel, queue_pointer) = (self.kernels.len() - 1, dispatch.queue_pointer());
        self.steps.try_push(Recorded {
            packet,
            kernel,
            layout,
            offset,
            first_argument,
            queue_pointer,
        })?;
        self.needs = self.needs.and(dispatch.needs());
        self.slots += layout.slots();
        Ok(Step(self.steps.len() - 1))
    }

    fn add_kernel(&mut self, kernel: &Kernel) -> Result<()> {
        self.retained.0.try_reserve(kernel.memory().count())?;
        self.kernels.try_push(kernel.clone())?;
        kernel.memory().for_each(|code| _ = self.retained.retain(code));
        Ok(())
    }

    /// The number of dispatches.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether there are no dispatches.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Forgets the dispatches, but keeps the memory that held them.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.kernels.clear();
        self.kernargs.clear();
        self.buffers.clear();
        self.retained.0.clear();
        (self.needs, self.slots) = (Needs::default(), 0);
    }

    /// Moves the arguments to GPU memory, so that a replay writes only packets.
    pub fn record(mut self) -> Result<Sequence> {
        // Page alignment serves every kernel, and the allocator gives it to this size.
        let len = self.kernargs.len().next_multiple_of(4096).max(4096);
        let mut resident = Buffer::allocate(
            &self.device,
            len,
            Location::Host,
            BlockFlags::UNCACHED,
            Role::Internal,
        )?;
        self.kernargs.try_resize(len, 0)?;
        resident.write(&self.kernargs)?;
        self.retained.0.try_reserve(1)?;
        self.retained.retain(&resident.handle);
        for step in self.steps.iter_mut().filter(|step| step.queue_pointer.is_none()) {
            step.packet.kernarg_address = resident.address() + step.offset as u64;
        }
        self.slots = self.steps.iter().map(Recorded::slots).sum();
        Ok(Sequence(self))
    }
}

/// A [recorded](Batch::record) batch, to [replay](Queue::replay) many times.
///
/// ```
#[doc = example_gpu!()]
/// # let mix = gpu.load(aqueduct_core::conformance::KERNELS)?.kernel("mix")?;
/// let (queue, mut data, mut batch) = (gpu.queue()?, gpu.zeros::<u32>(1)?, gpu.batch());
/// let step = batch.launch(&mix, aqueduct_core::Grid::new([1], [1]), (&mut data, 0u32))?;
/// let mut sequence = batch.record()?;
/// for term in [1u32, 2] {
///     sequence.set_arg(step, 1, term)?;
///     // SAFETY: the kernel does data[0] = data[0] * 31 + term, and nothing else.
///     unsafe { queue.replay(&sequence) }?;
/// }
/// assert_eq!(data.to_vec()?, [33]);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
pub struct Sequence(Batch);

impl Sequence {
    /// Changes one explicit argument for later replays. Those already queued keep the old one.
    pub fn set_arg(&mut self, step: Step, index: usize, arg: impl AsArg) -> Result<()> {
        let (batch, arg) = (&mut self.0, arg.as_arg());
        let count = batch.steps.len();
        let recorded = batch.steps.get_mut(step.0).ok_or_else(|| {
            Error::invalid(format_args!("there is no step {} in a sequence of {count}", step.0))
        })?;
        let kernel = batch.kernels[recorded.kernel].info();
        let at = check_argument(kernel, index, &arg, recorded.packet.group_segment_size)?;
        if let Some(handle) = arg.handle() {
            handle.check_context(batch.device.context().state())?;
            batch.retained.0.try_reserve(1)?;
        }
        let key = arg.handle().map_or(0, |handle| batch.retained.retain(handle));
        let old_key = core::mem::replace(&mut batch.buffers[recorded.first_argument + index], key);
        batch.retained.release(old_key);
        arg.with_bytes(|bytes| {
            batch.kernargs[recorded.offset + at..][..bytes.len()].copy_from_slice(bytes)
        });
        // Work in flight reads the resident arguments, so from now on each replay gets a copy.
        batch.slots -= recorded.slots();
        recorded.packet.kernarg_address = 0;
        batch.slots += recorded.slots();
        Ok(())
    }

    /// The number of dispatches.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no dispatches.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Queue {
    /// Enqueues a batch with one doorbell write. One that is larger than the ring goes in parts,
    /// between which other threads' work may come.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), for each dispatch. Also, no other thread may be reading or
    /// writing the batch's buffers during this call, since it borrows none of them.
    pub unsafe fn submit(&self, batch: &Batch) -> Result<Ticket> {
        if batch.device != self.device {
            return Err(Error::invalid("the batch was made for another device or context"));
        }
        let (state, timeline) = (self.stream.context.state(), &self.stream.timeline);
        state.check()?;
        self.prepare(batch.needs, WhenFull::Wait)?;
        let resources = batch.retained.0.values().map(|(handle, _)| handle);
        resources.clone().try_for_each(|resource| resource.admit(state, timeline))?;
        // Nothing can free or touch them during this call, so one note serves all the parts.
        let outcome = self.submit_in_parts(batch);
        let end = outcome.as_ref().map_or_else(|_| timeline.reserved(), |ticket| ticket.end);
        resources.for_each(|resource| resource.note_use(timeline, end, Company::Unknown));
        outcome
    }

    /// Enqueues a sequence as [`submit`](Self::submit) does a batch.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    pub unsafe fn replay(&self, sequence: &Sequence) -> Result<Ticket> {
        // SAFETY: the contracts are the same.
        unsafe { self.submit(&sequence.0) }
    }

    fn submit_in_parts(&self, batch: &Batch) -> Result<Ticket> {
        let (ring_slots, mut all) = (self.stream.timeline.slots(), 0..batch.steps.len());
        if self.stream.context.state().tracer.is_on() || batch.is_empty() {
            return all.try_fold(self.tail(), |_, step| self.submit_traced(batch, step));
        }
        if batch.slots < ring_slots {
            return self.submit_part(batch, all, batch.slots, None);
        }
        // Half a ring at a time keeps the device busy while the host writes the other half.
        let (mut first, mut slots) = (0, 0);
        for (index, step) in batch.steps.iter().enumerate() {
            if slots + step.slots() > ring_slots / 2 && slots > 0 {
                self.submit_part(batch, first..index, slots, None)?;
                (first, slots) = (index, 0);
            }
            slots += step.slots();
        }
        self.submit_part(batch, first..all.end, slots, None)
    }

    fn submit_traced(&self, batch: &Batch, index: usize) -> Result<Ticket> {
        let (step, timing) = (&batch.steps[index], Timing::of_dispatch(&self.device)?);
        let ticket = self.submit_part(batch, index..index + 1, step.slots(), Some(&timing))?;
        self.trace_dispatch(&batch.kernels[step.kernel], &timing);
        Ok(ticket)
    }

    fn submit_part(
        &self,
        batch: &Batch,
        part: Range<usize>,
        slots: u64,
        timing: Option<&Timing>,
    ) -> Result<Ticket> {
        let (steps, signal) = (&batch.steps[part], timing.map(Timing::signal));
        let overlaps = steps.last().is_some_and(|step| !step.packet.header.barrier());
        let slots = slots + u64::from(overlaps || signal.is_some());
        let resources = signal.map(|signal| &signal.0).into_iter();
        let completion_signal = signal.map_or(0, |signal| signal.address());

        let mut submission = self.begin(slots, WhenFull::Wait, resources)?;
        for step in steps {
            let packet = DispatchPacket { completion_signal, ..step.packet };
            if packet.kernarg_address != 0 {
                submission.packet(packet.into());
                continue;
            }
            submission.dispatch(packet, step.layout, |kernargs| {
                kernargs.write(0, &batch.kernargs[step.offset..][..step.layout.bytes]);
                step.queue_pointer.inspect(|at| kernargs.write(usize::from(*at), &self.address()));
            });
        }
        Ok(submission.finish())
    }
}
