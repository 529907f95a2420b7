//! `amd_signal_t`.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A signal as the device sees it. It is 64-byte aligned, and its handle is its address.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct AmdSignal {
    /// [`Self::USER`] or [`Self::DOORBELL`].
    pub kind: i64,
    /// The value, or for a doorbell the register's address.
    pub value: i64,
    /// Where the device writes `event_id` before it interrupts; 0 for no interrupt.
    pub event_mailbox: u64,
    /// The event that the interrupt raises.
    pub event_id: u32,
    /// Must be 0.
    pub reserved1: u32,
    /// When the packet that this signal completes began, in device ticks.
    pub start_tick: u64,
    /// When it ended.
    pub end_tick: u64,
    /// For a doorbell, the address of its queue.
    pub queue: u64,
    /// Must be 0.
    pub reserved3: u64,
}
assert_layout!(AmdSignal, 64, value @ 0x08, event_mailbox @ 0x10, event_id @ 0x18,
    start_tick @ 0x20, end_tick @ 0x28, queue @ 0x30);

impl AmdSignal {
    /// The `kind` of a signal that holds a value.
    pub const USER: i64 = 1;
    /// The `kind` of a queue's doorbell.
    pub const DOORBELL: i64 = -1;
}
