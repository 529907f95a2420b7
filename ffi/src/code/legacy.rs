//! HSA 1.0's code objects, which can be examined before they are loaded. OpenMP still uses them.

use std::sync::Arc;

use aqueduct_linux::loader::CodeObject;

use super::reader::Reader;
use super::symbol::{self, Symbol};
use super::{executable, new_handle};
use crate::abi::{
    Answer, Array, Name, Opaque, Out, Outcome, Required, Status, code_object, hsa, require, visit,
};
use crate::runtime::Runtime;
use crate::topology::isa;

pub struct Unloaded {
    /// It borrows from `reader`, so it is dropped first and lent only for a shorter life.
    object: CodeObject<'static>,
    reader: Reader,
}

impl Unloaded {
    fn new(bytes: &[u8]) -> Outcome<Self> {
        let bytes = aqueduct_linux::heap::copied(bytes)?;
        // SAFETY: the vector's contents stay where they are, unchanged, for as long as the object.
        let object = CodeObject::parse(unsafe { &*std::ptr::from_ref(bytes.as_slice()) })?;
        Ok(Self { object, reader: Reader { bytes: bytes.into(), origin: None } })
    }

    fn object(&self) -> &CodeObject<'_> {
        &self.object
    }
}

fn find(rt: &Runtime, handle: u64) -> Outcome<Arc<Unloaded>> {
    rt.code.read().unloaded.get(&handle).cloned().ok_or(Status::INVALID_CODE_OBJECT)
}

fn get_symbol(rt: &Runtime, handle: u64, name: Name, symbol: Out<u64>) -> Outcome {
    let (symbol, name) = (symbol.required()?, name.text(Status::INVALID_SYMBOL_NAME)?);
    let position = symbol::position(find(rt, handle)?.object(), name);
    symbol.write(handle + position.ok_or(Status::INVALID_SYMBOL_NAME)?);
    Ok(())
}

export!(
    fn hsa_code_object_deserialize(
        rt: &Runtime,
        start: Array<u8>,
        bytes: usize,
        _options: Name,
        handle: Out<u64>,
    ) -> Outcome {
        let handle = handle.filter(|_| bytes > 0).required()?;
        let unloaded = Arc::new(Unloaded::new(start.slice(bytes)?)?);
        rt.code.write().unloaded.insert(*handle.write(new_handle()), unloaded);
        Ok(())
    }

    fn hsa_code_object_serialize(
        rt: &Runtime,
        handle: u64,
        allocate: Option<extern "C" fn(usize, u64, &mut Answer) -> Status>,
        data: u64,
        _options: Name,
        start: Option<&mut Answer>,
        bytes: Out<usize>,
    ) -> Outcome {
        let (allocate, start, len) = (allocate.required()?, start.required()?, bytes.required()?);
        let unloaded = find(rt, handle)?;
        allocate(*len.write(unloaded.reader.bytes.len()), data, start).outcome()?;
        start.put_bytes(&unloaded.reader.bytes)
    }

    fn hsa_code_object_destroy(rt: &Runtime, handle: u64) -> Outcome {
        let unloaded = rt.code.write().unloaded.remove(&handle);
        require(unloaded.is_some(), Status::INVALID_CODE_OBJECT)
    }

    fn hsa_code_object_get_info(
        rt: &Runtime,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let (value, unloaded) = (value.required()?, find(rt, handle)?);
        match attribute {
            code_object::VERSION => value.put_name(&format!("{}.0", unloaded.object.version())),
            code_object::TYPE => value.put(hsa::CODE_OBJECT_TYPE_PROGRAM),
            code_object::ISA => value.put(isa::handle(unloaded.object.target())),
            code_object::MACHINE_MODEL => value.put(hsa::MACHINE_MODEL_LARGE),
            code_object::PROFILE => value.put(hsa::PROFILE_BASE),
            code_object::DEFAULT_FLOAT_ROUNDING_MODE => {
                value.put(hsa::DEFAULT_FLOAT_ROUNDING_MODE_NEAR)
            }
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_code_object_get_symbol(
        rt: &Runtime,
        handle: u64,
        name: Name,
        symbol: Out<u64>,
    ) -> Outcome {
        get_symbol(rt, handle, name, symbol)
    }

    fn hsa_code_object_get_symbol_from_name(
        rt: &Runtime,
        handle: u64,
        _module: Name,
        name: Name,
        symbol: Out<u64>,
    ) -> Outcome {
        get_symbol(rt, handle, name, symbol)
    }

    fn hsa_code_object_iterate_symbols(
        rt: &Runtime,
        handle: u64,
        callback: Option<extern "C" fn(u64, u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        let (callback, unloaded) = (callback.required()?, find(rt, handle)?);
        visit(symbol::positions(unloaded.object()), |at| callback(handle, handle + at, data))
    }

    fn hsa_code_symbol_get_info(
        rt: &Runtime,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let (value, (owner, position)) = (value.required()?, symbol::split(handle));
        let unloaded = find(rt, owner).map_err(|_| Status::INVALID_CODE_SYMBOL)?;
        let symbol = Symbol::at(unloaded.object(), position).ok_or(Status::INVALID_CODE_SYMBOL)?;
        symbol.describe(attribute, value)
    }

    fn hsa_executable_load_code_object(
        rt: &Runtime,
        executable: u64,
        agent: u64,
        handle: u64,
        _options: Name,
    ) -> Outcome {
        let unloaded = find(rt, handle);
        let reader = unloaded.as_ref().map(|it| &it.reader).map_err(|status| *status);
        executable::load(rt, executable, agent, reader).map(drop)
    }
);
