//! One GPU address space: memory from the heap, rings, and waiting.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use alloc::boxed::Box;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{
    AddressSpace, Block, BlockFlags, BlockRequest, Event, EventSet, FaultReport, HardwareQueue,
    PAGE_BYTES, QueueRequest,
};
use aqueduct_core::{Error, Result};
use aqueduct_soft_gpu::Board;
use aqueduct_soft_gpu::device::{Mapping, Space, SpaceSetup};

use super::interrupts::{Interrupts, News};
use super::{Gpu, Mode};
use crate::board::Qemu;

/// The wave instructions that run before a wait looks at its condition and deadline again.
const STEP_BUDGET: u64 = 10_000;

pub struct BoardSpace {
    gpu: Gpu,
    space: Space,
    news: Shared<News>,
    has_event: AtomicBool,
}

impl BoardSpace {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let news = heap::shared(News::default())?;
        let setup = SpaceSetup { gpus: 1, demands_invalidation: true, shares_lds: false };
        let space = gpu.device.space(setup, heap::boxed(Interrupts(news.clone()))?)?;
        let mailbox = identity(NonNull::from(&news.mailbox).cast(), 8, BlockFlags::empty());
        // SAFETY: the mailbox is atomic, and the space's own `Interrupts` keeps it alive.
        unsafe { space.map(mailbox) }?;
        Ok(Self { gpu, space, news, has_event: AtomicBool::new(false) })
    }
}

/// Shows memory to the GPU at the CPU's own address.
fn identity(host: NonNull<u8>, bytes: u64, flags: BlockFlags) -> Mapping {
    let writable = !flags.contains(BlockFlags::READ_ONLY);
    let executable = flags.contains(BlockFlags::EXECUTABLE);
    Mapping { address: host.addr().get() as u64, bytes, host, writable, executable, gpus: 1 }
}

/// This GPU checks every byte, so a block needs only to start on a page, not to fill its last.
fn layout(bytes: u64) -> Option<Layout> {
    Layout::from_size_align(bytes.try_into().ok()?, PAGE_BYTES as usize).ok()
}

// SAFETY: each block is an allocation of its own, in RAM that is coherent between the harts.
// `unmap` returns only once the GPU has let go.
unsafe impl AddressSpace for BoardSpace {
    /// Slabs would save no time here, and cost memory.
    fn shares_blocks(&self) -> bool {
        false
    }

    fn allocate(&self, &BlockRequest { bytes, flags, .. }: &BlockRequest) -> Result<Block> {
        let layout = layout(bytes).ok_or(Error::OutOfMemory { bytes })?;
        // SAFETY: the core never asks for 0 bytes.
        let host = NonNull::new(unsafe { alloc_zeroed(layout) });
        let mapping = identity(host.ok_or(Error::OutOfMemory { bytes })?, bytes, flags);
        // SAFETY: the memory is freed only after it has been unmapped, or if it never was mapped.
        unsafe { self.space.map(mapping).inspect_err(|_| dealloc(mapping.host.as_ptr(), layout)) }?;
        Ok(Block { address: mapping.address, bytes, host, zeroed: true, handle: 0 })
    }

    /// There is no further device.
    fn map(&self, _block: &Block, _device: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn free(&self, block: &Block) {
        if let Some((mapping, layout)) = self.space.unmap(block.address).zip(layout(block.bytes)) {
            // SAFETY: the caller is done with the block, and so is the GPU.
            unsafe { dealloc(mapping.host.as_ptr(), layout) };
        }
    }

    unsafe fn create_queue(&self, request: &QueueRequest) -> Result<Box<dyn HardwareQueue>> {
        Ok(heap::boxed(self.space.attach_request(self.gpu.chip, request)?)?)
    }

    fn create_event(&self) -> Result<Event> {
        if self.has_event.swap(true, SeqCst) {
            return Err(Error::unsupported("this board has one event"));
        }
        let mailbox = match self.gpu.mode {
            Mode::OneHart => 0,
            Mode::TwoHarts => self.news.mailbox.as_ptr().addr() as u64,
        };
        Ok(Event { id: 0, mailbox })
    }

    fn raise(&self, _events: EventSet) {
        self.news.raise();
    }

    fn sleep(
        &self,
        _events: EventSet,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        let seen = self.news.raised.load(SeqCst);
        if self.news.fault.is_completed() || !still_waiting() {
            return Ok(());
        }
        match self.gpu.mode {
            Mode::OneHart => self.relax(0),
            Mode::TwoHarts => {
                // The host may have changed a signal that the GPU waits for, and only polls.
                self.gpu.device.nudge();
                Qemu.idle(&self.news.raised, seen, deadline_ns);
            }
        }
        Ok(())
    }

    fn relax(&self, _round: u32) {
        match self.gpu.mode {
            Mode::OneHart => _ = self.gpu.device.step(STEP_BUDGET),
            Mode::TwoHarts => core::hint::spin_loop(),
        }
    }

    fn fault(&self) -> Option<FaultReport> {
        self.news.fault.get().cloned()
    }
}
