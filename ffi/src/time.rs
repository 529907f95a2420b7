//! The system's timestamps, and those of dispatches and copies.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use aqueduct_linux::Clocks;

use crate::abi::{Interval, Out, Outcome, Required, Status};
use crate::runtime::Runtime;

impl Runtime {
    /// `hsa_amd_clock_counters_t`: a GPU's ticks, the CPU's clock, the system's and its rate.
    pub fn clock_counters(&self, device: usize) -> Outcome<[u64; 4]> {
        let Clocks { gpu_ticks, cpu_ns, system_ns, .. } = self.machine().clocks(device)?;
        Ok([gpu_ticks, cpu_ns, system_ns, Clocks::HOST_HZ])
    }

    /// Turns ticks of `device`, of which none is far ahead of `newest`, into timestamps.
    #[inline]
    fn convert(&self, device: usize, newest: u64, ticks: &mut [u64]) -> Outcome {
        self.raw.converter(device, newest)?.convert_all(ticks);
        Ok(())
    }

    #[inline]
    fn interval(&self, device: usize, ticks: Range<u64>) -> Outcome<Interval> {
        let mut times = [ticks.start, ticks.end];
        // Work that has not run has no times.
        if !times.contains(&0) {
            self.convert(device, ticks.end, &mut times)?;
            return Ok(Interval { start: times[0], end: times[1] });
        }
        Ok(Interval::default())
    }
}

export!(
    fn hsa_amd_profiling_convert_tick_to_system_domain(
        rt: &Runtime,
        agent: u64,
        tick: u64,
        timestamp: Out<u64>,
    ) -> Outcome {
        let timestamp = timestamp.required()?.write(tick);
        rt.convert(rt.gpu(agent)?, tick, std::slice::from_mut(timestamp))
    }

    fn hsa_amd_profiling_get_dispatch_time(
        rt: &Runtime,
        agent: u64,
        signal: u64,
        time: Out<Interval>,
    ) -> Outcome {
        time.required()?.write(rt.interval(rt.gpu(agent)?, rt.signal(signal)?.ticks())?);
        Ok(())
    }

    fn hsa_amd_profiling_async_copy_enable(rt: &Runtime, enable: bool) -> Outcome {
        rt.times_copies.store(enable, Relaxed);
        Ok(())
    }

    fn hsa_amd_profiling_get_async_copy_time(
        rt: &Runtime,
        signal: u64,
        time: Out<Interval>,
    ) -> Outcome {
        let time = time.required()?;
        let (device, ticks) = rt.raw.copy_ticks(rt.signal(signal)?).ok_or(Status::ERROR)?;
        time.write(rt.interval(device, ticks)?);
        Ok(())
    }
);
