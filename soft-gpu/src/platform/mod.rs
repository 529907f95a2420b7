//! The driver of the software GPU: [`Platform`] over the bare [`Device`].

mod events;
mod foreign;
mod memory;
mod space;

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{
    AddressSpace, ClockSample, DeviceDetails, DeviceInfo, Gfx, Link, LinkKind, MAX_DEVICES, Node,
    Platform, Trust,
};
use aqueduct_core::{Error, Result, Text};
use aqueduct_shader::Launch;

use self::memory::Memory;
use self::space::SoftSpace;
use crate::Board;
use crate::device::{Chip, Device};

/// The rate of the timestamp counter, as on a gfx1100 card.
const CLOCK_HZ: u32 = 100_000_000;

/// How to build a [`SoftGpu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The most threads that run kernels. With 0, kernels run inside waits. The default is one for
    /// each core, or 0 without `std`.
    pub workers: usize,
    /// How many GPUs to present. The default is 1.
    pub devices: usize,
    /// The size of each GPU's memory, and the limit on host memory too. The default is 8 GiB.
    /// Only what is touched takes room.
    pub memory_bytes: u64,
    /// Whether the CPU can see device memory, as it can by default. Without that, data is staged
    /// through the copy engine as on a card with a small BAR.
    pub memory_is_visible: bool,
}

impl Default for Options {
    fn default() -> Self {
        #[cfg(feature = "std")]
        let workers = std::thread::available_parallelism().map_or(1, usize::from);
        #[cfg(not(feature = "std"))]
        let workers = 0;
        Self { workers, devices: 1, memory_bytes: 8 << 30, memory_is_visible: true }
    }
}

/// A machine with gfx1100 GPUs in software. Dropping it ends its threads.
pub struct SoftGpu {
    device: Device,
    infos: Vec<DeviceInfo>,
    hardware: Shared<Hardware>,
}

/// What the address spaces of one machine share.
struct Hardware {
    chips: Vec<Chip>,
    memory: Memory,
}

impl SoftGpu {
    /// A machine on the standard library's clock and threads.
    #[cfg(feature = "std")]
    pub fn new(options: Options) -> Result<Self> {
        Self::on_board(crate::HostBoard::default(), options)
    }

    /// A machine on `board`.
    pub fn on_board(board: impl Board, options: Options) -> Result<Self> {
        if !(1..=MAX_DEVICES).contains(&options.devices) {
            let count = options.devices;
            return Err(Error::invalid(format_args!(
                "the software GPU can have 1 to {MAX_DEVICES} devices, not {count}"
            )));
        }
        let infos = heap::collect((0..options.devices).map(|index| describe(index, &options)))?;
        let chips = infos.iter().enumerate().map(|(n, info)| Ok(Chip::new(n, info, CLOCK_HZ)));
        let hardware = Hardware { chips: heap::collect(chips)?, memory: Memory::new(&options)? };
        let device = Device::new(board, options.workers)?;
        Ok(Self { device, infos, hardware: heap::shared(hardware)? })
    }

    /// The hardware below, for a board that steps it from a core of its own.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

fn describe(index: usize, options: &Options) -> Result<DeviceInfo> {
    let nodes = [Node::Host].into_iter().chain((0..options.devices).map(Node::Device));
    let links = nodes.map(|to| {
        let is_own = to == Node::Device(index);
        let kind = if is_own { LinkKind::Local } else { LinkKind::Other };
        let hops = u32::from(!is_own);
        Ok(Link { to, kind, hops, atomics: true, coherent: true, bandwidth_mb_s: 0 })
    });
    Ok(DeviceInfo {
        name: Text::new("Aqueduct software GPU"),
        software: true,
        gfx: Gfx::new(11, 0, 0),
        xnack: false,
        sramecc: false,
        // Few, because scratch grows with them, but enough for each worker to have one. They come
        // in pairs on gfx11.
        compute_units: options.workers.clamp(8, 256).next_multiple_of(2) as u32,
        shader_engines: 1,
        xccs: 1,
        waves_per_cu: 32,
        scratch_slots_per_cu: 32,
        lds_bytes: Launch::MAX_LDS_BYTES,
        clears_lds: true,
        group_aperture: 1 << 48,
        private_aperture: 2 << 48,
        memory_bytes: options.memory_bytes,
        memory_is_visible: options.memory_is_visible,
        queue_overhead_bytes: 0,
        links: heap::collect(links)?,
    })
}

impl Hardware {
    fn chip(&self, device: usize) -> Result<&Chip> {
        let missing = || Error::invalid(format_args!("there is no software GPU {device}"));
        self.chips.get(device).ok_or_else(missing)
    }
}

// SAFETY: see the implementation of `AddressSpace`.
unsafe impl Platform for SoftGpu {
    fn devices(&self) -> &[DeviceInfo] {
        &self.infos
    }

    /// Every address space is fit for untrusted code.
    fn open(&self, _trust: Trust) -> Result<Box<dyn AddressSpace>> {
        Ok(heap::boxed(SoftSpace::new(&self.device, self.hardware.clone())?)?)
    }

    fn now_ns(&self) -> u64 {
        self.device.board().now_ns()
    }

    fn read_clocks(&self, device: usize) -> Result<ClockSample> {
        let cpu_ns = self.now_ns();
        let system_ns = self.device.board().system_ns().unwrap_or(cpu_ns);
        let gpu_ticks = self.hardware.chip(device)?.ticks_at(cpu_ns);
        Ok(ClockSample { gpu_ticks, gpu_hz: CLOCK_HZ.into(), cpu_ns, system_ns })
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        self.device.board().spawn(work)
    }

    /// It has no chip and no bus. Programs divide by these, so it gives those of a small gfx1100.
    fn details(&self, device: usize) -> Result<DeviceDetails> {
        Ok(DeviceDetails {
            node: device as u32 + 1,
            pci_location: (device as u32) << 8,
            simds_per_cu: 2,
            arrays_per_engine: 1,
            clock_mhz: 1000,
            memory_clock_mhz: 1000,
            memory_bits: 64,
            cache_bytes: [32 << 10, 1 << 20, 0, 0],
            cache_line_bytes: 128,
            copy_engines: 1,
            ..DeviceDetails::default()
        })
    }
}
