//! Queues that the host serves in place of a command processor.

use core::mem::offset_of;
use core::time::Duration;

use super::channel::RingMemory;
use super::{Channel, Queue, QueueOptions, Ticket, Timeline, WhenFull};
use crate::abi::{
    AgentDispatchPacket, AmdQueue, AmdSignal, BarrierPacket, Header, Packet, PacketType,
};
use crate::context::{Line, Space, State, Wake};
use crate::heap::{self, Shared};
use crate::memory::Allocation;
use crate::platform::{FaultReport, HardwareQueue, Priority};
use crate::signal::SignalCell;
use crate::sync::{AtomicBool, AtomicI64, AtomicU32, Ordering::*, fence};
use crate::{Context, Device, Error, FaultKind, Result, Signal};

/// A call that a [`HostServer`] receives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgentCall {
    /// Which function to call. The application gives the numbers their meaning.
    pub function: u16,
    /// The function's arguments.
    pub arguments: [u64; 4],
    /// Where the function may put its result. Like the arguments, it is only a number.
    pub return_address: u64,
}

/// The producers' side of a queue that runs host functions, in order with signals and barriers.
///
/// ```
#[doc = example_gpu!()]
/// use aqueduct_core::AgentCall;
///
/// let (queue, mut server) = gpu.host_queue(64)?;
/// queue.call(AgentCall { function: 3, ..AgentCall::default() })?;
/// server.serve(None, |call| assert_eq!(call.function, 3))?;
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
pub struct HostQueue(Queue, Shared<Doorbell>);

/// The software command processor of a [`HostQueue`]. It runs only inside [`serve`](Self::serve),
/// on a thread of the caller's choosing. Work that is left without a server ends the context.
pub struct HostServer {
    timeline: Shared<Timeline>,
    doorbell: Shared<Doorbell>,
    next: u64,
    /// The dependencies of the barrier at `next` that have been seen at 0.
    satisfied: [bool; 5],
    context: Context,
}

const UNSERVED: &str = "the server of a host queue was dropped";

struct Doorbell {
    signal: Allocation,
    space: Shared<Space>,
    unserved: AtomicBool,
}

impl HardwareQueue for Shared<Doorbell> {
    fn ring(&self, value: u64) {
        SignalCell::new(&self.space, &self.signal).update(|word| word.store(value as i64, Release));
    }

    fn set_priority(&self, _: Priority) -> Result<()> {
        Err(Error::unsupported("a host queue has its server thread's priority"))
    }

    fn set_cu_mask(&self, _: &[u32]) -> Result<()> {
        Err(Error::unsupported("a host queue uses no compute units"))
    }

    fn stop(&self) {}
}

impl Device {
    /// A queue of `slots` packets that the host serves, in memory that this device can reach.
    pub fn host_queue(&self, slots: u32) -> Result<(HostQueue, HostServer)> {
        let (context, state) = (self.context().clone(), self.context().state());
        let signal =
            state.allocate_signal(self.index(), 0, size_of::<AmdSignal>(), Line::for_signal)?;
        let (space, unserved) = (state.space.clone(), AtomicBool::new(false));
        let doorbell = heap::shared(Doorbell { signal, space, unserved })?;

        let options = QueueOptions { slots, ..QueueOptions::default() };
        let memory = RingMemory::aql(state, self.index(), &options, |descriptor| AmdQueue {
            features: AmdQueue::AGENT_DISPATCH,
            doorbell_signal: doorbell.signal.address(),
            ..descriptor
        })?;
        let server = heap::boxed(doorbell.clone())?;
        let timeline = Timeline::open(state, Channel::served_by(state, memory, server)?, 1, 0)?;
        let queue = HostQueue(Queue::new(self, timeline.clone()), doorbell.clone());
        Ok((queue, HostServer { timeline, doorbell, next: 0, satisfied: [false; 5], context }))
    }
}

impl HostQueue {
    /// Enqueues an agent dispatch.
    pub fn call(&self, call: AgentCall) -> Result<Ticket> {
        let AgentCall { function, arguments, return_address } = call;
        let header = Header::ordered(PacketType::AgentDispatch);
        let packet = AgentDispatchPacket {
            header,
            function,
            arguments,
            return_address,
            ..Default::default()
        };
        self.served(self.0.submit_packet(packet.into(), false, WhenFull::Wait, [].into_iter()))
    }

    /// As [`Queue::signal`].
    pub fn signal(&self, signal: &Signal) -> Result<Ticket> {
        self.served(self.0.signal(signal))
    }

    /// As [`Queue::wait_for_all`].
    pub fn wait_for_all(&self, signals: &[&Signal]) -> Result<Ticket> {
        self.served(self.0.wait_for_all(signals))
    }

    /// As [`Queue::wait_for_any`].
    pub fn wait_for_any(&self, signals: &[&Signal]) -> Result<Ticket> {
        self.served(self.0.wait_for_any(signals))
    }

