//! The RISC-V board, in machine mode: a CLINT, a 16550 UART and a device that ends QEMU.

use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::num::NonZeroUsize;

use qemu_exit::QEMUExit;
use riscv::register::{mcause, mepc, mhartid, mtval};
use spin::{Once, mutex::SpinMutex};
use uart_16550::{Config, Uart16550Tty, backend::MmioBackend};

use super::Hart;

const FINISHER: u64 = 0x10_0000;
const UART: NonZeroUsize = NonZeroUsize::new(0x1000_0000).unwrap();
riscv_peripheral::clint_codegen!(Clint, base 0x200_0000, mtime_freq 10_000_000);
const CLINT: Clint = Clint::new();

// SAFETY: the numbers are those of the board's harts.
unsafe impl riscv::HartIdNumber for Hart {
    const MAX_HART_ID_NUMBER: usize = Self::Gpu as usize;

    fn number(self) -> usize {
        self as usize
    }

    fn from_number(number: usize) -> riscv::result::Result<Self> {
        let hart = [Self::Host, Self::Gpu].get(number).copied();
        hart.ok_or(riscv::result::Error::InvalidVariant(number))
    }
}

// Every hart comes here out of reset. The first goes on to initialise memory, and the other waits
// for the interrupt from `start_gpu_hart`. The result says which is which.
global_asm!(
    ".section .init.mp_hook, \"ax\"
    .global _mp_hook
    _mp_hook:
        beqz a0, 2f
        csrsi mie, {SOFTWARE_INTERRUPT}
    1:  wfi
        csrr t0, mip
        andi t0, t0, {SOFTWARE_INTERRUPT}
        beqz t0, 1b
        fence
    2:  seqz a0, a0
        ret",
    SOFTWARE_INTERRUPT = const 1 << 3,
);

#[riscv_rt::entry]
fn start(_hart: usize, device_tree: usize) -> ! {
    match current_hart() {
        // SAFETY: the boot ROM passes the tree's address, which lies above the image's RAM.
        Hart::Host => unsafe { super::boot_by_device_tree(device_tree) },
        Hart::Gpu => crate::gpu_main(),
    }
}

#[unsafe(export_name = "ExceptionHandler")]
fn exception(_: &riscv_rt::TrapFrame) -> ! {
    panic!("exception {} at {:#x}, value {:#x}", mcause::read().code(), mepc::read(), mtval::read())
}

pub fn current_hart() -> Hart {
    if mhartid::read() == 0 { Hart::Host } else { Hart::Gpu }
}

pub fn start_gpu_hart() {
    interrupt(Hart::Gpu);
}

pub fn timer_hz() -> u64 {
    CLINT.mtimer().mtime_freq() as u64
}

pub fn timer_ticks() -> u64 {
    CLINT.mtimer().mtime().read()
}

/// Lets the timer and the other hart end this hart's idling.
pub fn enable_wake_ups() {
    // SAFETY: interrupts stay off in `mstatus`, so no handler runs.
    unsafe { CLINT.enable() }
}

/// Idles until the timer reaches `alarm`. Returns whether the other hart interrupted.
pub fn idle_until(alarm: Option<u64>) -> bool {
    let from_other_hart = CLINT.mswi().msip(current_hart());
    CLINT.mtimer().mtimecmp(current_hart()).write(alarm.unwrap_or(u64::MAX));
    riscv::asm::wfi();
    let interrupted = from_other_hart.is_pending();
    if interrupted {
        from_other_hart.unpend();
    }
    order_devices_and_memory();
    interrupted
}

pub fn interrupt(hart: Hart) {
    order_devices_and_memory();
    CLINT.mswi().msip(hart).pend();
}

/// Rust's fences order memory alone, which would let an interrupt overtake its news.
fn order_devices_and_memory() {
    // SAFETY: a fence has no operands.
    unsafe { asm!("fence iorw, iorw", options(nostack)) }
}

pub fn print(text: fmt::Arguments) {
    static CONSOLE: Once<SpinMutex<Uart16550Tty<MmioBackend>>> = Once::new();
    // SAFETY: the UART is there, and this is its only driver.
    let open = || unsafe { Uart16550Tty::new_mmio_from_address(UART, 1, Config::default()) };
    let Ok(console) = CONSOLE.try_call_once(|| open().map(SpinMutex::new)) else { exit(1) };
    let _nowhere_to_report = console.lock().write_fmt(text);
}

pub fn exit(status: u32) -> ! {
    // SAFETY: the device is there.
    unsafe { qemu_exit::RISCV64::new(FINISHER) }.exit(status)
}
