//! The host's clock and the GPUs'.

use aqueduct_core::platform::ClockSample;
use aqueduct_core::{Error, Result};
use nix::libc;

use super::details;
use super::file::DeviceFile;
use super::topology::Gpu;
use super::uapi::GetClockCounters;

/// The clock that the driver samples beside a GPU's.
pub fn now_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// The clock of [`Clocks::system_ns`](aqueduct_core::Clocks::system_ns): `CLOCK_BOOTTIME`.
#[inline]
pub fn system_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// nix's wrapper copies the result in a way that stalls, and so takes a tenth longer.
#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only fills in the structure.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn sample(kfd: &DeviceFile, gpu: &Gpu, gpu_hz: u64) -> Result<ClockSample> {
    let mut counters = GetClockCounters { gpu_id: gpu.id, ..GetClockCounters::default() };
    kfd.call(&mut counters)?;
    let GetClockCounters { gpu_ticks, monotonic_raw_ns, boottime_ns, .. } = counters;
    Ok(ClockSample { gpu_ticks, gpu_hz, cpu_ns: monotonic_raw_ns, system_ns: boottime_ns })
}

/// The rate of a GPU's counter. It depends on the board, and only the render node knows it.
pub fn tick_rate(render: &DeviceFile) -> Result<u64> {
    match details::of_render_node(render)?.counter_khz {
        0 => Err(Error::unsupported("the driver does not know the rate of the GPU's clock")),
        khz => Ok(u64::from(khz) * 1000),
    }
}
