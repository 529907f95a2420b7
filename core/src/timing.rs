//! When one dispatch or transfer ran, by the device's clock.

use core::mem::offset_of;
use core::ops::Range;
use core::time::Duration;

use crate::abi::AmdSignal;
use crate::{Condition, Device, Result, Signal};

const START: usize = offset_of!(AmdSignal, start_tick);

/// The start and end of one piece of work, known once it has finished.
#[derive(Clone, Debug)]
pub struct Timing {
    signal: Signal,
    end_offset: usize,
}

impl Timing {
    pub(crate) fn of_dispatch(device: &Device) -> Result<Self> {
        Ok(Self { signal: device.signal(1)?, end_offset: offset_of!(AmdSignal, end_tick) })
    }

    /// The copy engine stores ticks only at multiples of 32 bytes, so its end follows the signal.
    pub(crate) fn of_transfer(device: &Device) -> Result<Self> {
        let end_offset = size_of::<AmdSignal>();
        Ok(Self { signal: Signal::with_room(device, 1, 2 * end_offset)?, end_offset })
    }

    /// The signal that goes from 1 to 0 when the work ends. Other queues can wait for it.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    pub(crate) fn start_address(&self) -> u64 {
        self.signal.address() + START as u64
    }

    pub(crate) fn end_address(&self) -> u64 {
        self.signal.address() + self.end_offset as u64
    }

    /// The device's ticks at the start and the end, if the work has finished. A
    /// [`TickConverter`](crate::TickConverter) turns them into the host's time.
    pub fn ticks(&self) -> Option<Range<u64>> {
        self.signal.test(Condition::Less(1)).map(|_| self.read())
    }

    /// Waits for the work, and returns its [`ticks`](Self::ticks).
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Range<u64>> {
        self.signal.wait(Condition::Less(1), timeout).map(|_| self.read())
    }

    fn read(&self) -> Range<u64> {
        let memory = self.signal.0.allocation().mapped();
        let tick =
            |offset| memory.atomic::<crate::sync::AtomicU64>(offset).load(crate::Ordering::Relaxed);
        tick(START)..tick(self.end_offset)
    }
}
