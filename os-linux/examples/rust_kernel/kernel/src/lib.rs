//! A GPU kernel in Rust, which tests one number for primality in each work-item.

#![no_std]
#![feature(abi_gpu_kernel, core_intrinsics, stdarch_amdgpu)]
#![expect(internal_features, reason = "`core` has no other way to trap")]

use core::arch::amdgpu::{workgroup_id_x, workitem_id_x};

/// The workgroup size that the host must launch with.
const WORKGROUP: u32 = 256;

/// Sets `out[i]` to whether `first + i` is prime, for each `i` below `len`.
///
/// # Safety
/// `out` must point to `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn primes(out: *mut bool, first: u32, len: u32) {
    let index = workgroup_id_x() * WORKGROUP + workitem_id_x();
    if index < len {
        // SAFETY: the element exists, and no other work-item has this index.
        unsafe { out.add(index as usize).write(is_prime((first + index).into())) };
    }
}

/// The Miller-Rabin test. These three witnesses make it exact for every 32-bit number.
fn is_prime(n: u64) -> bool {
    if n < 2 || n.is_multiple_of(2) {
        return n == 2;
    }
    let twos = (n - 1).trailing_zeros();
    [2, 7, 61].into_iter().filter(|witness| witness % n != 0).all(|witness| {
        let start = power(witness, (n - 1) >> twos, n);
        let squares = core::iter::successors(Some(start), |x| Some(x * x % n));
        start == 1 || squares.take(twos as usize).any(|x| x == n - 1)
    })
}

fn power(base: u64, exponent: u64, modulus: u64) -> u64 {
    (0..=exponent.ilog2()).rev().fold(1, |result, bit| {
        let square = result * result % modulus;
        if exponent >> bit & 1 == 1 { square * base % modulus } else { square }
    })
}

/// Traps, which the host sees as a fault.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
