//! Signals that are named by their HSA handle.

use core::mem::offset_of;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::compiler_fence;

use super::RawContext;
use crate::Result;
use crate::abi::AmdSignal;
use crate::context::Line;
use crate::memory::{Mapped, speculation_fence, write_combining_fence};
use crate::signal::SignalCell;
use crate::sync::{AtomicI64, AtomicU64, Ordering::*};

/// How the host learns that a device has changed a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// The device interrupts it, so waiters can sleep.
    Interrupt,
    /// It has to look. This suits signals that only devices wait for.
    Polling,
}

/// A signal of a [`RawContext`]. Once destroyed it is harmless, but may come to mean another.
///
/// Its user may read and write device memory directly, through a write-combining mapping that the
/// language's orderings do not cover. Acquiring and releasing here cover that too.
#[derive(Clone, Copy)]
pub struct RawSignal<'a> {
    memory: Mapped<'a>,
    raw: &'a RawContext,
}

impl RawContext {
    /// A new signal with this value.
    #[inline]
    pub fn create_signal(&self, value: i64, notice: Notice) -> Result<RawSignal<'_>> {
        let state = self.state();
        state.check()?;
        let signal = self.signal_at(self.signals.take(state)?.signal());
        let image = match notice {
            Notice::Interrupt => state.space.connect(Line::for_signal(signal.handle())),
            Notice::Polling => Ok(AmdSignal { kind: AmdSignal::USER, ..AmdSignal::default() }),
        };
        let image = image.inspect_err(|_| _ = self.destroy_signal(signal.handle()))?;
        SignalCell::initialise(signal.memory, &AmdSignal { value, ..image });
        Ok(signal)
    }

    /// Destroys a signal, and says whether `handle` was a live one. A handler that waits for the
    /// signal goes on waiting.
    #[inline]
    pub fn destroy_signal(&self, handle: u64) -> bool {
        self.signals.give_back(handle)
    }

    /// The signal with this handle, if it is alive. It takes no lock.
    #[inline]
    pub fn signal(&self, handle: u64) -> Option<RawSignal<'_>> {
        self.signals.find(handle).map(|place| self.signal_at(place.signal()))
    }

    /// As [`signal`](Self::signal), but it checks only for the null handle.
    ///
    /// # Safety
    /// Any other handle came from this context's [`create_signal`](Self::create_signal).
    #[inline]
    pub unsafe fn signal_unchecked(&self, handle: u64) -> Option<RawSignal<'_>> {
        let aligned = handle as usize & !(size_of::<AmdSignal>() - 1);
        let start = NonNull::new(core::ptr::with_exposed_provenance_mut(aligned))?;
        // SAFETY: the pool keeps its memory for as long as `self` lives.
        Some(self.signal_at(unsafe { Mapped::new(start, size_of::<AmdSignal>()) }))
    }

    #[inline]
    fn signal_at<'a>(&'a self, memory: Mapped<'a>) -> RawSignal<'a> {
        RawSignal { memory, raw: self }
    }
}

impl<'a> RawSignal<'a> {
    /// The address of its `amd_signal_t`.
    #[inline]
    pub fn handle(self) -> u64 {
        self.memory.address()
    }

    /// How it was made.
    #[inline]
    pub fn notice(self) -> Notice {
        match self.word(offset_of!(AmdSignal, event_mailbox)) {
            0 => Notice::Polling,
            _ => Notice::Interrupt,
        }
    }

    /// The value. Changing it directly wakes nobody.
    #[inline]
    pub fn value(self) -> &'a AtomicI64 {
        SignalCell::value_in(self.memory)
    }

    /// Reads the value before anything that follows.
    #[inline]
    pub fn acquire(self) -> i64 {
        let value = self.value().load(Acquire);
        speculation_fence();
        value
    }

    /// Sets the value after all that came before, and wakes nobody.
    #[inline]
    pub fn release_silently(self, value: i64) {
        write_combining_fence();
        self.value().store(value, Release);
    }

    /// Sets the value after all that came before, and wakes whoever sleeps on it.
    #[inline]
    pub fn release(self, value: i64) {
        self.release_silently(value);
        // A fence here would cost twice the rest of the call. Without it, a thread that has just
        // announced itself may go unseen while the value is still on its way to it. So whoever
        // sleeps on a raw signal takes a second look: see `SECOND_LOOK`.
        compiler_fence(SeqCst);
        self.raw.space.wake_sleepers_unfenced(self.handle());
    }

    /// Changes the value and wakes whoever sleeps on it. `change` is one sequentially consistent
    /// read-modify-write, which makes this both an acquire and a release.
    #[inline]
    pub fn update<R>(self, change: impl FnOnce(&AtomicI64) -> R) -> R {
        // There a locked instruction drains the write-combining buffers by itself.
        if !cfg!(target_arch = "x86_64") {
            write_combining_fence();
        }
        let outcome = change(self.value());
        self.raw.read_order.after_update();
        self.raw.space.wake_sleepers_unfenced(self.handle());
        outcome
    }

    /// The device's ticks at the start and end of the packet that the signal last completed.
    #[inline]
    pub fn ticks(self) -> Range<u64> {
        self.word(offset_of!(AmdSignal, start_tick))..self.word(offset_of!(AmdSignal, end_tick))
    }

    #[inline]
    fn word(self, offset: usize) -> u64 {
        self.memory.atomic::<AtomicU64>(offset).load(Relaxed)
    }
}
