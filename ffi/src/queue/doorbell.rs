//! Doorbell signals.

use std::mem::offset_of;

use aqueduct_linux::RawQueue;
use aqueduct_linux::abi::AmdSignal;

use crate::runtime::current;

/// A queue, behind the `amd_signal_t` whose address rings it.
///
/// It is in memory that no GPU reaches. Ordinary signals are aligned to 64 bytes and this one is
/// not, so a store tells them apart without reading anything that a kernel could have changed.
#[repr(C, align(64))]
pub struct Doorbell {
    _misalignment: [u8; OFFSET],
    signal: AmdSignal,
    pub queue: RawQueue,
}

const OFFSET: usize = 32;
const _: () = assert!(offset_of!(Doorbell, signal) == OFFSET);

impl Doorbell {
    pub fn new(queue: RawQueue) -> Self {
        let (kind, address) = (AmdSignal::DOORBELL, queue.address());
        let signal = AmdSignal { kind, queue: address, ..AmdSignal::default() };
        Self { _misalignment: [0; OFFSET], signal, queue }
    }

    pub fn handle(&self) -> u64 {
        (std::ptr::from_ref(self).expose_provenance() + OFFSET) as u64
    }

    /// Whether a signal's handle is a doorbell's.
    #[inline]
    pub fn is(handle: u64) -> bool {
        handle & OFFSET as u64 != 0
    }

    /// # Safety
    /// If there is a runtime, `handle` is that of one of its live queues' doorbells.
    #[inline]
    pub unsafe fn ring(handle: u64, index: u64) {
        if current().is_some() {
            let doorbell = std::ptr::with_exposed_provenance::<Self>(handle as usize - OFFSET);
            // SAFETY: the caller vouches for the handle.
            unsafe { &*doorbell }.queue.ring(index);
        }
    }
}
