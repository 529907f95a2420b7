//! The lock-free ring that any number of producers fill with AQL packets.
//!
//! A producer **reserves** indices, **publishes** a packet into each, and then rings the doorbell.
//! Indices only grow. A reservation succeeds only if its slots are free already, so a producer that
//! gives up leaves no hole, and one that holds slots never waits.

use core::mem::offset_of;

use zerocopy::IntoBytes;

use crate::abi::{AmdQueue, Header, PACKET_BYTES, Packet};
use crate::memory::{Mapped, write_combining_fence};
use crate::sync::{AtomicU32, AtomicU64, Ordering::*};

/// Hands out the slots of a ring without overtaking its consumer.
pub(crate) struct Room {
    slots: u64,
    /// The first index that was not free when a producer last looked. It spares most
    /// reservations a read of memory that the device is writing.
    limit: AtomicU64,
}

impl Room {
    pub fn new(slots: u64) -> Self {
        Self { slots, limit: AtomicU64::new(slots) }
    }

    /// The most slots that can be in use at once.
    pub fn slots(&self) -> u64 {
        self.slots
    }

    /// Advances `next` by `count` and returns its old value, if that many slots are free.
    /// `consumed` loads, with acquire ordering, the index below which slots may be reused.
    #[inline]
    pub fn reserve(&self, next: &AtomicU64, count: u64, consumed: impl Fn() -> u64) -> Option<u64> {
        // `next` orders nothing: it only makes reservations distinct.
        let mut start = next.load(Relaxed);
        loop {
            let end = start.checked_add(count)?;
            // Acquire, with the release below, passes on that the consumer has left the slots.
            if end > self.limit.load(Acquire) {
                let limit = consumed().saturating_add(self.slots);
                if end > limit {
                    return None;
                }
                self.limit.fetch_max(limit, Release);
            }
            match next.compare_exchange_weak(start, end, Relaxed, Relaxed) {
                Ok(_) => return Some(start),
                Err(current) => start = current,
            }
        }
    }
}

/// A ring's slots and indices. A device can write both, so every index is masked before use.
#[derive(Clone, Copy)]
pub(crate) struct Ring<'a> {
    pub slots: Mapped<'a>,
    pub control: Mapped<'a>,
    /// The number of slots, a power of two, less one.
    pub mask: u64,
    /// Whether the slots lie across a BAR, where stores may pass each other.
    pub write_combined: bool,
}

impl<'a> Ring<'a> {
    #[inline]
    pub fn write_index(self) -> &'a AtomicU64 {
        self.control.atomic(offset_of!(AmdQueue, write_index))
    }

    #[inline]
    pub fn read_index(self) -> &'a AtomicU64 {
        self.control.atomic(offset_of!(AmdQueue, read_index))
    }

    #[inline]
    pub fn slot_of(self, index: u64) -> usize {
        (index & self.mask) as usize
    }

    #[inline]
    pub(super) fn slot(self, index: u64) -> Mapped<'a> {
        self.slots.range(self.slot_of(index) * PACKET_BYTES, PACKET_BYTES)
    }

    /// Fills a reserved slot, and hands it over by storing its first word last.
    #[inline]
    pub fn publish(self, index: u64, packet: &Packet) {
        let slot = self.slot(index);
        slot.write(4, &packet.as_bytes()[4..]);
        if self.write_combined {
            write_combining_fence();
        }
        let first_word = u32::from(packet.header.0) | u32::from(packet.setup) << 16;
        slot.atomic::<AtomicU32>(0).store(first_word, Release);
    }

    /// The packet at `index`, if one has been published there.
    pub fn peek(self, index: u64) -> Option<Packet> {
        let slot = self.slot(index);
        let first_word = slot.atomic::<AtomicU32>(0).load(Acquire);
        let header = Header(first_word as u16);
        (header.kind() != Header::INVALID.kind()).then(|| {
            let mut packet = Packet {
                header,
                setup: (first_word >> 16) as u16,
                body: [0; 13],
                completion_signal: 0,
            };
            slot.read_into(4, &mut packet.as_mut_bytes()[4..]);
            packet
        })
    }

    /// Marks the slot of `index` as unpublished.
    pub fn invalidate(self, index: u64) {
        self.slot(index).atomic::<AtomicU32>(0).store(Header::INVALID.0.into(), Relaxed);
    }

    /// The consumer's last step: gives the slot of `index`, the oldest, back to producers.
    pub fn consume(self, index: u64) {
        self.invalidate(index);
        self.read_index().store(index.wrapping_add(1), Release);
    }
}
