//! Symbols. Those of a code object are numbered: first its kernels, then its variables.

use aqueduct_linux::loader::{Binding, CodeObject, KernelInfo};

use super::executable::{Definition, Executable};
use super::{Code, POSITION_BITS};
use crate::abi::{Answer, Name, Opaque, Out, Outcome, Required, Status, hsa, symbol, visit};
use crate::runtime::Runtime;
use crate::topology::Agent;

/// What there is to say of a symbol, loaded or not.
pub struct Symbol<'a> {
    name: &'a str,
    binding: Binding,
    /// Before loading.
    address: u64,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Kernel(&'a KernelInfo<'a>),
    Variable { size: u64, read_only: bool, for_all_agents: bool },
}

/// The handle of a symbol's owner, and its position there.
#[inline]
pub fn split(handle: u64) -> (u64, usize) {
    let position = handle % (1 << POSITION_BITS);
    (handle - position, position as usize)
}

/// The position of the symbol with this name.
#[inline]
pub fn position(object: &CodeObject, name: &str) -> Option<u64> {
    // The core also knows a kernel by its name without the descriptor's suffix.
    let is_symbol = |at: &usize| object.kernels()[*at].symbol.len() == name.len();
    let variable = || Some(object.kernels().len() + object.variable_position(name)?);
    object.kernel_position(name).filter(is_symbol).or_else(variable).map(|at| at as u64)
}

/// The positions of the symbols that iterating shows.
pub fn positions<'a>(object: &'a CodeObject) -> impl Iterator<Item = u64> + 'a {
    let variables = object.variables().iter().map(|it| it.binding != Binding::Local);
    let shown = object.kernels().iter().map(|_| true).chain(variables);
    (0..).zip(shown).filter_map(|(position, is_shown)| is_shown.then_some(position))
}

impl<'a> Symbol<'a> {
    #[inline]
    pub fn at(object: &'a CodeObject<'a>, position: usize) -> Option<Self> {
        if let Some(kernel) = object.kernels().get(position) {
            let (name, binding, address) = (kernel.symbol, kernel.binding, kernel.address);
            return Some(Self { name, binding, address, kind: Kind::Kernel(kernel) });
        }
        let it = object.variables().get(position - object.kernels().len())?;
        let kind = Kind::Variable { size: it.size, read_only: !it.writable, for_all_agents: false };
        Some(Self { name: it.name, binding: it.binding, address: it.address, kind })
    }

    fn defined(it: &'a Definition) -> Self {
        let (read_only, for_all_agents) = (it.read_only, it.device.is_none());
        let kind = Kind::Variable { size: 0, read_only, for_all_agents };
        Self { name: &it.name, binding: Binding::Global, address: it.address, kind }
    }

    /// The attributes that do not depend on loading.
    pub fn describe(&self, attribute: u32, value: Answer) -> Outcome {
        match (attribute, &self.kind) {
            (symbol::NAME_LENGTH, _) => value.put(self.name.len() as u32),
            (symbol::NAME, _) => value.put_bytes(self.name.as_bytes()),
            (symbol::MODULE_NAME_LENGTH | symbol::KERNEL_CALL_CONVENTION, _) => value.put(0u32),
            (symbol::MODULE_NAME, _) => value.put_bytes(&[]),
            (symbol::IS_DEFINITION, _) => value.put(true),
            (symbol::LINKAGE, _) => match self.binding {
                Binding::Global => value.put(hsa::SYMBOL_LINKAGE_PROGRAM),
                _ => value.put(hsa::SYMBOL_LINKAGE_MODULE),
            },
            (_, Kind::Kernel(kernel)) => describe_kernel(kernel, attribute, value),
            (_, &Kind::Variable { size, read_only, for_all_agents }) => match attribute {
                symbol::TYPE => value.put(hsa::SYMBOL_KIND_VARIABLE),
                symbol::VARIABLE_SIZE => value.put(u32::try_from(size).unwrap_or(u32::MAX)),
                symbol::VARIABLE_IS_CONST => value.put(read_only),
                // ELF does not record it, so this is what the address has.
                symbol::VARIABLE_ALIGNMENT => {
                    value.put(1u32 << self.address.trailing_zeros().min(8))
                }
                symbol::VARIABLE_SEGMENT if read_only => value.put(hsa::VARIABLE_SEGMENT_READONLY),
                symbol::VARIABLE_SEGMENT => value.put(hsa::VARIABLE_SEGMENT_GLOBAL),
                symbol::VARIABLE_ALLOCATION if for_all_agents => {
                    value.put(hsa::VARIABLE_ALLOCATION_PROGRAM)
                }
                symbol::VARIABLE_ALLOCATION => value.put(hsa::VARIABLE_ALLOCATION_AGENT),
                _ => Err(Status::INVALID_ARGUMENT),
            },
        }
    }
}

