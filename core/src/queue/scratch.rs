//! Growing a queue's scratch memory when the command processor asks.
//!
//! The command processor keeps its own copy of the scratch fields, so they may change only while
//! it is stalled on its inactive signal. The same signal reports packets that it refuses.

use core::mem::offset_of;

use super::Channel;
use crate::abi::{AmdQueue, AmdSignal, DispatchPacket, PacketType, QueueStatus, ScratchFormat};
use crate::context::{Line, Lock, State};
use crate::memory::{Allocation, Role};
use crate::platform::{BlockFlags, BlockRequest, FaultReport, Location};
use crate::signal::SignalCell;
use crate::sync::{AtomicBool, AtomicI64, Ordering::*};
use crate::{Error, FaultKind, Result};

pub(super) struct Scratch {
    device: usize,
    inactive_signal: Allocation,
    /// Whether a thread is answering. Others leave the request to it, as do its own nested waits.
    serving: AtomicBool,
    held: Lock<Held>,
}

#[derive(Default)]
struct Held {
    memory: Option<Allocation>,
    wave_bytes: u32,
}

impl Scratch {
    pub fn new(state: &State, device: usize) -> Result<Self> {
        let inactive_signal =
            state.allocate_signal(device, 0, size_of::<AmdSignal>(), |_| Line::CONTEXT)?;
        Ok(Self { device, inactive_signal, serving: AtomicBool::new(false), held: Lock::default() })
    }

    pub fn signal_address(&self) -> u64 {
        self.inactive_signal.address()
    }

    fn status(&self) -> &AtomicI64 {
        SignalCell::value_in(self.inactive_signal.mapped())
    }

    pub fn is_wanted(&self) -> bool {
        self.status().load(Acquire) != 0 && !self.serving.load(Acquire)
    }

    pub fn serve(&self, state: &State, channel: &Channel) -> Result<(), FaultReport> {
        if self.serving.swap(true, Acquire) {
            return Ok(());
        }
        let status = QueueStatus::from_bits_retain(self.status().load(Acquire) as u64);
        let requests = QueueStatus::SCRATCH_WAVE32 | QueueStatus::SCRATCH_WAVE64;
        let outcome = if status.is_empty() {
            Ok(())
        } else if requests.contains(status) {
            let lanes = if status.contains(QueueStatus::SCRATCH_WAVE32) { 32 } else { 64 };
            let grown = self.grow(state, channel, lanes);
            grown.map_err(|error| self.report(FaultKind::Scratch, error))
        } else {
            Err(self.report(stall_kind(status), format_args!("queue status {status:?}")))
        };
        if outcome.is_ok() {
            if !status.is_empty() {
                self.status().store(0, Release);
            }
            self.serving.store(false, Release);
            // The next request may have come, and been passed over, before the store above.
            state.space.raise(Line::CONTEXT);
        }
        outcome
    }

    fn report(&self, kind: FaultKind, detail: impl core::fmt::Display) -> FaultReport {
        FaultReport { device: Some(self.device), ..FaultReport::with_detail(kind, detail) }
    }

    /// Replaces the scratch with enough for the first waiting dispatch that it does not fit.
    fn grow(&self, state: &State, channel: &Channel, lanes: u32) -> Result<()> {
        let format = ScratchFormat::of(state.space.device(self.device));
        let held = &mut *state.space.lock(&self.held);
        let wave_bytes = waiting_dispatches(channel)
            .map(|packet| format.wave_bytes(packet.private_segment_size, lanes))
            .find(|bytes| bytes.is_none_or(|bytes| bytes > held.wave_bytes))
            .ok_or_else(|| Error::invalid("the queue asks for scratch that no packet needs"))?
            .ok_or_else(|| Error::invalid("a wave asks for more than the hardware can address"))?;

        held.memory = None;
        let mut counts = format.wave_counts(wave_bytes).peekable();
        let (memory, waves) = loop {
            let waves = counts.next().unwrap_or_default();
            let (bytes, flags) = (u64::from(wave_bytes) * u64::from(waves), BlockFlags::empty());
            let request =
                BlockRequest { device: self.device, bytes, location: Location::Device, flags };
            match state.allocate(request, Role::Scratch) {
                Err(Error::OutOfMemory { .. } | Error::MemoryLimit { .. })
                    if counts.peek().is_some() => {}
                memory => break (memory?, waves),
            }
        };
        let fields = format.encode(memory.address(), wave_bytes, waves);
        channel.ring().control.write(offset_of!(AmdQueue, scratch), &fields);
        *held = Held { memory: Some(memory), wave_bytes };
        Ok(())
    }
}

/// The published dispatches that use scratch, oldest first. The read index may lag, so the first
/// of them may have finished.
fn waiting_dispatches(channel: &Channel) -> impl Iterator<Item = DispatchPacket> {
    let ring = channel.ring();
    let oldest = ring.read_index().load(Acquire);
    (0..=ring.mask)
        .filter_map(move |offset| ring.peek(oldest.wrapping_add(offset)))
        .filter(|packet| packet.header.kind() == Some(PacketType::KernelDispatch))
        .map(|packet| -> DispatchPacket { zerocopy::transmute!(packet) })
        .filter(|packet| packet.private_segment_size > 0)
}

fn stall_kind(status: QueueStatus) -> FaultKind {
    match status {
        _ if status.contains(QueueStatus::TRAP) => FaultKind::Trap,
        _ if status.contains(QueueStatus::ILLEGAL_INSTRUCTION) => FaultKind::Instruction,
        _ if status.contains(QueueStatus::APERTURE) => FaultKind::Violation,
        _ => FaultKind::Packet,
    }
}
