//! The real ring, timeline and sleep/wake code under the `loom` model checker. `tests/model-check`
//! runs this, and shows that it fails when an ordering is weakened.
//!
//! A host queue's server is the consumer, and the ring has two slots, so that it fills and wraps.

#![cfg(loom)]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use aqueduct_core::Condition::Equal;
use aqueduct_core::Ordering::Release;
use aqueduct_core::platform::*;
use aqueduct_core::{AgentCall, Device, Error, HostQueue, HostServer, Machine, Result};
use loom::sync::{Condvar, Mutex};
use loom::thread;

const ARENA_BYTES: usize = 256 << 10;

#[repr(align(4096))]
struct Arena([u8; ARENA_BYTES]);

thread_local! {
    /// Addresses pick events, so every run of a model must see the same ones.
    static ARENA: NonNull<u8> = NonNull::from(&mut Box::leak(Box::new(Arena([0; ARENA_BYTES]))).0).cast();
}

/// A platform with memory and one event. Its counters are invisible to loom, and so order nothing.
struct Model {
    devices: [DeviceInfo; 1],
    clock: AtomicU64,
}

#[derive(Default)]
struct ModelSpace {
    used: AtomicU64,
    events: AtomicU64,
    age: Mutex<u64>,
    raised: Condvar,
}

unsafe impl Platform for Model {
    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn open(&self, _: Trust) -> Result<Box<dyn AddressSpace>> {
        Ok(Box::<ModelSpace>::default())
    }

    fn now_ns(&self) -> u64 {
        self.clock.fetch_add(1_000_000, Relaxed)
    }

    fn read_clocks(&self, _: usize) -> Result<ClockSample> {
        Err(Error::unsupported("no clock"))
    }
}

unsafe impl AddressSpace for ModelSpace {
    fn shares_blocks(&self) -> bool {
        false
    }

    fn allocate(&self, &BlockRequest { bytes, .. }: &BlockRequest) -> Result<Block> {
        let offset = self.used.fetch_add(bytes.next_multiple_of(PAGE_BYTES), Relaxed);
        assert!(offset + bytes <= ARENA_BYTES as u64);
        let host = ARENA.with(|arena| unsafe { arena.add(offset as usize) });
        unsafe { host.write_bytes(0, bytes as usize) };
        Ok(Block {
            address: host.addr().get() as u64,
            bytes,
            host: Some(host),
            zeroed: true,
            handle: 0,
        })
    }

    fn map(&self, _: &Block, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn free(&self, _: &Block) {}

    unsafe fn create_queue(&self, _: &QueueRequest) -> Result<Box<dyn HardwareQueue>> {
        Err(Error::unsupported("no device"))
    }

    fn create_event(&self) -> Result<Event> {
        let first = self.events.fetch_add(1, Relaxed) == 0;
        first.then(Event::default).ok_or_else(|| Error::unsupported("one event"))
    }

    fn raise(&self, events: EventSet) {
        if events.0 != 0 {
            *self.age.lock().unwrap() += 1;
            self.raised.notify_all();
        }
    }

    /// A lost wake-up leaves a thread here for ever, which loom reports as a deadlock.
    fn sleep(
        &self,
        _: EventSet,
        until: Option<u64>,
        waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let seen = *self.age.lock().unwrap();
        if waiting() {
            match until {
                Some(_) => thread::yield_now(),
                None => {
                    let age = self.age.lock().unwrap();
                    if *age == seen {
                        drop(self.raised.wait(age));
                    }
                }
            }
        }
        Ok(())
    }

    fn relax(&self, _: u32) {
        thread::yield_now();
    }

    fn fault(&self) -> Option<FaultReport> {
        None
    }
}

fn check(preemptions: usize, model: fn(Device)) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(preemptions), 10_000);
    builder.check(move || {
        let run = move || {
            let platform = Model { devices: Default::default(), clock: AtomicU64::new(0) };
            model(Machine::new(platform).unwrap().open(0).unwrap());
        };
        spawn(run).join().unwrap();
    });
}

