//! Queues whose users write their own packets.

use alloc::boxed::Box;
use core::mem::offset_of;
use core::time::Duration;

use super::channel::RingMemory;
use super::relay::Relay;
use super::ring::Room;
use super::{Channel, QueueOptions};
use crate::abi::{AmdQueue, Packet, pm4};
use crate::context::Wake;
use crate::heap::{self, Shared};
use crate::platform::Priority;
use crate::sync::{AtomicU32, AtomicU64, Ordering::*};
use crate::{Context, Device, Error, Result};

/// A bare AQL ring, as HSA programs use: [reserve](Self::reserve), [publish](Self::publish), then
/// [ring](Self::ring).
///
/// It checks and tracks nothing, so its user keeps alive what the packets name, and dropping it
/// kills whatever is still running. Scratch still grows by itself. A [trace](Context::trace) records
/// only the queues that are made after it began, and runs their packets one at a time.
pub struct RawQueue {
    channel: Shared<Channel>,
    relay: Option<Box<Relay>>,
    room: Room,
    context: Context,
}

impl Device {
    /// A new bare ring.
    pub fn raw_queue(&self, options: QueueOptions) -> Result<RawQueue> {
        let context = self.context().clone();
        let is_traced = context.state().tracer.is_on();
        let relay = is_traced.then(|| heap::boxed(Relay::new(self, options)?)).transpose()?;
        let channel = match &relay {
            Some(relay) => relay.timeline().channel.clone(),
            None => Channel::compute(context.state(), self.index(), &options)?,
        };
        let queue = RawQueue { channel, relay, room: Room::new(options.slots.into()), context };
        // Nothing tells us when a packet will need scratch.
        queue.context.start_service()?;
        Ok(queue)
    }
}

impl RawQueue {
    #[inline]
    fn memory(&self) -> &RingMemory {
        self.relay.as_ref().map_or(&self.channel.memory, |relay| &relay.front)
    }

    /// The address of the `amd_queue_t`, which starts with an `hsa_queue_t`.
    pub fn address(&self) -> u64 {
        self.memory().address()
    }

    /// Sets the two fields of the `hsa_queue_t` that are only for its user to read.
    pub fn describe(&self, kind: u32, doorbell_signal: u64) {
        let control = self.memory().ring().control;
        control.atomic::<AtomicU32>(offset_of!(AmdQueue, kind)).store(kind, Relaxed);
        let doorbell = control.atomic::<AtomicU64>(offset_of!(AmdQueue, doorbell_signal));
        doorbell.store(doorbell_signal, Relaxed);
    }

    /// Reserves `count` consecutive slots if they are free, and returns the first one's index.
    /// The device stops at each until it is published.
    #[inline]
    pub fn try_reserve(&self, count: u32) -> Option<u64> {
        let ring = self.memory().ring();
        self.room.reserve(ring.write_index(), count.into(), || ring.read_index().load(Acquire))
    }

    /// Like [`try_reserve`](Self::try_reserve), but waits for room.
    pub fn reserve(&self, count: u32, timeout: Option<Duration>) -> Result<u64> {
        let slots = self.room.slots();
        if u64::from(count) > slots {
            return Err(Error::invalid(format_args!("{count} packets never fit {slots} slots")));
        }
        self.context.state().wait_for(timeout, Wake::Nothing, || self.try_reserve(count))
    }

    /// Writes `packet` to its slot. The device may start it at once.
    ///
    /// # Safety
    /// The caller has reserved `index` and not yet published it. The packet is as safe as
    /// [`Queue::launch`](super::Queue::launch) demands, and all that it names outlives it.
    #[inline]
    pub unsafe fn publish(&self, index: u64, packet: impl Into<Packet>) {
        self.memory().ring().publish(index, &packet.into());
    }

    /// Rings the doorbell for the packets up to and including `index`.
    #[inline]
    pub fn ring(&self, index: u64) {
        match &self.relay {
            None => self.channel.hardware.ring(index),
            Some(relay) => relay.forward(self.context.state()),
        }
    }

    /// Kills whatever is running. The device reads no more packets.
    pub fn stop(&self) {
        let state = self.context.state();
        if !state.space.is_forked() {
            state.close_channel(&self.channel);
            self.relay.iter().for_each(|relay| relay.timeline().write_off());
        }
    }

    /// The packet that must run, and finish, between loading code and dispatching it.
    pub fn code_invalidation(&self) -> Result<pm4::IndirectPacket> {
        self.channel.invalidation()
    }

    /// Changes how the queue competes with others.
    pub fn set_priority(&self, priority: Priority) -> Result<()> {
        self.channel.set_priority(self.context.state(), priority)
    }

    /// Confines later kernels to the compute units whose bits are set in `mask`.
    pub fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        self.channel.set_cu_mask(self.context.state(), mask)
    }
}

impl Drop for RawQueue {
    fn drop(&mut self) {
        self.stop();
    }
}
