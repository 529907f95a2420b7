//! Memory pools, which HSA's own functions call regions.

use aqueduct_linux::Location;
use aqueduct_linux::platform::{BlockFlags, BlockRequest, Link, LinkKind, Node, PAGE_BYTES};

use crate::abi::{
    Answer, LinkInfo, Opaque, Out, Outcome, Required, Status, agent_pool, amd, amd_region, pool,
    pool_access, pool_flag, region, require, visit,
};
use crate::runtime::Runtime;
use crate::topology::{Agent, Fixed, host_memory_bytes};

/// A GPU covers this much with one entry of its page tables.
const HUGE_PAGE_BYTES: u64 = 2 << 20;

const KERNARG: u32 = pool_flag::KERNARG_INIT | pool_flag::FINE_GRAINED;
/// The flags of the pool that stands for a GPU's LDS.
const GROUP: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pool {
    pub owner: Agent,
    /// Its global flags, which tell it from its owner's others. Allocations are tagged with them.
    pub flags: u32,
}

impl Pool {
    pub const HOST_COARSE: Self = Self { owner: Agent::Cpu, flags: pool_flag::COARSE_GRAINED };

    /// In ROCR's order, since clients take the first or the last that suits them.
    #[inline]
    fn of(owner: Agent) -> impl Iterator<Item = Self> {
        use pool_flag::*;
        let all = match owner {
            Agent::Cpu => [FINE_GRAINED, EXTENDED_SCOPE_FINE_GRAINED, KERNARG, COARSE_GRAINED],
            Agent::Gpu(_) => [COARSE_GRAINED, EXTENDED_SCOPE_FINE_GRAINED, FINE_GRAINED, GROUP],
        };
        all.into_iter().map(move |flags| Self { owner, flags })
    }

    /// Over PCIe, device memory is fine-grained only for a program that flushes the GPU's host data
    /// path itself. As with ROCR, it has to ask.
    fn is_offered(&self, rt: &Runtime) -> bool {
        let (Agent::Gpu(device), pool_flag::FINE_GRAINED) = (self.owner, self.flags) else {
            return true;
        };
        let info = rt.info(device);
        info.software
            || info.links.iter().any(|link| link.kind == LinkKind::Xgmi)
            || std::env::var_os("HSA_FORCE_FINE_GRAIN_PCIE").is_some_and(|value| value == "1")
    }

    pub fn handle(self) -> u64 {
        Fixed::Pool.handle(self.owner.number() << 8 | self.flags)
    }

    #[inline]
    pub fn find(rt: &Runtime, handle: u64) -> Option<Self> {
        let meaning = Fixed::Pool.meaning(handle)?;
        Self::of(rt.topology.numbered(meaning >> 8)?).find(|pool| pool.flags == meaning & 0xff)
    }

    #[inline]
    pub fn tag(self) -> u8 {
        self.flags as u8
    }

    /// What to ask the core for.
    #[inline]
    pub fn request(self, rt: &Runtime, bytes: u64) -> Outcome<BlockRequest> {
        require(self.flags != GROUP && bytes <= self.bytes(rt), Status::INVALID_ALLOCATION)?;
        let (device, location) = match self.owner {
            Agent::Cpu => (rt.topology.home(), Location::Host),
            Agent::Gpu(it) if rt.info(it).memory_is_visible => (it, Location::VisibleDevice),
            Agent::Gpu(it) => (it, Location::Device),
        };
        let flags = match self.flags {
            KERNARG | pool_flag::EXTENDED_SCOPE_FINE_GRAINED => BlockFlags::UNCACHED,
            pool_flag::FINE_GRAINED if location != Location::Host => BlockFlags::COHERENT,
            _ => BlockFlags::empty(),
        };
        Ok(BlockRequest { device, bytes, location, flags })
    }

    #[inline]
    fn bytes(self, rt: &Runtime) -> u64 {
        match self.owner {
            Agent::Cpu => *rt.memory.host_bytes.get_or_init(host_memory_bytes),
            Agent::Gpu(device) if self.flags == GROUP => rt.info(device).lds_bytes.into(),
            Agent::Gpu(device) => rt.info(device).memory_bytes,
        }
    }

    /// `number`, unless nothing can be allocated here.
    fn if_global(self, number: u64) -> u64 {
        if self.flags == GROUP { 0 } else { number }
    }

    /// The way from another agent to the pool, if it has one.
    pub fn link_from(self, rt: &Runtime, agent: Agent) -> Option<&Link> {
        let link = match (agent, self.owner) {
            (Agent::Gpu(from), Agent::Gpu(to)) => rt.info(from).link_to(Node::Device(to)),
            (Agent::Gpu(from), Agent::Cpu) => rt.info(from).link_to(Node::Host),
            (Agent::Cpu, Agent::Gpu(to)) if rt.info(to).memory_is_visible => {
                rt.info(to).link_to(Node::Host)
            }
            (Agent::Cpu, _) => None,
        };
        link.filter(|_| agent != self.owner && self.flags != GROUP)
    }

