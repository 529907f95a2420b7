//! Executables. HSA's may hold code for several GPUs, so each is one of the core's for each.

use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use aqueduct_linux::{ExecutableBuilder, LoadedObject, Result};

use super::reader::Reader;
use super::{Loaded, new_handle};
use crate::abi::{Answer, Name, Out, Outcome, Required, Status, executable, hsa, require};
use crate::runtime::{Runtime, lock};

pub struct Executable {
    profile: u32,
    rounding: u32,
    /// With their handles, in the order of loading.
    pub objects: Vec<(u64, LoadedObject)>,
    pub definitions: Vec<Definition>,
    /// Taken before the tables' lock, and held while code is loaded or linked.
    stage: Arc<Mutex<Stage>>,
}

/// A variable that the program defines.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    /// `None` if it is for every GPU.
    pub device: Option<usize>,
    pub address: u64,
    pub read_only: bool,
}

impl Definition {
    pub fn serves(&self, device: usize) -> bool {
        self.device.is_none_or(|own| own == device)
    }
}

enum Stage {
    Open(Vec<(usize, ExecutableBuilder)>),
    Frozen { _code: Vec<aqueduct_linux::Executable> },
}

fn create(rt: &Runtime, profile: u32, rounding: u32, stage: Stage, handle: Out<u64>) -> Outcome {
    let is_known =
        profile <= hsa::PROFILE_FULL && rounding <= hsa::DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
    let handle = handle.filter(|_| is_known).required()?.write(new_handle());
    let (objects, definitions, stage) = (Vec::new(), Vec::new(), Arc::new(Mutex::new(stage)));
    let new = Executable { profile, rounding, objects, definitions, stage };
    rt.code.write().executables.insert(*handle, new);
    Ok(())
}

fn with_stage<T>(
    rt: &Runtime,
    handle: u64,
    visit: impl FnOnce(&mut Stage) -> Outcome<T>,
) -> Outcome<T> {
    let stage = rt.code.read().executable(handle)?.stage.clone();
    visit(&mut lock(&stage))
}

/// Returns the handle of the first code object that it loaded.
pub fn load(rt: &Runtime, handle: u64, agent: u64, reader: Outcome<&Reader>) -> Outcome<u64> {
    with_stage(rt, handle, |stage| {
        let (reader, device) = (reader?, rt.gpu(agent)?);
        let Stage::Open(builders) = stage else { return Err(Status::FROZEN_EXECUTABLE) };
        let place = builders.iter().position(|(known, _)| *known == device);
        if place.is_none() {
            builders.push((device, rt.raw.context().device(device)?.executable()));
        }
        let place = place.unwrap_or(builders.len() - 1);
        let builder = &mut builders[place].1;
        let before = builder.code_objects().count();
        match &reader.origin {
            Some((path, at)) => builder.add_from(&reader.bytes, path.as_os_str().as_bytes(), *at),
            None => builder.add(&reader.bytes),
        }?;
        let new: Vec<_> =
            builder.code_objects().skip(before).map(|it| (new_handle(), it)).collect();
        let code = &mut *rt.code.write();
        let owner = code.executables.get_mut(&handle).ok_or(Status::INVALID_EXECUTABLE)?;
        for &(id, object) in &new {
            owner.objects.push((id, object.clone()));
            code.loaded.insert(id, Loaded { executable: handle, object: object.clone() });
        }
        new.first().map(|(id, _)| *id).ok_or(Status::INVALID_CODE_OBJECT)
    })
}

fn link(
    rt: &Runtime,
    (device, mut builder): (usize, ExecutableBuilder),
    definitions: &[Definition],
) -> Result<aqueduct_linux::Executable> {
    for Definition { name, address, .. } in definitions.iter().filter(|it| it.serves(device)) {
        builder.define_address(name, *address)?;
    }
    // HSA leaves constructors to its clients.
    let linked = builder.finish_unconstructed()?;
    rt.raw.publish_code(device).map(|()| linked)
}

fn forget_objects(rt: &Runtime, handle: u64) {
    let code = &mut *rt.code.write();
    for (id, _) in code.executables.get_mut(&handle).into_iter().flat_map(|it| it.objects.drain(..))
    {
        code.loaded.remove(&id);
    }
}

