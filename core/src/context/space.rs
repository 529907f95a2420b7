//! The bottom layer of a context: the platform's address space, with its allocator and events.

use alloc::boxed::Box;

use spin::Once;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::events::Events;
use crate::heap::{self, Shared};
use crate::memory::Allocator;
use crate::platform::{AddressSpace, DeviceInfo};
use crate::{ContextOptions, FaultKind, Machine, Result};

/// Between two attempts at a lock. They double, up to a few microseconds.
const PAUSES: core::ops::RangeInclusive<u32> = 32..=256;

/// A mutex that [`Space::lock`] takes, so that waiting for it goes through the platform.
#[derive(Default)]
pub(crate) struct Lock<T>(SpinMutex<T>);

impl<T> Lock<T> {
    pub fn try_lock(&self) -> Option<SpinMutexGuard<'_, T>> {
        self.0.try_lock()
    }
}

/// A value that is made when it is first wanted, while others wait through the platform.
pub(crate) struct Lazy<T> {
    value: Once<T>,
    creating: Lock<()>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: Once::new(), creating: Lock::default() }
    }
}

impl<T> Lazy<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get_or_create(&self, space: &Space, create: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _creating = self.get().is_none().then(|| space.lock(&self.creating));
        self.value.try_call_once(create)
    }
}

/// Every allocation and queue holds a share in this, so it is the last thing to go.
pub(crate) struct Space {
    pub port: Box<dyn AddressSpace>,
    pub allocator: Allocator,
    pub events: Events,
    pub machine: Machine,
}

impl Space {
    /// It is large, so it gets a stack frame of its own and goes straight to the heap.
    #[inline(never)]
    pub fn open(machine: &Machine, options: &ContextOptions) -> Result<Shared<Self>> {
        let port = machine.platform().open(options.trust)?;
        heap::shared(Self {
            allocator: Allocator::new(options, port.shares_blocks()),
            port,
            events: Events::default(),
            machine: machine.clone(),
        })
    }

    /// The device with an index that [`Context::device`](crate::Context::device) has checked.
    pub fn device(&self, index: usize) -> &DeviceInfo {
        &self.machine.devices()[index]
    }

    /// Takes `lock`. In a forked child its holder may be gone, so each path that comes here has
    /// first checked for a fault.
    #[inline]
    pub fn lock<'a, T>(&self, lock: &'a Lock<T>) -> SpinMutexGuard<'a, T> {
        lock.try_lock().unwrap_or_else(|| self.contend(lock))
    }

    #[cold]
    fn contend<'a, T>(&self, lock: &'a Lock<T>) -> SpinMutexGuard<'a, T> {
        self.spin(|| if lock.0.is_locked() { None } else { lock.try_lock() })
    }

    /// Waits for another thread of the host that is in the middle of a short step.
    #[inline]
    pub fn spin<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        let mut round = 0u32;
        loop {
            if let Some(outcome) = attempt() {
                return outcome;
            }
            // Each attempt takes cache lines from the thread that is making progress.
            let pauses = round.clamp(*PAUSES.start(), *PAUSES.end());
            (0..pauses).for_each(|_| core::hint::spin_loop());
            self.port.relax(round);
            round = round.saturating_add(pauses);
        }
    }

    /// Whether all this belongs to a parent process, so that drops must leave it alone.
    #[inline]
    pub fn is_forked(&self) -> bool {
        self.port.fault().is_some_and(|report| report.kind == FaultKind::Forked)
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        self.release_all();
    }
}