    /// The attributes that pools and regions share, under the same numbers.
    fn describe(self, rt: &Runtime, attribute: u32, value: Answer) -> Outcome {
        match attribute {
            pool::SEGMENT if self.flags == GROUP => value.put(amd::SEGMENT_GROUP),
            pool::SEGMENT => value.put(amd::SEGMENT_GLOBAL),
            pool::GLOBAL_FLAGS => value.put(self.flags),
            pool::SIZE => value.put(self.bytes(rt)),
            pool::RUNTIME_ALLOC_ALLOWED => value.put(self.flags != GROUP),
            pool::RUNTIME_ALLOC_GRANULE | pool::RUNTIME_ALLOC_ALIGNMENT => {
                value.put(self.if_global(PAGE_BYTES))
            }
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
}

fn link_info(link: &Link, from: Agent) -> LinkInfo {
    // The driver's weights, by which HIP finds the nearest CPU.
    let (link_type, weight) = match link.kind {
        LinkKind::Xgmi => (amd::LINK_INFO_TYPE_XGMI, 15),
        _ => (amd::LINK_INFO_TYPE_PCIE, 20),
    };
    LinkInfo {
        max_bandwidth: link.bandwidth_mb_s,
        atomic_support_32bit: link.atomics,
        atomic_support_64bit: link.atomics,
        // The link is the GPU's. Over PCIe the CPU's caches know nothing of device memory.
        coherent_support: link.coherent && (from != Agent::Cpu || link.kind != LinkKind::Pcie),
        link_type,
        numa_distance: weight * link.hops,
        ..LinkInfo::default()
    }
}

type Visitor = Option<extern "C" fn(u64, Opaque) -> Status>;

export!(
    fn hsa_amd_agent_iterate_memory_pools(
        rt: &Runtime,
        agent: u64,
        callback: Visitor,
        data: Opaque,
    ) -> Outcome {
        let callback = callback.required()?;
        visit(Pool::of(rt.agent(agent)?).filter(|it| it.is_offered(rt)), |pool| {
            callback(pool.handle(), data)
        })
    }

    /// An agent's regions are all that it can use, so a GPU's include the host's.
    fn hsa_agent_iterate_regions(
        rt: &Runtime,
        agent: u64,
        callback: Visitor,
        data: Opaque,
    ) -> Outcome {
        let (callback, agent) = (callback.required()?, rt.agent(agent)?);
        let owners = agent.device().map(Agent::Gpu).into_iter().chain([Agent::Cpu]);
        visit(owners.flat_map(Pool::of).filter(|it| it.is_offered(rt)), |pool| {
            callback(pool.handle(), data)
        })
    }

    fn hsa_amd_memory_pool_get_info(
        rt: &Runtime,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let (value, it) = (value.required()?, Pool::find(rt, handle));
        let it = it.ok_or(Status::INVALID_MEMORY_POOL)?;
        match (attribute, it.owner) {
            (pool::ACCESSIBLE_BY_ALL, owner) => value.put(owner == Agent::Cpu),
            (pool::ALLOC_MAX_SIZE, _) => value.put(it.if_global(it.bytes(rt))),
            (pool::LOCATION, Agent::Cpu) => value.put(amd::MEMORY_POOL_LOCATION_CPU),
            (pool::LOCATION, _) if it.flags != GROUP => value.put(amd::MEMORY_POOL_LOCATION_GPU),
            (pool::RUNTIME_ALLOC_REC_GRANULE, Agent::Cpu) => value.put(PAGE_BYTES),
            (pool::RUNTIME_ALLOC_REC_GRANULE, _) => value.put(it.if_global(HUGE_PAGE_BYTES)),
            _ => it.describe(rt, attribute, value),
        }
    }

    fn hsa_region_get_info(rt: &Runtime, handle: u64, attribute: u32, value: Answer) -> Outcome {
        let (value, it) = (value.required()?, Pool::find(rt, handle));
        let it = it.ok_or(Status::INVALID_REGION)?;
        let detail = |number: u32| value.put(it.if_global(number.into()) as u32);
        match (attribute, it.owner) {
            (region::ALLOC_MAX_SIZE, _) => value.put(it.if_global(it.bytes(rt))),
            (amd_region::HOST_ACCESSIBLE, owner) => value.put(owner == Agent::Cpu),
            (amd_region::BASE, Agent::Gpu(device)) if it.flags == GROUP => {
                value.put(rt.info(device).group_aperture)
            }
            (amd_region::BASE, _) => value.put(0u64),
            (amd_region::BUS_WIDTH, owner) => detail(rt.details(owner)?.memory_bits),
            (amd_region::MAX_CLOCK_FREQUENCY, owner) => detail(rt.details(owner)?.memory_clock_mhz),
            _ => it.describe(rt, attribute, value),
        }
    }

    fn hsa_amd_agent_memory_pool_get_info(
        rt: &Runtime,
        agent: u64,
        handle: u64,
        attribute: u32,
        value: Answer,
    ) -> Outcome {
        let (value, agent) = (value.required()?, rt.agent(agent)?);
        let it = Pool::find(rt, handle).ok_or(Status::INVALID_MEMORY_POOL)?;
        let link = it.link_from(rt, agent);
        match attribute {
            agent_pool::ACCESS if agent == it.owner => value.put(pool_access::ALLOWED_BY_DEFAULT),
            agent_pool::ACCESS if link.is_some() => value.put(pool_access::DISALLOWED_BY_DEFAULT),
            agent_pool::ACCESS => value.put(pool_access::NEVER_ALLOWED),
            // The caller makes room for one description a hop, and a whole path has only one.
            agent_pool::NUM_LINK_HOPS => value.put(u32::from(link.is_some())),
            agent_pool::LINK_INFO => link.map_or(Ok(()), |link| value.put(link_info(link, agent))),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_amd_memory_pool_can_migrate(
        rt: &Runtime,
        source: u64,
        target: u64,
        result: Out<bool>,
    ) -> Outcome {
        result.required()?.write(false);
        let exist = [source, target].iter().all(|pool| Pool::find(rt, *pool).is_some());
        require(exist, Status::INVALID_MEMORY_POOL)
    }
);
