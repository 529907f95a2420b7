//! Reserving addresses, and mapping memory at them.

use std::sync::Mutex;

use aqueduct_linux::platform::PAGE_BYTES;
use aqueduct_linux::raw::{MappedRange, Physical, Rights};
use aqueduct_linux::{Error, Location, Result};
use hashbrown::HashMap;

use super::Pool;
use crate::abi::{
    AccessDescription, Array, Out, Outcome, Required, Status, memory_type, permission, require,
};
use crate::runtime::{Runtime, lock};
use crate::topology::Agent;

/// Marks, beside its pool's flags in a tag, memory that was asked for as pinned. All of ours is.
const PINNED: u8 = 0x80;

/// The memory that the program holds, by its id, with the number of its references.
#[derive(Default)]
pub struct Handles(Mutex<HashMap<u64, (Physical, u32)>>);

impl Handles {
    fn get(&self, handle: u64) -> Outcome<Physical> {
        lock(&self.0).get(&handle).map(|(it, _)| it.clone()).ok_or(Status::INVALID_ALLOCATION)
    }

    fn retain(&self, physical: Physical) -> u64 {
        let id = physical.id();
        lock(&self.0).entry(id).or_insert((physical, 0)).1 += 1;
        id
    }
}

pub fn pool_of(physical: &Physical) -> Pool {
    let is_host = physical.location() == Location::Host;
    let owner = if is_host { Agent::Cpu } else { Agent::Gpu(physical.device()) };
    Pool { owner, flags: (physical.tag() & !PINNED).into() }
}

/// In these calls, a range that is not what it should be is a bad allocation.
fn of_range<T>(outcome: Result<T>) -> Outcome<T> {
    outcome.map_err(|error| match error {
        Error::Invalid(_) => Status::INVALID_ALLOCATION,
        error => error.into(),
    })
}

fn mapping(rt: &Runtime, address: u64) -> Outcome<MappedRange> {
    require(address != 0, Status::INVALID_ARGUMENT)?;
    rt.raw.find_mapped(address).ok_or(Status::INVALID_ALLOCATION)
}

fn set_access(rt: &Runtime, address: u64, bytes: u64, agent: u64, access: u32) -> Outcome {
    let rights = match access {
        permission::NONE => Rights::None,
        permission::RO => Rights::Read,
        permission::WO | permission::RW => Rights::ReadWrite,
        _ => return Err(Status::INVALID_ARGUMENT),
    };
    match rt.agent(agent)? {
        Agent::Gpu(device) => of_range(rt.raw.set_rights(address, bytes, device, rights)),
        Agent::Cpu => require(rights == Rights::None, Status::NOT_SUPPORTED),
    }
}

pub fn allow_access(rt: &Runtime, address: u64, agents: &[u64]) -> Outcome {
    let range = mapping(rt, address)?.range;
    let allow = |agent| set_access(rt, range.start, range.end - range.start, agent, permission::RW);
    agents.iter().copied().try_for_each(allow)
}

/// The address that the program would like is only a wish, which we pass over.
fn reserve(rt: &Runtime, address: Out<u64>, bytes: u64, align: u64) -> Outcome {
    address.required()?.write(rt.raw.reserve(bytes, if align == 0 { PAGE_BYTES } else { align })?);
    Ok(())
}

export!(
    fn hsa_amd_vmem_address_reserve(
        rt: &Runtime,
        address: Out<u64>,
        bytes: u64,
        _wish: u64,
        _flags: u64,
    ) -> Outcome {
        reserve(rt, address, bytes, 0)
    }

    fn hsa_amd_vmem_address_reserve_align(
        rt: &Runtime,
        address: Out<u64>,
        bytes: u64,
        _wish: u64,
        align: u64,
        _flags: u64,
    ) -> Outcome {
        reserve(rt, address, bytes, align)
    }

    fn hsa_amd_vmem_address_free(rt: &Runtime, address: u64, bytes: u64) -> Outcome {
        require(address != 0 && bytes > 0, Status::INVALID_ARGUMENT)?;
        require(of_range(rt.raw.unreserve(address, bytes))?, Status::RESOURCE_FREE)
    }

    fn hsa_amd_vmem_handle_create(
        rt: &Runtime,
        pool: u64,
        bytes: u64,
        kind: u32,
        _flags: u64,
        handle: Out<u64>,
    ) -> Outcome {
        let (handle, pool) = (handle.required()?, Pool::find(rt, pool).required()?);
        require(kind <= memory_type::PINNED, Status::INVALID_ARGUMENT)?;
        let tag = pool.tag() | if kind == memory_type::PINNED { PINNED } else { 0 };
        handle.write(rt.memory.handles.retain(rt.raw.physical(pool.request(rt, bytes)?, tag)?));
        Ok(())
    }

    fn hsa_amd_vmem_handle_release(rt: &Runtime, handle: u64) -> Outcome {
        let mut handles = lock(&rt.memory.handles.0);
        let (_, references) = handles.get_mut(&handle).ok_or(Status::INVALID_ALLOCATION)?;
        *references -= 1;
        if *references == 0 {
            handles.remove(&handle);
        }
        Ok(())
    }

    fn hsa_amd_vmem_retain_alloc_handle(rt: &Runtime, handle: Out<u64>, address: u64) -> Outcome {
        handle.required()?.write(rt.memory.handles.retain(mapping(rt, address)?.physical));
        Ok(())
    }

    fn hsa_amd_vmem_get_alloc_properties_from_handle(
        rt: &Runtime,
        handle: u64,
        pool: Out<u64>,
        kind: Out<u32>,
    ) -> Outcome {
        let (pool, kind) = (pool.required()?, kind.required()?);
        let physical = rt.memory.handles.get(handle)?;
        pool.write(pool_of(&physical).handle());
        kind.write(if physical.tag() & PINNED != 0 {
            memory_type::PINNED
        } else {
            memory_type::NONE
        });
        Ok(())
    }

    fn hsa_amd_vmem_map(
        rt: &Runtime,
        address: u64,
        bytes: u64,
        offset: u64,
        handle: u64,
        _flags: u64,
    ) -> Outcome {
        require(offset == 0, Status::NOT_SUPPORTED)?;
        let physical = rt.memory.handles.get(handle).ok().required()?;
        Ok(rt.raw.map(address, bytes, &physical)?)
    }

    fn hsa_amd_vmem_unmap(rt: &Runtime, address: u64, bytes: u64) -> Outcome {
        require(address != 0 && bytes > 0, Status::INVALID_ARGUMENT)?;
        of_range(rt.raw.unmap(address, bytes))
    }

    fn hsa_amd_vmem_set_access(
        rt: &Runtime,
        address: u64,
        bytes: u64,
        list: Array<AccessDescription>,
        count: usize,
    ) -> Outcome {
        require(address != 0 && bytes > 0 && count > 0, Status::INVALID_ARGUMENT)?;
        let mut list = list.slice(count)?.iter();
        list.try_for_each(|it| set_access(rt, address, bytes, it.agent_handle, it.permissions))
    }

    fn hsa_amd_vmem_get_access(
        rt: &Runtime,
        address: u64,
        access: Out<u32>,
        agent: u64,
    ) -> Outcome {
        let (access, agent, mapped) = (access.required()?, rt.agent(agent)?, mapping(rt, address)?);
        access.write(match agent.device().map_or(Rights::None, |device| mapped.rights(device)) {
            Rights::None => permission::NONE,
            Rights::Read => permission::RO,
            Rights::ReadWrite => permission::RW,
        });
        Ok(())
    }
);
