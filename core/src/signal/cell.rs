//! An `amd_signal_t` in mapped memory.

use core::mem::offset_of;

use crate::Result;
use crate::abi::AmdSignal;
use crate::context::{Line, Space, State};
use crate::memory::{Allocation, Mapped, Role};
use crate::sync::{AtomicI64, Ordering::Relaxed};

/// A signal's memory, with the way to its sleepers. The event and mailbox that it holds are for
/// the device: the host never reads them back.
#[derive(Clone, Copy)]
pub(crate) struct SignalCell<'a> {
    space: &'a Space,
    allocation: &'a Allocation,
}

impl<'a> SignalCell<'a> {
    #[inline]
    pub fn new(space: &'a Space, allocation: &'a Allocation) -> Self {
        Self { space, allocation }
    }

    /// Writes `image` to a signal that nobody uses yet.
    #[inline]
    pub fn initialise(signal: Mapped, image: &AmdSignal) {
        signal.write(0, image);
        Self::value_in(signal).store(image.value, Relaxed);
    }

    /// The value of the signal at the start of `signal`.
    #[inline]
    pub fn value_in(signal: Mapped<'_>) -> &AtomicI64 {
        signal.atomic(offset_of!(AmdSignal, value))
    }

    #[inline]
    pub fn value(self) -> &'a AtomicI64 {
        Self::value_in(self.allocation.mapped())
    }

    /// Makes a new signal of the memory, which raises `line` when a device changes it.
    #[inline]
    pub fn reset(self, value: i64, line: Line) -> Result<()> {
        let image = self.space.connect(line)?;
        Self::initialise(self.allocation.mapped(), &AmdSignal { value, ..image });
        Ok(())
    }

    /// Changes the value, and wakes whoever sleeps on it.
    #[inline]
    pub fn update<R>(self, change: impl FnOnce(&AtomicI64) -> R) -> R {
        let outcome = change(self.value());
        self.space.wake_sleepers(self.allocation.address());
        outcome
    }
}

impl State {
    /// Allocates `bytes` that start with a signal, whose address picks its `line`.
    pub fn allocate_signal(
        &self,
        device: usize,
        value: i64,
        bytes: usize,
        line: fn(u64) -> Line,
    ) -> Result<Allocation> {
        let allocation = self.allocate_control(device, bytes, Role::Signal)?;
        SignalCell::new(&self.space, &allocation).reset(value, line(allocation.address()))?;
        Ok(allocation)
    }
}
