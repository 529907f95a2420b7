//! Making the CPU's stores reach a GPU.

use std::sync::atomic::{Ordering::SeqCst, fence};

use aqueduct_core::platform::{BlockFlags, Location, PAGE_BYTES};
use aqueduct_core::{Error, Result};

use super::memory::{Allocation, memory_flags};
use super::uapi::MemoryFlags;

/// Orders earlier stores before later ones, as a device sees them. The language's fences do not
/// cover write-combined memory.
#[inline]
pub fn store_barrier() {
    cfg_select! {
        // SAFETY: every x86-64 processor has SSE.
        target_arch = "x86_64" => unsafe { std::arch::x86_64::_mm_sfence() },
        // SAFETY: a barrier changes no state.
        target_arch = "aarch64" => unsafe { std::arch::asm!("dsb st", options(nostack)) },
        _ => fence(SeqCst),
    }
}

/// Pushes stores to a GPU's own memory through the bus and the GPU's host data path (HDP).
/// No GPU maps its pages, so no kernel can reach them.
pub struct WriteFlush {
    /// Absent where the GPU has no such path, or a hypervisor keeps it.
    hdp_register: Option<Allocation>,
    /// A read from the GPU overtakes no earlier write. Reading the register would do, but the
    /// driver's source warns that it upsets some machines.
    read_back: Allocation,
}

impl WriteFlush {
    pub fn new(allocate: impl Fn(u64, MemoryFlags) -> Result<Allocation>) -> Result<Self> {
        let visible = memory_flags(Location::VisibleDevice, BlockFlags::UNCACHED);
        let register = MemoryFlags::MMIO_REMAP | MemoryFlags::COHERENT | MemoryFlags::WRITABLE;
        let read_back = allocate(PAGE_BYTES, visible)?;
        let hdp_register = match allocate(PAGE_BYTES, register) {
            Err(Error::OutOfMemory { .. }) => None,
            result => Some(result?),
        };
        Ok(Self { hdp_register, read_back })
    }

    pub fn flush(&self) {
        let first_word = |page: &Allocation| page.region().cell::<u32>(0).ok();
        store_barrier();
        if let Some(register) = self.hdp_register.as_ref().and_then(first_word) {
            // SAFETY: the page is mapped as long as `self` lives.
            unsafe { register.write_volatile(1) };
        }
        fence(SeqCst);
        if let Some(word) = first_word(&self.read_back) {
            // SAFETY: as above.
            unsafe { word.read_volatile() };
        }
    }
}
