//! Allocating, freeing and locking memory.

mod copy;
mod notes;
mod pointer;
mod pool;
mod virtual_memory;

use std::ptr::NonNull;
use std::sync::OnceLock;

use aqueduct_linux::Location;
use aqueduct_linux::platform::BlockFlags;
pub use pool::Pool;

use crate::abi::{Array, Out, Outcome, Required, Status, amd, permission, require};
use crate::runtime::Runtime;
use crate::topology::Agent;

#[derive(Default)]
pub struct Tables {
    host_bytes: OnceLock<u64>,
    notes: notes::Notes,
    handles: virtual_memory::Handles,
    pub copiers: copy::Copiers,
}

#[inline]
fn allocate(rt: &Runtime, pool: Pool, bytes: u64, flags: u32) -> Outcome<u64> {
    require(flags & amd::MEMORY_POOL_CONTIGUOUS_FLAG == 0, Status::NOT_SUPPORTED)?;
    let mut request = pool.request(rt, bytes)?;
    // Newer firmware fetches kernel arguments with this right, and clients put them in any pool.
    request.flags |= BlockFlags::EXECUTABLE;
    Ok(rt.raw.allocate(request, pool.tag())?)
}

#[inline]
fn free(rt: &Runtime, address: u64) -> Outcome {
    rt.memory.notes.before_free(address);
    // SAFETY: freeing is the program's promise that it is done with the memory.
    require(address == 0 || unsafe { rt.raw.free(address) }, Status::INVALID_ALLOCATION)
}

fn lock(
    rt: &Runtime,
    (host, bytes): (Option<NonNull<u8>>, u64),
    (agents, count): (Array<u64>, i32),
    pool: Pool,
    address: Out<u64>,
) -> Outcome {
    let (host, address) = (host.required()?, address.required()?.write(0));
    require(bytes > 0 && agents.is_null() == (count == 0), Status::INVALID_ARGUMENT)?;
    let devices = match agents.slice(count)? {
        [] => rt.topology.gpus().collect(),
        agents => rt.gpus_among(agents)?,
    };
    let own = host.addr().get() as u64;
    let is_ours = rt.raw.context().find(own).is_some_and(|it| bytes <= it.end() - own);
    *address = if is_ours || devices.is_empty() {
        devices.iter().try_for_each(|device| rt.raw.allow_access(own, *device))?;
        own
    } else {
        // SAFETY: the program keeps the memory until it unlocks it.
        unsafe { rt.raw.lock(host, bytes, &devices, pool.tag()) }?
    };
    Ok(())
}

export!(
    fn hsa_amd_memory_pool_allocate(
        rt: &Runtime,
        pool: u64,
        bytes: u64,
        flags: u32,
        address: Out<u64>,
    ) -> Outcome {
        let address = address.filter(|_| bytes > 0).required()?;
        let pool = Pool::find(rt, pool).ok_or(Status::INVALID_MEMORY_POOL)?;
        address.write(allocate(rt, pool, bytes, flags)?);
        Ok(())
    }

    /// Unlike a pool's, the host memory of a region is for every GPU from the start.
    fn hsa_memory_allocate(rt: &Runtime, region: u64, bytes: u64, address: Out<u64>) -> Outcome {
        let address = address.filter(|_| bytes > 0).required()?;
        let pool = Pool::find(rt, region).ok_or(Status::INVALID_REGION)?;
        let new = allocate(rt, pool, bytes, 0)?;
        let mut others = rt.topology.gpus().filter(|_| pool.owner == Agent::Cpu);
        let shared = others.try_for_each(|device| rt.raw.allow_access(new, device));
        address.write(shared.inspect_err(|_| _ = free(rt, new)).map(|()| new)?);
        Ok(())
    }

    fn hsa_amd_memory_pool_free(rt: &Runtime, address: u64) -> Outcome {
        free(rt, address)
    }

    fn hsa_memory_free(rt: &Runtime, address: u64) -> Outcome {
        free(rt, address)
    }

    /// Access only ever widens: an agent that is left out keeps what it had.
    fn hsa_amd_agents_allow_access(
        rt: &Runtime,
        count: u32,
        agents: Array<u64>,
        flags: Array<u32>,
        address: u64,
    ) -> Outcome {
        require(count > 0 && flags.is_null() && address != 0, Status::INVALID_ARGUMENT)?;
        let (agents, found) = (agents.slice(count)?, rt.raw.context().find(address));
        let devices = rt.gpus_among(agents)?;
        let Some(found) = found else { return virtual_memory::allow_access(rt, address, agents) };
        let asks_for_cpu = devices.len() < agents.len();
        require(!asks_for_cpu || found.location != Location::Device, Status::INVALID_AGENT)?;
        Ok(devices.into_iter().try_for_each(|device| rt.raw.allow_access(address, device))?)
    }

    fn hsa_amd_memory_lock(
        rt: &Runtime,
        host: Option<NonNull<u8>>,
        bytes: u64,
        agents: Array<u64>,
        count: i32,
        address: Out<u64>,
    ) -> Outcome {
        lock(rt, (host, bytes), (agents, count), Pool::HOST_COARSE, address)
    }

    fn hsa_amd_memory_lock_to_pool(
        rt: &Runtime,
        host: Option<NonNull<u8>>,
        bytes: u64,
        agents: Array<u64>,
        count: i32,
        pool: u64,
        flags: u32,
        address: Out<u64>,
    ) -> Outcome {
        require(flags == 0, Status::INVALID_ARGUMENT)?;
        let pool = Pool::find(rt, pool).filter(|pool| pool.owner == Agent::Cpu);
        lock(rt, (host, bytes), (agents, count), pool.ok_or(Status::INVALID_MEMORY_POOL)?, address)
    }

    /// HSA names no error for memory that is not locked, and a lock for no GPU leaves no trace.
    fn hsa_amd_memory_unlock(rt: &Runtime, host: u64) -> Outcome {
        rt.raw.unlock(host);
        Ok(())
    }

    /// A hint, which only agents of the full profile could use.
    fn hsa_memory_register(_rt: &Runtime, address: u64, bytes: u64) -> Outcome {
        require(address == 0 || bytes > 0, Status::INVALID_ARGUMENT)
    }

    fn hsa_memory_deregister(_rt: &Runtime, _address: u64, _bytes: u64) -> Outcome {
        Ok(())
    }

    fn hsa_memory_assign_agent(rt: &Runtime, address: u64, agent: u64, access: u32) -> Outcome {
        let is_known = (permission::RO..=permission::RW).contains(&access);
        require(address != 0 && is_known, Status::INVALID_ARGUMENT)?;
        let device = rt.agent(agent)?.device().filter(|_| rt.raw.context().find(address).is_some());
        Ok(device.map_or(Ok(()), |device| rt.raw.allow_access(address, device))?)
    }
);
