//! An address space, on a context of the driver.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use aqueduct_core::platform::{
    AddressSpace, Block, BlockRequest, Event, EventSet, FaultReport, HardwareQueue, Location,
    QueueRequest,
};
use aqueduct_core::{Error, Result, heap};
use nix::errno::Errno;

use super::context::Context;
use super::driver::Lease;
use super::file::has_errno;
use super::foreign::Foreign;
use super::health::{self, Health};
use super::memory::Allocation;
use super::queue::Queue;
use super::uapi::{AvailableMemory, WaitEvents};
use super::{clock, inherited, lock};

pub struct Space {
    /// By address. They come first so that they are gone before the lease lets another user in.
    blocks: Mutex<HashMap<u64, Allocation>>,
    foreign: Mutex<Foreign>,
    events_made: Mutex<usize>,
    health: Arc<Health>,
    lease: Arc<Lease>,
}

impl Space {
    pub fn new(lease: Arc<Lease>) -> Result<Self> {
        let health = Arc::new(Health::new()?);
        let (blocks, foreign, events_made) = Default::default();
        Ok(Self { blocks, foreign, events_made, health, lease })
    }

    /// The context, unless it is the parent's.
    fn context(&self) -> Result<&Context> {
        if self.health.is_inherited() { Err(inherited()) } else { Ok(&self.lease.context) }
    }

    fn blocks(&self) -> Result<MutexGuard<'_, HashMap<u64, Allocation>>> {
        self.context().map(|_| lock(&self.blocks))
    }
}

// SAFETY: each block is a region of its own, which stays mapped until the block is freed, and
// the driver flushes the GPUs' TLBs before an unmapping returns.
unsafe impl AddressSpace for Space {
    fn shares_blocks(&self) -> bool {
        true
    }

    fn allocate(&self, request: &BlockRequest) -> Result<Block> {
        let &BlockRequest { device, bytes, location, flags } = request;
        let allocation = self.context()?.attach(device)?.allocate(bytes, location, flags)?;
        let block = Block {
            address: allocation.region().address(),
            bytes,
            host: allocation.region().host(),
            // Only recent kernels clear device memory.
            zeroed: location == Location::Host,
            handle: allocation.handle(),
        };
        let mut blocks = self.blocks()?;
        blocks.try_reserve(1)?;
        blocks.insert(block.address, allocation);
        Ok(block)
    }

    fn map(&self, block: &Block, device: usize) -> Result<()> {
        let gpu_id = self.context()?.attach(device)?.gpu.id;
        if Foreign::has(block) {
            return lock(&self.foreign).map(block, gpu_id);
        }
        match self.blocks()?.get_mut(&block.address) {
            Some(allocation) => allocation.map(gpu_id),
            None => Err(Error::invalid("the block belongs to another address space")),
        }
    }

    unsafe fn free(&self, block: &Block) {
        if Foreign::has(block) && self.context().is_ok() {
            return lock(&self.foreign).free(block);
        }
        // The driver is called once the lock is released.
        let _allocation = self.blocks().map(|mut blocks| blocks.remove(&block.address));
    }

    unsafe fn register(&self, device: usize, host: NonNull<u8>, bytes: u64) -> Result<Block> {
        let context = self.context()?;
        lock(&self.foreign).register(&context.kfd, context.attach(device)?.gpu.id, host, bytes)
    }

    fn reserve(&self, bytes: u64) -> Result<Block> {
        self.context()?;
        lock(&self.foreign).reserve(bytes)
    }

    unsafe fn alias(
        &self,
        block: &Block,
        range: Range<u64>,
        writable: bool,
        device: usize,
    ) -> Result<Block> {
        let context = self.context()?;
        let gpu_id = context.attach(device)?.gpu.id;
        lock(&self.foreign).alias(&context.kfd, gpu_id, block, range, writable)
    }

    fn available_bytes(&self, device: usize) -> Result<u64> {
        let context = self.context()?;
        let gpu_id = context.topology.gpu(device)?.id;
        let mut request = AvailableMemory { gpu_id, ..AvailableMemory::default() };
        context.kfd.call(&mut request).map(|()| request.bytes)
    }

    fn flush_writes(&self, device: usize) {
        self.lease.context.flush_writes(device);
    }

    unsafe fn create_queue(&self, request: &QueueRequest) -> Result<Box<dyn HardwareQueue>> {
        self.context()?;
        Ok(heap::boxed(Queue::new(&self.lease, &self.health, request)?)?)
    }

    fn create_event(&self) -> Result<Event> {
        // The page of events must belong to some GPU, so the first serves if none is in use.
        let context = self.context()?;
        let events = context.attach(context.attached().next().unwrap_or(0))?.events;
        let mut made = lock(&self.events_made);
        events.signal(*made).inspect(|_| *made += 1)
    }

    fn raise(&self, events: EventSet) {
        if let Ok(context) = self.context() {
            context.events.raise(events);
        }
    }

    fn sleep(
        &self,
        events: EventSet,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        if !self.health.is_sound() {
            return Ok(());
        }
        let timeout_ms = deadline_ns.map_or(WaitEvents::FOR_EVER, |deadline| {
            let left_ms = deadline.saturating_sub(clock::now_ns()).div_ceil(1_000_000);
            left_ms.min(i32::MAX as u64) as u32
        });
        let still_waiting = || self.health.is_sound() && still_waiting();
        let context = &self.lease.context;
        let nap = || std::thread::sleep(Duration::from_millis(timeout_ms.min(1).into()));
        // Before any GPU is in use, there is nothing to sleep on.
        if context.attached().next().is_none() {
            nap();
            return Ok(());
        }
        match context.events.wait(events, timeout_ms, still_waiting) {
            Ok(None) => {}
            Ok(Some(exception)) => self.health.end(context, health::describe(context, &exception)),
            Err(error) if has_errno(&error, Errno::ENOMEM) => nap(),
            // Whoever cannot wait for work cannot know when its memory is free, so the work stops.
            Err(error) => self.health.lose(context, None, error),
        }
        Ok(())
    }

    fn relax(&self, round: u32) {
        aqueduct_soft_gpu::relax(round);
    }

    fn fault(&self) -> Option<FaultReport> {
        (!self.health.is_sound()).then(|| self.health.report(&self.lease.context))
    }
}
