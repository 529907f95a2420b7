//! Rare orders of events, staged through the platform so that each run has the same one.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use aqueduct_core::abi::AmdQueue;
use aqueduct_core::{AgentCall, Error, FaultKind};
use aqueduct_soft_gpu::Options;

use crate::probe::{self, Traits, before_next};
use crate::{kernel, one_item, small_queue};

#[test]
fn slots_that_are_reserved_as_the_context_ends_hold_up_no_later_producer() {
    let (sender, finished) = mpsc::channel();
    thread::spawn(move || {
        let options = Options { workers: 0, ..Options::default() };
        let (gpu, calls) = probe::gpu(options, Traits::default());
        let (copies, open) = (Arc::new(gpu.copy_queue().unwrap()), gpu.signal(0).unwrap());
        let control = calls.control.load(SeqCst).cast::<AmdQueue>();
        let read_index = unsafe { AtomicU64::from_ptr(&raw mut (*control).read_index) };
        // The work of a full ring has finished, but the engine has yet to say that it moved on.
        (0..255).for_each(|_| _ = copies.wait_for(&open).unwrap());
        copies.synchronize().unwrap();
        let moved_on = read_index.swap(0, SeqCst);

        let (context, earlier, signal) = (gpu.context().clone(), copies.clone(), open.clone());
        before_next("relax", move || {
            before_next("sleep", move || {
                read_index.store(moved_on, SeqCst);
                context.abort();
            });
            let _either = earlier.wait_for(&signal);
        });
        let _either = copies.wait_for(&open);
        sender.send(copies.synchronize()).unwrap();
    });
    let outcome = finished.recv_timeout(Duration::from_secs(120)).expect("no hang");
    assert!(matches!(outcome, Err(Error::Fault(fault)) if fault.kind == FaultKind::Aborted));
}

#[test]
fn a_trace_that_ends_takes_no_span_of_the_next() {
    let gpu = crate::gpu();
    let (queue, mix, data) = (small_queue(&gpu), kernel(&gpu, "mix"), gpu.zeros::<u32>(1).unwrap());
    let (first, context) = (gpu.context().trace().unwrap(), gpu.context().clone());
    let start_next = move || context.trace().inspect(|next| next.host_span("call", 0)).ok();

    // A launch reads the clocks with the log locked, and so holds up the end of the first trace.
    let ((say_locked, locked), (release, released)) = (mpsc::channel(), mpsc::channel());
    let launch = thread::spawn(move || {
        before_next("read_clocks", move || {
            say_locked.send(()).unwrap();
            released.recv().unwrap()
        });
        unsafe { queue.launch(&mix, one_item(), (&data, 1u32)) }.unwrap();
    });
    locked.recv().unwrap();
    let ((sender, early), start_early) = (mpsc::channel(), start_next.clone());
    before_next("relax", move || {
        release.send(()).unwrap();
        launch.join().unwrap();
        sender.send(start_early()).unwrap();
    });
    drop(first);

    let next = early.recv().unwrap().or_else(start_next).unwrap().finish().unwrap();
    assert_eq!((next.spans.len(), next.lost), (1, 0));
}

/// Another thread may have held the allocator's lock at the fork, so its books must stay shut.
#[test]
fn a_forked_child_neither_frees_nor_labels() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let buffer = gpu.zeros::<u8>(1).unwrap();
    let (busy, with_work) = gpu.host_queue(64).unwrap();
    busy.call(AgentCall::default()).unwrap();
    // The context lets go of this queue, so the server has the last share in its memory.
    let (_, without_queue) = gpu.host_queue(64).unwrap();
    buffer.set_label("the parent's");
    let before = (gpu.context().memory_usage(), gpu.context().find(buffer.address()));

    calls.forked.store(true, SeqCst);
    buffer.set_label("the child's");
    drop((with_work, without_queue));
    calls.forked.store(false, SeqCst);
    assert_eq!((gpu.context().memory_usage(), gpu.context().find(buffer.address())), before);
}
