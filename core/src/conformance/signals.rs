//! Signals on the host, and devices waking those who wait for them.

use core::task::{Context, Poll, Waker};

use super::{Failure, MOMENT, Outcome, small_queue};
use crate::Condition::{AtLeast, Equal, Less, NotEqual};
use crate::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::{Device, Error};

checks!(
    runs_kernels: false,
    signals_have_every_atomic_operation,
    waits_honour_conditions_and_timeouts,
    wait_any_gives_the_index_and_value,
    wait_all_gives_every_value,
    absent_signals_are_skipped,
    a_callback_runs_when_the_device_signals,
    a_future_resolves_when_the_device_signals,
);

fn signals_have_every_atomic_operation(gpu: &Device) -> Outcome {
    for order in [Relaxed, Acquire, Release, AcqRel, SeqCst] {
        let signal = gpu.signal(i64::MAX)?;
        expect!(signal.fetch_add(1, order) == i64::MAX);
        expect!(signal.swap(0b1100, order) == i64::MIN);
        expect!(signal.fetch_and(0b0110, order) == 0b1100);
        expect!(signal.fetch_or(0b0011, order) == 0b0100);
        expect!(signal.fetch_xor(0b1001, order) == 0b0111);
        expect!(signal.fetch_sub(4, order) == 0b1110);
        expect!(signal.compare_and_swap(9, 1, order) == 10);
        expect!(signal.compare_and_swap(10, 2, order) == 10);
        expect!(signal.load(order) == 2);
        signal.store(-3, order);
        expect!(signal.load(order) == -3);
        signal.store_silently(4, order);
        expect!(signal.load(order) == 4);
    }
    Ok(())
}

fn waits_honour_conditions_and_timeouts(gpu: &Device) -> Outcome {
    let (machine, signal) = (gpu.context().machine(), gpu.signal(-1)?);
    for condition in [Equal(-1), NotEqual(0), Less(0), AtLeast(-1)] {
        expect!(signal.wait(condition, None) == Ok(-1));
    }
    for condition in [Equal(0), NotEqual(-1), Less(-1), AtLeast(0)] {
        let start = machine.now_ns();
        expect!(signal.wait(condition, MOMENT) == Err(Error::Timeout));
        expect!(
            MOMENT.is_some_and(|moment| u128::from(machine.now_ns() - start) >= moment.as_nanos())
        );
    }
    Ok(())
}

fn wait_any_gives_the_index_and_value(gpu: &Device) -> Outcome {
    let (idle, target) = (gpu.signal(1)?, gpu.signal(8)?);
    let set = [(Some(&idle), Equal(0)), (None, Equal(0)), (Some(&target), Less(8))];
    expect!(gpu.context().wait_any(&set, MOMENT) == Err(Error::Timeout));
    small_queue(gpu)?.signal(&target)?;
    expect!(gpu.context().wait_any(&set, None) == Ok(Some((2, 7))));
    Ok(())
}

fn wait_all_gives_every_value(gpu: &Device) -> Outcome {
    let (ready, target) = (gpu.signal(3)?, gpu.signal(8)?);
    let set = [(Some(&ready), AtLeast(2)), (None, Equal(5)), (Some(&target), Less(8))];
    let mut values = [-1; 3];
    expect!(gpu.context().wait_all(&set, &mut values, MOMENT) == Err(Error::Timeout));
    small_queue(gpu)?.signal(&target)?;
    gpu.context().wait_all(&set, &mut values, None)?;
    expect!(values == [3, 0, 7]);
    Ok(())
}

fn absent_signals_are_skipped(gpu: &Device) -> Outcome {
    for set in [&[][..], &[(None, Equal(1)), (None, Less(0))]] {
        expect!(gpu.context().wait_any(set, None) == Ok(None));
        expect!(gpu.context().wait_all(set, &mut [], None) == Ok(()));
    }
    Ok(())
}

fn a_callback_runs_when_the_device_signals(gpu: &Device) -> Outcome {
    let (source, echo) = (gpu.signal(6)?, gpu.signal(0)?);
    let store = |echo: crate::Signal| {
        move |value: crate::Result<i64>| echo.store(value.unwrap_or(-1), Release)
    };
    expect!(source.on(Less(6), |_| ())?.cancel());
    let callback = source.on(Less(6), store(echo.clone()))?;
    small_queue(gpu)?.signal(&source)?;
    // Without threads, polling is what runs it.
    while echo.wait(NotEqual(0), MOMENT) == Err(Error::Timeout) {
        gpu.context().poll()?;
    }
    expect!(echo.load(Acquire) == 5 && !callback.cancel());
    Ok(())
}

fn a_future_resolves_when_the_device_signals(gpu: &Device) -> Outcome {
    let signal = gpu.signal(1)?;
    let mut future = core::pin::pin!(signal.until(Equal(0)));
    let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    expect!(poll().is_pending());
    small_queue(gpu)?.signal(&signal)?;
    signal.wait(Equal(0), None)?;
    expect!(poll() == Poll::Ready(Ok(0)));
    Ok(())
}