/// Loom's default stacks are too small for unoptimised code.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}

fn call(queue: &HostQueue, number: u64) -> aqueduct_core::Ticket {
    queue.call(AgentCall { arguments: [number; 4], ..AgentCall::default() }).unwrap()
}

fn receive(server: &mut HostServer, count: usize) -> Vec<u64> {
    let mut numbers = Vec::new();
    while numbers.len() < count {
        server.serve(None, |call| numbers.push(call.arguments[3])).unwrap();
    }
    numbers
}

/// A ring that has been round once, so that every word of it has its stand-in.
fn used_ring(gpu: &Device) -> (std::sync::Arc<HostQueue>, HostServer) {
    let (queue, mut server) = gpu.host_queue(2).unwrap();
    let ticket = [0, 0].map(|number| call(&queue, number))[1];
    receive(&mut server, 2);
    queue.wait(ticket, None).unwrap();
    (queue.into(), server)
}

#[test]
fn a_store_always_wakes_a_sleeper() {
    check(4, |gpu| {
        let signal = gpu.signal(1).unwrap();
        let waiter = spawn({
            let signal = signal.clone();
            move || signal.wait(Equal(0), None)
        });
        signal.store(0, Release);
        assert_eq!(waiter.join().unwrap(), Ok(0));
    });
}

#[test]
fn a_store_to_either_signal_always_wakes_a_wait_for_any() {
    check(3, |gpu| {
        let signals = [1, 1].map(|value| gpu.signal(value).unwrap());
        let second = signals[1].clone();
        let writer = spawn(move || second.store(0, Release));
        let set = signals.each_ref().map(|signal| (Some(signal), Equal(0)));
        assert_eq!(gpu.context().wait_any(&set, None), Ok(Some((1, 0))));
        writer.join().unwrap();
    });
}

#[test]
fn a_producer_that_fills_the_ring_waits_and_wraps() {
    check(2, |gpu| {
        let (queue, mut server) = used_ring(&gpu);
        let producer =
            spawn(move || queue.wait([1, 2, 3].map(|number| call(&queue, number))[2], None));
        assert_eq!(receive(&mut server, 3), [1, 2, 3]);
        assert_eq!(producer.join().unwrap(), Ok(()));
    });
}

/// Either may take itself to be alone, and neither's note of the use may hide the other's.
#[test]
fn a_signal_outlives_the_later_of_two_uses_that_race() {
    check(2, |gpu| {
        let (queue, mut server) = used_ring(&gpu);
        let [shared, open, shut] = [0, 0, 1].map(|value| gpu.signal(value).unwrap());
        // A first use takes a spin lock, whose ordering loom cannot see.
        let first_use = queue.wait_for_all(&[&shared]).unwrap();
        server.serve(None, drop).unwrap();
        queue.wait(first_use, None).unwrap();
        let other = spawn({
            let (queue, shared) = (queue.clone(), shared.clone());
            move || queue.wait_for_all(&[&shared, &open]).unwrap()
        });
        queue.wait_for_all(&[&shared, &shut]).unwrap();
        other.join().unwrap();
        let _stopped_at_shut = server.serve(Some(Duration::ZERO), drop);
        let address = shared.address();
        drop(shared);
        gpu.context().trim();
        assert!(gpu.context().find(address).is_some());
    });
}

#[test]
fn two_producers_race_for_the_last_slot() {
    check(2, |gpu| {
        let (queue, mut server) = used_ring(&gpu);
        call(&queue, 1);
        let producers = [2, 3].map(|number| {
            let queue = queue.clone();
            spawn(move || call(&queue, number))
        });
        let numbers = receive(&mut server, 3);
        assert!(numbers == [1, 2, 3] || numbers == [1, 3, 2], "{numbers:?}");
        producers.into_iter().for_each(|producer| _ = producer.join().unwrap());
    });
}
