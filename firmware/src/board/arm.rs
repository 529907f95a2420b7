//! The MPS2 board with a Cortex-M4: 32-bit pointers, no 64-bit atomics, and one processor, which
//! has nobody to wake or to be woken by. The console and the boot arguments are semihosting's.

use core::fmt;

use cortex_m_rt::ExceptionFrame;
use semihosting::io::Write;
use spin::mutex::SpinMutex;

use super::Hart;

/// The FPGA's count of the system clock, which is 32 bits wide.
const COUNTER: *const u32 = 0x4002_8018 as _;

#[cortex_m_rt::entry]
fn start() -> ! {
    let words = semihosting::experimental::env::args::<1024>().expect("the arguments should fit");
    // The first is the image's path.
    crate::main(1, (&words).skip(1).map(|word| word.unwrap_or_default()))
}

#[cortex_m_rt::exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc())
}

pub fn current_hart() -> Hart {
    Hart::Host
}

pub fn timer_hz() -> u64 {
    25_000_000
}

/// Every wait reads it, and so none of the counter's wraps is missed.
pub fn timer_ticks() -> u64 {
    static TICKS: SpinMutex<u64> = SpinMutex::new(0);
    let mut ticks = TICKS.lock();
    // SAFETY: the register is there, and reading it has no effect.
    *ticks += u64::from(unsafe { COUNTER.read_volatile() }.wrapping_sub(*ticks as u32));
    *ticks
}

pub fn start_gpu_hart() {}

pub fn enable_wake_ups() {}

pub fn idle_until(_alarm: Option<u64>) -> bool {
    false
}

pub fn interrupt(_hart: Hart) {}

pub fn print(text: fmt::Arguments) {
    let _nowhere_to_report = semihosting::io::stdout().and_then(|mut out| out.write_fmt(text));
}

pub fn exit(status: u32) -> ! {
    semihosting::process::exit(status as i32)
}
