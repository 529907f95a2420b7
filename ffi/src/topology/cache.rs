//! An agent's data caches, one for each level.

use super::Fixed;
use crate::abi::{Answer, Opaque, Outcome, Required, Status, cache, visit};
use crate::runtime::Runtime;

export!(
    fn hsa_agent_iterate_caches(
        rt: &Runtime,
        agent: u64,
        callback: Option<extern "C" fn(u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        let (agent, callback) = (rt.agent(agent)?, callback.required()?);
        let levels = (0..).zip(rt.details(agent)?.cache_bytes).filter(|(_, bytes)| *bytes > 0);
        visit(levels, |(index, _)| callback(Fixed::Cache.handle(agent.number() << 2 | index), data))
    }

    fn hsa_cache_get_info(rt: &Runtime, handle: u64, attribute: u32, value: Answer) -> Outcome {
        let meaning = Fixed::Cache.meaning(handle).ok_or(Status::INVALID_CACHE)?;
        let agent = rt.topology.numbered(meaning >> 2).ok_or(Status::INVALID_CACHE)?;
        let (level, owner) = (meaning % 4 + 1, agent.device().map(|device| rt.info(device).gfx));
        let owner = owner.map_or_else(|| rt.topology.cpu().name.clone(), |gfx| gfx.to_string());
        let name = format!("{owner} L{level}");
        match attribute {
            cache::NAME_LENGTH => value.put(name.len() as u32),
            cache::NAME => value.put_string(&name),
            cache::LEVEL => value.put(level as u8),
            cache::SIZE => value.put(rt.details(agent)?.cache_bytes[level as usize - 1]),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
);
