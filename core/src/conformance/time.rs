//! Clocks and timestamps.

use core::ops::Range;

use super::{Failure, Outcome};
use crate::Condition::Equal;
use crate::{Clocks, Device, Error, Result, Transfer};

checks!(runs_kernels: false, the_gpu_clock_runs_at_its_stated_rate, copies_are_timed);

/// Far beyond any crystal's drift, and far below the error of a wrong rate.
const DRIFT_PPB: u64 = 5_000_000;

fn the_gpu_clock_runs_at_its_stated_rate(gpu: &Device) -> Outcome {
    let first = gpu.clocks()?;
    let pause = gpu.signal(1)?.wait(Equal(0), Some(core::time::Duration::from_millis(50)));
    expect!(pause == Err(Error::Timeout));
    let (second, converter) = (gpu.clocks()?, first.converter());
    expect!(second.gpu_ticks > first.gpu_ticks && second.system_ns > first.system_ns);
    let bound = converter.error_bound_ns(second.gpu_ticks, DRIFT_PPB) + second.skew_ns;
    let tick_ns = converter.duration_ns(1) + 1;
    expect!(converter.convert(second.gpu_ticks).abs_diff(second.cpu_ns) <= bound + tick_ns);
    Ok(())
}

fn copies_are_timed(gpu: &Device) -> Outcome {
    let (copies, mut target) = (gpu.copy_queue()?, gpu.zeros::<u32>(1000)?);
    lies_between_clock_readings(gpu, || {
        copies.submit_timed(Transfer::fill(&mut target, 1)?)?.wait(None)
    })
}

/// Expects the ticks that `work` returns to lie between those before it and after it.
pub(super) fn lies_between_clock_readings(
    gpu: &Device,
    work: impl FnOnce() -> Result<Range<u64>>,
) -> Outcome {
    let Clocks { gpu_ticks: before, .. } = gpu.clocks()?;
    let Range { start, end } = work()?;
    expect!(before <= start && start <= end && end <= gpu.clocks()?.gpu_ticks);
    Ok(())
}
