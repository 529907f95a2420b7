//! Memory that the driver owns, and that the program may map too.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU64;

use libc::{EINVAL, ENOMEM, MAP_FAILED, c_int, c_void};

use crate::{Result, refusal, require};

pub const PAGE: u64 = 4096;

/// Zeroed shared pages. They take room only when touched, and need no descriptor.
pub struct Pages {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: the pages are reached only through raw pointers and atomics.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

/// The arguments of an `mmap` call, apart from its descriptor.
pub struct MapRequest {
    pub address: *mut c_void,
    pub bytes: usize,
    pub protection: c_int,
    pub flags: c_int,
    pub offset: u64,
}

impl Pages {
    pub fn new(bytes: u64) -> Result<Self> {
        let (bytes, access) = (bytes as usize, libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at no fixed address disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), bytes, access, flags, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != MAP_FAILED);
        Ok(Self { start: start.ok_or(refusal(ENOMEM, "the host has no memory"))?, bytes })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the pages are aligned, initialised, and mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.bytes / 8) }
    }

    /// Gives the program its own mapping of the pages, which outlives `self`.
    ///
    /// # Safety
    /// As for `mmap`: with `MAP_FIXED`, whatever was at the address is lost.
    pub unsafe fn map(&self, request: &MapRequest, survives_fork: bool) -> Result<*mut c_void> {
        let MapRequest { address, bytes, protection, flags, .. } = *request;
        require(bytes <= self.bytes, EINVAL, "the mapping is larger than the object")?;
        let is_shared = flags & libc::MAP_SHARED != 0;
        require(is_shared || protection == libc::PROT_NONE, EINVAL, "a private mapping")?;
        let placement = flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE);
        let reserve = placement | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the calls touch only the place that the caller asked for. Remapping 0 bytes of a
        // shared mapping makes a second view of it.
        unsafe {
            let place = libc::mmap(address, bytes, libc::PROT_NONE, reserve, -1, 0);
            let fixed = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            if place == MAP_FAILED
                || libc::mremap(self.start.as_ptr().cast(), 0, bytes, fixed, place) == MAP_FAILED
            {
                return Err(refusal(*libc::__errno_location(), "the host refused the mapping"));
            }
            libc::mprotect(place, bytes, protection);
            if !survives_fork {
                libc::madvise(place, bytes, libc::MADV_DONTFORK);
            }
            Ok(place)
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this object's own.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}
