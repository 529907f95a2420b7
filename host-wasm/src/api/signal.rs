//! Signals, and waiting for them.

use std::time::Duration;

use aqueduct_linux::{Condition, Context, Device, Error, Ordering, Signal};
use wasmtime::component::{ComponentType, Lift, WasmList};

use super::{Api, Call, Lent, Result, collect, lift_all, wit};

type This = Lent<Signal>;
type WaitParameters = (WasmList<Awaited>, Option<u64>);
type Entry<'a> = (Option<&'a Signal>, Condition);

/// As `wit::Condition`.
#[derive(ComponentType, Lift)]
#[component(record)]
struct Awaited {
    signal: This,
    comparison: wit::Comparison,
    value: i64,
}

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.fallible(
        "[method]device.create-signal",
        |mut call, (device, value): (Lent<Device>, i64)| {
            let handles = &mut call.data_mut().handles;
            handles.insert(handles.get(&device)?.signal(value)?)
        },
    )?;
    api.plain("[method]signal.load", |call, (this,): (This,)| {
        Ok((call.data().handles.get(&this)?.load(Ordering::Acquire),))
    })?;
    api.plain("[method]signal.store", |call, (this, value): (This, i64)| {
        call.data().handles.get(&this).map(|signal| signal.store(value, Ordering::Release))
    })?;
    api.plain("[method]signal.add", |call, (this, amount): (This, i64)| {
        Ok((call.data().handles.get(&this)?.fetch_add(amount, Ordering::AcqRel),))
    })?;
    api.fallible("wait-any", |call, parameters| {
        Ok(wait(call, parameters, Context::wait_any)?.flatten().map(|(index, _)| index as u32))
    })?;
    api.fallible("wait-all", |call, parameters| {
        let all =
            wait(call, parameters, |context, set, timeout| context.wait_all(set, &mut [], timeout));
        Ok(all?.is_some())
    })
}

/// What `wait` returns, or `None` if it times out.
fn wait<R>(
    mut call: Call,
    (conditions, timeout_ns): WaitParameters,
    wait: fn(&Context, &[Entry], Option<Duration>) -> aqueduct_linux::Result<R>,
) -> Result<Option<R>> {
    let (conditions, sandbox) = (lift_all(&mut call, &conditions)?, call.data());
    let set = collect(conditions.iter().map(|&Awaited { ref signal, comparison, value }| {
        let condition = match comparison {
            wit::Comparison::Equal => Condition::Equal(value),
            wit::Comparison::NotEqual => Condition::NotEqual(value),
            wit::Comparison::Less => Condition::Less(value),
            wit::Comparison::GreaterOrEqual => Condition::AtLeast(value),
        };
        Ok((Some(sandbox.handles.get(signal)?), condition))
    }))?;
    match wait(&sandbox.context, &set, timeout_ns.map(Duration::from_nanos)) {
        Err(Error::Timeout) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