fn describe_kernel(kernel: &KernelInfo, attribute: u32, value: Answer) -> Outcome {
    const LEAST_KERNARG_ALIGN: u32 = 16;
    let descriptor = &kernel.descriptor;
    match attribute {
        symbol::TYPE => value.put(hsa::SYMBOL_KIND_KERNEL),
        symbol::KERNEL_KERNARG_SEGMENT_SIZE => value.put(kernel.kernarg_size),
        symbol::KERNEL_KERNARG_SEGMENT_ALIGNMENT => {
            value.put(kernel.kernarg_align.max(LEAST_KERNARG_ALIGN))
        }
        symbol::KERNEL_GROUP_SEGMENT_SIZE => value.put(descriptor.group_segment_fixed_size),
        symbol::KERNEL_PRIVATE_SEGMENT_SIZE => value.put(descriptor.private_segment_fixed_size),
        symbol::KERNEL_DYNAMIC_CALLSTACK => value.put(kernel.dynamic_stack),
        hsa::CODE_SYMBOL_INFO_KERNEL_WAVEFRONT_SIZE => value.put(descriptor.wave_size()),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

impl Code {
    /// A symbol of an executable, with its device and its address there.
    #[inline]
    fn symbol(&self, handle: u64) -> Option<(Symbol<'_>, Option<usize>, u64)> {
        let (owner, position) = split(handle);
        let Some(loaded) = self.loaded.get(&owner).map(|it| &it.object) else {
            let it = self.executables.get(&owner)?.definitions.get(position)?;
            return Some((Symbol::defined(it), it.device, it.address));
        };
        let symbol = Symbol::at(loaded.object(), position)?;
        let address = symbol.address.wrapping_add(loaded.load_offset());
        Some((symbol, Some(loaded.device()), address))
    }
}

impl Executable {
    /// The symbol of one GPU with this name, or with no `device` the program's.
    #[inline]
    fn find(&self, own_handle: u64, name: &str, device: Option<usize>) -> Option<u64> {
        let mut objects = self.objects.iter().filter(|(_, it)| Some(it.device()) == device);
        objects.find_map(|(id, it)| Some(id + position(it.object(), name)?)).or_else(|| {
            let is_it = |it: &Definition| it.device == device && it.name == name;
            Some(own_handle + self.definitions.iter().position(is_it)? as u64)
        })
    }
}

/// The handles of the symbols whose device, or lack of one, is `wanted`.
fn list(rt: &Runtime, handle: u64, wanted: impl Fn(Option<usize>) -> bool) -> Outcome<Vec<u64>> {
    let code = rt.code.read();
    let Executable { objects, definitions, .. } = code.executable(handle)?;
    let objects = objects.iter().filter(|(_, it)| wanted(Some(it.device())));
    let loaded = objects.flat_map(|(id, it)| positions(it.object()).map(move |at| id + at));
    let defined = (handle..).zip(definitions).filter(|(_, it)| wanted(it.device));
    Ok(defined.map(|(symbol, _)| symbol).chain(loaded).collect())
}

type Visitor = Option<extern "C" fn(u64, u64, Opaque) -> Status>;

export!(
    fn hsa_executable_get_symbol_by_name(
        rt: &Runtime,
        executable: u64,
        name: Name,
        agent: Option<&u64>,
        symbol: Out<u64>,
    ) -> Outcome {
        let (symbol, name) = (symbol.required()?, name.text(Status::INVALID_SYMBOL_NAME)?);
        let device = agent.map(|agent| rt.gpu(*agent)).transpose();
        let code = rt.code.read();
        let owner = code.executable(executable)?;
        let found = device.ok().and_then(|device| owner.find(executable, name, device));
        symbol.write(found.ok_or(Status::INVALID_SYMBOL_NAME)?);
        Ok(())
    }

    /// Only HSAIL has modules.
    fn hsa_executable_get_symbol(
        rt: &Runtime,
        executable: u64,
        _module: Name,
        name: Name,
        agent: u64,
        _call_convention: i32,
        symbol: Out<u64>,
    ) -> Outcome {
        let (symbol, name) = (symbol.required()?, name.text(Status::INVALID_SYMBOL_NAME)?);
        let code = rt.code.read();
        let owner = code.executable(executable)?;
        let mut devices = [None, rt.gpu(agent).ok()].into_iter();
        let found = devices.find_map(|device| owner.find(executable, name, device));
        symbol.write(found.ok_or(Status::INVALID_SYMBOL_NAME)?);
        Ok(())
    }

    fn hsa_executable_symbol_get_info(
        rt: &Runtime,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let (value, code) = (value.required()?, rt.code.read());
        let (it, device, address) = code.symbol(handle).ok_or(Status::INVALID_EXECUTABLE_SYMBOL)?;
        match attribute {
            symbol::KERNEL_OBJECT | symbol::VARIABLE_ADDRESS => value.put(address),
            symbol::AGENT => value.put(device.map_or(0, |device| Agent::Gpu(device).handle())),
            _ => it.describe(attribute, value),
        }
    }

    fn hsa_executable_iterate_symbols(
        rt: &Runtime,
        executable: u64,
        callback: Visitor,
        data: Opaque,
    ) -> Outcome {
        let callback = callback.required()?;
        visit(list(rt, executable, |_| true)?, |symbol| callback(executable, symbol, data))
    }

    fn hsa_executable_iterate_program_symbols(
        rt: &Runtime,
        executable: u64,
        callback: Visitor,
        data: Opaque,
    ) -> Outcome {
        let (callback, symbols) = (callback.required()?, list(rt, executable, |it| it.is_none())?);
        visit(symbols, |symbol| callback(executable, symbol, data))
    }

    fn hsa_executable_iterate_agent_symbols(
        rt: &Runtime,
        executable: u64,
        agent: u64,
        callback: Option<extern "C" fn(u64, u64, u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        let (callback, device) = (callback.required()?, rt.agent(agent)?.device());
        let symbols = list(rt, executable, |it| it.is_some() && it == device)?;
        visit(symbols, |symbol| callback(executable, agent, symbol, data))
    }
);