fn define(
    rt: &Runtime,
    handle: u64,
    agent: Option<u64>,
    name: Name,
    address: u64,
    read_only: bool,
) -> Outcome {
    let name = name.text(Status::INVALID_SYMBOL_NAME)?.to_owned();
    require(address != 0, Status::INVALID_ARGUMENT)?;
    with_stage(rt, handle, |stage| {
        let device = agent.map(|agent| rt.gpu(agent)).transpose()?;
        require(matches!(stage, Stage::Open(_)), Status::FROZEN_EXECUTABLE)?;
        let mut code = rt.code.write();
        let all =
            &mut code.executables.get_mut(&handle).ok_or(Status::INVALID_EXECUTABLE)?.definitions;
        let clashes = |old: &Definition| old.name == name && device.is_none_or(|it| old.serves(it));
        require(!all.iter().any(clashes), Status::VARIABLE_ALREADY_DEFINED)?;
        all.push(Definition { name, device, address, read_only });
        Ok(())
    })
}

/// Loading and freezing have checked all there is to check.
fn validate(rt: &Runtime, handle: u64, result: Out<u32>) -> Outcome {
    result.required()?.write(0);
    rt.code.read().executable(handle).map(drop)
}

export!(
    fn hsa_executable_create(
        rt: &Runtime,
        profile: u32,
        state: u32,
        _options: Name,
        executable: Out<u64>,
    ) -> Outcome {
        let stage = match state {
            hsa::EXECUTABLE_STATE_UNFROZEN => Stage::Open(Vec::new()),
            hsa::EXECUTABLE_STATE_FROZEN => Stage::Frozen { _code: Vec::new() },
            _ => return Err(Status::INVALID_ARGUMENT),
        };
        create(rt, profile, hsa::DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, stage, executable)
    }

    fn hsa_executable_create_alt(
        rt: &Runtime,
        profile: u32,
        rounding: u32,
        _options: Name,
        executable: Out<u64>,
    ) -> Outcome {
        create(rt, profile, rounding, Stage::Open(Vec::new()), executable)
    }

    fn hsa_executable_destroy(rt: &Runtime, executable: u64) -> Outcome {
        forget_objects(rt, executable);
        let executable = rt.code.write().executables.remove(&executable);
        require(executable.is_some(), Status::INVALID_EXECUTABLE)
    }

    fn hsa_executable_load_agent_code_object(
        rt: &Runtime,
        executable: u64,
        agent: u64,
        reader: u64,
        _options: Name,
        loaded: Out<u64>,
    ) -> Outcome {
        let reader = rt.code.read().readers.get(&reader).cloned();
        let reader = reader.as_deref().ok_or(Status::INVALID_CODE_OBJECT_READER);
        let handle = load(rt, executable, agent, reader)?;
        loaded.map(|loaded| loaded.write(handle));
        Ok(())
    }

    /// If it fails, the executable loses its code objects and stays open.
    fn hsa_executable_freeze(rt: &Runtime, handle: u64, _options: Name) -> Outcome {
        with_stage(rt, handle, |stage| {
            let Stage::Open(builders) = stage else { return Err(Status::FROZEN_EXECUTABLE) };
            let definitions = rt.code.read().executable(handle)?.definitions.clone();
            let linked: Result<_> =
                builders.drain(..).map(|it| link(rt, it, &definitions)).collect();
            *stage = Stage::Frozen { _code: linked.inspect_err(|_| forget_objects(rt, handle))? };
            Ok(())
        })
    }

    fn hsa_executable_get_info(
        rt: &Runtime,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let value = value.required()?;
        let (profile, rounding) =
            rt.code.read().executable(handle).map(|it| (it.profile, it.rounding))?;
        match attribute {
            executable::PROFILE => value.put(profile),
            executable::DEFAULT_FLOAT_ROUNDING_MODE => value.put(rounding),
            executable::STATE => with_stage(rt, handle, |stage| match stage {
                Stage::Open(_) => value.put(hsa::EXECUTABLE_STATE_UNFROZEN),
                Stage::Frozen { .. } => value.put(hsa::EXECUTABLE_STATE_FROZEN),
            }),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_executable_global_variable_define(
        rt: &Runtime,
        executable: u64,
        name: Name,
        address: u64,
    ) -> Outcome {
        define(rt, executable, None, name, address, false)
    }

    fn hsa_executable_agent_global_variable_define(
        rt: &Runtime,
        executable: u64,
        agent: u64,
        name: Name,
        address: u64,
    ) -> Outcome {
        define(rt, executable, Some(agent), name, address, false)
    }

    fn hsa_executable_readonly_variable_define(
        rt: &Runtime,
        executable: u64,
        agent: u64,
        name: Name,
        address: u64,
    ) -> Outcome {
        define(rt, executable, Some(agent), name, address, true)
    }

    fn hsa_executable_validate(rt: &Runtime, executable: u64, result: Out<u32>) -> Outcome {
        validate(rt, executable, result)
    }

    fn hsa_executable_validate_alt(
        rt: &Runtime,
        executable: u64,
        _options: Name,
        result: Out<u32>,
    ) -> Outcome {
        validate(rt, executable, result)
    }
);
