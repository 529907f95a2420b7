//! What queues keep alive and in order.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use aqueduct_core::Condition::Equal;
use aqueduct_core::Ordering::Release;
use aqueduct_core::abi::{BarrierPacket, Header, PacketType};
use aqueduct_core::{AgentCall, ContextOptions, Error, FaultKind, Grid, QueueOptions};
use aqueduct_soft_gpu::Options;

use crate::probe::{self, Traits};
use crate::{MOMENT, assert_refused, gpu, kernel, mixed, one_item, small_queue};

#[test]
fn a_read_and_a_write_wait_for_every_queue_that_uses_the_buffer() {
    let gpu = gpu();
    let (mix, mut data) = (kernel(&gpu, "mix"), gpu.zeros::<u32>(2).unwrap());
    for writes in [false, true] {
        data.write(&[1, 1]).unwrap();
        let gates = [0, 1].map(|index| {
            let (queue, gate) = (small_queue(&gpu), gpu.signal(1).unwrap());
            queue.wait_for_all(&[&gate]).unwrap();
            let element = data.view_mut(index..=index).unwrap();
            unsafe { queue.launch(&mix, one_item(), (element, 5u32)) }.unwrap();
            gate
        });
        thread::scope(|scope| {
            let access = scope.spawn(|| {
                if writes {
                    data.write(&[8, 9]).unwrap();
                }
                data.to_vec().unwrap()
            });
            for gate in gates.iter().rev() {
                thread::sleep(MOMENT);
                assert!(!access.is_finished());
                gate.store(0, Release);
            }
            assert_eq!(access.join().unwrap(), if writes { [8, 9] } else { [36, 36] });
        });
    }
}

#[test]
fn a_read_does_not_wait_for_later_work() {
    let gpu = gpu();
    let (queue, mut data, shut) =
        (small_queue(&gpu), gpu.zeros::<u32>(1).unwrap(), gpu.signal(1).unwrap());
    unsafe { queue.launch(&kernel(&gpu, "mix"), one_item(), (&mut data, 5u32)) }.unwrap();
    queue.wait_for_all(&[&shut]).unwrap();
    assert_eq!(data.to_vec().unwrap(), [5]);
}

#[test]
fn forgetting_a_queue_or_a_ticket_loses_no_tracking() {
    let gpu = gpu();
    let (queue, mut data) = (small_queue(&gpu), gpu.zeros::<u32>(1 << 16).unwrap());
    unsafe { queue.launch(&kernel(&gpu, "mix"), Grid::new([1 << 16], [256]), (&mut data, 5u32)) }
        .unwrap();
    // A leak that the sanitizer can reach stands in for `mem::forget`.
    static FORGOTTEN: std::sync::OnceLock<aqueduct_core::Queue> = std::sync::OnceLock::new();
    FORGOTTEN.get_or_init(|| queue);
    assert_eq!(data.to_vec().unwrap(), [5; 1 << 16]);
}

#[test]
fn a_buffer_outlives_any_number_of_queues() {
    let gpu = gpu();
    let (mix, mut data) = (kernel(&gpu, "mix"), gpu.zeros::<u32>(1).unwrap());
    let before = gpu.context().memory_usage().used_bytes;
    for term in 0..300u32 {
        unsafe { small_queue(&gpu).launch(&mix, one_item(), (&mut data, term)) }.unwrap();
        data.to_vec().unwrap();
    }
    assert_eq!(data.to_vec().unwrap(), [(0..300).fold(0, mixed)]);
    assert_eq!(gpu.context().memory_usage().used_bytes, before);
}

#[test]
fn one_wait_frees_all_the_dropped_buffers_of_a_batch_in_many_parts() {
    let (gpu, calls) = probe::gpu(Options { workers: 0, ..Options::default() }, Traits::default());
    let (queue, mix, mut batch) = (small_queue(&gpu), kernel(&gpu, "mix"), gpu.batch());
    let before = calls.live_bytes.load(SeqCst);
    for _ in 0..200 {
        batch.launch(&mix, one_item(), (&gpu.zeros::<u32>(1).unwrap(), 1u32)).unwrap();
    }
    unsafe { queue.submit(&batch) }.unwrap();
    drop(batch);
    assert_eq!(calls.live_bytes.load(SeqCst), before + 200 * 4);
    queue.synchronize().unwrap();
    assert_eq!(calls.live_bytes.load(SeqCst), before);
}

#[test]
fn dropping_everything_kills_an_endless_kernel_and_frees_all() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let (queue, flag) = (small_queue(&gpu), gpu.zeros::<u32>(1).unwrap());
    let ticket =
        unsafe { queue.launch(&kernel(&gpu, "wait_for_flag"), one_item(), (&flag,)) }.unwrap();
    assert_eq!(queue.wait(ticket, Some(MOMENT)), Err(Error::Timeout));
    drop((flag, queue, gpu));
    assert_eq!(calls.live_bytes.load(SeqCst), 0);
}

#[test]
fn a_full_ring_sleeps_until_the_deadline() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let (queue, shut) = (small_queue(&gpu), gpu.signal(1).unwrap());
    gpu.context().set_timeout(Some(5 * MOMENT));
    calls.take();
    assert_refused((0..100).try_for_each(|_| queue.wait_for_all(&[&shut]).map(drop)), "timed out");
    assert!(calls.take().iter().filter(|call| **call == "sleep").count() < 10);
}

