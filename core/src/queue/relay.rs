//! Tracing a bare ring.
//!
//! A packet has one completion signal, which its writer may have taken, and the device may start
//! it as soon as it is published. So under a trace the writer gets a ring that no device reads, and
//! each doorbell moves its packets to a tracked queue, with signals that time them.

use super::channel::RingMemory;
use super::submission::barrier_packet;
use super::{Queue, QueueOptions, Timeline, WhenFull};
use crate::abi::{AmdQueue, DispatchPacket, Packet, PacketType};
use crate::context::{Lock, State};
use crate::platform::FaultReport;
use crate::{Device, FaultKind, Result, SpanKind, Timing};

/// A timed dispatch takes two slots, and two more if it has a signal of its own.
const SLOTS_PER_PACKET: u32 = 4;

pub(super) struct Relay {
    pub front: RingMemory,
    next: Lock<u64>,
    queue: Queue,
}

impl Relay {
    pub fn new(device: &Device, options: QueueOptions) -> Result<Self> {
        let describe = |descriptor| AmdQueue { features: AmdQueue::KERNEL_DISPATCH, ..descriptor };
        let front = RingMemory::aql(device.context().state(), device.index(), &options, describe)?;
        let slots = (options.slots * SLOTS_PER_PACKET).min(*QueueOptions::SLOTS.end());
        let queue = device.queue_with(QueueOptions { slots, ..options })?;
        Ok(Self { front, next: Lock::default(), queue })
    }

    /// The queue that the device reads.
    pub fn timeline(&self) -> &Timeline {
        &self.queue.stream.timeline
    }

    /// Moves the packets that have been published. A doorbell cannot fail, so a failure ends the
    /// context.
    pub fn forward(&self, state: &State) {
        let forward_all = || {
            state.check()?;
            let (ring, mut next) = (self.front.ring(), state.space.lock(&self.next));
            while let Some(packet) = ring.peek(*next).filter(|_| !self.timeline().is_written_off())
            {
                self.submit(state, packet)?;
                ring.consume(*next);
                *next += 1;
            }
            Ok(())
        };
        if let Err::<_, crate::Error>(error) = forward_all() {
            let detail = format_args!("it could not be traced: {error}");
            state.end(FaultReport::with_detail(FaultKind::Packet, detail));
        }
    }

    fn submit(&self, state: &State, packet: Packet) -> Result<()> {
        let untimed = |it| self.queue.submit_packet(it, true, WhenFull::Wait, [].into_iter());
        let is_dispatch = packet.header.kind() == Some(PacketType::KernelDispatch);
        if !is_dispatch || !state.tracer.is_on() {
            return untimed(packet).map(drop);
        }
        let timing = Timing::of_dispatch(&self.queue.device)?;
        let timed = Packet { completion_signal: timing.signal().address(), ..packet };
        self.queue.submit_packet(timed, true, WhenFull::Wait, [&timing.signal().0].into_iter())?;
        let DispatchPacket { kernel_object, .. } = zerocopy::transmute!(packet);
        let code = self.queue.device.context().code_object_at(kernel_object);
        let kernel = code.as_ref().and_then(|code| {
            let address = kernel_object.wrapping_sub(code.load_offset());
            code.object().kernels().iter().find(|kernel| kernel.address == address)
        });
        let name = kernel.map_or("kernel", |kernel| kernel.name);
        state.trace(name, SpanKind::Dispatch, &self.queue.stream.timeline, &timing);
        if packet.completion_signal != 0 {
            untimed(barrier_packet(PacketType::BarrierAnd, [0; 5], packet.completion_signal))?;
        }
        Ok(())
    }
}
