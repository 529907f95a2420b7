//! Signals, as the command processor reads and updates them.

use core::mem::offset_of;

use aqueduct_core::abi::AmdSignal;
use portable_atomic::AtomicU64;
use portable_atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::device::driver::{Outcome, require};
use crate::device::view::{View, check_alignment};

/// A checked signal handle.
pub struct Signal<'a> {
    view: &'a View<'a>,
    handle: u64,
    what: &'static str,
}

impl<'a> Signal<'a> {
    /// The signal with this handle, or none for a handle of 0. `what` names it in faults.
    #[inline]
    pub fn new(view: &'a View<'a>, handle: u64, what: &'static str) -> Outcome<Option<Self>> {
        if handle == 0 {
            return Ok(None);
        }
        check_alignment(handle, size_of::<AmdSignal>() as u64, what)?;
        let kind = view.load64(handle, what)? as i64;
        require!(kind == AmdSignal::USER, PACKET_FORMAT, "{what} at {handle:#x} is no signal");
        Ok(Some(Self { view, handle, what }))
    }

    #[inline(always)]
    fn words(&self) -> Outcome<&'a [AtomicU64]> {
        self.view.writable(self.handle, size_of::<AmdSignal>() as u64 / 8, self.what)
    }

    pub fn value(&self) -> Outcome<i64> {
        Ok(self.view.load64(self.handle + offset_of!(AmdSignal, value) as u64, self.what)? as i64)
    }

    pub fn stamp(&self, start_tick: u64, end_tick: u64) -> Outcome {
        let words = self.words()?;
        words[offset_of!(AmdSignal, start_tick) / 8].store(start_tick, Relaxed);
        words[offset_of!(AmdSignal, end_tick) / 8].store(end_tick, Relaxed);
        Ok(())
    }

    pub fn decrement(&self) -> Outcome {
        self.update(|value| _ = value.fetch_sub(1, SeqCst))
    }

    pub fn store(&self, new: u64) -> Outcome {
        self.update(|value| value.store(new, SeqCst))
    }

    #[inline]
    fn update(&self, change: impl FnOnce(&AtomicU64)) -> Outcome {
        let (view, words) = (self.view, self.words()?);
        // Read first, since the host may recycle the signal as soon as its value changes.
        let mailbox = words[offset_of!(AmdSignal, event_mailbox) / 8].load(Acquire);
        let event = words[offset_of!(AmdSignal, event_id) / 8].load(Acquire) as u32;
        change(&words[offset_of!(AmdSignal, value) / 8]);
        if mailbox != 0 {
            view.writable64(mailbox, "a signal's event mailbox")?.store(event.into(), Release);
            view.turn.interrupt(event);
        }
        Ok(())
    }
}
