//! QEMU's boards. Each architecture's module has the same few functions.
//!
//! No interrupt is ever taken as a trap. A pending one ends the idle instruction all the same, and
//! stays pending until it is acknowledged, so a wake-up that comes early is not lost.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv64.rs")]
mod arch;

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use aqueduct_soft_gpu::{Board, WaitWord};
pub use arch::{current_hart, enable_wake_ups, exit, print, start_gpu_hart, timer_hz};

const NS_PER_SECOND: u128 = 1_000_000_000;

/// A processor of the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hart {
    /// The one that boots, and runs the core.
    Host = 0,
    /// The one that may be the GPU.
    Gpu = 1,
}

/// How often an interrupt from the GPU's hart has woken the host's.
pub static HOST_WAKE_UPS: AtomicU32 = AtomicU32::new(0);

/// The board's timer, idle instruction and interrupts between harts.
pub struct Qemu;

impl Board for Qemu {
    fn now_ns(&self) -> u64 {
        (u128::from(arch::timer_ticks()) * NS_PER_SECOND / u128::from(timer_hz())) as u64
    }

    /// Needs [`enable_wake_ups`] on this hart.
    fn idle(&self, word: &WaitWord, seen: u32, deadline_ns: Option<u64>) {
        let ticks = |ns| (u128::from(ns) * u128::from(timer_hz())).div_ceil(NS_PER_SECOND);
        let alarm = deadline_ns.and_then(|ns| ticks(ns).try_into().ok());
        if word.load(SeqCst) == seen && arch::idle_until(alarm) && current_hart() == Hart::Host {
            HOST_WAKE_UPS.fetch_add(1, SeqCst);
        }
    }

    fn wake(&self, _word: &WaitWord) {
        arch::interrupt(if current_hart() == Hart::Host { Hart::Gpu } else { Hart::Host });
    }
}

/// Runs the image with the harts and the boot arguments that the device tree gives.
///
/// # Safety
/// A tree is at `address`, and stays there.
#[cfg(not(target_arch = "arm"))]
unsafe fn boot_by_device_tree(address: usize) -> ! {
    // SAFETY: the caller vouches for the tree.
    let tree = unsafe { fdt::Fdt::from_ptr(address as *const u8) }.expect("a valid device tree");
    crate::main(tree.cpus().count(), tree.chosen().bootargs().unwrap_or("").split_whitespace())
}
