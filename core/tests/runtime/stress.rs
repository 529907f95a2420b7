//! Many threads, many signals, and objects dropped in any order. Each test has a short form for
//! every run; `tests/sanitize` runs the long one.

use std::thread;

use aqueduct_core::Condition::Equal;
use aqueduct_core::Ordering::{Acquire, Release};
use aqueduct_core::{Buffer, Device, Kernel, Queue, Signal};
use aqueduct_soft_gpu::Options;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::probe::{self, Traits};
use crate::{counting, kernel, mixed, one_item, small_queue};

/// Each producer's result depends on the order of all its packets.
fn eight_producers_share_64_slots(gpu: &Device, packets: u32) {
    let (queue, mix) = (small_queue(gpu), kernel(gpu, "mix"));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut data = gpu.zeros::<u32>(1).unwrap();
                for term in 0..packets / 8 {
                    unsafe { queue.launch(&mix, one_item(), (&mut data, term)) }.unwrap();
                }
                assert_eq!(data.to_vec().unwrap(), [(0..packets / 8).fold(0, mixed)]);
            });
        }
    });
}

/// Keeps a pool of each kind of object, and at random replaces one or enqueues work on some.
fn objects_are_dropped_in_flight(gpu: &Device, steps: u32) {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let buffer = || (gpu.zeros::<u32>(1).unwrap(), 0);
    let mut queues: [Queue; 3] = std::array::from_fn(|_| small_queue(gpu));
    let mut kernels: [Kernel; 3] = std::array::from_fn(|_| kernel(gpu, "mix"));
    let mut signals: [Signal; 3] = std::array::from_fn(|_| gpu.signal(0).unwrap());
    // A buffer stays with one queue at a time, so that its value is known.
    let mut buffers: [[(Buffer<u32>, u32); 3]; 3] =
        std::array::from_fn(|_| std::array::from_fn(|_| buffer()));
    for term in 0..steps {
        let [action, q, n] = [64, 3, 3].map(|bound| random.next_u32() as usize % bound);
        let (data, expected) = &mut buffers[q][n];
        match action {
            0 => {
                let (next, handover) = (small_queue(gpu), gpu.signal(1).unwrap());
                queues[q].signal(&handover).unwrap();
                next.wait_for_all(&[&handover]).unwrap();
                queues[q] = next;
            }
            1 => kernels[n] = kernel(gpu, "mix"),
            2..6 => signals[n] = gpu.signal(0).unwrap(),
            6..14 => buffers[q][n] = buffer(),
            14..20 => drop(queues[q].signal(&signals[n]).unwrap()),
            20..23 => (_, *expected) = (queues[q].fill(data, term).unwrap(), term),
            23..25 => assert_eq!(data.to_vec().unwrap(), [*expected]),
            _ => {
                unsafe { queues[q].launch(&kernels[n], one_item(), (data, term)) }.unwrap();
                *expected = mixed(*expected, term);
            }
        }
    }
    for (data, expected) in buffers.iter().flatten() {
        assert_eq!(data.to_vec().unwrap(), [*expected]);
    }
    queues.iter().for_each(|queue| queue.synchronize().unwrap());
}

#[test]
fn producers_lose_double_and_reorder_nothing() {
    eight_producers_share_64_slots(&crate::gpu(), 40_000);
}

#[test]
fn dropping_objects_in_flight_corrupts_and_leaks_nothing() {
    for shares_blocks in [false, true] {
        let (gpu, calls) =
            probe::gpu(Options::default(), Traits { shares_blocks, ..Traits::default() });
        objects_are_dropped_in_flight(&gpu, 4000);
        drop(gpu);
        assert_eq!(calls.live_bytes.load(Acquire), 0);
    }
}

#[test]
fn a_waiter_sleeps_among_100_000_signals_on_8_events() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits { events: 8, ..Traits::default() });
    let signals: Vec<_> = (0..100_000).map(|_| gpu.signal(1).unwrap()).collect();
    let set: Vec<_> = signals.iter().map(|signal| (Some(signal), Equal(0))).collect();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| gpu.context().wait_any(&set, None));
        calls.wait_for_sleepers(1);
        calls.take();
        thread::sleep(5 * crate::MOMENT);
        assert!(calls.take().len() < 3, "the waiter polls");
        signals[77_777].store(0, Release);
        assert_eq!(waiter.join().unwrap(), Ok(Some((77_777, 0))));
    });
}

/// It watches the whole process's heap, so it must be the only test that runs.
#[test]
#[ignore = "long; run tests/tool-suite"]
fn ten_million_packets_leave_memory_flat() {
    let gpu = crate::gpu();
    gpu.context().set_timeout(None);
    let heap_after_round = |_| {
        eight_producers_share_64_slots(&gpu, 1_000_000);
        objects_are_dropped_in_flight(&gpu, 20_000);
        gpu.context().trim();
        (counting::live_bytes(), gpu.context().memory_usage().reserved_bytes)
    };
    let rounds: Vec<_> = (0..10).map(heap_after_round).collect();
    println!("heap and GPU bytes after each round: {rounds:?}");
    let (early, late) = (rounds[1], rounds[9]);
    assert!(late.0 < early.0 + (256 << 10) && late.1 <= early.1);
}
