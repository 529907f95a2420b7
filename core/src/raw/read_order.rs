//! Ordering later reads of write-combined memory after a signal's, as cheaply as the processor can.
//!
//! AMD's processors let no read pass a locked instruction (their manual, volume 2, 7.4.2). Intel's
//! manual excepts write-combined memory (volume 3A, 8.1.2), so every other processor needs a fence.

use crate::memory::speculation_fence;
use crate::sync::{Ordering::SeqCst, fence};

#[derive(Clone, Copy)]
pub(super) struct ReadOrder {
    locked_is_enough: bool,
}

impl ReadOrder {
    pub fn of_this_processor() -> Self {
        let locked_is_enough = core::cfg_select! {
            // The start of "AuthenticAMD".
            target_arch = "x86_64" => core::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth",
            _ => false,
        };
        Self { locked_is_enough }
    }

    /// Follows a read-modify-write.
    #[inline]
    pub fn after_update(self) {
        if !self.locked_is_enough {
            speculation_fence();
        }
    }

    /// Follows a wait, which ends on a cache miss. `lfence` would stop all else until that is
    /// served, and so add a tenth to a round trip.
    #[inline]
    pub fn after_wait(self) {
        // On x86-64 the language's fence is a locked instruction, or the stronger `mfence`.
        if self.locked_is_enough { fence(SeqCst) } else { speculation_fence() }
    }
}
