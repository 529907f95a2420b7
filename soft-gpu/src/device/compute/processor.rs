//! The command processor: takes AQL packets from the ring, and retires them.

use core::mem::offset_of;

use aqueduct_core::abi::{
    AmdQueue, BarrierPacket, DispatchPacket, Header, PACKET_BYTES, Packet, PacketType,
    QueueProperties, QueueStatus, ScratchState,
};
use aqueduct_core::{Access, FaultKind};
use portable_atomic::Ordering::Release;
use zerocopy::{transmute, transmute_ref};

use super::dispatch::{Dispatch, Plan, Source};
use super::signal::Signal;
use super::vendor;
use crate::device::driver::{Fault, Outcome, Seen, require};
use crate::device::view::View;

const RING: &str = "the queue's ring";
const QUEUE: &str = "the queue's amd_queue_t";
const INACTIVE_SIGNAL: &str = "the queue's inactive signal";

/// What the engine is to do next.
pub enum Action {
    /// Come back later.
    Wait,
    /// Ask again.
    Continue,
    /// Run the dispatch, and then call [`Processor::retire`].
    Run,
}

#[derive(Default)]
pub struct Processor {
    /// Taken before the first packet, and again after a stall or a remap.
    queue: Option<QueueCopy>,
    /// Fixed by the first dispatch after a remap, as on a card.
    profiling: Option<bool>,
    /// The packet under way. The slot stays the producer's to keep intact until it retires.
    current: Option<Current>,
    /// Why the processor waits for the host.
    stall: Option<QueueStatus>,
}

/// The fields of an `amd_queue_t` whose later changes a card would miss.
#[derive(Clone, Copy)]
struct QueueCopy {
    address: u64,
    scratch: ScratchState,
    inactive_signal: u64,
}

struct Current {
    packet: Packet,
    /// Present if the queue is being profiled.
    start_tick: Option<u64>,
}

impl Processor {
    pub fn forget_queue_state(&mut self) {
        (self.queue, self.profiling) = (None, None);
    }

    pub fn next(&mut self, view: &View, dispatch: &mut Dispatch) -> Outcome<Action> {
        let turn = view.turn;
        if turn.read_index() >= turn.announced() || self.is_stalled(view)? {
            return Ok(Action::Wait);
        }
        let queue = self.queue(view)?;
        if self.current.is_none() {
            self.fetch(view, &queue)?;
        }
        let Some(Current { packet, .. }) = &self.current else { return Ok(Action::Wait) };
        let is_done = match packet.header.kind() {
            Some(PacketType::KernelDispatch) => {
                let packet: &DispatchPacket = transmute_ref!(packet);
                let (slot, kernel_object) = (slot_address(view), packet.kernel_object);
                let source = Source { slot, queue: queue.address, scratch: queue.scratch };
                let plan = dispatch
                    .plan(view, packet, &source)
                    .map_err(|fault| fault.in_kernel(kernel_object))?;
                return self.follow(view, &queue, plan, kernel_object);
            }
            Some(PacketType::BarrierAnd) => is_open(view, transmute_ref!(packet), true)?,
            Some(PacketType::BarrierOr) => is_open(view, transmute_ref!(packet), false)?,
            Some(PacketType::Vendor) => vendor::execute(view, *packet)?,
            _ => {
                let kind = packet.header.0 as u8;
                return Err(Fault::malformed(format_args!("a GPU runs no packet of type {kind}")));
            }
        };
        if !is_done {
            return Ok(Action::Wait);
        }
        self.retire(view).map(|()| Action::Continue)
    }

    #[inline]
    fn queue(&mut self, view: &View) -> Outcome<QueueCopy> {
        match self.queue {
            Some(queue) => Ok(queue),
            None => Ok(*self.queue.insert(QueueCopy::take(view)?)),
        }
    }

    /// Makes the next packet the current one, if it has been published.
    fn fetch(&mut self, view: &View, queue: &QueueCopy) -> Outcome {
        let slot = slot_address(view);
        let first_word = view.load32(slot, Access::Execute, RING)?;
        if Header(first_word as u16).kind() == Some(PacketType::Invalid) {
            return Ok(());
        }
        let words: [u64; PACKET_BYTES / 8] = view.read(slot, Access::Execute, RING)?;
        let Current { packet, start_tick } =
            self.current.insert(Current { packet: transmute!(words), start_tick: None });
        let header = packet.header;
        view.turn.observe(Seen::Aql(packet));
        require!(header.is_well_formed(), PACKET_FORMAT, "{:#06x} is no packet header", header.0);

        let profiling = match self.profiling {
            Some(latched) => latched,
            None => queue.properties(view)?.contains(QueueProperties::PROFILING),
        };
        if header.kind() == Some(PacketType::KernelDispatch) {
            self.profiling = Some(profiling);
        }
        *start_tick = (profiling && packet.completion_signal != 0).then(|| view.turn.ticks());
        Ok(())
    }

