//! Aqueduct with no OS: boots, runs a GPU job and the conformance suite, and ends QEMU.
//!
//! With two harts the second is the GPU. The boot arguments name the [stages](stages::ALL) to run,
//! and the exit status is 0 if all pass, 1 if one fails, and 2 for an unknown name.

#![no_std]
#![no_main]

extern crate alloc;

/// Prints a line on the serial port.
macro_rules! println {
    ($($message:tt)*) => {
        $crate::board::print(format_args!("{}\n", format_args!($($message)*)))
    };
}

mod board;
mod heap;
mod port;
mod stack;
mod stages;

use aqueduct_core::heap::Shared;
use aqueduct_core::{Machine, Result};
use aqueduct_soft_gpu::device::Device;
use port::{Mode, Port};
use spin::Once;

/// What the GPU's hart is to serve.
static DEVICE: Once<Shared<Device>> = Once::new();

fn main<'a>(harts: usize, arguments: impl Iterator<Item = &'a str>) -> ! {
    let mode = if harts > 1 { Mode::TwoHarts } else { Mode::OneHart };
    println!("Aqueduct {}", aqueduct_build_id::VERSION);
    println!("running on {mode}, with a timer of {} Hz", board::timer_hz());
    let machine = start(mode).unwrap_or_else(|error| panic!("cannot start the GPU: {error}"));

    let mut named = arguments.peekable();
    let defaults = if named.peek().is_none() { stages::DEFAULT } else { &[] };
    let mut status = 0;
    for name in named.chain(defaults.iter().copied()) {
        let Some((_, stage)) = stages::ALL.iter().find(|(known, _)| *known == name) else {
            println!("no stage `{name}`; there are {:?}", stages::ALL.map(|(known, _)| known));
            board::exit(2)
        };
        status |= u32::from(!stage(&machine, mode));
    }
    println!("{}", if status == 0 { "passed" } else { "FAILED" });
    board::exit(status)
}

fn start(mode: Mode) -> Result<Machine> {
    let port = Port::new(mode)?;
    if mode == Mode::TwoHarts {
        DEVICE.call_once(|| port.gpu.device.clone());
        board::enable_wake_ups();
        board::start_gpu_hart();
    }
    Machine::new(port)
}

#[cfg(not(target_arch = "arm"))]
fn gpu_main() -> ! {
    board::enable_wake_ups();
    DEVICE.wait().serve();
    unreachable!("the device is never dropped")
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    board::exit(101)
}
