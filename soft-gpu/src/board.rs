//! What the software GPU needs from the machine under it.

use alloc::boxed::Box;

use aqueduct_core::{Error, Result};

/// A word that processors wait on, as with a futex.
pub type WaitWord = portable_atomic::AtomicU32;

/// A clock, and optionally ways to idle and to start threads. Only the clock is required.
pub trait Board: Send + Sync + 'static {
    /// A monotonic clock.
    fn now_ns(&self) -> u64;

    /// A clock that goes on while the machine is suspended, if the board has one.
    fn system_ns(&self) -> Option<u64> {
        None
    }

    /// Idles while `word` holds `seen`, until `deadline_ns` at the latest. It may return at any
    /// time before, so "wait for the next interrupt" will do.
    fn idle(&self, _word: &WaitWord, _seen: u32, _deadline_ns: Option<u64>) {
        core::hint::spin_loop();
    }

    /// Wakes every processor that idles on `word`, which has just changed.
    fn wake(&self, _word: &WaitWord) {}

    /// Starts a thread, under the rules of
    /// [`Platform::spawn`](aqueduct_core::platform::Platform::spawn).
    fn spawn(&self, _work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        Err(Error::unsupported("this board has no threads"))
    }

    /// Whether the caller is a forked copy of the process that made the board. Such a copy has
    /// none of the threads, and must not wait for them or their locks.
    fn is_forked(&self) -> bool {
        false
    }
}
