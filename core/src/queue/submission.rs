//! Writing one submission's packets and arguments into an AQL ring.

use super::ring::Ring;
use super::timeline::{Reservation, Ticket, Timeline};
use crate::abi::{BarrierPacket, DispatchPacket, Header, Packet, PacketType};
use crate::loader::KernelInfo;
use crate::memory::Mapped;
use crate::sync::Ordering::Relaxed;

/// Each slot owns this much memory for arguments, which is free whenever the slot is. A kernel
/// with more takes further slots, and fills them with empty barriers.
const KERNARG_SLOT_BYTES: usize = 512;

/// The most bytes of arguments that a kernel can have. They fit the smallest ring.
pub(crate) const MAX_KERNARG_BYTES: usize = 16 << 10;

/// The argument memory of a ring. The excess holds what runs past the last slot.
pub(super) const fn kernarg_arena_bytes(slots: u32) -> usize {
    slots as usize * KERNARG_SLOT_BYTES + MAX_KERNARG_BYTES
}

/// The size and alignment of a kernel's arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KernargLayout {
    pub bytes: usize,
    pub align: usize,
}

impl KernargLayout {
    #[inline]
    pub fn of(kernel: &KernelInfo) -> Self {
        Self { bytes: kernel.kernarg_size as usize, align: kernel.kernarg_align as usize }
    }

    /// The bytes to set aside at a slot's start so that the arguments can be aligned within them.
    #[inline]
    pub fn padded_bytes(self) -> usize {
        self.bytes + self.align.saturating_sub(KERNARG_SLOT_BYTES)
    }

    #[inline]
    pub(super) fn slots(self) -> u64 {
        self.padded_bytes().div_ceil(KERNARG_SLOT_BYTES).max(1) as u64
    }
}

/// A barrier that waits for earlier packets and for `dependencies`, and holds back later ones.
pub(super) fn barrier_packet(
    kind: PacketType,
    dependencies: [u64; 5],
    completion_signal: u64,
) -> Packet {
    let header = Header::ordered(kind);
    BarrierPacket { header, dependencies, completion_signal, ..Default::default() }.into()
}

fn empty_barrier() -> Packet {
    barrier_packet(PacketType::BarrierAnd, [0; 5], 0)
}

/// Fills a reservation. The last packet carries the mark, so it must have no signal of its own and
/// must wait for the others; where it cannot, the caller reserves one slot more than it fills.
pub(super) struct Submission<'a> {
    timeline: &'a Timeline,
    ring: Ring<'a>,
    reservation: Reservation,
    next: u64,
}

impl<'a> Submission<'a> {
    #[inline]
    pub fn new(timeline: &'a Timeline, reservation: Reservation) -> Self {
        let ring = timeline.channel.ring();
        // Reservations are made on a private index, which no kernel can disturb.
        ring.write_index().fetch_max(reservation.end, Relaxed);
        Self { timeline, ring, next: reservation.start, reservation }
    }

    #[inline]
    pub fn packet(&mut self, mut packet: Packet) {
        if self.next + 1 == self.reservation.end {
            packet.completion_signal = self.reservation.mark_address;
        }
        self.ring.publish(self.next, &packet);
        self.next += 1;
    }

    /// Adds a dispatch whose arguments `fill` writes. It takes `layout.slots()`.
    #[inline]
    pub fn dispatch(
        &mut self,
        packet: DispatchPacket,
        layout: KernargLayout,
        fill: impl FnOnce(Mapped),
    ) {
        let offset = self.ring.slot_of(self.next) * KERNARG_SLOT_BYTES;
        let aligned = (offset + layout.align - 1) & !(layout.align - 1);
        let (kernargs, kernarg_address) = self.timeline.extra(aligned, layout.bytes);
        fill(kernargs);
        (1..layout.slots()).for_each(|_| self.packet(empty_barrier()));
        self.packet(DispatchPacket { kernarg_address, ..packet }.into());
    }

    /// Fetches the memory that a like dispatch will write a little later. The device read it last,
    /// and each locked instruction of a launch would otherwise wait for those lines in turn.
    #[inline]
    pub fn prefetch(&self, layout: KernargLayout) {
        const SLOTS_AHEAD: u64 = 2;
        let index = self.reservation.end + SLOTS_AHEAD;
        let offset = self.ring.slot_of(index) * KERNARG_SLOT_BYTES;
        self.timeline.extra(offset, layout.bytes.min(KERNARG_SLOT_BYTES)).0.prefetch();
        self.timeline.mark(index).0.prefetch();
        self.ring.slot(index).prefetch();
    }

    /// Fills any slot that is left, and rings the doorbell once.
    #[inline]
    pub fn finish(mut self) -> Ticket {
        while self.next < self.reservation.end {
            self.packet(empty_barrier());
        }
        self.timeline.channel.notify(self.reservation.end);
        self.timeline.ticket(self.reservation.end)
    }
}
