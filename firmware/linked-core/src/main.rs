//! All the code that the job needs of the core and of Rust's own libraries, error messages
//! included, and none of a port. It is linked only to be measured: see `firmware/footprint`.

#![no_std]
#![no_main]

use core::alloc::{GlobalAlloc, Layout};
use core::fmt::Write;
use core::hint::black_box;

use aqueduct_core::Machine;
use aqueduct_firmware_job::{FACTOR, saxpy};

/// The compiler knows nothing of the platform inside `machine`, so it can drop no path of the core.
#[unsafe(no_mangle)]
fn _start(machine: Machine, console: &mut dyn Write) -> core::fmt::Result {
    match saxpy(&machine, FACTOR) {
        Ok(ran_ns) => write!(console, "{}", ran_ns.end - ran_ns.start),
        Err(failure) => write!(console, "{failure}"),
    }
}

/// Stands for the port's allocator, of which the compiler must know nothing either.
struct Opaque;

#[global_allocator]
static HEAP: Opaque = Opaque;

// SAFETY: it never hands out memory.
unsafe impl GlobalAlloc for Opaque {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        black_box((core::ptr::null_mut(), layout)).0
    }

    #[inline(never)]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        black_box((memory, layout));
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
