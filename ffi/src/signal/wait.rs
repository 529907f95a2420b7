//! Waiting for signals.
//!
//! A wait ends with a value that does not meet its condition only when it times out, or after a
//! fault that the program has been told of.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aqueduct_linux::raw::{Patience, RawContext, RawSignal};
use aqueduct_linux::{Condition, Result};
use hashbrown::HashMap;

use super::operations::with_signal;
use super::to_condition;
use crate::abi::{Array, Out, Outcome, Required, Status, hsa, require};
use crate::code::new_handle;
use crate::runtime::{Runtime, call, current, lock};

/// What the waits for several signals return when none was met.
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Groups(Mutex<HashMap<u64, Arc<[u64]>>>);

#[inline]
fn patience(timeout_ns: u64, state: u32) -> Patience {
    let timeout = (timeout_ns != u64::MAX).then(|| Duration::from_nanos(timeout_ns));
    Patience { timeout, spin: state == hsa::WAIT_STATE_ACTIVE }
}

#[inline]
fn wait_for_one(
    handle: u64,
    condition: Option<Condition>,
    wait: impl FnOnce(&RawContext, RawSignal, Condition) -> Result<i64>,
) -> i64 {
    with_signal(handle, |rt, signal| {
        let met = condition.and_then(|it| wait(&rt.raw, signal, it).map_err(|e| rt.settle(e)).ok());
        met.unwrap_or_else(|| signal.acquire())
    })
}

/// Signals with their conditions, as C passes them.
struct Set<'a> {
    signals: &'a [u64],
    kinds: &'a [u32],
    operands: &'a [i64],
}

impl<'a> Set<'a> {
    #[inline]
    fn new(signals: &'a [u64], kinds: Array<'a, u32>, operands: Array<'a, i64>) -> Outcome<Self> {
        let count = signals.len();
        Ok(Self { signals, kinds: kinds.slice(count)?, operands: operands.slice(count)? })
    }

    /// A signal whose condition is unknown counts as absent.
    #[inline]
    fn entries(self) -> impl Iterator<Item = (u64, Condition)> + Clone {
        let conditions = self.kinds.iter().zip(self.operands);
        self.signals.iter().zip(conditions).map(|(signal, (kind, operand))| {
            to_condition(*kind, *operand).map_or((0, Condition::Equal(0)), |it| (*signal, it))
        })
    }
}

#[inline]
fn wait_for_many<'a, T>(
    signals: Outcome<&'a [u64]>,
    kinds: Array<'a, u32>,
    operands: Array<'a, i64>,
    wait: impl FnOnce(&RawContext, Set<'a>) -> Result<T>,
) -> Option<T> {
    let (rt, set) = (current()?, Set::new(signals.ok()?, kinds, operands).ok()?);
    wait(&rt.raw, set).map_err(|error| rt.settle(error)).ok()
}

export_as! {
    [hsa_signal_wait_scacquire, hsa_signal_wait_acquire] =
    fn(signal: u64, kind: u32, operand: i64, timeout: u64, state: u32) -> i64 {
        wait_for_one(signal, to_condition(kind, operand), |raw, signal, condition| {
            raw.wait(signal, condition, patience(timeout, state))
        })
    }
}

export_plain!(
    fn hsa_signal_wait_relaxed(
        signal: u64,
        kind: u32,
        operand: i64,
        timeout: u64,
        state: u32,
    ) -> i64 {
        wait_for_one(signal, to_condition(kind, operand), |raw, signal, condition| {
            raw.wait_relaxed(signal, condition, patience(timeout, state))
        })
    }

    fn hsa_amd_signal_wait_any(
        count: u32,
        signals: Array<u64>,
        kinds: Array<u32>,
        operands: Array<i64>,
        timeout: u64,
        state: u32,
        value: Out<i64>,
    ) -> u32 {
        let met = wait_for_many(signals.slice(count), kinds, operands, |raw, set| {
            raw.wait_any(set.entries(), patience(timeout, state))
        });
        let Some((index, seen)) = met.flatten() else { return NONE };
        value.map(|value| value.write(seen));
        index as u32
    }

    fn hsa_amd_signal_wait_all(
        count: u32,
        signals: Array<u64>,
        kinds: Array<u32>,
        operands: Array<i64>,
        timeout: u64,
        state: u32,
        values: Array<i64>,
    ) -> u32 {
        let met = wait_for_many(signals.slice(count), kinds, operands, |raw, set| {
            raw.wait_all(set.entries(), patience(timeout, state), |at, seen| values.set(at, seen))
        });
        met.map_or(NONE, |()| 0)
    }
);

export!(
    fn hsa_signal_group_create(
        rt: &Runtime,
        count: u32,
        signals: Array<u64>,
        consumer_count: u32,
        consumers: Array<u64>,
        group: Out<u64>,
    ) -> Outcome {
        let (group, signals) = (group.required()?, signals.slice(count)?);
        require(count > 0 && consumer_count > 0, Status::INVALID_ARGUMENT)?;
        signals.iter().try_for_each(|signal| rt.signal(*signal).map(drop))?;
        rt.gpus_among(consumers.slice(consumer_count)?)?;
        lock(&rt.groups.0).insert(*group.write(new_handle()), signals.into());
        Ok(())
    }

    fn hsa_signal_group_destroy(rt: &Runtime, group: u64) -> Outcome {
        require(lock(&rt.groups.0).remove(&group).is_some(), Status::INVALID_SIGNAL_GROUP)
    }
);

export_as! {
    [hsa_signal_group_wait_any_relaxed, hsa_signal_group_wait_any_scacquire] = fn(
        group: u64,
        kinds: Array<u32>,
        operands: Array<i64>,
        state: u32,
        signal: Out<u64>,
        value: Out<i64>,
    ) -> Status {
        call(|rt| {
            let signals = lock(&rt.groups.0).get(&group).cloned();
            let signals = signals.ok_or(Status::INVALID_SIGNAL_GROUP)?;
            let (signal, value) = (signal.required()?, value.required()?);
            let set = Set::new(&signals, kinds, operands)?;
            let met = rt.raw.wait_any(set.entries(), patience(u64::MAX, state));
            let (index, seen) = met.inspect_err(|error| rt.settle(error.clone()))?.required()?;
            rt.raw.signal(signals[index]).map(RawSignal::acquire);
            signal.write(signals[index]);
            value.write(seen);
            Ok(())
        })
    }
}