#[test]
fn scratch_arrives_while_nobody_waits() {
    let gpu = gpu();
    let (queue, mut data, done) =
        (small_queue(&gpu), gpu.zeros::<u32>(1).unwrap(), gpu.signal(1).unwrap());
    unsafe { queue.launch(&kernel(&gpu, "small_scratch"), one_item(), (&mut data,)) }.unwrap();
    queue.signal(&done).unwrap();
    assert!((0..3000).any(|_| (thread::sleep(MOMENT), done.test(Equal(0))).1.is_some()));
    assert_eq!(data.to_vec().unwrap(), [28]);
}

#[test]
fn scratch_shrinks_to_the_limit_and_below_that_ends_every_wait() {
    let (machine, _) = probe::machine(Options::default(), Traits::default());
    let run = |memory_limit| {
        let gpu =
            machine.context(ContextOptions { memory_limit, ..Default::default() })?.device(0)?;
        let (queue, mut data) = (small_queue(&gpu), gpu.zeros::<u32>(512)?);
        let code = kernel(&gpu, "large_scratch");
        let before = gpu.context().memory_usage().reserved_bytes;
        unsafe { queue.launch(&code, Grid::new([512], [256]), (&mut data,)) }?;
        assert_eq!(data.to_vec()?, [4950; 512]);
        Ok::<_, Error>((before, gpu.context().memory_usage().reserved_bytes))
    };
    let (before, unlimited) = run(None).unwrap();
    run(Some((before + unlimited) / 2)).unwrap();
    let Err(Error::Fault(fault)) = run(Some(before + 4096)) else { panic!("no fault") };
    assert_eq!(fault.kind, FaultKind::Scratch);
    assert!(fault.to_string().contains("limit"), "{fault}");
}

#[test]
fn a_fault_names_the_kernel_and_the_nearest_buffer_and_spares_other_contexts() {
    let (machine, _) = probe::machine(Options::default(), Traits::default());
    let run = |items| {
        let gpu = machine.open(0)?;
        let mut data = gpu.zeros::<u32>(8)?;
        data.set_label("result");
        unsafe {
            small_queue(&gpu).launch(
                &kernel(&gpu, "mix"),
                Grid::new([items], [16]),
                (&mut data, 1u32),
            )
        }?;
        Ok::<_, Error>(data)
    };
    let (bystander, culprit) = (run(8).unwrap(), run(9).unwrap());
    for mention in
        ["`mix`", &format!("{:#x}", culprit.address() + 32), "0 bytes past the end", "result"]
    {
        assert_refused(culprit.to_vec(), mention);
    }
    assert_eq!(bystander.to_vec().unwrap(), [1; 8]);
}

#[test]
fn host_queues_of_every_size_are_aligned_and_wrap() {
    let gpu = gpu();
    for slots in (6..=17).map(|power| 1u32 << power) {
        let (queue, mut server) = gpu.host_queue(slots).unwrap();
        assert_eq!(queue.address() % 4096, 0);
        let mut received = 0;
        for sent in 0..u64::from(slots) + 2 {
            queue.call(AgentCall { return_address: sent, ..AgentCall::default() }).unwrap();
            if sent % 50 == 0 || sent > slots.into() {
                let expect_next = |call: AgentCall| {
                    assert_eq!(call.return_address, received);
                    received += 1;
                };
                server.serve(None, expect_next).unwrap();
            }
        }
        assert_eq!(received, u64::from(slots) + 2);
    }
}

#[test]
fn work_without_its_server_is_an_error_and_not_a_hang() {
    for drop_first in [true, false] {
        let (queue, server) = gpu().host_queue(64).unwrap();
        let server = (!drop_first).then_some(server);
        let ticket = queue.call(AgentCall::default());
        drop(server);
        assert_refused(ticket.and_then(|ticket| queue.wait(ticket, None)), "server");
    }
}

#[test]
fn bad_sizes_and_tickets_are_refused() {
    let gpu = gpu();
    for slots in [0, 32, 100, 1 << 18] {
        assert_refused(
            gpu.queue_with(QueueOptions { slots, ..QueueOptions::default() }),
            "power of two",
        );
    }
    let (queue, signal) = (small_queue(&gpu), gpu.signal(0).unwrap());
    assert_refused(queue.wait(small_queue(&gpu).tail(), None), "another queue");
    let [ours, foreign] = [0; 2].map(|_| small_queue(&crate::gpu()));
    assert_refused(ours.wait(foreign.tail(), None), "another queue");
    assert_refused(queue.wait_for_any(&[&signal; 6]), "at most 5");
    assert_refused(
        gpu.raw_queue(QueueOptions::default()).unwrap().reserve(2000, None),
        "never fit",
    );
}

#[test]
fn a_traced_raw_queue_that_is_dropped_in_flight_frees_its_memory() {
    let gpu = gpu();
    let (_trace, shut) = (gpu.context().trace().unwrap(), gpu.signal(1).unwrap());
    let before = gpu.context().memory_usage().used_bytes;
    let queue = gpu.raw_queue(QueueOptions::default()).unwrap();
    let (header, dependencies) = (Header::ordered(PacketType::BarrierAnd), [shut.address(); 5]);
    let index = queue.reserve(1, None).unwrap();
    unsafe { queue.publish(index, BarrierPacket { header, dependencies, ..Default::default() }) };
    queue.ring(index);
    drop(queue);
    // The service thread may be looking at the queue for a moment longer.
    let is_freed = || gpu.context().memory_usage().used_bytes == before;
    assert!((0..500).any(|_| is_freed() || (thread::sleep(MOMENT), false).1));
}
