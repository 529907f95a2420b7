//! Saying what an address is.

use aqueduct_linux::{Location, Role};

use crate::abi::{Answer, Array, Out, Outcome, PointerInfo, Status, hsa, pool_flag, require};
use crate::runtime::Runtime;
use crate::topology::Agent;

/// The description, and a mask of the GPUs that reach the memory.
#[inline]
fn describe(rt: &Runtime, address: u64) -> Option<(PointerInfo, u64)> {
    let Some(found) = rt.raw.context().find(address) else { return describe_foreign(rt, address) };
    let global_flags = match found.role {
        Role::Raw { tag } => tag.into(),
        Role::Code => pool_flag::COARSE_GRAINED,
        _ => pool_flag::FINE_GRAINED | pool_flag::KERNARG_INIT,
    };
    let owner =
        if found.location == Location::Host { Agent::Cpu } else { Agent::Gpu(found.device) };
    let info = PointerInfo {
        size: 0,
        kind: hsa::EXT_POINTER_TYPE_HSA,
        agent_base: found.address,
        host_base: if found.location == Location::Device { 0 } else { found.address },
        bytes: found.bytes,
        user_data: rt.memory.notes.user_data(found.address),
        owner: owner.handle(),
        global_flags,
    };
    Some((info, found.devices))
}

fn describe_foreign(rt: &Runtime, address: u64) -> Option<(PointerInfo, u64)> {
    if let Some(locked) = rt.raw.find_locked(address) {
        let info = PointerInfo {
            kind: hsa::EXT_POINTER_TYPE_LOCKED,
            agent_base: locked.address,
            host_base: locked.host,
            bytes: locked.bytes,
            owner: Agent::Cpu.handle(),
            global_flags: locked.tag.into(),
            ..PointerInfo::default()
        };
        return Some((info, locked.devices));
    }
    let mapped = rt.raw.find_mapped(address)?;
    let pool = super::virtual_memory::pool_of(&mapped.physical);
    let info = PointerInfo {
        kind: hsa::EXT_POINTER_TYPE_HSA,
        agent_base: mapped.range.start,
        bytes: mapped.range.end - mapped.range.start,
        owner: pool.owner.handle(),
        global_flags: pool.flags,
        ..PointerInfo::default()
    };
    Some((info, mapped.devices))
}

export!(
    fn hsa_amd_pointer_info(
        rt: &Runtime,
        address: u64,
        answer: Answer,
        allocate: Option<extern "C" fn(usize) -> Array<'static, u64>>,
        count: Out<u32>,
        accessible: Out<Array<'static, u64>>,
    ) -> Outcome {
        let size = answer.first_word()?.min(size_of::<PointerInfo>() as u32);
        require(address != 0 && size > 0, Status::INVALID_ARGUMENT)?;
        let found = describe(rt, address);
        let (info, devices) = found.unwrap_or_default();
        answer.put_start(PointerInfo { size, ..info }, size as usize)?;
        if let (Some(_), Some(allocate), Some(count), Some(accessible)) =
            (found, allocate, count, accessible)
        {
            let gpus = rt.topology.gpus().filter(|device| devices >> device & 1 != 0);
            let len = *count.write(gpus.clone().count() as u32) as usize;
            let list = *accessible.write(allocate(len.max(1) * size_of::<u64>()));
            require(!list.is_null(), Status::OUT_OF_RESOURCES)?;
            gpus.enumerate().for_each(|(index, gpu)| list.set(index, Agent::Gpu(gpu).handle()));
        }
        Ok(())
    }
);
