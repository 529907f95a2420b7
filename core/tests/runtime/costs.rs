//! What calls may cost: allocations, system calls, doorbell writes and threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::Condition::Equal;
use aqueduct_core::{Device, Step};
use aqueduct_soft_gpu::Options;

use crate::counting::allocations;
use crate::probe::{self, Calls, Traits};
use crate::{kernel, mixed, one_item};

/// A device that, like a card, does nothing on the host's behalf while the host enqueues.
fn card() -> (Device, Arc<Calls>) {
    probe::gpu(
        Options { workers: 0, ..Options::default() },
        Traits { shares_blocks: true, ..Traits::default() },
    )
}

#[test]
fn the_counters_see_a_cold_dispatch() {
    let (gpu, calls) = card();
    assert!(allocations(|| drop(gpu.queue().unwrap())) > 0);
    assert!(calls.take().contains(&"create_queue"));
}

#[test]
fn a_warm_dispatch_makes_no_allocation_and_no_system_call() {
    let (gpu, calls) = card();
    let (queue, mix, mut data) =
        (gpu.queue().unwrap(), kernel(&gpu, "mix"), gpu.zeros::<u32>(1).unwrap());
    unsafe { queue.launch(&mix, one_item(), (&mut data, 0u32)) }.unwrap();
    // Three rounds wrap the ring, so the later ones reuse its slots.
    for _ in 0..3 {
        queue.synchronize().unwrap();
        calls.take();
        let launches = || {
            for term in 0..1000u32 {
                unsafe { queue.launch(&mix, one_item(), (&mut data, term)) }.unwrap();
            }
        };
        assert_eq!(allocations(launches), 0);
        assert_eq!(calls.take(), [""; 0]);
    }
    assert_eq!(data.to_vec().unwrap(), [(0..3).flat_map(|_| 0..1000).fold(0, mixed)]);
}

#[test]
fn a_warm_batch_or_replay_of_1000_is_one_doorbell_write_and_nothing_else() {
    let (gpu, calls) = card();
    let (queue, mix, data) =
        (gpu.queue().unwrap(), kernel(&gpu, "mix"), gpu.zeros::<u32>(1).unwrap());
    let costs_one_doorbell = |work: &mut dyn FnMut()| {
        work();
        queue.synchronize().unwrap();
        calls.take();
        let doorbells = calls.doorbells.load(SeqCst);
        assert_eq!(allocations(work), 0);
        assert_eq!((calls.take(), calls.doorbells.load(SeqCst) - doorbells), (vec![], 1));
        queue.synchronize().unwrap();
    };
    let mut batch = gpu.batch();
    costs_one_doorbell(&mut || {
        batch.clear();
        (0..1000u32).for_each(|term| _ = batch.launch(&mix, one_item(), (&data, term)).unwrap());
        unsafe { queue.submit(&batch) }.unwrap();
    });
    let mut sequence = batch.record().unwrap();
    costs_one_doorbell(&mut || {
        sequence.set_arg(Step(7), 1, 7u32).unwrap();
        unsafe { queue.replay(&sequence) }.unwrap();
    });
    assert_eq!(data.to_vec().unwrap(), [(0..4).flat_map(|_| 0..1000).fold(0, mixed)]);
}

#[test]
fn waiting_for_many_signals_allocates_nothing() {
    let (gpu, _) = card();
    let signals: Vec<_> = (0..500).map(|_| gpu.signal(1).unwrap()).collect();
    let set: Vec<_> = signals.iter().map(|signal| (Some(signal), Equal(0))).collect();
    let waits = || {
        gpu.context().wait_any(&set, Some(crate::MOMENT)).unwrap_err();
        gpu.context().wait_all(&set, &mut [0; 500], Some(crate::MOMENT)).unwrap_err();
    };
    assert_eq!(allocations(waits), 0);
}

#[test]
fn only_a_loud_store_with_a_sleeper_raises_an_event() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let signal = gpu.signal(1).unwrap();
    let raises = || calls.take().iter().filter(|call| **call == "raise").count();
    raises();
    signal.store(2, SeqCst);
    assert_eq!(raises(), 0);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| signal.wait(Equal(0), None));
        calls.wait_for_sleepers(1);
        signal.store_silently(3, SeqCst);
        assert_eq!(raises(), 0);
        signal.store(0, SeqCst);
        assert_eq!((waiter.join().unwrap(), raises()), (Ok(0), 1));
    });
}

#[test]
fn small_buffers_and_signals_come_from_blocks_already_held() {
    let (gpu, calls) = card();
    let make = || {
        (0..100)
            .map(|_| (gpu.zeros::<u8>(4096).unwrap(), gpu.signal(0).unwrap()))
            .collect::<Vec<_>>()
    };
    make();
    calls.take();
    make();
    assert_eq!(calls.take(), [""; 0]);
}

#[test]
fn no_thread_or_queue_exists_until_it_is_needed() {
    let (gpu, calls) = card();
    let (mix, mut data) = (kernel(&gpu, "mix"), gpu.buffer_from(&[1u32]).unwrap());
    assert!(!calls.take().contains(&"create_queue"));
    unsafe { gpu.queue().unwrap().launch(&mix, one_item(), (&mut data, 1u32)) }.unwrap();
    data.to_vec().unwrap();
    assert!(!calls.take().contains(&"spawn"));
    for _ in 0..2 {
        gpu.signal(1).unwrap().on(Equal(0), drop).unwrap().cancel();
    }
    assert_eq!(calls.take().iter().filter(|call| **call == "spawn").count(), 1);
}
