//! What the runtime as a whole is and has.

use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

use aqueduct_linux::Clocks;

use crate::abi::{
    Answer, Out, Outcome, Required, Status, amd_system, extension, hsa, require, system,
};
use crate::code;
use crate::runtime::Runtime;
use crate::topology::Agent;

/// The version of HSA that ROCR claims, and so the one that its clients expect.
pub const VERSION: (u16, u16) = (1, 1);
/// The version of AMD's extensions in ROCR 6.3.3.
const AMD_VERSION: (u16, u16) = (1, 6);

/// Each extension, with the newest minor version that we have of its first major one.
const EXTENSIONS: [(u32, &CStr, Option<u16>); 8] = [
    (extension::FINALIZER, c"HSA_EXTENSION_FINALIZER", None),
    (extension::IMAGES, c"HSA_EXTENSION_IMAGES", None),
    (extension::PERFORMANCE_COUNTERS, c"HSA_EXTENSION_PERFORMANCE_COUNTERS", None),
    (extension::PROFILING_EVENTS, c"HSA_EXTENSION_PROFILING_EVENTS", None),
    (extension::AMD_PROFILER, c"HSA_EXTENSION_AMD_PROFILER", Some(0)),
    (extension::AMD_LOADER, c"HSA_EXTENSION_AMD_LOADER", Some(3)),
    (extension::AMD_AQLPROFILE, c"HSA_EXTENSION_AMD_AQLPROFILE", None),
    (extension::AMD_PC_SAMPLING, c"HSA_EXTENSION_AMD_PC_SAMPLING", None),
];

fn find(id: u16) -> Outcome<(u32, &'static CStr, Option<u16>)> {
    EXTENSIONS.into_iter().find(|(known, ..)| *known == u32::from(id)).required()
}

/// The newest minor version that we have of an extension's `major` one.
fn newest_minor(id: u16, major: u16) -> Outcome<Option<u16>> {
    Ok(find(id)?.2.filter(|_| major == 1))
}

/// One bit for each extension that we have.
pub fn extension_mask() -> [u8; 128] {
    let mut mask = [0; 128];
    for (id, ..) in EXTENSIONS.into_iter().filter(|(.., minor)| minor.is_some()) {
        mask[id as usize / 8] |= 1 << (id % 8);
    }
    mask
}

fn answer_version(newest: Option<u16>, minor: u16, result: Out<bool>) -> Outcome {
    result.required()?.write(newest.is_some_and(|newest| minor <= newest));
    Ok(())
}

fn answer_major(newest: Option<u16>, minor: Out<u16>, result: Out<bool>) -> Outcome {
    let (minor, result) = (minor.required()?, result.required()?);
    result.write(newest.map(|newest| minor.write(newest)).is_some());
    Ok(())
}

fn put_table(id: u16, major: u16, bytes: usize, table: Answer) -> Outcome {
    require(table.required().is_ok() && bytes > 0, Status::INVALID_ARGUMENT)?;
    require((id.into(), major) == (extension::AMD_LOADER, 1), Status::ERROR)?;
    table.put_start(code::loader_table(), bytes)
}

fn build_version() -> *const c_char {
    static TEXT: LazyLock<CString> = LazyLock::new(|| {
        let (version, build) = (env!("CARGO_PKG_VERSION"), aqueduct_linux::BUILD_ID);
        CString::new(format!("Aqueduct {version} {build}")).unwrap_or_default()
    });
    TEXT.as_ptr()
}

#[cold]
fn describe(attribute: u32, value: Answer) -> Outcome {
    match attribute {
        system::TIMESTAMP_FREQUENCY => value.put(Clocks::HOST_HZ),
        system::VERSION_MAJOR => value.put(VERSION.0),
        system::VERSION_MINOR => value.put(VERSION.1),
        system::SIGNAL_MAX_WAIT => value.put(u64::MAX),
        system::ENDIANNESS => value.put(hsa::ENDIANNESS_LITTLE),
        system::MACHINE_MODEL => value.put(hsa::MACHINE_MODEL_LARGE),
        system::EXTENSIONS => value.put(extension_mask()),
        amd_system::BUILD_VERSION => value.put(build_version()),
        amd_system::VIRTUAL_MEM_API_SUPPORTED => value.put(true),
        amd_system::SVM_SUPPORTED
        | amd_system::SVM_ACCESSIBLE_BY_DEFAULT
        | amd_system::MWAITX_ENABLED
        | amd_system::DMABUF_SUPPORTED
        | amd_system::XNACK_ENABLED => value.put(false),
        amd_system::EXT_VERSION_MAJOR => value.put(AMD_VERSION.0),
        amd_system::EXT_VERSION_MINOR => value.put(AMD_VERSION.1),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_system_get_info(_rt: &Runtime, attribute: u32, value: Answer) -> Outcome {
        match attribute {
            system::TIMESTAMP => value.put(aqueduct_linux::system_ns()),
            _ => describe(attribute, value),
        }
    }

    fn hsa_extension_get_name(_rt: &Runtime, id: u16, name: Out<*const c_char>) -> Outcome {
        name.required()?.write(find(id)?.1.as_ptr());
        Ok(())
    }

    fn hsa_system_extension_supported(
        _rt: &Runtime,
        id: u16,
        major: u16,
        minor: u16,
        result: Out<bool>,
    ) -> Outcome {
        answer_version(newest_minor(id, major)?, minor, result)
    }

    fn hsa_system_major_extension_supported(
        _rt: &Runtime,
        id: u16,
        major: u16,
        minor: Out<u16>,
        result: Out<bool>,
    ) -> Outcome {
        answer_major(newest_minor(id, major)?, minor, result)
    }

    fn hsa_agent_extension_supported(
        rt: &Runtime,
        id: u16,
        agent: u64,
        major: u16,
        minor: u16,
        result: Out<bool>,
    ) -> Outcome {
        let (newest, agent) = (newest_minor(id, major)?, rt.agent(agent)?);
        answer_version(newest.filter(|_| agent != Agent::Cpu), minor, result)
    }

    fn hsa_agent_major_extension_supported(
        rt: &Runtime,
        id: u16,
        agent: u64,
        major: u16,
        minor: Out<u16>,
        result: Out<bool>,
    ) -> Outcome {
        let (newest, agent) = (newest_minor(id, major)?, rt.agent(agent)?);
        answer_major(newest.filter(|_| agent != Agent::Cpu), minor, result)
    }

    fn hsa_system_get_extension_table(
        _rt: &Runtime,
        id: u16,
        major: u16,
        minor: u16,
        table: Answer,
    ) -> Outcome {
        let functions = code::LOADER_TABLE_LENGTHS.get(usize::from(minor)).required()?;
        put_table(id, major, functions * size_of::<usize>(), table)
    }

    fn hsa_system_get_major_extension_table(
        _rt: &Runtime,
        id: u16,
        major: u16,
        bytes: usize,
        table: Answer,
    ) -> Outcome {
        put_table(id, major, bytes, table)
    }
);
