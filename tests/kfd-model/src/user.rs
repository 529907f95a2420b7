//! The program's memory, as the kernel reaches it: a bad pointer is `EFAULT`, not a crash.

use libc::{EFAULT, c_void, iovec};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Result, require};

const BAD_POINTER: &str = "a bad pointer";

fn span(address: u64, bytes: usize) -> iovec {
    iovec { iov_base: address as *mut c_void, iov_len: bytes }
}

/// `copy_from_user`
pub fn read_into<T: FromBytes + IntoBytes + ?Sized>(address: u64, value: &mut T) -> Result {
    let bytes = value.as_mut_bytes();
    let (ours, theirs) = (span(bytes.as_mut_ptr() as u64, bytes.len()), span(address, bytes.len()));
    // SAFETY: the kernel checks the program's side, and ours is the slice.
    let copied = unsafe { libc::process_vm_readv(libc::getpid(), &ours, 1, &theirs, 1, 0) };
    require(copied == bytes.len() as isize, EFAULT, BAD_POINTER)
}

pub fn read<T: FromBytes + IntoBytes>(address: u64) -> Result<T> {
    let mut value = T::new_zeroed();
    read_into(address, &mut value).map(|()| value)
}

pub fn read_array<T: FromBytes + IntoBytes>(address: u64, count: u32) -> Result<Vec<T>> {
    require(count as usize * size_of::<T>() <= 4 << 20, libc::ENOMEM, "an array is too long")?;
    let mut values: Vec<T> = (0..count).map(|_| T::new_zeroed()).collect();
    read_into(address, values.as_mut_slice()).map(|()| values)
}

/// `copy_to_user`. The program has named this address as a place for results.
pub fn write<T: IntoBytes + Immutable + ?Sized>(address: u64, value: &T) -> Result {
    let bytes = value.as_bytes();
    let (ours, theirs) = (span(bytes.as_ptr() as u64, bytes.len()), span(address, bytes.len()));
    // SAFETY: as in `read_into`.
    let copied = unsafe { libc::process_vm_writev(libc::getpid(), &ours, 1, &theirs, 1, 0) };
    require(copied == bytes.len() as isize, EFAULT, BAD_POINTER)
}

/// Whether the program has all of these pages mapped.
pub fn is_mapped(address: u64, bytes: u64) -> bool {
    // SAFETY: an asynchronous `msync` only checks the range.
    unsafe { libc::msync(address as *mut c_void, bytes as usize, libc::MS_ASYNC) == 0 }
}
