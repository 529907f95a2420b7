//! Clock snapshots, and converting a device's ticks to the host's time.

use crate::platform::ClockSample;
use crate::{Error, Result};

const NS_PER_SECOND: u64 = 1_000_000_000;

/// The GPU, CPU and system clocks at one instant, with their rates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Clocks {
    /// The device's counter, which timestamps use.
    pub gpu_ticks: u64,
    /// Its nominal rate, never 0. Boards differ, so never assume one.
    pub gpu_hz: u64,
    /// The host's monotonic clock, as [`Machine::now_ns`](crate::Machine::now_ns) gives it.
    pub cpu_ns: u64,
    /// A host clock that also counts time spent suspended.
    pub system_ns: u64,
    /// The most time that can lie between the readings.
    pub skew_ns: u64,
}

impl Clocks {
    /// The rate of both host clocks.
    pub const HOST_HZ: u64 = NS_PER_SECOND;

    /// A snapshot from a platform's `sample`, which took at most `skew_ns` to read.
    pub fn new(sample: ClockSample, skew_ns: u64) -> Result<Self> {
        let ClockSample { gpu_ticks, gpu_hz, cpu_ns, system_ns } = sample;
        if gpu_hz == 0 {
            return Err(Error::unsupported("the device does not report the rate of its clock"));
        }
        Ok(Self { gpu_ticks, gpu_hz, cpu_ns, system_ns, skew_ns })
    }

    /// Converts ticks to [`cpu_ns`](Self::cpu_ns) at the nominal rate.
    pub fn converter(&self) -> TickConverter {
        TickConverter::new(self, NS_PER_SECOND, self.gpu_hz, 0)
    }

    /// Converts at the rate measured since `earlier`, which takes out a steady drift. Where the
    /// two snapshots are too close to beat a crystal's tolerance, or the counter was evidently
    /// reset or stopped between them, it uses the nominal rate.
    pub fn converter_since(&self, earlier: &Self) -> TickConverter {
        const CRYSTAL_PPB: u64 = 100_000;
        let ns = self.cpu_ns.saturating_sub(earlier.cpu_ns);
        let ticks = self.gpu_ticks.saturating_sub(earlier.gpu_ticks);
        let doubt_ns = self.doubt_ns().saturating_add(earlier.doubt_ns());
        let doubt_ppb = scale_up(doubt_ns, NS_PER_SECOND, ns.max(1));
        if ticks == 0 || doubt_ppb > CRYSTAL_PPB || !self.has_counted_since(earlier) {
            return self.converter();
        }
        TickConverter::new(self, ns, ticks, doubt_ppb)
    }

    /// Whether the counter kept time since `earlier`, to within a hundredth.
    pub(crate) fn has_counted_since(&self, earlier: &Self) -> bool {
        let ns = self.cpu_ns.saturating_sub(earlier.cpu_ns);
        let doubt_ns = self.doubt_ns().saturating_add(earlier.doubt_ns());
        self.gpu_ticks.checked_sub(earlier.gpu_ticks).is_some_and(|ticks| {
            self.converter().duration_ns(ticks).abs_diff(ns) <= doubt_ns.saturating_add(ns / 100)
        })
    }

    /// How far `cpu_ns` can be from the instant at which `gpu_ticks` began.
    fn doubt_ns(&self) -> u64 {
        self.skew_ns.saturating_add(NS_PER_SECOND.div_ceil(self.gpu_hz.max(1)))
    }
}

/// Converts a device's ticks to nanoseconds on the host's monotonic clock.
///
/// It is a fixed straight line through one snapshot. So it is monotonic, gives one tick the same
/// answer each time, and treats ticks before the snapshot like those after it. Results saturate
/// at the ends of `u64`.
///
/// ```
/// use aqueduct_core::{Clocks, platform::ClockSample};
///
/// let sample = ClockSample { gpu_ticks: 500, gpu_hz: 25_000_000, cpu_ns: 90_000, system_ns: 0 };
/// let converter = Clocks::new(sample, 0)?.converter();
/// let mut ticks = [400, 500, 501];
/// converter.convert_all(&mut ticks);
/// assert_eq!(ticks, [86_000, 90_000, 90_040]);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickConverter {
    anchor_tick: u64,
    anchor_ns: u64,
    /// The length of a tick is `whole_ns + fraction_ns / 2^64`, rounded up so that whole results
    /// come out exact.
    whole_ns: u64,
    fraction_ns: u64,
    anchor_doubt_ns: u64,
    rate_doubt_ppb: u64,
}

impl TickConverter {
    fn new(anchor: &Clocks, ns: u64, ticks: u64, rate_doubt_ppb: u64) -> Self {
        let tick_length = (u128::from(ns) << 64).div_ceil(u128::from(ticks.max(1)));
        Self {
            anchor_tick: anchor.gpu_ticks,
            anchor_ns: anchor.cpu_ns,
            whole_ns: (tick_length >> 64) as u64,
            fraction_ns: tick_length as u64,
            anchor_doubt_ns: anchor.doubt_ns(),
            rate_doubt_ppb,
        }
    }

    /// The host's time at `tick`, within 1 ns of the exact line.
    #[inline]
    pub fn convert(&self, tick: u64) -> u64 {
        let ns = self.duration_ns(tick.abs_diff(self.anchor_tick));
        let (before, after) =
            (self.anchor_ns.saturating_sub(ns), self.anchor_ns.saturating_add(ns));
        core::hint::select_unpredictable(tick < self.anchor_tick, before, after)
    }

    /// The converter to another clock, which read `anchor_ns` at the snapshot.
    pub(crate) fn anchored_at(self, anchor_ns: u64) -> Self {
        Self { anchor_ns, ..self }
    }

    /// [Converts](Self::convert) each of `ticks` in place.
    #[inline]
    pub fn convert_all(&self, ticks: &mut [u64]) {
        for tick in ticks {
            *tick = self.convert(*tick);
        }
    }

    /// The length of so many `ticks`.
    #[inline]
    pub fn duration_ns(&self, ticks: u64) -> u64 {
        let fraction = (u128::from(ticks) * u128::from(self.fraction_ns)) >> 64;
        ticks.saturating_mul(self.whole_ns).saturating_add(fraction as u64)
    }

    /// How far [`convert`](Self::convert) can be from the truth, if a tick's real length stays
    /// within `drift_ppb` parts per billion of the nominal or measured one.
    pub fn error_bound_ns(&self, tick: u64, drift_ppb: u64) -> u64 {
        let distance_ns = self.duration_ns(tick.abs_diff(self.anchor_tick)).saturating_add(1);
        // The drift applies to the true mean length, which the measured one may fall short of.
        let compound_ppb = scale_up(drift_ppb, self.rate_doubt_ppb, NS_PER_SECOND);
        let ppb = drift_ppb.saturating_add(self.rate_doubt_ppb).saturating_add(compound_ppb);
        let anchor_ns = self.anchor_doubt_ns.saturating_add(1);
        scale_up(distance_ns, ppb, NS_PER_SECOND).saturating_add(anchor_ns)
    }
}

/// `value * numerator / denominator`, rounded up and saturating.
fn scale_up(value: u64, numerator: u64, denominator: u64) -> u64 {
    let scaled = (u128::from(value) * u128::from(numerator)).div_ceil(u128::from(denominator));
    u64::try_from(scaled).unwrap_or(u64::MAX)
}
