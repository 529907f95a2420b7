//! Sleeping on the driver's events.

use std::thread;
use std::time::Duration;

use aqueduct_linux::{Condition::Equal, Error, Grid, Ordering::Release};

use crate::{gpu, kernel, model};

#[test]
fn a_long_wait_sleeps_in_the_driver_even_when_events_run_out() {
    model::on(&["events=8"], |_| {
        let gpu = gpu();
        let signals = Vec::from_iter((0..100_000).map(|_| gpu.signal(1).unwrap()));
        let queue = gpu.queue().unwrap();
        for signal in signals.iter().rev().take(16) {
            let before = model::calls("WAIT_EVENTS");
            assert_eq!(signal.wait(Equal(0), Some(Duration::from_millis(20))), Err(Error::Timeout));
            assert!(model::calls("WAIT_EVENTS") - before <= 4);
            queue.signal(signal).unwrap();
            signal.wait(Equal(0), None).unwrap();
        }
        assert!(model::calls("WAIT_EVENTS") >= 16);
    });
}

#[test]
fn an_idle_process_makes_no_call() {
    model::on(&["gfx1100"], |_| {
        let gpu = gpu();
        let (_queue, signal) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
        let callback = signal.on(Equal(0), drop).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| signal.wait(Equal(0), None).unwrap());
            while model::calls("WAIT_EVENTS") < 2 {
                thread::sleep(Duration::from_millis(1));
            }
            // The two threads may wake a few times at first; from then on they stay asleep.
            let is_quiet = || {
                let before = model::ioctls();
                thread::sleep(Duration::from_millis(200));
                model::ioctls() == before
            };
            let fell_quiet = (0..20).any(|_| is_quiet());
            assert!(callback.cancel());
            signal.store(0, Release);
            assert!(fell_quiet && model::calls("WAIT_EVENTS") < 20);
        });
    });
}

#[test]
fn no_wake_up_is_lost_among_threads_that_share_one_event() {
    model::on(&["events=2"], |_| {
        const THREADS: i64 = 4;
        let turn = gpu().signal(0).unwrap();
        let play = |first| {
            for value in (first..2000).step_by(THREADS as usize) {
                turn.wait(Equal(value), None).unwrap();
                // Outlast the others' spinning, so that they sleep.
                thread::sleep(Duration::from_micros(value as u64 % 100));
                turn.store(value + 1, Release);
            }
        };
        thread::scope(|scope| (0..THREADS).for_each(|n| drop(scope.spawn(move || play(n)))));
        assert!(model::calls("SET_EVENT") > 0);
    });
}

#[test]
fn warm_dispatches_and_stores_without_sleepers_make_no_call() {
    model::on(&["gfx1100"], |_| {
        let gpu = gpu();
        let (queue, mix) = (gpu.queue().unwrap(), kernel(&gpu, "mix").unwrap());
        let (mut data, signal) = (gpu.zeros::<u32>(64).unwrap(), gpu.signal(0).unwrap());
        // SAFETY: the kernel touches one element for each work-item.
        let mut launch = || unsafe { queue.launch(&mix, Grid::new([64], [64]), (&mut data, 0u32)) };
        queue.wait(launch().unwrap(), None).unwrap();
        let before = model::ioctls();
        for value in 0..200 {
            launch().unwrap();
            signal.store(value, Release);
        }
        assert_eq!(model::ioctls(), before);
    });
}
