//! Converters that keep up with a device's drift by themselves.

use super::RawContext;
use crate::{Clocks, Result, TickConverter};

/// How many times a second a converter may need a new snapshot. Crystals that are 100 parts per
/// million apart drift by 6 µs in between, and far less once their rate has been measured.
const SNAPSHOTS_PER_SECOND: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Calibration {
    first: Clocks,
    converter: TickConverter,
    last_good_tick: u64,
}

impl RawContext {
    /// A converter for the ticks of `device` up to `newest_tick`. It reads the clocks only if the
    /// last one would have to look far ahead.
    #[inline]
    pub fn converter(&self, device: usize, newest_tick: u64) -> Result<TickConverter> {
        let known = self.devices.get(device).and_then(|all| all.clock.try_lock());
        match known.and_then(|known| known.filter(|known| newest_tick <= known.last_good_tick)) {
            Some(known) => Ok(known.converter),
            None => self.calibrate(device, newest_tick),
        }
    }

    #[cold]
    fn calibrate(&self, device: usize, newest_tick: u64) -> Result<TickConverter> {
        let (space, machine) = (&self.state().space, self.context().machine());
        machine.device_info(device)?;
        if space.is_forked() {
            self.state().check()?;
        }
        let mut known = space.lock(&self.devices[device].clock);
        if let Some(known) = known.filter(|known| newest_tick <= known.last_good_tick) {
            return Ok(known.converter);
        }
        let now = machine.clocks(device)?;
        let first = known.map_or(now, |known| known.first);
        let last_good_tick = now.gpu_ticks.saturating_add(now.gpu_hz / SNAPSHOTS_PER_SECOND);
        let converter = now.converter_since(&first);
        *known = Some(Calibration { first, converter, last_good_tick });
        Ok(converter)
    }
}
