//! A hardware queue, with the memory that it reads.

use alloc::boxed::Box;
use core::mem::offset_of;

use super::ring::{Ring, Room};
use super::scratch::Scratch;
use crate::abi::{AmdQueue, PACKET_BYTES, QueueProperties, ScratchFormat, pm4};
use crate::context::{Space, State};
use crate::heap::Shared;
use crate::memory::{Allocation, Role};
use crate::platform::{
    BlockFlags, BlockRequest, FaultReport, HardwareQueue, Location, PAGE_BYTES, Priority,
    QueueKind, QueueRequest,
};
use crate::{Error, QueueOptions, Result};

/// For memory from which a device fetches packets.
const FETCHED: BlockFlags = BlockFlags::UNCACHED.union(BlockFlags::EXECUTABLE);

pub(crate) struct Channel {
    /// First, so that it stops before its memory is freed.
    pub hardware: Box<dyn HardwareQueue>,
    pub device: usize,
    pub room: Room,
    pub memory: RingMemory,
    compute: Option<Compute>,
}

/// A ring and its page of indices.
pub(crate) struct RingMemory {
    slots: Allocation,
    control: Allocation,
    slot_count: u64,
}

/// What only a queue that runs kernels has.
struct Compute {
    scratch: Scratch,
    invalidation: pm4::IndirectPacket,
    _commands: Allocation,
    _overhead: Overhead,
}

/// The platform's own memory for a queue, counted toward the context's limit.
struct Overhead(Shared<Space>, u64);

impl Drop for Overhead {
    fn drop(&mut self) {
        self.0.refund(self.1);
    }
}

impl RingMemory {
    fn new(state: &State, request: BlockRequest, slot_count: u64) -> Result<Self> {
        let slots = state.allocate(request, Role::Queue)?;
        let control = state.allocate_control(request.device, PAGE_BYTES as usize, Role::Queue)?;
        state.clear(&slots)?;
        state.clear(&control)?;
        Ok(Self { slots, control, slot_count })
    }

    /// An AQL ring with every slot unpublished, and an `amd_queue_t` that `describe` completes.
    // Its locals must be off the stack before the port makes the queue.
    #[inline(never)]
    pub fn aql(
        state: &State,
        device: usize,
        options: &QueueOptions,
        describe: impl FnOnce(AmdQueue) -> AmdQueue,
    ) -> Result<Self> {
        let size = options.slots;
        if !size.is_power_of_two() || !QueueOptions::SLOTS.contains(&size) {
            let (least, most) = QueueOptions::SLOTS.into_inner();
            return Err(Error::invalid(format_args!(
                "a queue of {size} slots; use a power of two from {least} to {most}"
            )));
        }
        let location =
            if options.ring_in_device_memory { Location::VisibleDevice } else { Location::Host };
        let bytes = u64::from(size) * PACKET_BYTES as u64;
        let request = BlockRequest { device, bytes, location, flags: FETCHED };
        let memory = Self::new(state, request, size.into())?;
        let ring = memory.ring();
        (0..size.into()).for_each(|index| ring.invalidate(index));
        memory.slots.flush();
        let descriptor = AmdQueue {
            base_address: memory.slots.address(),
            size,
            id: state.new_id(),
            read_index_offset: offset_of!(AmdQueue, read_index) as u32,
            properties: (QueueProperties::POINTERS_64 | QueueProperties::PROFILING).bits(),
            ..AmdQueue::default()
        };
        memory.control.mapped().write(0, &describe(descriptor));
        Ok(memory)
    }

    #[inline]
    pub fn ring(&self) -> Ring<'_> {
        Ring {
            slots: self.slots.mapped(),
            control: self.control.mapped(),
            mask: self.slot_count - 1,
            write_combined: self.slots.location != Location::Host,
        }
    }

    #[inline]
    pub fn slot_count(&self) -> u64 {
        self.slot_count
    }

    /// The address of the `amd_queue_t`.
    #[inline]
    pub fn address(&self) -> u64 {
        self.control.address()
    }

    /// Lets a further device reach both parts.
    pub fn map_on(&self, device: usize) -> Result<()> {
        self.slots.map_on(device).and_then(|()| self.control.map_on(device))
    }

    /// Has the device read the ring.
    fn attach(
        &self,
        state: &State,
        kind: QueueKind,
        priority: Priority,
    ) -> Result<Box<dyn HardwareQueue>> {
        let (device, ring, control) = (self.slots.device, self.slots.extent, self.control.extent);
        let request = QueueRequest { device, kind, ring, control, priority };
        // SAFETY: `Role::Queue` gives both their own blocks, and a channel drops its queue first.
        unsafe { state.space.port.create_queue(&request) }
    }
}

