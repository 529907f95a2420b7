//! Locks and wake-ups that work with and without an OS.

use portable_atomic::{AtomicU32, Ordering::SeqCst};

use crate::{Board, WaitWord};

/// A lock for short sections. Its waiters yield, in case the holder was preempted.
pub type Mutex<T> = spin::mutex::SpinMutex<T, Yield>;

/// See [`Mutex`].
pub struct Yield;

impl spin::RelaxStrategy for Yield {
    fn relax() {
        yield_now();
    }
}

/// Offers the processor to other threads, where there are any.
pub fn yield_now() {
    #[cfg(feature = "std")]
    std::thread::yield_now();
    #[cfg(not(feature = "std"))]
    core::hint::spin_loop();
}

/// One round of a short wait: a pause at first, and later a yield.
pub fn relax(round: u32) {
    if round < 64 { core::hint::spin_loop() } else { yield_now() }
}

/// Where threads sleep until something they care about happens. Reasons are bits.
///
/// A sleeper calls [`arm`](Self::arm), checks its condition, and then calls [`wait`](Self::wait).
/// A waker changes the condition with a sequentially consistent write or fence, and then calls
/// [`open`](Self::open), which is one load unless somebody has armed that reason.
#[derive(Default)]
pub struct Gate {
    openings: WaitWord,
    armed: AtomicU32,
}

/// Proof of having armed a [`Gate`].
#[derive(Clone, Copy)]
pub struct Ticket(u32);

impl Gate {
    pub fn arm(&self, reasons: u32) -> Ticket {
        let ticket = Ticket(self.openings.load(SeqCst));
        self.armed.fetch_or(reasons, SeqCst);
        portable_atomic::fence(SeqCst);
        ticket
    }

    /// Returns whether the gate has opened since the ticket was taken.
    pub fn wait(&self, board: &dyn Board, ticket: Ticket, deadline_ns: Option<u64>) -> bool {
        board.idle(&self.openings, ticket.0, deadline_ns);
        self.openings.load(SeqCst) != ticket.0
    }

    /// Wakes all sleepers if one has armed any of `reasons`, and returns whether it did.
    #[inline]
    pub fn open(&self, board: &dyn Board, reasons: u32) -> bool {
        let wanted = self.armed.load(SeqCst) & reasons != 0;
        if wanted {
            self.armed.store(0, SeqCst);
            self.openings.fetch_add(1, SeqCst);
            board.wake(&self.openings);
        }
        wanted
    }
}
