//! Devices and their clocks.

use std::fmt::Write;

use aqueduct_linux::Device;
use wasmtime::component::{Resource, WasmList};

use super::{Api, Call, Failure, Lent, Result, collect, string, wit};
use crate::sandbox::Sandbox;

/// The answer to a conversion is held by the host, and must be quick.
const MAX_TICKS: usize = 1 << 20;

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.plain("device-count", |call, ()| Ok((call.data().grants.devices.len() as u32,)))?;
    api.fallible("open", open)?;
    api.fallible("[method]device.info", info)?;
    api.fallible("[method]device.ticks", ticks)?;
    api.fallible("[method]device.ticks-to-ns", ticks_to_ns)
}

fn open(mut call: Call, (index,): (u32,)) -> Result<Resource<Device>> {
    let sandbox = call.data_mut();
    let granted = sandbox.grants.devices.get(index as usize);
    let granted =
        granted.ok_or_else(|| Failure::denied(format_args!("device {index} was not granted")))?;
    sandbox.handles.insert(sandbox.context.device(*granted)?)
}

fn info(call: Call, (this,): (Lent<Device>,)) -> Result<wit::DeviceInfo> {
    let info = call.data().handles.get(&this)?.info();
    let mut target = String::new();
    target.try_reserve("gfx255ffff".len())?;
    let _never_fails = write!(target, "{}", info.gfx);
    Ok(wit::DeviceInfo {
        name: string(info.name.as_str())?,
        target,
        software: info.software,
        compute_units: info.compute_units,
        lds_bytes: info.lds_bytes,
    })
}

fn ticks(call: Call, (this,): (Lent<Device>,)) -> Result<u64> {
    check_timestamps(call.data())?;
    Ok(call.data().handles.get(&this)?.clocks()?.gpu_ticks)
}

fn ticks_to_ns(call: Call, (this, ticks): (Lent<Device>, WasmList<u64>)) -> Result<Vec<u64>> {
    check_timestamps(call.data())?;
    if ticks.len() > MAX_TICKS {
        return Err(Failure::invalid(format_args!("one call converts at most {MAX_TICKS} ticks")));
    }
    let converter = call.data().handles.get(&this)?.clocks()?.converter();
    collect(ticks.as_le_slice(&call).iter().map(|&tick| Ok(converter.convert(u64::from_le(tick)))))
}

pub(super) fn check_timestamps(sandbox: &Sandbox) -> Result<()> {
    sandbox
        .grants
        .timestamps
        .then_some(())
        .ok_or_else(|| Failure::denied("timestamps were not granted"))
}
