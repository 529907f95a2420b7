//! The clock and the threads of the modelled hardware.

use std::mem::MaybeUninit;

use aqueduct_soft_gpu::{Board, HostBoard, WaitWord};

pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A board whose threads take no signals, since a card's engines are no part of the program.
#[derive(Default)]
pub struct CardBoard(HostBoard);

impl CardBoard {
    /// A card's counter has run since it was powered, and shares no origin with the host's clocks.
    const POWERED_FOR_NS: u64 = 86_400_000_000_000;
}

impl Board for CardBoard {
    fn now_ns(&self) -> u64 {
        self.0.now_ns() + Self::POWERED_FOR_NS
    }

    fn idle(&self, word: &WaitWord, seen: u32, deadline_ns: Option<u64>) {
        self.0.idle(word, seen, deadline_ns.map(|ns| ns - Self::POWERED_FOR_NS));
    }

    fn wake(&self, word: &WaitWord) {
        self.0.wake(word);
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> aqueduct_core::Result<Box<dyn Send + Sync>> {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each set is filled before it is read.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let thread = self.0.spawn(work);
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
            thread
        }
    }
}
