//! Signals: 64-bit values that the host and devices update and wait for.

mod callback;
mod cell;
mod wait;

use core::time::Duration;

pub use callback::{Callback, SignalFuture};
pub(crate) use cell::SignalCell;

use crate::abi::AmdSignal;
use crate::context::{Line, Wake};
use crate::memory::Handle;
use crate::sync::Ordering;
use crate::{Device, Result};

/// What a wait waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The value equals this one.
    Equal(i64),
    /// The value differs from this one.
    NotEqual(i64),
    /// The value is less than this one.
    Less(i64),
    /// The value is at least this one.
    AtLeast(i64),
}

impl Condition {
    /// Whether `value` satisfies the condition.
    #[inline]
    pub fn is_met_by(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Less(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }
}

/// A 64-bit value that the host and devices update atomically and wait for. A device decrements
/// one when it finishes a packet, and its barriers wait for one to reach 0.
///
/// Clones refer to the same signal. Every [`Ordering`] is accepted everywhere: one that makes no
/// sense for an operation is strengthened. All updates but [`store_silently`](Self::store_silently)
/// wake the threads that wait, and make no system call if there are none.
///
/// ```
#[doc = example_gpu!()]
/// use aqueduct_core::Condition;
///
/// let (queue, done) = (gpu.queue()?, gpu.signal(2)?);
/// queue.signal(&done)?;
/// assert_eq!(done.wait(Condition::Less(2), None)?, 1);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Signal(pub(crate) Handle);

impl Device {
    /// A new signal with this value. Every device of the context can use it.
    pub fn signal(&self, value: i64) -> Result<Signal> {
        self.context().state().check()?;
        let Some(signal) = Handle::spare_signal(self.context(), self.index()).map(Signal) else {
            return Signal::with_room(self, value, size_of::<AmdSignal>());
        };
        signal.cell().reset(value, Line::for_signal(signal.address()))?;
        Ok(signal)
    }
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self, operand: i64, order: Ordering) -> i64 {
            self.cell().update(|value| value.$name(operand, order))
        }
    )*};
}

impl Signal {
    /// A signal at the start of an allocation of `bytes`.
    pub(crate) fn with_room(device: &Device, value: i64, bytes: usize) -> Result<Self> {
        let state = device.context().state();
        let allocation = state.allocate_signal(device.index(), value, bytes, Line::for_signal)?;
        Handle::new(device.context(), allocation).map(Self)
    }

    #[inline]
    fn cell(&self) -> SignalCell<'_> {
        SignalCell::new(&self.0.context().state().space, self.0.allocation())
    }

    /// The GPU address of the signal's `amd_signal_t`, which is also its HSA handle.
    #[inline]
    pub fn address(&self) -> u64 {
        self.0.allocation().address()
    }

    /// The value.
    #[inline]
    pub fn load(&self, order: Ordering) -> i64 {
        self.cell().value().load(for_load(order))
    }

    /// Sets the value.
    #[inline]
    pub fn store(&self, value: i64, order: Ordering) {
        self.cell().update(|word| word.store(value, for_store(order)));
    }

    /// Sets the value and wakes nobody, as when arming a signal for its next use.
    #[inline]
    pub fn store_silently(&self, value: i64, order: Ordering) {
        self.cell().value().store(value, for_store(order));
    }

    updates! {
        /// Sets the value, and returns the old one.
        swap,
        /// Adds with wrapping, and returns the old value.
        fetch_add,
        /// Subtracts with wrapping, and returns the old value.
        fetch_sub,
        /// Applies a bitwise and, and returns the old value.
        fetch_and,
        /// Applies a bitwise or, and returns the old value.
        fetch_or,
        /// Applies a bitwise exclusive or, and returns the old value.
        fetch_xor
    }

    /// Sets the value to `new` if it is `current`, and returns the old one either way.
    #[inline]
    pub fn compare_and_swap(&self, current: i64, new: i64, order: Ordering) -> i64 {
        let swapped =
            self.cell().update(|v| v.compare_exchange(current, new, order, for_load(order)));
        swapped.unwrap_or_else(|old| old)
    }

    /// The value, read with acquire ordering, if it meets `condition` now.
    #[inline]
    pub fn test(&self, condition: Condition) -> Option<i64> {
        Some(self.load(Ordering::Acquire)).filter(|value| condition.is_met_by(*value))
    }

    /// Waits until the value meets `condition`, and returns it, read with acquire ordering. A
    /// value that is there only briefly may be missed.
    ///
    /// It spins for some microseconds and then sleeps. It never returns early: it fails with
    /// [`Error::Timeout`](crate::Error::Timeout), or with the fault that ended the context.
    #[inline]
    pub fn wait(&self, condition: Condition, timeout: Option<Duration>) -> Result<i64> {
        let wake = Wake::Signals(&|visit| visit(self.address()));
        self.0.context().state().wait_for(timeout, wake, || self.test(condition))
    }
}

impl core::fmt::Debug for Signal {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Signal({} at {:#x})", self.load(Ordering::Relaxed), self.address())
    }
}

#[inline]
fn for_load(order: Ordering) -> Ordering {
    if matches!(order, Ordering::Release | Ordering::AcqRel) { Ordering::Acquire } else { order }
}

#[inline]
fn for_store(order: Ordering) -> Ordering {
    if matches!(order, Ordering::Acquire | Ordering::AcqRel) { Ordering::Release } else { order }
}
