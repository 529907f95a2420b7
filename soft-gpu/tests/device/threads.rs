//! Worker threads: when they start, sleep and end, and what races with them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aqueduct_core::abi::{BarrierPacket, Header, PacketType};
use aqueduct_core::{Error, Result};
use aqueduct_soft_gpu::device::Device;
use aqueduct_soft_gpu::{Board, HostBoard, WaitWord};

use crate::kernels::Kernel;
use crate::rig::*;

/// Waits for something that must happen. The limit only turns a hang into a failure.
#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[derive(Default)]
struct Census {
    alive: AtomicUsize,
    asleep_without_deadline: AtomicUsize,
    refusals: Mutex<Vec<bool>>,
}

/// A board that counts its threads, and refuses to start those that `refusals` says.
struct Watched(HostBoard, Arc<Census>);

impl Board for Watched {
    fn now_ns(&self) -> u64 {
        self.0.now_ns()
    }

    fn idle(&self, word: &WaitWord, seen: u32, deadline_ns: Option<u64>) {
        let for_good = usize::from(deadline_ns.is_none());
        self.1.asleep_without_deadline.fetch_add(for_good, SeqCst);
        self.0.idle(word, seen, deadline_ns);
        self.1.asleep_without_deadline.fetch_sub(for_good, SeqCst);
    }

    fn wake(&self, word: &WaitWord) {
        self.0.wake(word);
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        if self.1.refusals.lock().unwrap().pop() == Some(true) {
            return Err(Error::OutOfHeap);
        }
        let census = self.1.clone();
        census.alive.fetch_add(1, SeqCst);
        self.0.spawn(Box::new(move || {
            work();
            census.alive.fetch_sub(1, SeqCst);
        }))
    }
}

fn watched(workers: usize) -> (Device, Arc<Census>) {
    let census = Arc::<Census>::default();
    (Device::new(Watched(HostBoard::default(), census.clone()), workers).unwrap(), census)
}

#[test]
fn threads_start_for_work_sleep_without_it_and_end_with_the_device() {
    let (device, census) = watched(3);
    let rig = Rig::new(&device);
    let (ring, meeting) = (rig.aql(), rig.holding(&[0u32, u32::MAX]));
    assert_eq!(census.alive.load(SeqCst), 0);
    let done = rig.submit(&ring, rig.dispatch(Kernel::Rendezvous, 8, 256, meeting));
    eventually(|| census.alive.load(SeqCst) == 3);
    meeting.word(1).store(0, SeqCst);
    eventually(|| done.signal_value() == 0);

    for _ in 0..3 {
        eventually(|| census.asleep_without_deadline.load(SeqCst) == 3);
        let done = rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, meeting));
        eventually(|| done.signal_value() == 0);
    }
    rig.submit(&ring, rig.dispatch(Kernel::Endless, 100, 1, meeting));
    drop(device);
    assert_eq!(census.alive.load(SeqCst), 0);
}

#[test]
fn many_threads_run_every_workgroup_once_though_one_cannot_start() {
    let (device, census) = watched(6);
    *census.refusals.lock().unwrap() = vec![true, false, false, false];
    let rig = Rig::new(&device);
    let (ring, counts) = (rig.aql(), rig.memory(4 * 50_000));
    let done = [(); 10].map(|()| rig.submit(&ring, rig.dispatch(Kernel::Count, 50_000, 3, counts)));
    eventually(|| done[9].signal_value() == 0);
    assert_eq!(counts.words(), vec![30; 50_000]);
}

#[test]
fn a_silent_store_opens_a_barrier_that_has_long_been_waiting() {
    let device = device(2);
    let rig = Rig::new(&device);
    let (ring, gate) = (rig.aql(), rig.signal(1));
    let (header, dependencies) = (Header::ordered(PacketType::BarrierAnd), [gate.address; 5]);
    let done = rig.submit(&ring, BarrierPacket { header, dependencies, ..Default::default() });
    std::thread::sleep(Duration::from_millis(30));
    assert_eq!(done.signal_value(), 1);
    gate.set_signal(0);
    eventually(|| done.signal_value() == 0);
}

#[test]
fn nothing_touches_memory_once_an_unmap_or_a_stop_has_returned() {
    let device = device(3);
    for round in 0..40 {
        let rig = Rig::new(&device);
        let (ring, counter) = (rig.aql(), rig.memory(16));
        rig.submit(&ring, rig.dispatch(Kernel::Endless, 64, 256, counter));
        eventually(|| counter.words()[0] > round * 100_000);
        let unmaps = round % 2 == 0;
        if unmaps {
            rig.space.unmap(counter.address).map(drop).unwrap()
        } else {
            ring.queue.stop()
        }
        let last = counter.words()[0];
        eventually(|| rig.faults().len() == usize::from(unmaps));
        std::thread::sleep(Duration::from_millis(1));
        assert_eq!(counter.words()[0], last);
    }
}

#[test]
fn a_lent_processor_serves_a_device_that_has_no_threads() {
    let device: &'static Device = Box::leak(Box::new(device(0)));
    let rig = Rig::new(device);
    let ring = rig.aql();
    std::thread::spawn(|| device.serve());
    for _ in 0..3 {
        let done = rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, rig.memory(16)));
        eventually(|| done.signal_value() == 0);
        std::thread::sleep(Duration::from_millis(3));
    }
}
