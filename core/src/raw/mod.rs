//! The raw layer: signals, memory and copies that are named by address, as HSA programs name them.
//!
//! Nothing here tracks which work uses what, so its user must not free what a device still needs.
//! Addresses are checked, though: one that is stale or foreign is an error.

mod bare_ring;
mod clock;
mod copy;
mod locked;
mod memory;
mod pool;
mod read_order;
mod signal;
mod spans;
mod virtual_memory;
mod wait;

use alloc::vec::Vec;

pub use bare_ring::BareRing;
pub use copy::RawCopy;
pub use locked::LockedRange;
pub(crate) use pool::Pinned;
pub use signal::{Notice, RawSignal};
pub use virtual_memory::{MappedRange, Physical, Rights};
pub use wait::Patience;
pub(crate) use wait::SECOND_LOOK;

use crate::abi::{Packet, pm4::IndirectPacket};
use crate::context::{Lazy, Lock, Space, State};
use crate::copy::CopyEngine;
use crate::heap::{self, Shared};
use crate::{Condition, Context, Device, QueueOptions, RawQueue, Result};

/// A context's raw signals and memory, and the queues that serve them.
///
/// Dropping it ends the context, because work that it cannot see may still use that memory.
pub struct RawContext {
    devices: Vec<PerDevice>,
    signals: Shared<pool::Pool>,
    locked: Lock<locked::Table>,
    ranges: Lock<virtual_memory::Ranges>,
    /// The context's, one step nearer for the calls that take nanoseconds.
    space: Shared<Space>,
    read_order: read_order::ReadOrder,
    /// It owns the host memory that is no particular device's.
    home: Device,
}

/// Each part is made when it is first needed.
#[derive(Default)]
struct PerDevice {
    engines: [Lazy<CopyEngine>; copy::DIRECTIONS],
    maintenance: Lazy<RawQueue>,
    clock: Lock<Option<clock::Calibration>>,
}

impl RawContext {
    /// Takes over the context of `home`. No device is touched yet.
    pub fn new(home: Device) -> Result<Self> {
        let devices = home.context().machine().devices().iter();
        Ok(Self {
            devices: heap::collect(devices.map(|_| Ok(PerDevice::default())))?,
            signals: heap::shared(pool::Pool::new(&home))?,
            locked: Lock::default(),
            ranges: Lock::default(),
            space: home.context().state().space.clone(),
            read_order: read_order::ReadOrder::of_this_processor(),
            home,
        })
    }

    /// The context.
    #[inline]
    pub fn context(&self) -> &Context {
        self.home.context()
    }

    #[inline]
    fn state(&self) -> &State {
        self.context().state()
    }

    /// A bare ring on `device`, whose packets can name every raw signal.
    pub fn queue(&self, device: usize, options: QueueOptions) -> Result<RawQueue> {
        let device = self.context().device(device)?;
        self.state().check()?;
        self.signals.admit(device.index())?;
        device.raw_queue(options)
    }

    /// Lets every queue of `device` run the code that has been loaded so far.
    pub fn publish_code(&self, device: usize) -> Result<()> {
        let options = QueueOptions { slots: *QueueOptions::SLOTS.start(), ..Default::default() };
        let queue = self.part(device, |all| &all.maintenance, || self.queue(device, options))?;
        let done = self.create_signal(1, Notice::Interrupt)?;
        let completion_signal = done.handle();
        let outcome = queue.code_invalidation().and_then(|packet| {
            let index = queue.reserve(1, None)?;
            // SAFETY: the slot is ours, the packet runs no kernel, and its signal outlives the wait.
            unsafe {
                queue.publish(index, Packet::from(IndirectPacket { completion_signal, ..packet }));
            }
            queue.ring(index);
            self.wait(done, Condition::Less(1), Patience::default())
        });
        self.destroy_signal(completion_signal);
        outcome.map(drop)
    }

    /// One of the parts of `device`, which `create` makes if nobody has.
    fn part<T>(
        &self,
        device: usize,
        pick: impl FnOnce(&PerDevice) -> &Lazy<T>,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<&T> {
        self.context().machine().device_info(device)?;
        self.state().check()?;
        pick(&self.devices[device]).get_or_create(&self.space, create)
    }
}

impl Drop for RawContext {
    fn drop(&mut self) {
        if !self.state().space.is_forked() {
            self.context().abort();
            self.unlock_all();
            self.unreserve_all();
        }
    }
}
