//! Programs, their kernels and their variables.

use std::collections::BTreeSet;

use aqueduct_linux::{
    Device, Executable, Kernel,
    heap::TryVec,
    loader::{ArgInfo, ArgKind, CodeObject},
};
use wasmtime::component::{Resource, WasmList, WasmStr};

use super::{Api, Call, Failure, Lent, Region, Result, collect, name, string, wit};
use crate::sandbox::Sandbox;

#[derive(Clone)]
pub(crate) struct Program {
    executable: Executable,
    /// Its place among the granted code, unless it is the guest's own.
    grant: Option<usize>,
}

/// What a guest has loaded. Each load costs the host memory in proportion to the file.
#[derive(Default)]
pub(crate) struct Programs {
    /// Granted code is loaded once for each device.
    granted: Vec<(Device, Program)>,
    own_bytes: u64,
}

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.fallible("[method]device.load", load)?;
    api.fallible("[method]device.load-bytes", load_bytes)?;
    api.fallible("[method]program.kernel-names", kernel_names)?;
    api.fallible("[method]program.kernel", kernel)?;
    api.fallible("[method]program.variable", variable)?;
    api.fallible("[method]kernel.info", kernel_info)
}

fn load(mut call: Call, (device, wanted): (Lent<Device>, WasmStr)) -> Result<Resource<Program>> {
    let (wanted, code) = (name(&call, &wanted)?, &call.data().grants.code);
    let found = code.iter().enumerate().find(|(_, (name, _))| **name == wanted);
    let (grant, (_, code)) =
        found.ok_or_else(|| Failure::not_granted("code", &wanted, code.keys()))?;

    let (device, grant) = (call.data().handles.get(&device)?.clone(), Some(grant));
    let mut loaded = call.data().programs.granted.iter();
    let program = match loaded.find(|(on, program)| *on == device && program.grant == grant) {
        Some((_, program)) => program.clone(),
        None => {
            let about = |error| Failure::from(error).about(format_args!("cannot load `{wanted}`"));
            let program = Program { executable: device.load(&code.bytes).map_err(about)?, grant };
            call.data_mut().programs.granted.try_push((device, program.clone()))?;
            program
        }
    };
    call.data_mut().handles.insert(program)
}

fn load_bytes(
    mut call: Call,
    (device, code): (Lent<Device>, WasmList<u8>),
) -> Result<Resource<Program>> {
    let Sandbox { grants, programs, handles, .. } = call.data();
    if !grants.guest_code {
        return Err(Failure::denied("the guest was not granted loading code of its own"));
    }
    let (total, most) = (programs.own_bytes + code.len() as u64, grants.quotas.guest_code_bytes);
    if total > most {
        return Err(Failure::quota(format_args!(
            "a guest may load {most} bytes of its own code in all"
        )));
    }
    // The other forms that the loader takes can expand to far more than the quota has counted.
    let about = |error| {
        Failure::from(error).about(format_args!("a guest may load only a linked code object"))
    };
    let code = CodeObject::parse(code.as_le_slice(&call)).map_err(about)?.bytes();
    let program = Program { executable: handles.get(&device)?.load(code)?, grant: None };
    call.data_mut().programs.own_bytes = total;
    call.data_mut().handles.insert(program)
}

impl Program {
    /// The kernels that were granted, unless all of the program was.
    fn chosen_kernels<'a>(&self, sandbox: &'a Sandbox) -> Option<&'a BTreeSet<String>> {
        sandbox.grants.code.values().nth(self.grant?)?.kernels.as_ref()
    }
}

fn kernel_names(call: Call, (this,): (Lent<Program>,)) -> Result<Vec<String>> {
    let program = call.data().handles.get(&this)?;
    let (chosen, mut names) = (program.chosen_kernels(call.data()), Vec::new());
    for kernel in program.executable.kernels() {
        if chosen.is_none_or(|chosen| chosen.contains(kernel.name())) {
            names.try_push(string(kernel.name())?)?;
        }
    }
    Ok(names)
}

fn kernel(mut call: Call, (this, wanted): (Lent<Program>, WasmStr)) -> Result<Resource<Kernel>> {
    let (program, wanted) = (call.data().handles.get(&this)?, name(&call, &wanted)?);
    if let Some(chosen) =
        program.chosen_kernels(call.data()).filter(|chosen| !chosen.contains(&*wanted))
    {
        return Err(Failure::not_granted("kernel", &wanted, chosen.iter()));
    }
    let kernel = program.executable.kernel(&wanted)?;
    call.data_mut().handles.insert(kernel)
}

fn variable(mut call: Call, (this, wanted): (Lent<Program>, WasmStr)) -> Result<Resource<Region>> {
    let program = call.data().handles.get(&this)?;
    if program.chosen_kernels(call.data()).is_some() {
        return Err(Failure::denied(
            "only some kernels of this code were granted, and no variable",
        ));
    }
    let variable = program.executable.variable(&name(&call, &wanted)?)?;
    call.data_mut().handles.insert(Region::from(variable))
}

fn kernel_info(call: Call, (this,): (Lent<Kernel>,)) -> Result<wit::KernelInfo> {
    let info = call.data().handles.get(&this)?.info();
    Ok(wit::KernelInfo {
        name: string(info.name)?,
        parameters: collect(info.explicit_args().iter().map(parameter))?,
        max_workgroup_size: info.max_flat_workgroup_size,
        wavefront_size: info.wave_size(),
        lds_bytes: info.group_segment_size(),
        scratch_bytes: info.private_segment_size(),
    })
}

fn parameter(info: &ArgInfo) -> Result<wit::Parameter> {
    Ok(wit::Parameter {
        name: string(info.name.unwrap_or_default())?,
        type_name: string(info.type_name.unwrap_or_default())?,
        kind: match info.kind {
            ArgKind::GlobalBuffer => wit::ParameterKind::Pointer,
            ArgKind::ByValue => wit::ParameterKind::Value,
            ArgKind::DynamicSharedPointer => wit::ParameterKind::LocalPointer,
            _ => wit::ParameterKind::Other,
        },
        size: info.size,
    })
}
