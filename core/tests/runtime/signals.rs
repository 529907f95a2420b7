//! Waits, callbacks and futures across threads.

use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake};
use std::thread;
use std::time::Duration;

use aqueduct_core::Condition::{self, *};
use aqueduct_core::Ordering::{Acquire, Release};
use aqueduct_core::{Error, FaultKind};
use aqueduct_soft_gpu::Options;
use proptest::prelude::*;

use crate::probe::{self, Traits};
use crate::{MOMENT, assert_refused, gpu, small_queue};

/// A condition, beside its meaning by the HSA specification.
fn conditions() -> impl Strategy<Value = (Condition, Vec<i64>)> {
    (0..4, -2..3i64).prop_map(|(kind, operand)| {
        let condition = [Equal, NotEqual, Less, AtLeast][kind as usize](operand);
        let holds = |value: &i64| {
            [*value == operand, *value != operand, *value < operand, *value >= operand]
                [kind as usize]
        };
        (condition, (-2..3).filter(holds).collect())
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn multi_waits_agree_with_a_scan(entries in prop::collection::vec((prop::option::of(-2..3i64), conditions()), 0..8)) {
        let gpu = gpu();
        let signals: Vec<_> = entries.iter().map(|(value, _)| value.map(|value| gpu.signal(value).unwrap())).collect();
        let set: Vec<_> = signals.iter().zip(&entries).map(|(signal, (_, (condition, _)))| (signal.as_ref(), *condition)).collect();
        let present = || entries.iter().enumerate().filter_map(|(index, (value, (_, good)))| {
            value.map(|value| (index, value, good.contains(&value)))
        });

        let any = match present().find(|(_, _, met)| *met) {
            Some((index, value, _)) => Ok(Some((index, value))),
            None if present().count() == 0 => Ok(None),
            None => Err(Error::Timeout),
        };
        prop_assert_eq!(gpu.context().wait_any(&set, Some(Duration::ZERO)), any);

        let mut values = vec![9; set.len()];
        let all = gpu.context().wait_all(&set, &mut values, Some(Duration::ZERO)).map(|()| values);
        let expected = entries.iter().map(|(value, _)| value.unwrap_or(0)).collect();
        prop_assert_eq!(all, if present().all(|(_, _, met)| met) { Ok(expected) } else { Err(Error::Timeout) });
    }
}

#[test]
fn a_store_to_any_member_wakes_a_sleeping_multi_wait() {
    for events in [1, 8, u64::MAX] {
        let (gpu, calls) = probe::gpu(Options::default(), Traits { events, ..Traits::default() });
        let signals: Vec<_> = (0..40).map(|_| gpu.signal(0).unwrap()).collect();
        let set: Vec<_> = signals.iter().map(|signal| (Some(signal), NotEqual(0))).collect();
        for (index, signal) in signals.iter().enumerate() {
            thread::scope(|scope| {
                let waiter = scope.spawn(|| gpu.context().wait_any(&set, None));
                calls.wait_for_sleepers(1);
                signal.store(7, Release);
                assert_eq!(waiter.join().unwrap(), Ok(Some((index, 7))));
            });
            signal.store(0, Release);
        }
    }
}

#[test]
fn aborting_ends_waits_callbacks_and_futures() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let (signal, (sender, receiver)) = (gpu.signal(1).unwrap(), mpsc::channel());
    signal.on(Equal(0), move |outcome| sender.send(outcome).unwrap()).unwrap();
    let outcomes = thread::scope(|scope| {
        let waiter = scope.spawn(|| signal.wait(Equal(0), None));
        let task = scope.spawn(|| block_on(signal.until(Equal(0))));
        calls.wait_for_sleepers(2);
        gpu.context().abort();
        [waiter.join().unwrap(), task.join().unwrap(), receiver.recv().unwrap()]
    });
    for outcome in outcomes {
        assert!(matches!(outcome, Err(Error::Fault(fault)) if fault.kind == FaultKind::Aborted));
    }
}

#[test]
fn a_deadline_set_later_reaches_a_sleeping_wait() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let signal = gpu.signal(1).unwrap();
    gpu.context().set_timeout(None);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| signal.wait(Equal(0), None));
        calls.wait_for_sleepers(1);
        gpu.context().set_timeout(Some(MOMENT));
        assert_refused(waiter.join().unwrap(), "timed out");
    });
}