    fn follow(
        &mut self,
        view: &View,
        queue: &QueueCopy,
        plan: Plan,
        kernel_object: u64,
    ) -> Outcome<Action> {
        match plan {
            Plan::Run => Ok(Action::Run),
            Plan::Skip => self.retire(view).map(|()| Action::Continue),
            Plan::AskForScratch(status) if queue.inactive_signal != 0 => {
                // The host may edit the packet meanwhile, so it is fetched again.
                self.current = None;
                self.stall(view, status).map(|()| Action::Continue)
            }
            Plan::AskForScratch(_) => {
                let detail = "the queue has too little scratch, and no signal to ask for more";
                Err(Fault::new(FaultKind::Scratch, detail).in_kernel(kernel_object))
            }
        }
    }

    /// Frees the current packet's slot and completes its signal.
    pub fn retire(&mut self, view: &View) -> Outcome {
        let Some(Current { ref packet, start_tick }) = self.current else { return Ok(()) };
        let (turn, as_dispatch): (_, &DispatchPacket) = (view.turn, transmute_ref!(packet));
        let used_scratch = packet.header.kind() == Some(PacketType::KernelDispatch)
            && as_dispatch.private_segment_size != 0;
        let signal = Signal::new(view, packet.completion_signal, "the completion signal")?;
        self.current = None;
        view.writable32(slot_address(view), RING)?.store(Header::INVALID.0.into(), Release);
        turn.finish_up_to(view, turn.read_index() + 1)?;
        if let Some(signal) = signal {
            if let Some(start_tick) = start_tick {
                signal.stamp(start_tick, turn.ticks())?;
            }
            signal.decrement()?;
        }

        if used_scratch
            && self.queue(view)?.properties(view)?.contains(QueueProperties::USE_SCRATCH_ONCE)
        {
            self.stall(view, QueueStatus::SCRATCH_RELEASED)?;
        }
        Ok(())
    }

    fn stall(&mut self, view: &View, status: QueueStatus) -> Outcome {
        self.stall = Some(status);
        self.notify(view, status)
    }

    /// Stores `status` in the queue's inactive signal, if it has one.
    pub fn notify(&self, view: &View, status: QueueStatus) -> Outcome {
        let handle = self.queue.map_or(0, |queue| queue.inactive_signal);
        Signal::new(view, handle, INACTIVE_SIGNAL)?.map_or(Ok(()), |it| it.store(status.bits()))
    }

    fn is_stalled(&mut self, view: &View) -> Outcome<bool> {
        let Some(status) = self.stall else { return Ok(false) };
        let queue = self.queue(view)?;
        if let Some(signal) = Signal::new(view, queue.inactive_signal, INACTIVE_SIGNAL)?
            && signal.value()? != 0
        {
            return Ok(true);
        }
        if status == QueueStatus::SCRATCH_RELEASED
            && queue.properties(view)?.contains(QueueProperties::USE_SCRATCH_ONCE)
        {
            return Ok(true);
        }
        (self.stall, self.queue) = (None, None);
        Ok(false)
    }
}

impl QueueCopy {
    #[cold]
    fn take(view: &View) -> Outcome<Self> {
        const READ_INDEX: u64 = offset_of!(AmdQueue, read_index) as u64;
        let address = view.turn.setup().read_index.wrapping_sub(READ_INDEX);
        let queue: AmdQueue = view.read(address, Access::Read, QUEUE)?;
        view.turn.observe(Seen::QueueState(&queue));
        // A card finds the structure by this field.
        let offset = u64::from(queue.read_index_offset);
        require!(offset == READ_INDEX, PACKET_FORMAT, "{QUEUE} puts its read index at {offset:#x}");
        Ok(Self { address, scratch: queue.scratch, inactive_signal: queue.inactive_signal })
    }

    fn properties(&self, view: &View) -> Outcome<QueueProperties> {
        let address = self.address + offset_of!(AmdQueue, properties) as u64;
        view.load32(address, Access::Read, QUEUE).map(QueueProperties::from_bits_retain)
    }
}

fn slot_address(view: &View) -> u64 {
    let setup = view.turn.setup();
    setup.ring + (view.turn.read_index().wrapping_mul(PACKET_BYTES as u64) & (setup.ring_bytes - 1))
}

/// Whether all, or any, of a barrier's signals are 0.
fn is_open(view: &View, packet: &BarrierPacket, needs_all: bool) -> Outcome<bool> {
    let (mut present, mut satisfied) = (0, 0);
    for handle in packet.dependencies {
        if let Some(signal) = Signal::new(view, handle, "a barrier's dependency")? {
            present += 1;
            satisfied += u32::from(signal.value()? == 0);
        }
    }
    require!(needs_all || present > 0, PACKET_FORMAT, "a barrier-or without signals never opens");
    Ok(if needs_all { satisfied == present } else { satisfied > 0 })
}
