//! Address spaces and queues, as the core sees them.

use alloc::boxed::Box;
use core::ops::Range;
use core::ptr::NonNull;

use aqueduct_core::Result;
use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{
    AddressSpace, Block, BlockFlags, BlockRequest, Event, EventSet, FaultReport, HardwareQueue,
    Priority, QueueRequest,
};

use super::Hardware;
use super::events::{Events, Interrupts};
use super::foreign::{self, Addresses};
use crate::device::{Device, Mapping, Progress, Queue, Space, SpaceSetup};
use crate::sync::relax;

pub struct SoftSpace {
    space: Space,
    events: Shared<Events>,
    hardware: Shared<Hardware>,
    addresses: Addresses,
}

impl SoftSpace {
    pub(super) fn new(device: &Device, hardware: Shared<Hardware>) -> Result<Self> {
        let events = heap::shared(Events::new(device.scheduler.clone()))?;
        let setup = SpaceSetup {
            gpus: hardware.chips.len(),
            demands_invalidation: true,
            shares_lds: false,
        };
        let space = device.space(setup, heap::boxed(Interrupts(events.clone()))?)?;
        // SAFETY: the mailbox is atomic, and the space's own driver keeps it alive.
        unsafe { space.map(events.mailbox()) }?;
        Ok(Self { space, events, hardware, addresses: Addresses::default() })
    }
}

// SAFETY: each block is an allocation of its own, which the device reaches only through its
// mapping, with atomic instructions where it matters. `unmap` waits until the device has let go.
unsafe impl AddressSpace for SoftSpace {
    fn shares_blocks(&self) -> bool {
        false
    }

    fn allocate(&self, request: &BlockRequest) -> Result<Block> {
        self.space.check_gpu(request.device)?;
        let (block, host) = self.hardware.memory.allocate(request)?;
        let mapping = Mapping {
            address: block.address,
            bytes: block.bytes,
            host,
            writable: !request.flags.contains(BlockFlags::READ_ONLY),
            executable: request.flags.contains(BlockFlags::EXECUTABLE),
            gpus: 1 << request.device,
        };
        // SAFETY: the memory is freed only after it has been unmapped, or if it never was mapped.
        unsafe {
            self.space.map(mapping).inspect_err(|_| self.hardware.memory.free(&block, host))
        }?;
        Ok(block)
    }

    fn map(&self, block: &Block, device: usize) -> Result<()> {
        self.space.share(block.address, device)
    }

    unsafe fn free(&self, block: &Block) {
        if block.handle != foreign::RESERVED
            && let Some(mapping) = self.space.unmap(block.address)
            && block.handle != foreign::BORROWED
        {
            // SAFETY: the caller is done with the block, and so is the device.
            unsafe { self.hardware.memory.free(block, mapping.host) };
        }
    }

    unsafe fn register(&self, device: usize, host: NonNull<u8>, bytes: u64) -> Result<Block> {
        // SAFETY: the caller keeps the memory valid.
        unsafe { self.addresses.register(&self.space, device, host, bytes) }
    }

    fn reserve(&self, bytes: u64) -> Result<Block> {
        self.addresses.reserve(bytes)
    }

    unsafe fn alias(
        &self,
        block: &Block,
        range: Range<u64>,
        writable: bool,
        device: usize,
    ) -> Result<Block> {
        // SAFETY: the caller keeps the block.
        unsafe { foreign::alias(&self.space, block, range, writable, device) }
    }

    fn available_bytes(&self, device: usize) -> Result<u64> {
        self.space.check_gpu(device).map(|()| self.hardware.memory.available_bytes(device))
    }

    unsafe fn create_queue(&self, request: &QueueRequest) -> Result<Box<dyn HardwareQueue>> {
        Ok(heap::boxed(self.space.attach_request(*self.hardware.chip(request.device)?, request)?)?)
    }

    fn create_event(&self) -> Result<Event> {
        self.events.create()
    }

    fn raise(&self, events: EventSet) {
        self.events.raise(events.0.into());
    }

    fn sleep(
        &self,
        events: EventSet,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        self.events.sleep(events, deadline_ns, still_waiting);
        Ok(())
    }

    fn relax(&self, round: u32) {
        if self.space.scheduler().help() != Progress::Worked {
            relax(round);
        }
    }

    fn fault(&self) -> Option<FaultReport> {
        self.events.fault().cloned()
    }
}

impl HardwareQueue for Queue {
    fn ring(&self, value: u64) {
        self.ring(value);
    }

    fn set_priority(&self, priority: Priority) -> Result<()> {
        self.set_priority(priority);
        Ok(())
    }

    fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        self.set_cu_mask(mask)
    }

    fn stop(&self) {
        self.stop();
    }
}
