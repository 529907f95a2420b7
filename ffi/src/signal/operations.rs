//! Reading and changing signals.
//!
//! These calls cannot fail, so they check only what costs nothing. Without a runtime, or with a null
//! handle, they do nothing and give [`FAILED`]. Where the strongest memory order costs no more,
//! all share one function. The names without `sc` are HSA 1.0's.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use aqueduct_linux::raw::RawSignal;

use crate::queue::Doorbell;
use crate::runtime::{Runtime, current};

/// A negative value is how HSA's signals report an error.
pub const FAILED: i64 = -1;

#[inline]
pub fn with_signal(handle: u64, operation: impl FnOnce(&Runtime, RawSignal) -> i64) -> i64 {
    let Some(rt) = current().filter(|_| !Doorbell::is(handle)) else { return FAILED };
    // SAFETY: HSA leaves these calls undefined for a handle that the runtime never gave.
    unsafe { rt.raw.signal_unchecked(handle) }.map_or(FAILED, |signal| operation(rt, signal))
}

#[inline]
fn update(handle: u64, change: impl FnOnce(&aqueduct_linux::sync::AtomicI64) -> i64) -> i64 {
    with_signal(handle, |_, signal| signal.update(change))
}

export_as! {
    [hsa_signal_load_relaxed] = fn(signal: u64) -> i64 {
        with_signal(signal, |_, signal| signal.value().load(Relaxed))
    }
}

export_as! {
    [hsa_signal_load_scacquire, hsa_signal_load_acquire] = fn(signal: u64) -> i64 {
        with_signal(signal, |_, signal| signal.acquire())
    }
}

export_as! {
    [hsa_signal_store_relaxed, hsa_signal_store_screlease, hsa_signal_store_release] =
    fn(signal: u64, value: i64) {
        if Doorbell::is(signal) {
            // SAFETY: as in `with_signal`.
            return unsafe { Doorbell::ring(signal, value as u64) };
        }
        with_signal(signal, |_, signal| {
            signal.release(value);
            value
        });
    }
}

export_plain!(
    fn hsa_signal_silent_store_relaxed(signal: u64, value: i64) {
        with_signal(signal, |_, signal| {
            signal.value().store(value, Relaxed);
            value
        });
    }

    fn hsa_signal_silent_store_screlease(signal: u64, value: i64) {
        with_signal(signal, |_, signal| {
            signal.release_silently(value);
            value
        });
    }
);

export_as! {
    [
        hsa_signal_exchange_relaxed, hsa_signal_exchange_scacquire, hsa_signal_exchange_screlease,
        hsa_signal_exchange_scacq_screl, hsa_signal_exchange_acquire, hsa_signal_exchange_release,
        hsa_signal_exchange_acq_rel,
    ] = fn(signal: u64, value: i64) -> i64 {
        update(signal, |word| word.swap(value, SeqCst))
    }
}

export_as! {
    [
        hsa_signal_cas_relaxed, hsa_signal_cas_scacquire, hsa_signal_cas_screlease,
        hsa_signal_cas_scacq_screl, hsa_signal_cas_acquire, hsa_signal_cas_release,
        hsa_signal_cas_acq_rel,
    ] = fn(signal: u64, expected: i64, value: i64) -> i64 {
        update(signal, |word| {
            word.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|seen| seen)
        })
    }
}

export_as! {
    [
        hsa_signal_add_relaxed, hsa_signal_add_scacquire, hsa_signal_add_screlease,
        hsa_signal_add_scacq_screl, hsa_signal_add_acquire, hsa_signal_add_release,
        hsa_signal_add_acq_rel,
    ] = fn(signal: u64, value: i64) {
        update(signal, |word| word.fetch_add(value, SeqCst));
    }
}

export_as! {
    [
        hsa_signal_subtract_relaxed, hsa_signal_subtract_scacquire, hsa_signal_subtract_screlease,
        hsa_signal_subtract_scacq_screl, hsa_signal_subtract_acquire, hsa_signal_subtract_release,
        hsa_signal_subtract_acq_rel,
    ] = fn(signal: u64, value: i64) {
        update(signal, |word| word.fetch_sub(value, SeqCst));
    }
}

export_as! {
    [
        hsa_signal_and_relaxed, hsa_signal_and_scacquire, hsa_signal_and_screlease,
        hsa_signal_and_scacq_screl, hsa_signal_and_acquire, hsa_signal_and_release,
        hsa_signal_and_acq_rel,
    ] = fn(signal: u64, value: i64) {
        update(signal, |word| word.fetch_and(value, SeqCst));
    }
}

export_as! {
    [
        hsa_signal_or_relaxed, hsa_signal_or_scacquire, hsa_signal_or_screlease,
        hsa_signal_or_scacq_screl, hsa_signal_or_acquire, hsa_signal_or_release,
        hsa_signal_or_acq_rel,
    ] = fn(signal: u64, value: i64) {
        update(signal, |word| word.fetch_or(value, SeqCst));
    }
}

export_as! {
    [
        hsa_signal_xor_relaxed, hsa_signal_xor_scacquire, hsa_signal_xor_screlease,
        hsa_signal_xor_scacq_screl, hsa_signal_xor_acquire, hsa_signal_xor_release,
        hsa_signal_xor_acq_rel,
    ] = fn(signal: u64, value: i64) {
        update(signal, |word| word.fetch_xor(value, SeqCst));
    }
}
