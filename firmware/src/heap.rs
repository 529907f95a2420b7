//! One heap for each hart, so that the core's use of memory is measured apart from the GPU's.

use core::alloc::{GlobalAlloc, Layout};

use aqueduct_firmware_job::Meter;
use spin::mutex::SpinMutex;
use talc::{TalcLock, source::Claim};

use crate::board::{Hart, current_hart};

type Heap = TalcLock<SpinMutex<()>, Claim>;

/// The job needs a small part of this. The conformance suite copies buffers of 4 MiB.
pub const HOST_BYTES: usize = 12 << 20;
/// For the software GPU's registers, LDS and decoded code.
const GPU_BYTES: usize = 2 << 20;

static mut HOST_MEMORY: [u8; HOST_BYTES] = [0; _];
static mut GPU_MEMORY: [u8; GPU_BYTES] = [0; _];

// SAFETY: nothing else uses the memory.
pub static HOST: Meter<Heap> = Meter::new(Heap::new(unsafe { Claim::array(&raw mut HOST_MEMORY) }));
// SAFETY: nothing else uses the memory.
static GPU: Heap = Heap::new(unsafe { Claim::array(&raw mut GPU_MEMORY) });

struct PerHart;

#[global_allocator]
static HEAPS: PerHart = PerHart;

// SAFETY: both heaps are sound allocators, and memory goes back to the one that it lies in.
unsafe impl GlobalAlloc for PerHart {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let heap: &dyn GlobalAlloc = if current_hart() == Hart::Gpu { &GPU } else { &HOST };
        // SAFETY: the caller's guarantees are the same.
        unsafe { heap.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let is_gpus = memory.addr().wrapping_sub((&raw const GPU_MEMORY).addr()) < GPU_BYTES;
        let heap: &dyn GlobalAlloc = if is_gpus { &GPU } else { &HOST };
        // SAFETY: the caller's guarantees are the same.
        unsafe { heap.dealloc(memory, layout) }
    }
}
