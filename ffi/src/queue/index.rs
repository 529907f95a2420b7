//! A queue's read and write indices.
//!
//! They are in host memory and only hand over slots, so the language's orderings suffice: the
//! doorbell fences the packets. Where the strongest order costs no more, all share one function.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::*};

use aqueduct_linux::abi::AmdQueue;

/// An `hsa_queue_t *`, which only C makes.
#[repr(transparent)]
struct Queue(*mut u8);

impl Queue {
    /// These calls cannot fail, so with no queue they work on a word that means nothing.
    #[inline]
    fn index(&self, offset: usize) -> &AtomicU64 {
        static NOWHERE: AtomicU64 = AtomicU64::new(0);
        if self.0.is_null() {
            return &NOWHERE;
        }
        // SAFETY: HSA leaves these calls undefined for any but a live queue.
        unsafe { AtomicU64::from_ptr(self.0.add(offset).cast()) }
    }

    #[inline]
    fn read(&self) -> &AtomicU64 {
        self.index(offset_of!(AmdQueue, read_index))
    }

    #[inline]
    fn write(&self) -> &AtomicU64 {
        self.index(offset_of!(AmdQueue, write_index))
    }
}

export_as! {
    [
        hsa_queue_load_read_index_relaxed, hsa_queue_load_read_index_scacquire,
        hsa_queue_load_read_index_acquire,
    ] = fn(queue: Queue) -> u64 {
        queue.read().load(SeqCst)
    }
}

export_as! {
    [
        hsa_queue_store_read_index_relaxed, hsa_queue_store_read_index_screlease,
        hsa_queue_store_read_index_release,
    ] = fn(queue: Queue, value: u64) {
        queue.read().store(value, Release);
    }
}

export_as! {
    [
        hsa_queue_load_write_index_relaxed, hsa_queue_load_write_index_scacquire,
        hsa_queue_load_write_index_acquire,
    ] = fn(queue: Queue) -> u64 {
        queue.write().load(SeqCst)
    }
}

export_as! {
    [
        hsa_queue_store_write_index_relaxed, hsa_queue_store_write_index_screlease,
        hsa_queue_store_write_index_release,
    ] = fn(queue: Queue, value: u64) {
        queue.write().store(value, Release);
    }
}

export_as! {
    [
        hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl,
        hsa_queue_add_write_index_acquire, hsa_queue_add_write_index_release,
        hsa_queue_add_write_index_acq_rel,
    ] = fn(queue: Queue, value: u64) -> u64 {
        queue.write().fetch_add(value, SeqCst)
    }
}

export_as! {
    [
        hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl,
        hsa_queue_cas_write_index_acquire, hsa_queue_cas_write_index_release,
        hsa_queue_cas_write_index_acq_rel,
    ] = fn(queue: Queue, expected: u64, value: u64) -> u64 {
        queue.write().compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|seen| seen)
    }
}
