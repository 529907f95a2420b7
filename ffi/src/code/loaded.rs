//! AMD's loader extension, which clients get as a table of functions.

use super::{Loaded, reader};
use crate::abi::{
    Answer, Array, Opaque, Out, Outcome, Required, SegmentDescriptor, Status, loaded, require,
    storage, visit,
};
use crate::runtime::{Runtime, call};
use crate::topology::Agent;

/// How many of the table's functions each minor version has.
pub const LOADER_TABLE_LENGTHS: [usize; 4] = [3, 5, 6, 7];

/// `hsa_ven_amd_loader_1_03_pfn_t`
pub fn loader_table() -> [*const (); 7] {
    [
        query_host_address as _,
        query_segment_descriptors as _,
        query_executable as _,
        iterate_loaded_code_objects as _,
        loaded_code_object_get_info as _,
        reader::create_from_part_of_file as _,
        iterate_executables as _,
    ]
}

extern "C" fn query_host_address(address: u64, host: Out<*const u8>) -> Status {
    call(|rt| {
        let object = rt.raw.context().code_object_at(address);
        host.required()?.write(object.and_then(|it| it.host_address(address)).required()?);
        Ok(())
    })
}

extern "C" fn query_executable(address: u64, executable: Out<u64>) -> Status {
    call(|rt| {
        let code = rt.code.read();
        let holder = code.loaded.values().find(|it| it.object.range().contains(&address));
        executable.required()?.write(holder.required()?.executable);
        Ok(())
    })
}

/// The bytes of each segment that come from the file, and then those that are zeroed.
fn segments(Loaded { executable, object: placed }: &Loaded) -> Vec<SegmentDescriptor> {
    let (object, agent) = (placed.object(), Agent::Gpu(placed.device()).handle());
    let file = object.bytes();
    let parts = object.image().segments().iter().flat_map(|segment| {
        let stored = segment.bytes.len() as u64;
        let zeroed = SegmentDescriptor {
            agent,
            executable: *executable,
            code_object_storage_type: storage::NONE,
            segment_base: segment.address.wrapping_add(placed.load_offset()) + stored,
            segment_size: segment.size - stored,
            ..SegmentDescriptor::default()
        };
        let from_file = SegmentDescriptor {
            code_object_storage_type: storage::MEMORY,
            code_object_storage_base: file.as_ptr() as u64,
            code_object_storage_size: file.len() as u64,
            code_object_storage_offset: (segment.bytes.as_ptr() as u64)
                .wrapping_sub(file.as_ptr() as u64),
            segment_base: zeroed.segment_base - stored,
            segment_size: stored,
            ..zeroed
        };
        [from_file, zeroed]
    });
    parts.filter(|part| part.segment_size > 0).collect()
}

extern "C" fn query_segment_descriptors(
    list: Array<SegmentDescriptor>,
    count: Option<&mut usize>,
) -> Status {
    call(|rt| {
        let count = count.filter(|count| (**count == 0) == list.is_null()).required()?;
        let mut all: Vec<_> = rt.code.read().loaded.values().flat_map(segments).collect();
        all.sort_by_key(|segment| (segment.executable, segment.segment_base));
        require(list.is_null() || *count == all.len(), Status::INCOMPATIBLE_ARGUMENTS)?;
        *count = all.len();
        all.into_iter().enumerate().for_each(|(index, segment)| list.set(index, segment));
        Ok(())
    })
}

extern "C" fn iterate_executables(
    callback: Option<extern "C" fn(u64, Opaque) -> Status>,
    data: Opaque,
) -> Status {
    call(|rt| {
        let callback = callback.required()?;
        let mut all: Vec<u64> = rt.code.read().executables.keys().copied().collect();
        all.sort_unstable();
        visit(all, |executable| callback(executable, data))
    })
}

extern "C" fn iterate_loaded_code_objects(
    executable: u64,
    callback: Option<extern "C" fn(u64, u64, Opaque) -> Status>,
    data: Opaque,
) -> Status {
    call(|rt| {
        let callback = callback.required()?;
        let objects = rt.code.read().executable(executable)?.objects.clone();
        visit(objects, |(handle, _)| callback(executable, handle, data))
    })
}

extern "C" fn loaded_code_object_get_info(handle: u64, attribute: u32, value: Answer) -> Status {
    call(|rt| describe(rt, handle, attribute, value.required()?))
}

/// We keep a copy of every code object, so its storage is always memory.
fn describe(rt: &Runtime, handle: u64, attribute: u32, value: Answer) -> Outcome {
    let code = rt.code.read();
    let Loaded { executable, object } =
        code.loaded.get(&handle).ok_or(Status::INVALID_CODE_OBJECT)?;
    let (file, range) = (object.object().bytes(), object.range());
    let uri = || object.uri(std::process::id()).to_string();
    match attribute {
        loaded::INFO_EXECUTABLE => value.put(*executable),
        loaded::INFO_KIND => value.put(loaded::KIND_AGENT),
        loaded::INFO_AGENT => value.put(Agent::Gpu(object.device()).handle()),
        loaded::INFO_CODE_OBJECT_STORAGE_TYPE => value.put(storage::MEMORY),
        loaded::INFO_CODE_OBJECT_STORAGE_MEMORY_BASE => value.put(file.as_ptr()),
        loaded::INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE => value.put(file.len()),
        loaded::INFO_LOAD_DELTA => value.put(object.load_offset()),
        loaded::INFO_LOAD_BASE => value.put(range.start),
        loaded::INFO_LOAD_SIZE => value.put(range.end - range.start),
        loaded::INFO_URI_LENGTH => value.put(uri().len() as u32),
        loaded::INFO_URI => value.put_bytes(uri().as_bytes()),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}
