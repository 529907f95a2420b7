//! What the engines know of the GPU that they are part of.

use aqueduct_core::abi::ScratchFormat;
use aqueduct_core::platform::{DeviceInfo, Gfx};

/// The facts about one GPU that its engines need.
#[derive(Clone, Copy, Debug)]
pub struct Chip {
    pub(super) index: usize,
    pub(super) gfx: Gfx,
    pub(super) compute_units: u32,
    pub(super) waves_per_cu: u32,
    pub(super) lds_bytes: u32,
    pub(super) group_aperture: u64,
    pub(super) private_aperture: u64,
    pub(super) scratch: ScratchFormat,
    clock_hz: u32,
}

impl Chip {
    /// The GPU with this index in its address spaces, whose timestamps count at `clock_hz`.
    ///
    /// Only gfx11 runs shaders. Another generation serves to test drivers: it checks a dispatch,
    /// asks for its scratch, and then completes it without running it.
    pub fn new(index: usize, info: &DeviceInfo, clock_hz: u32) -> Self {
        Self {
            index,
            gfx: info.gfx,
            compute_units: info.compute_units.max(1),
            waves_per_cu: info.waves_per_cu,
            lds_bytes: info.lds_bytes,
            group_aperture: info.group_aperture,
            private_aperture: info.private_aperture,
            scratch: ScratchFormat::of(info),
            clock_hz,
        }
    }

    /// What its clock shows when the board's shows `ns`.
    pub fn ticks_at(&self, ns: u64) -> u64 {
        const SECOND: u64 = 1_000_000_000;
        let hz = u64::from(self.clock_hz);
        (ns / SECOND).wrapping_mul(hz).wrapping_add(ns % SECOND * hz / SECOND)
    }

    /// Whether it executes the kernels that are dispatched to it.
    pub fn runs_shaders(&self) -> bool {
        self.gfx.major == 11
    }
}