/// An executor that polls only when it is woken.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Wakeup(mpsc::Sender<()>);
    impl Wake for Wakeup {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let (sender, wakeups) = mpsc::channel();
    let (waker, mut future) = (Arc::new(Wakeup(sender)).into(), std::pin::pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => wakeups.recv_timeout(Duration::from_secs(60)).unwrap(),
        }
    }
}

#[test]
fn futures_are_woken_with_and_without_threads() {
    for threads in [true, false] {
        let options = Options { workers: usize::from(threads), ..Options::default() };
        let (gpu, _) = probe::gpu(options, Traits { threads, ..Traits::default() });
        let (queue, signal) = (small_queue(&gpu), gpu.signal(200).unwrap());
        for value in (0..200).rev() {
            let future = signal.until(Equal(value));
            queue.signal(&signal).unwrap();
            assert_eq!(block_on(future), Ok(value));
        }
    }
}

#[test]
fn each_of_many_callbacks_runs_once_and_may_outlive_every_handle() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let (queue, gate, (sender, receiver)) =
        (gpu.queue().unwrap(), gpu.signal(1).unwrap(), mpsc::channel());
    queue.wait_for_all(&[&gate]).unwrap();
    for number in 0..100 {
        let (signal, sender) = (gpu.signal(number + 1).unwrap(), sender.clone());
        signal.on(Equal(number), move |value| sender.send(value.unwrap()).unwrap()).unwrap();
        queue.signal(&signal).unwrap();
    }
    gate.store(0, Release);
    drop((queue, gate, gpu, sender));
    let mut values: Vec<_> = receiver.iter().collect();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..100));
    // The last callback closes the context, on the service thread itself.
    while Arc::strong_count(&calls) > 1 {
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(calls.live_bytes.load(Acquire), 0);
}

#[test]
fn a_callback_that_panics_ends_the_context_so_that_nothing_hangs() {
    let gpu = gpu();
    let (trigger, other) = (gpu.signal(0).unwrap(), gpu.signal(1).unwrap());
    trigger.on(Equal(0), |_| std::panic::resume_unwind(Box::new(()))).unwrap();
    assert_refused(block_on(other.until(Equal(0))), "aborted");
}

#[test]
fn a_dropped_signal_is_handed_out_again_only_after_its_work() {
    let gpu = gpu();
    let (queue, gate, old) = (small_queue(&gpu), gpu.signal(1).unwrap(), gpu.signal(5).unwrap());
    let address = old.address();
    queue.wait_for_all(&[&gate]).unwrap();
    queue.signal(&old).unwrap();
    drop(old);
    let meanwhile = gpu.signal(7).unwrap();
    gate.store(0, Release);
    queue.synchronize().unwrap();
    let after = gpu.signal(9).unwrap();
    assert_eq!((meanwhile.load(Acquire), after.load(Acquire), after.address()), (7, 9, address));
}

#[test]
fn a_signal_of_another_context_is_refused() {
    let (gpu, foreign) = (gpu(), gpu().signal(0).unwrap());
    let set = [(Some(&foreign), Equal(0))];
    assert_refused(gpu.context().wait_any(&set, None), "another context");
    assert_refused(gpu.context().wait_all(&set, &mut [], None), "another context");
    assert_refused(small_queue(&gpu).signal(&foreign), "another context");
    assert_refused(gpu.copy_queue().unwrap().wait_for(&foreign), "another context");
}
