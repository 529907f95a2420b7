//! Instruction sets and their wavefronts.

use aqueduct_linux::loader::{Processor, Target};

use super::Fixed;
use crate::abi::{Answer, Name, Opaque, Out, Outcome, Required, Status, hsa, isa, require, visit};
use crate::runtime::Runtime;

pub const MAX_WORKGROUP: u32 = 1024;
pub const MAX_FBARRIERS: u32 = 32;
const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const SETTINGS: [Option<bool>; 3] = [None, Some(false), Some(true)];

/// The handle holds the processor's number in ELF files, and each setting.
pub fn handle(target: Target) -> u64 {
    let number = Processor::all().find(|(_, it)| *it == target.processor).map_or(0, |it| it.0);
    let [xnack, sramecc] = [target.xnack, target.sramecc].map(|it| it.map_or(0, |on| 1 + on as u8));
    Fixed::Isa.handle(u32::from_le_bytes([number, xnack, sramecc, 0]))
}

fn target(handle: u64) -> Outcome<Target> {
    let find = || {
        let [number, xnack, sramecc, 0] = Fixed::Isa.meaning(handle)?.to_le_bytes() else {
            return None;
        };
        let (_, processor) = Processor::all().find(|(known, _)| *known == number)?;
        let setting = |index: u8| SETTINGS.get(usize::from(index)).copied();
        Some(Target { processor, xnack: setting(xnack)?, sramecc: setting(sramecc)? })
    };
    find().ok_or(Status::INVALID_ISA)
}

pub fn wave_size(target: Target) -> u32 {
    if target.processor.gfx().is_some_and(|gfx| gfx.major >= 10) { 32 } else { 64 }
}

pub fn no_exception_policies(profile: u32, mask: Out<u16>) -> Outcome {
    mask.required()?.write(0);
    require(profile <= hsa::PROFILE_FULL, Status::INVALID_ARGUMENT)
}

fn describe(handle: u64, attribute: u32, value: Answer) -> Outcome {
    let (value, target) = (value.required()?, target(handle)?);
    let name = format!("{TRIPLE}{target}");
    match attribute {
        // Unlike other lengths, ROCR's counts the final zero, and its clients rely on that.
        isa::NAME_LENGTH => value.put(name.len() as u32 + 1),
        isa::NAME => value.put_string(&name),
        isa::CALL_CONVENTION_COUNT => value.put(1u32),
        isa::CALL_CONVENTION_INFO_WAVEFRONT_SIZE => value.put(64u32),
        isa::CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT => value.put(40u32),
        isa::MACHINE_MODELS => value.put([false, true]),
        isa::PROFILES => value.put([true, false]),
        isa::DEFAULT_FLOAT_ROUNDING_MODES | isa::BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => {
            value.put([false, false, true])
        }
        isa::FAST_F16_OPERATION => {
            value.put(target.processor.gfx().is_some_and(|it| it.major >= 8))
        }
        isa::WORKGROUP_MAX_DIM => value.put([MAX_WORKGROUP as u16; 3]),
        isa::WORKGROUP_MAX_SIZE => value.put(MAX_WORKGROUP),
        isa::GRID_MAX_DIM => value.put([u32::MAX; 3]),
        isa::GRID_MAX_SIZE => value.put(u64::MAX),
        isa::FBARRIER_MAX_SIZE => value.put(MAX_FBARRIERS),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_agent_iterate_isas(
        rt: &Runtime,
        agent: u64,
        callback: Option<extern "C" fn(u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        let (callback, device) = (callback.required()?, rt.agent(agent)?.device());
        visit(device, |device| callback(handle(Target::of(rt.info(device))), data))
    }

    fn hsa_isa_from_name(_rt: &Runtime, name: Name, isa: Out<u64>) -> Outcome {
        let (isa, name) = (isa.required()?, name.text(Status::INVALID_ISA_NAME)?);
        let has_settings = |it: &Target| {
            (it.xnack.is_none() || it.processor.has_xnack())
                && (it.sramecc.is_none() || it.processor.has_sramecc())
        };
        let target = name.strip_prefix(TRIPLE).and_then(Target::parse).filter(has_settings);
        isa.write(handle(target.ok_or(Status::INVALID_ISA_NAME)?));
        Ok(())
    }

    fn hsa_isa_get_info(
        _rt: &Runtime,
        isa: u64,
        attribute: u32,
        index: u32,
        value: Answer,
    ) -> Outcome {
        require(index == 0, Status::INVALID_INDEX)?;
        describe(isa, attribute, value)
    }

    fn hsa_isa_get_info_alt(_rt: &Runtime, isa: u64, attribute: u32, value: Answer) -> Outcome {
        describe(isa, attribute, value)
    }

    fn hsa_isa_get_exception_policies(
        _rt: &Runtime,
        isa: u64,
        profile: u32,
        mask: Out<u16>,
    ) -> Outcome {
        no_exception_policies(profile, mask)?;
        target(isa).map(drop)
    }

    fn hsa_isa_get_round_method(
        _rt: &Runtime,
        isa: u64,
        float: u32,
        flush: u32,
        method: Out<u32>,
    ) -> Outcome {
        let is_known = matches!(float, hsa::FP_TYPE_16 | hsa::FP_TYPE_32 | hsa::FP_TYPE_64)
            && matches!(flush, hsa::FLUSH_MODE_FTZ | hsa::FLUSH_MODE_NON_FTZ);
        method.filter(|_| is_known).required()?.write(hsa::ROUND_METHOD_SINGLE);
        target(isa).map(drop)
    }

    fn hsa_isa_compatible(_rt: &Runtime, code: u64, agent: u64, result: Out<bool>) -> Outcome {
        result.required()?.write(target(code)?.fit(target(agent)?).is_some());
        Ok(())
    }

    fn hsa_isa_iterate_wavefronts(
        _rt: &Runtime,
        isa: u64,
        callback: Option<extern "C" fn(u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        callback.required()?(Fixed::Wavefront.handle(wave_size(target(isa)?)), data).outcome()
    }

    fn hsa_wavefront_get_info(_rt: &Runtime, wave: u64, attribute: u32, value: Answer) -> Outcome {
        let (value, size) = (value.required()?, Fixed::Wavefront.meaning(wave));
        let size = size.filter(|size| matches!(size, 32 | 64)).ok_or(Status::INVALID_WAVEFRONT)?;
        require(attribute == hsa::WAVEFRONT_INFO_SIZE, Status::INVALID_ARGUMENT)?;
        value.put(size)
    }
);
