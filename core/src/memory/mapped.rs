//! The only code that touches GPU-mapped memory.
//!
//! A device may change that memory at any time, so no reference to plain data ever points into it.
//! Words that both sides use at once are atomics. Everything else is copied, and only while the
//! protocol around it gives the host that range; a kernel that breaks the protocol changes the
//! bytes that are copied and nothing more.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::compiler_fence;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::sync::{AtomicI64, AtomicU32, AtomicU64, Ordering};

/// A range of mapped memory that lives for `'a`.
///
/// Offsets come from the core's own layouts and checked ranges, never from a device or a user,
/// so one that is out of range is a bug and is asserted.
#[derive(Clone, Copy)]
pub(crate) struct Mapped<'a> {
    start: NonNull<u8>,
    len: usize,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Mapped<'a> {
    pub const EMPTY: Self = Self { start: NonNull::dangling(), len: 0, lifetime: PhantomData };

    /// # Safety
    /// `start` is valid for reads and writes of `len` bytes for `'a`.
    pub unsafe fn new(start: NonNull<u8>, len: usize) -> Self {
        Self { start, len, lifetime: PhantomData }
    }

    /// The address, which is the same for devices.
    #[inline]
    pub fn address(self) -> u64 {
        self.start.expose_provenance().get() as u64
    }

    #[inline]
    pub fn range(self, offset: usize, len: usize) -> Self {
        assert!(offset <= self.len && len <= self.len - offset);
        // SAFETY: the assertion keeps the new range within this one.
        unsafe { Self::new(self.start.add(offset), len) }
    }

    #[inline]
    pub fn atomic<A: Word>(self, offset: usize) -> &'a A {
        let word = self.range(offset, A::BYTES).start;
        assert!(word.addr().get().is_multiple_of(A::BYTES));
        // SAFETY: the word is in range and aligned, and the memory lives for `'a`.
        unsafe { A::at(word) }
    }

    #[inline]
    pub fn write<T: IntoBytes + Immutable + ?Sized>(self, offset: usize, value: &T) {
        let bytes = value.as_bytes();
        let target = self.range(offset, bytes.len()).for_copy(true);
        // SAFETY: the target is in range, and no reference points into it.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    #[inline]
    pub fn read_into<T: FromBytes + IntoBytes + ?Sized>(self, offset: usize, value: &mut T) {
        let bytes = value.as_mut_bytes();
        let source = self.range(offset, bytes.len()).for_copy(false);
        // SAFETY: the source is in range, no reference points into it, and any bytes are a `T`.
        unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) }
        // What the caller checks must be the copy, not a second read that the compiler prefers.
        compiler_fence(Ordering::SeqCst);
    }

    #[inline]
    pub fn clear(self) {
        // SAFETY: this is exactly the range, and no reference points into it.
        unsafe { self.for_copy(true).write_bytes(0, self.len) }
    }

    /// Hints that the range will soon be written, so that its cache lines arrive meanwhile.
    #[inline]
    pub fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        for offset in (0..self.len).step_by(64) {
            let line = self.start.addr().get() + offset;
            // SAFETY: a prefetch changes no memory and never faults.
            unsafe {
                core::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, nomem, preserves_flags))
            }
        }
    }

    #[inline]
    fn for_copy(self, _writes: bool) -> *mut u8 {
        #[cfg(loom)]
        model::note_copy(self.start, self.len, _writes);
        self.start.as_ptr()
    }
}

/// An atomic integer that can live in mapped memory.
pub(crate) trait Word {
    const BYTES: usize;

    /// # Safety
    /// `word` is aligned to `BYTES`, and valid for them for `'a`.
    unsafe fn at<'a>(word: NonNull<u8>) -> &'a Self;
}

/// Orders earlier writes to write-combined memory, such as a PCIe BAR, before later ones.
#[inline]
pub(crate) fn write_combining_fence() {
    core::cfg_select! {
        // SAFETY: a fence has no operands, and every x86-64 processor has this one.
        target_arch = "x86_64" => unsafe { core::arch::asm!("sfence", options(nostack)) },
        // SAFETY: a fence has no operands.
        target_arch = "aarch64" => unsafe { core::arch::asm!("dmb oshst", options(nostack)) },
        // SAFETY: a fence has no operands.
        target_arch = "riscv64" => unsafe { core::arch::asm!("fence ow, ow", options(nostack)) },
        _ => crate::sync::fence(Ordering::SeqCst),
    }
}

/// Orders earlier reads before later ones of write-combined memory, which a processor may
/// otherwise make ahead of time.
#[inline]
pub(crate) fn speculation_fence() {
    core::cfg_select! {
        // SAFETY: a fence has no operands, and every x86-64 processor has this one.
        target_arch = "x86_64" => unsafe { core::arch::asm!("lfence", options(nostack)) },
        // SAFETY: a fence has no operands.
        target_arch = "aarch64" => unsafe { core::arch::asm!("dmb oshld", options(nostack)) },
        // SAFETY: a fence has no operands.
        target_arch = "riscv64" => unsafe { core::arch::asm!("fence ir, ir", options(nostack)) },
        _ => crate::sync::fence(Ordering::SeqCst),
    }
}

#[cfg(loom)]
#[path = "mapped_model.rs"]
mod model;

#[cfg(not(loom))]
macro_rules! words {
    ($($atomic:ty),*) => {$(
        impl Word for $atomic {
            const BYTES: usize = size_of::<Self>();

            #[inline]
            unsafe fn at<'a>(word: NonNull<u8>) -> &'a Self {
                // SAFETY: the caller vouches for the word.
                unsafe { Self::from_ptr(word.cast().as_ptr()) }
            }
        }
    )*};
}
#[cfg(not(loom))]
words!(AtomicU32, AtomicU64, AtomicI64);
