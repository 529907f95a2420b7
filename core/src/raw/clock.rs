//! Converters to the system's clock, which keep up with a device's drift by themselves.

use super::RawContext;
use crate::{Clocks, Result, TickConverter};

/// How many times a second a converter may need a new snapshot. Crystals that are 100 parts per
/// million apart drift by 6 µs in between, and far less once their rate has been measured.
const SNAPSHOTS_PER_SECOND: u64 = 16;

/// A snapshot that takes longer than this was probably interrupted, and is taken again.
const USUAL_SKEW_NS: u64 = 20_000;

#[derive(Clone, Copy)]
pub(super) struct Calibration {
    /// The ends of the latest stretch in which the counter was neither reset nor stopped.
    first: Clocks,
    last: Clocks,
    converter: TickConverter,
}

impl Calibration {
    #[inline]
    fn reaches_tick(&self, tick: u64) -> bool {
        tick <= self.last.gpu_ticks.saturating_add(self.last.gpu_hz / SNAPSHOTS_PER_SECOND)
    }

    #[inline]
    fn is_fresh_at(&self, now_ns: u64) -> bool {
        now_ns <= self.last.cpu_ns.saturating_add(Clocks::HOST_HZ / SNAPSHOTS_PER_SECOND)
    }
}

impl RawContext {
    /// A converter to [`Clocks::system_ns`], for the ticks of `device` up to `newest_tick`. It reads
    /// the clocks only if the last one would have to look far ahead or back.
    #[inline]
    pub fn converter(&self, device: usize, newest_tick: u64) -> Result<TickConverter> {
        self.converter_if(device, move |known| {
            // A tick from long before an old snapshot may be from a counter that has restarted.
            let is_recent = newest_tick >= known.last.gpu_ticks.saturating_sub(known.last.gpu_hz);
            known.reaches_tick(newest_tick)
                && (is_recent || known.is_fresh_at(self.space.machine.now_ns()))
        })
    }

    /// A converter for all the ticks of `device` so far.
    pub fn converter_until_now(&self, device: usize) -> Result<TickConverter> {
        let now_ns = self.space.machine.now_ns();
        self.converter_if(device, move |known| known.is_fresh_at(now_ns))
    }

    #[inline]
    fn converter_if(
        &self,
        device: usize,
        is_good: impl Fn(&Calibration) -> bool + Copy,
    ) -> Result<TickConverter> {
        let known = self.devices.get(device).and_then(|all| all.clock.try_lock());
        match known.as_deref().and_then(Option::as_ref).filter(|known| is_good(known)) {
            Some(known) => Ok(known.converter),
            None => {
                drop(known);
                self.calibrate(device, &is_good)
            }
        }
    }

    #[cold]
    fn calibrate(
        &self,
        device: usize,
        is_good: &dyn Fn(&Calibration) -> bool,
    ) -> Result<TickConverter> {
        let (space, machine) = (&self.space, self.context().machine());
        machine.device_info(device)?;
        if space.is_forked() {
            self.state().check()?;
        }
        let mut known = space.lock(&self.devices[device].clock);
        if let Some(known) = known.filter(is_good) {
            return Ok(known.converter);
        }
        let mut now = machine.clocks(device)?;
        if now.skew_ns > USUAL_SKEW_NS {
            now = core::cmp::min_by_key(now, machine.clocks(device)?, |clocks| clocks.skew_ns);
        }
        let first = known.filter(|it| now.has_counted_since(&it.last)).map_or(now, |it| it.first);
        let converter = now.converter_since(&first).anchored_at(now.system_ns);
        *known = Some(Calibration { first, last: now, converter });
        Ok(converter)
    }
}
