//! The port: [`Platform`] on the board's timer and idle instruction, over the bare software GPU.
//!
//! Where this calls `aqueduct_soft_gpu::device`, a port to silicon writes page tables and
//! registers. `docs/porting.md` goes through it method by method.

mod interrupts;
mod space;

use alloc::boxed::Box;
use core::fmt;

use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{
    AddressSpace, ClockSample, DeviceInfo, Gfx, Link, LinkKind, Node, Platform, Trust,
};
use aqueduct_core::{Result, Text};
use aqueduct_soft_gpu::Board;
use aqueduct_soft_gpu::device::{Chip, Device};

use self::space::BoardSpace;
use crate::board::Qemu;

/// Unlike the rate of either board's timer, so that ticks really need converting.
const GPU_CLOCK_HZ: u32 = 25_000_000;

/// Which processor does the GPU's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The host's own, inside its waits. Nothing interrupts.
    OneHart,
    /// A second one, which wakes the host's with interrupts.
    TwoHarts,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OneHart => "one hart",
            Self::TwoHarts => "two harts",
        })
    }
}

/// The GPU, as the port drives it.
#[derive(Clone)]
pub struct Gpu {
    pub device: Shared<Device>,
    chip: Chip,
    mode: Mode,
}

pub struct Port {
    pub gpu: Gpu,
    info: DeviceInfo,
}

impl Port {
    pub fn new(mode: Mode) -> Result<Self> {
        let (info, device) = (describe()?, heap::shared(Device::new(Qemu, 0)?)?);
        Ok(Self { gpu: Gpu { device, chip: Chip::new(0, &info, GPU_CLOCK_HZ), mode }, info })
    }
}

/// A very small gfx1100 that shares the board's RAM.
fn describe() -> Result<DeviceInfo> {
    let kind = LinkKind::Local;
    let link = |to| Link { to, kind, hops: 0, atomics: true, coherent: true, bandwidth_mb_s: 0 };
    Ok(DeviceInfo {
        name: Text::new("Aqueduct software GPU"),
        software: true,
        gfx: Gfx::new(11, 0, 0),
        compute_units: 2,
        shader_engines: 1,
        xccs: 1,
        waves_per_cu: 32,
        scratch_slots_per_cu: 32,
        lds_bytes: 64 << 10,
        clears_lds: true,
        group_aperture: 1 << 48,
        private_aperture: 2 << 48,
        memory_bytes: crate::heap::HOST_BYTES as u64,
        memory_is_visible: true,
        links: heap::copied(&[Node::Host, Node::Device(0)].map(link))?,
        ..DeviceInfo::default()
    })
}

// SAFETY: see the implementation of `AddressSpace`.
unsafe impl Platform for Port {
    fn devices(&self) -> &[DeviceInfo] {
        core::slice::from_ref(&self.info)
    }

    /// Each address space has its own mappings, so each is fit for untrusted code.
    fn open(&self, _trust: Trust) -> Result<Box<dyn AddressSpace>> {
        Ok(heap::boxed(BoardSpace::new(self.gpu.clone())?)?)
    }

    fn now_ns(&self) -> u64 {
        Qemu.now_ns()
    }

    fn read_clocks(&self, _device: usize) -> Result<ClockSample> {
        let ns = self.now_ns();
        let (gpu_ticks, gpu_hz) = (self.gpu.chip.ticks_at(ns), GPU_CLOCK_HZ.into());
        Ok(ClockSample { gpu_ticks, gpu_hz, cpu_ns: ns, system_ns: ns })
    }
}
