//! `hsa_amd_queue_create`, which takes all of a queue's settings at once.
//!
//! It is newer than ROCR 6.3.3. Its layout and rules are those of `hsa_ext_amd.h`, interface 1.31.

use super::{Callback, Request, to_priority};
use crate::abi::{Array, Opaque, Outcome, Status, require};
use crate::runtime::Runtime;

const VERSION: u16 = 1;
const RING_IN_DEVICE_MEMORY: u16 = 1;
const COMPUTE_ENGINE: u8 = 0;
const LAST_ENGINE: u8 = 2;

/// `hsa_amd_queue_create_desc_t`, with the compute arm of its union.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description<'a> {
    version: u16,
    flags: u16,
    engine: u8,
    reserved_header: [u8; 3],
    ring_bytes: u32,
    priority: u32,
    callback: Option<Callback>,
    data: Opaque,
    queue: u64,
    cu_mask: Array<'a, u32>,
    kind: u32,
    /// Only a hint: scratch grows when a dispatch needs it.
    _private_bytes: u32,
    cu_mask_bits: u32,
    /// The rest of the union, the traffic class, and room for later versions.
    reserved: [u32; 9],
}

const _: () = assert!(size_of::<Description>() == 96);

impl Description<'_> {
    fn create(&self, rt: &Runtime, agent: u64) -> Outcome<u64> {
        let is_known = self.version == VERSION && self.engine <= LAST_ENGINE;
        let is_clear = self.reserved_header == [0; 3] && self.reserved == [0; 9];
        require(is_known && is_clear, Status::INVALID_ARGUMENT)?;
        // The other flag moves the `amd_queue_t` itself, which the driver pins in host memory.
        let is_offered = self.engine == COMPUTE_ENGINE && self.flags & !RING_IN_DEVICE_MEMORY == 0;
        require(is_offered, Status::INVALID_QUEUE_CREATION)?;
        let packet_bytes = aqueduct_linux::abi::PACKET_BYTES as u32;
        require(self.ring_bytes.is_multiple_of(packet_bytes), Status::INVALID_ARGUMENT)?;

        let address = rt.create_queue(Request {
            agent,
            size: self.ring_bytes / packet_bytes,
            kind: self.kind,
            priority: to_priority(self.priority)?,
            ring_in_device_memory: self.flags != 0,
            callback: self.callback.zip(Some(self.data)),
        })?;
        if self.cu_mask_bits > 0 {
            let masked = rt.set_cu_mask(address, self.cu_mask_bits, self.cu_mask);
            masked.inspect_err(|_| _ = rt.queues.destroy(address))?;
        }
        Ok(address)
    }
}

export!(
    /// Makes each queue that it can, and returns the first failure.
    fn hsa_amd_queue_create(
        rt: &Runtime,
        agent: u64,
        descriptions: Array<Description>,
        count: u32,
    ) -> Outcome {
        rt.agent(agent)?;
        require(count > 0, Status::INVALID_ARGUMENT)?;
        let mut outcome = Ok(());
        for index in 0..count as usize {
            let description = descriptions.slice(count)?[index];
            let created = description.create(rt, agent);
            descriptions.set(index, Description { queue: created.unwrap_or(0), ..description });
            outcome = outcome.and(created.map(drop));
        }
        outcome
    }
);
