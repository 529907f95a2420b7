//! Copies, beyond what the conformance suite covers.

use std::sync::{Arc, mpsc};
use std::thread;

use aqueduct_core::Condition::Equal;
use aqueduct_core::Device;
use aqueduct_core::{BufferOptions, Location, Rows, Transfer};
use aqueduct_soft_gpu::Options;

use crate::probe::{self, Traits};
use crate::{assert_refused, gpu};

#[test]
fn hidden_memory_is_staged_in_chunks() {
    let (gpu, _) =
        probe::gpu(Options { memory_is_visible: false, ..Options::default() }, Traits::default());
    let data: Vec<u32> = (0..1_300_001).collect();
    let buffer = gpu.buffer_from(&data).unwrap();
    assert!(buffer.to_vec().unwrap() == data);
    assert!(buffer.view(524_287..).unwrap().to_vec().unwrap() == data[524_287..]);
    let visible = BufferOptions { location: Location::VisibleDevice, read_only: false };
    assert_refused(gpu.buffer::<u8>(1, visible), "Resizable BAR");
}

#[test]
fn many_threads_share_one_copy_queue() {
    let gpu = gpu();
    let copies = gpu.copy_queue().unwrap();
    thread::scope(|scope| {
        for thread in 0..4 {
            let (gpu, copies) = (&gpu, &copies);
            scope.spawn(move || {
                let mut buffer = gpu.zeros::<u32>(1000).unwrap();
                for at in 0..1000 {
                    let element = buffer.view_mut(at..=at).unwrap();
                    copies.submit(Transfer::fill(element, thread + at as u32).unwrap()).unwrap();
                }
                assert_eq!(buffer.to_vec().unwrap(), Vec::from_iter(thread..thread + 1000));
            });
        }
    });
}

#[test]
fn a_transfer_of_very_many_rows_stops_at_the_deadline() {
    let gpu = gpu();
    let (source, mut target) = (gpu.zeros::<u8>(1).unwrap(), gpu.zeros::<u8>(1 << 31).unwrap());
    let rows = Rows { count: 1 << 31, len: 1, source_stride: 0, target_stride: 1 };
    let copies = gpu.copy_queue().unwrap();
    gpu.context().set_timeout(Some(crate::MOMENT));
    assert_refused(
        copies.submit(Transfer::strided(&source, &mut target, rows).unwrap()),
        "timed out",
    );
}

#[test]
fn bad_transfers_are_refused() {
    let gpu = gpu();
    let [source, mut target] = [0; 2].map(|_| gpu.zeros::<u64>(10).unwrap());
    let mut frozen =
        gpu.buffer::<u64>(10, BufferOptions { read_only: true, ..Default::default() }).unwrap();
    assert_refused(Transfer::copy(source.view(1..).unwrap(), &mut target), "9 elements and 10");
    assert_refused(Transfer::copy(&source, &mut frozen), "read-only");
    assert_refused(Transfer::fill(&mut frozen, 0), "read-only");
    assert_refused(Transfer::fill(&mut target, 1), "four bytes");
    let mut strided = |count, len, source_stride, target_stride| {
        Transfer::strided(&source, &mut target, Rows { count, len, source_stride, target_stride })
            .map(drop)
    };
    assert_refused(strided(2, 3, 3, 2), "overlap");
    assert_refused(strided(3, 3, 4, 3), "end of a source");
    assert_refused(strided(u64::MAX, 1, 0, u64::MAX), "end of a target");
    assert_eq!(strided(3, 2, 4, 4), Ok(()));
}

/// A fill that its engine's host must hold back until the queue reaches it.
fn fill_behind_a_barrier(gpu: &Device) -> Vec<u32> {
    let (queue, gate) = (crate::small_queue(gpu), gpu.signal(1).unwrap());
    let mut buffer = gpu.zeros(2).unwrap();
    queue.wait_for_all(&[&gate]).unwrap();
    queue.fill(&mut buffer, 7).unwrap();
    gate.store(0, aqueduct_core::Ordering::Release);
    buffer.to_vec().unwrap()
}

#[test]
fn a_copy_that_the_host_holds_back_needs_no_particular_thread() {
    let old = Traits { gfx906: true, ..Traits::default() };
    let (gpu, _) = probe::gpu(Options::default(), Traits { threads: false, ..old });
    assert_eq!(fill_behind_a_barrier(&gpu), [7, 7]);

    let ((gpu, _), (sender, receiver)) = (probe::gpu(Options::default(), old), mpsc::channel());
    let trigger = gpu.signal(0).unwrap();
    trigger.on(Equal(0), move |_| sender.send(fill_behind_a_barrier(&gpu)).unwrap()).unwrap();
    assert_eq!(receiver.recv().unwrap(), [7, 7]);
}

#[test]
fn a_copy_that_is_held_back_for_ever_does_not_keep_its_context_open() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits { gfx906: true, ..Traits::default() });
    gpu.copy_queue().unwrap().wait_for(&gpu.signal(1).unwrap()).unwrap();
    drop(gpu);
    assert_eq!(Arc::strong_count(&calls), 1);
}
