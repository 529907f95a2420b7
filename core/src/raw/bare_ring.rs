//! Rings that no device reads.

use super::{RawContext, RawSignal};
use crate::abi::AmdQueue;
use crate::queue::RingMemory;
use crate::{Context, Error, QueueOptions, Result};

/// An AQL ring whose user is its packet processor too, as with HSA's soft queues.
pub struct BareRing {
    memory: RingMemory,
    context: Context,
}

impl RawContext {
    /// A ring of `size` slots, whose `hsa_queue_t` has this `kind`, `features` and `doorbell`.
    pub fn bare_ring(
        &self,
        size: u32,
        kind: u32,
        features: u32,
        doorbell: RawSignal,
    ) -> Result<BareRing> {
        if !size.is_power_of_two() {
            return Err(Error::invalid(format_args!("{size} slots are not a power of two")));
        }
        let options =
            QueueOptions { slots: size.max(*QueueOptions::SLOTS.start()), ..Default::default() };
        let doorbell_signal = doorbell.handle();
        let describe = |rest| AmdQueue { size, kind, features, doorbell_signal, ..rest };
        let memory = RingMemory::aql(self.state(), self.home.index(), &options, describe)?;
        Ok(BareRing { memory, context: self.context().clone() })
    }
}

impl BareRing {
    /// The address of the `amd_queue_t`, which starts with an `hsa_queue_t`.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Lets the kernels of `device` write packets to it.
    pub fn allow_access(&self, device: usize) -> Result<()> {
        self.context.machine().device_info(device)?;
        self.context.state().check()?;
        self.memory.map_on(device)
    }
}
