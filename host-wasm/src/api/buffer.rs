//! Buffers, and those that the host fills or collects.

use aqueduct_linux::Device;
use wasmtime::component::{Resource, WasmList, WasmStr};

use super::{Api, Call, Failure, Lent, Result, contents::Contents, name, region::Region};

const MAX_LABEL_BYTES: usize = 128;

type This = Lent<Region>;

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.fallible("input", input)?;
    api.fallible("output", output)?;
    api.fallible("[method]device.zeros", zeros)?;
    api.fallible("[method]device.upload", upload)?;
    api.plain("[method]buffer.size", |call, (this,): (This,)| {
        Ok((call.data().handles.get(&this)?.len() as u64,))
    })?;
    api.plain("[method]buffer.read-only", |call, (this,): (This,)| {
        Ok((call.data().handles.get(&this)?.is_read_only(),))
    })?;
    api.fallible("[method]buffer.view", view)?;
    api.plain("[method]buffer.read", read)?;
    api.fallible("[method]buffer.write", write)?;
    api.fallible("[method]buffer.set-label", set_label)
}

fn input(mut call: Call, (wanted,): (WasmStr,)) -> Result<Resource<Region>> {
    let (wanted, inputs) = (name(&call, &wanted)?, &call.data().inputs);
    let buffer = inputs
        .get(&*wanted)
        .ok_or_else(|| Failure::not_granted("input", &wanted, inputs.keys()))?;
    let buffer = buffer.clone();
    call.data_mut().handles.insert(buffer)
}

fn output(mut call: Call, (wanted, contents): (WasmStr, This)) -> Result<()> {
    let (wanted, outputs) = (name(&call, &wanted)?, &call.data().outputs);
    let position = outputs.keys().position(|name| *name == wanted);
    let position =
        position.ok_or_else(|| Failure::not_granted("output", &wanted, outputs.keys()))?;
    let sandbox = call.data_mut();
    if let Some(output) = sandbox.outputs.values_mut().nth(position) {
        *output = Some(sandbox.handles.get(&contents)?.clone());
    }
    Ok(())
}

fn zeros(mut call: Call, (device, size): (Lent<Device>, u64)) -> Result<Resource<Region>> {
    let handles = &mut call.data_mut().handles;
    handles
        .insert(Region::from(handles.get(&device)?.zeros(size.try_into().unwrap_or(usize::MAX))?))
}

fn upload(
    mut call: Call,
    (device, contents): (Lent<Device>, WasmList<u8>),
) -> Result<Resource<Region>> {
    let buffer = call.data().handles.get(&device)?.buffer_from(contents.as_le_slice(&call))?;
    call.data_mut().handles.insert(Region::from(buffer))
}

fn view(mut call: Call, (this, offset, size): (This, u64, u64)) -> Result<Resource<Region>> {
    let handles = &mut call.data_mut().handles;
    handles.insert(handles.get(&this)?.part(offset, size)?)
}

fn read(mut call: Call, (this, offset, size): (This, u64, u64)) -> Result<(Contents,)> {
    let sandbox = call.data_mut();
    let settled = || {
        let part = sandbox.handles.get(&this)?.part(offset, size)?;
        if size > sandbox.grants.quotas.wasm_memory.min(u32::MAX.into()) {
            return Err(Failure::quota(format_args!(
                "{size} bytes do not fit in the guest's memory"
            )));
        }
        // Once the guest has made room for the bytes, an error would leak that room.
        part.view()?.view(..0)?.read(&mut [])?;
        Ok(part)
    };
    Ok((match settled() {
        Ok(part) => Contents::Of(part),
        Err(failure) => Contents::Refused(failure.for_guest(sandbox)?),
    },))
}

fn write(call: Call, (this, offset, contents): (This, u64, WasmList<u8>)) -> Result<()> {
    let mut target = call.data().handles.get(&this)?.part(offset, contents.len() as u64)?;
    Ok(target.view_mut()?.write(contents.as_le_slice(&call))?)
}

fn set_label(call: Call, (this, label): (This, WasmStr)) -> Result<()> {
    let label = name(&call, &label)?;
    call.data().handles.get(&this)?.set_label(&label[..label.floor_char_boundary(MAX_LABEL_BYTES)]);
    Ok(())
}
