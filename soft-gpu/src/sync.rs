//! Locks and wake-ups that work with and without an OS.

use portable_atomic::{AtomicU32, Ordering::SeqCst};
use spin::mutex::{SpinMutex, SpinMutexGuard};

use crate::{Board, WaitWord};

/// The rounds of a short wait before it yields, which together take about as long as doing so.
const PAUSES: u32 = 64;

/// A lock for short sections. Its waiters soon yield, in case the holder was preempted.
#[derive(Default)]
pub struct Mutex<T>(SpinMutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    pub fn try_lock(&self) -> Option<SpinMutexGuard<'_, T>> {
        self.0.try_lock()
    }

    #[inline]
    pub fn lock(&self) -> SpinMutexGuard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => spin_while(|| self.0.is_locked()),
            }
        }
    }

    /// Like [`lock`](Self::lock), but gives up in a forked child, where the holder may not exist.
    #[inline]
    pub fn lock_unless_forked(&self, board: &dyn Board) -> Option<SpinMutexGuard<'_, T>> {
        loop {
            match self.try_lock() {
                Some(guard) => return Some(guard),
                None => spin_unless_forked(board, || self.0.is_locked())?,
            }
        }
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
    if round < PAUSES { core::hint::spin_loop() } else { yield_now() }
}

/// Waits for something that another thread is about to do.
#[inline(never)]
pub fn spin_while(mut condition: impl FnMut() -> bool) {
    let mut round = 0u32;
    while condition() {
        relax(round);
        round = round.saturating_add(1);
    }
}

/// Like [`spin_while`], but gives up in a forked child. Only a long wait pays for finding out.
#[inline(never)]
pub fn spin_unless_forked(board: &dyn Board, condition: impl Fn() -> bool) -> Option<()> {
    let (mut round, mut is_forked) = (0u32, false);
    spin_while(|| {
        round = round.saturating_add(1);
        is_forked = round == PAUSES && board.is_forked();
        !is_forked && condition()
    });
    (!is_forked).then_some(())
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

#[cfg(test)]
mod tests {
    use super::*;

    struct Child;

    impl Board for Child {
        fn now_ns(&self) -> u64 {
            0
        }

        fn is_forked(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_forked_child_takes_a_free_lock_and_gives_up_on_a_held_one() {
        let lock = Mutex::new(());
        let held = lock.lock_unless_forked(&Child);
        assert!(held.is_some() && lock.lock_unless_forked(&Child).is_none());
    }
}