impl Channel {
    /// A queue that runs kernels.
    pub fn compute(state: &State, device: usize, options: &QueueOptions) -> Result<Shared<Self>> {
        let info = state.space.device(device);
        state.with_room(|| state.space.charge(info.queue_overhead_bytes))?;
        let _overhead = Overhead(state.space.clone(), info.queue_overhead_bytes);
        let scratch = Scratch::new(state, device)?;
        let memory = RingMemory::aql(state, device, options, |descriptor| AmdQueue {
            features: AmdQueue::KERNEL_DISPATCH,
            group_aperture_high: (info.group_aperture >> 32) as u32,
            private_aperture_high: (info.private_aperture >> 32) as u32,
            max_cu_id: info.compute_units.saturating_sub(1),
            max_wave_id: info.waves_per_cu.saturating_sub(1),
            scratch: ScratchFormat::of(info).encode(0, 0, 0),
            scratch_max_use_index: u64::MAX,
            alt_scratch_max_use_index: u64::MAX,
            inactive_signal: scratch.signal_address(),
            ..descriptor
        })?;

        let request =
            BlockRequest { device, bytes: PAGE_BYTES, location: Location::Host, flags: FETCHED };
        let _commands = state.allocate(request, Role::Queue)?;
        let words = pm4::invalidate_code_caches(info.gfx);
        _commands.mapped().write(0, words);
        let invalidation = pm4::IndirectPacket::new(_commands.address(), words.len() as u32);

        let compute = Some(Compute { scratch, invalidation, _commands, _overhead });
        let hardware = memory.attach(state, QueueKind::Compute, options.priority)?;
        let room = Room::new(memory.slot_count);
        state.add_channel(Self { hardware, device, room, memory, compute })
    }

    /// A queue of the copy engine, whose ring has `slots` of `slot_bytes`.
    pub fn copy(
        state: &State,
        device: usize,
        slots: u64,
        slot_bytes: u64,
        priority: Priority,
    ) -> Result<Shared<Self>> {
        let bytes = slots * slot_bytes;
        let request = BlockRequest { device, bytes, location: Location::Host, flags: FETCHED };
        let memory = RingMemory::new(state, request, slots)?;
        let hardware = memory.attach(state, QueueKind::Copy, priority)?;
        // The engine takes a ring that is wholly full for an empty one, so one slot stays free.
        state.add_channel(Self {
            hardware,
            device,
            room: Room::new(slots - 1),
            memory,
            compute: None,
        })
    }

    /// A queue that `server` reads in place of a device.
    pub fn served_by(
        state: &State,
        memory: RingMemory,
        server: Box<dyn HardwareQueue>,
    ) -> Result<Shared<Self>> {
        let (device, room) = (memory.slots.device, Room::new(memory.slot_count));
        state.add_channel(Self { hardware: server, device, room, memory, compute: None })
    }

    #[inline]
    pub fn ring(&self) -> Ring<'_> {
        self.memory.ring()
    }

    /// Tells the device of the AQL packets before index `end`.
    #[inline]
    pub fn notify(&self, end: u64) {
        self.hardware.ring(end.wrapping_sub(1));
    }

    /// The packet that makes newly loaded code visible.
    pub fn invalidation(&self) -> Result<pm4::IndirectPacket> {
        let compute = self.compute.as_ref();
        compute.map(|c| c.invalidation).ok_or_else(|| Error::invalid("this queue runs no kernels"))
    }

    pub fn set_priority(&self, state: &State, priority: Priority) -> Result<()> {
        state.check()?;
        self.hardware.set_priority(priority)
    }

    pub fn set_cu_mask(&self, state: &State, mask: &[u32]) -> Result<()> {
        state.check()?;
        let units = state.space.device(self.device).compute_units as usize;
        let is_set =
            |unit: usize| mask.get(unit / 32).is_some_and(|word| word >> (unit % 32) & 1 != 0);
        if !(0..units).any(is_set) {
            return Err(Error::invalid(format_args!(
                "the mask has none of the {units} compute units"
            )));
        }
        self.hardware.set_cu_mask(&mask[..mask.len().min(units.div_ceil(32))])
    }

    pub fn is_stalled(&self) -> bool {
        self.compute.as_ref().is_some_and(|compute| compute.scratch.is_wanted())
    }

    /// Answers the command processor's request, or says why it stalled for good.
    pub fn serve(&self, state: &State) -> Result<(), FaultReport> {
        self.compute.as_ref().map_or(Ok(()), |compute| compute.scratch.serve(state, self))
    }
}