    /// As [`Queue::wait`].
    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>) -> Result<()> {
        self.0.wait(ticket, timeout)
    }

    /// Ends the context if the packet just enqueued can never run. The doorbell's fence and the
    /// one in the server's drop make sure that one of the two notices.
    fn served(&self, ticket: Result<Ticket>) -> Result<Ticket> {
        if ticket.is_ok() && self.1.unserved.load(SeqCst) && !self.0.stream.timeline.is_drained() {
            return Err(refuse(self.0.stream.context.state(), UNSERVED));
        }
        ticket
    }

    /// The address of the `amd_queue_t`.
    pub fn address(&self) -> u64 {
        self.0.address()
    }
}

impl HostServer {
    /// Waits up to `timeout` for a packet that can run, then runs packets until none can. Each
    /// agent dispatch goes to `handler`. Returns the number of those.
    pub fn serve(
        &mut self,
        timeout: Option<Duration>,
        mut handler: impl FnMut(AgentCall),
    ) -> Result<usize> {
        let (context, timeline) = (self.context.clone(), self.timeline.clone());
        let (state, ring) = (context.state(), timeline.channel.ring());
        let until = state.deadline_after(timeout);
        let (mut calls, mut packet) = (0, Some(self.wait_for_packet(state, until)?));
        while let Some(current) = packet {
            if current.header.kind() == Some(PacketType::AgentDispatch) {
                let call: AgentDispatchPacket = zerocopy::transmute!(current);
                let AgentDispatchPacket { function, arguments, return_address, .. } = call;
                handler(AgentCall { function, arguments, return_address });
                calls += 1;
            }
            ring.consume(self.next);
            (self.next, self.satisfied) = (self.next + 1, [false; 5]);
            complete(state, current.completion_signal)?;
            state.check()?;
            packet = self.runnable(state).transpose()?;
        }
        Ok(calls)
    }

    fn wait_for_packet(&mut self, state: &State, until: u64) -> Result<Packet> {
        let (ring, doorbell) = (self.timeline.channel.ring(), self.doorbell.signal.address());
        let wake = Wake::Signals(&|visit| visit(doorbell));
        let packet = state.wait_for(state.time_until(until), wake, || ring.peek(self.next))?;
        let barrier: BarrierPacket = zerocopy::transmute!(packet);
        // Sleeping on a number that is no signal's address is harmless.
        let wake = Wake::Signals(&|visit| barrier.dependencies.into_iter().for_each(visit));
        state.wait_for(state.time_until(until), wake, || self.runnable(state))?
    }

    /// The next packet, if it is published and no barrier holds it.
    fn runnable(&mut self, state: &State) -> Option<Result<Packet>> {
        let packet = self.timeline.channel.ring().peek(self.next)?;
        let any = match packet.header.kind() {
            Some(PacketType::AgentDispatch) => return Some(Ok(packet)),
            Some(PacketType::BarrierAnd) => false,
            Some(PacketType::BarrierOr) => true,
            kind => {
                return Some(Err(refuse(state, format_args!("a host queue cannot run {kind:?}"))));
            }
        };
        let BarrierPacket { dependencies, .. } = zerocopy::transmute!(packet);
        for (satisfied, address) in self.satisfied.iter_mut().zip(dependencies) {
            *satisfied |= match address {
                0 => !any,
                _ => match with_signal(state, address, |value, _| value.load(Acquire) == 0) {
                    Ok(is_zero) => is_zero,
                    Err(error) => return Some(Err(error)),
                },
            };
        }
        let open =
            if any { self.satisfied.contains(&true) } else { !self.satisfied.contains(&false) };
        open.then_some(Ok(packet))
    }
}

impl Drop for HostServer {
    /// Work that nobody will serve must not be waited for.
    fn drop(&mut self) {
        let state = self.context.state();
        self.doorbell.unserved.store(true, SeqCst);
        fence(SeqCst);
        if !state.space.is_forked() && !self.timeline.is_drained() {
            refuse(state, UNSERVED);
        }
    }
}

/// Decrements a completion signal and raises its event, as a device would.
fn complete(state: &State, signal: u64) -> Result<()> {
    if signal != 0 {
        let event =
            with_signal(state, signal, |value, event| (value.fetch_sub(1, AcqRel), event).1)?;
        state.space.port.raise(state.space.events_with_id(event));
    }
    Ok(())
}

/// Visits the value and event id of a signal that a packet names. Kernels can write the ring, so
/// the address counts only if the allocator knows it.
fn with_signal<R>(
    state: &State,
    address: u64,
    visit: impl FnOnce(&AtomicI64, u32) -> R,
) -> Result<R> {
    const BYTES: usize = size_of::<AmdSignal>();
    let visited = address.is_multiple_of(BYTES as u64).then(|| {
        state.space.with_range(address, BYTES, |signal| {
            let event = signal.atomic::<AtomicU32>(offset_of!(AmdSignal, event_id)).load(Relaxed);
            visit(SignalCell::value_in(signal), event)
        })
    });
    visited.flatten().ok_or_else(|| refuse(state, format_args!("{address:#x} is not a signal")))
}

fn refuse(state: &State, detail: impl core::fmt::Display) -> Error {
    state.end(FaultReport::with_detail(FaultKind::Packet, detail))
}
