//! Rings and barriers, which need no kernel.

use super::{Failure, MOMENT, Outcome, small_queue, table};
use crate::Condition::{Equal, NotEqual};
use crate::Ordering::{Acquire, Release};
use crate::abi::{BarrierPacket, Header, PacketType};
use crate::{AgentCall, Device, Error, Priority, QueueOptions, heap};

checks!(
    runs_kernels: false,
    a_ring_wraps_in_every_kind_of_memory,
    barrier_and_waits_for_every_signal,
    barrier_or_waits_for_one_signal,
    one_queue_waits_for_another,
    a_raw_ring_fills_and_drains,
    priorities_and_cu_masks_are_taken,
    a_host_queue_serves_calls_between_gpu_work,
);

fn a_ring_wraps_in_every_kind_of_memory(gpu: &Device) -> Outcome {
    for ring_in_device_memory in [false, gpu.info().memory_is_visible] {
        let options = QueueOptions { slots: 64, ring_in_device_memory, ..QueueOptions::default() };
        let (queue, count) = (gpu.queue_with(options)?, gpu.signal(300)?);
        (0..300).try_for_each(|_| queue.signal(&count).map(drop))?;
        queue.synchronize()?;
        expect!(count.load(Acquire) == 0);
    }
    Ok(())
}

fn barrier_and_waits_for_every_signal(gpu: &Device) -> Outcome {
    // More than one packet holds.
    let gates = heap::collect((0..7).map(|_| gpu.signal(1)))?;
    let queue = small_queue(gpu)?;
    let ticket = queue.wait_for_all(&table(gates.len(), |n| &gates[n])?)?;
    for gate in gates.iter().rev() {
        expect!(queue.wait(ticket, MOMENT) == Err(Error::Timeout));
        gate.store(0, Release);
    }
    Ok(queue.wait(ticket, None)?)
}

fn barrier_or_waits_for_one_signal(gpu: &Device) -> Outcome {
    let (queue, shut, opens) = (small_queue(gpu)?, gpu.signal(1)?, gpu.signal(1)?);
    let ticket = queue.wait_for_any(&[&shut, &opens])?;
    expect!(queue.wait(ticket, MOMENT) == Err(Error::Timeout));
    opens.store(0, Release);
    Ok(queue.wait(ticket, None)?)
}

fn one_queue_waits_for_another(gpu: &Device) -> Outcome {
    let (first, second) = (small_queue(gpu)?, small_queue(gpu)?);
    let (handover, done) = (gpu.signal(1)?, gpu.signal(1)?);
    second.wait_for_all(&[&handover])?;
    second.signal(&done)?;
    // Dropping a queue must not lose its work.
    drop(second);
    expect!(done.wait(NotEqual(1), MOMENT) == Err(Error::Timeout));
    first.signal(&handover)?;
    expect!(done.wait(NotEqual(1), None) == Ok(0));
    Ok(())
}

fn a_raw_ring_fills_and_drains(gpu: &Device) -> Outcome {
    let (gate, count) = (gpu.signal(1)?, gpu.signal(200)?);
    let queue = gpu.raw_queue(QueueOptions { slots: 64, ..QueueOptions::default() })?;
    let packet = BarrierPacket {
        header: Header::ordered(PacketType::BarrierAnd),
        dependencies: [gate.address(), 0, 0, 0, 0],
        completion_signal: count.address(),
        ..BarrierPacket::default()
    };
    let submit = |index| {
        // SAFETY: the index was just reserved, and both signals outlive the queue.
        unsafe { queue.publish(index, packet) };
        queue.ring(index);
    };
    // A device may take a few packets off the ring before it runs them.
    let sent = core::iter::from_fn(|| queue.reserve(1, MOMENT).ok()).take(200).map(submit).count();
    expect!((64..200).contains(&sent) && queue.try_reserve(1).is_none());
    gate.store(0, Release);
    (sent..200).try_for_each(|_| queue.reserve(1, None).map(submit))?;
    count.wait(Equal(0), None)?;
    Ok(())
}

fn priorities_and_cu_masks_are_taken(gpu: &Device) -> Outcome {
    let options = QueueOptions { slots: 64, priority: Priority::High, ..QueueOptions::default() };
    let (queue, done) = (gpu.queue_with(options)?, gpu.signal(1)?);
    queue.set_priority(Priority::Low)?;
    // From gfx10 on, compute units come in pairs.
    queue.set_cu_mask(&[0b11])?;
    expect!(matches!(queue.set_cu_mask(&[0]), Err(Error::Invalid(_))));
    queue.signal(&done)?;
    done.wait(Equal(0), None)?;
    Ok(())
}

fn a_host_queue_serves_calls_between_gpu_work(gpu: &Device) -> Outcome {
    let (queue, (host, mut server)) = (small_queue(gpu)?, gpu.host_queue(64)?);
    let (before, after) = (gpu.signal(1)?, gpu.signal(1)?);
    let call = AgentCall { function: 7, arguments: [1, 2, 3, u64::MAX], return_address: 40 };
    host.wait_for_all(&[&before])?;
    host.call(call)?;
    host.signal(&after)?;
    expect!(server.serve(MOMENT, |_| ()) == Err(Error::Timeout));

    queue.signal(&before)?;
    let ticket = queue.wait_for_all(&[&after])?;
    let mut received = None;
    expect!(server.serve(None, |call| received = Some(call)) == Ok(1) && received == Some(call));
    Ok(queue.wait(ticket, None)?)
}
