//! Packets of the SDMA copy engine, from gfx9 on.
//!
//! Each starts with a word whose low byte is its operation and whose next byte is a sub-operation.
//! A word of zeros is a no-op. The ring's indices and its doorbell count bytes and never wrap.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most bytes that one [`Copy`](struct@Copy) or [`Fill`] moves on every target.
pub const MAX_BYTES: u32 = 0x3f_ffe0;

/// Declares a packet: a header word, then its fields with no padding.
macro_rules! packets {
    ($($(#[$doc:meta])* $name:ident = ($op:literal, $sub_op:literal, $words:literal) {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C, packed(4))]
        pub struct $name {
            /// [`Self::OPCODE`], with any flags above it.
            pub header: u32,
            $($(#[$field_doc])* pub $field: $type,)*
        }
        assert_layout!($name, $words * 4);

        impl $name {
            /// The low 16 bits of the header.
            pub const OPCODE: u32 = $op | $sub_op << 8;
        }
    )*};
}

packets! {
    /// Copies bytes, at any alignment.
    Copy = (1, 0, 7) {
        /// The bytes to copy, less one.
        count: u32,
        /// Byte swapping and cache policy.
        parameters: u32,
        /// Where to read.
        source: u64,
        /// Where to write.
        destination: u64,
    }

    /// Stores a word.
    Fence = (5, 0, 4) {
        /// Where, 4-byte aligned.
        address: u64,
        /// What.
        value: u32,
    }

    /// Interrupts the host.
    Trap = (6, 0, 2) {
        /// The id of the event to raise.
        event_id: u32,
    }

    /// Waits for a word of memory.
    Poll = (8, 0, 6) {
        /// Where, 4-byte aligned.
        address: u64,
        /// What to compare it with.
        value: u32,
        /// The bits that count.
        mask: u32,
        /// The interval in the low half, and the retries above it.
        timing: u32,
    }

    /// Updates 64 bits atomically.
    Atomic = (10, 0, 8) {
        /// Where, 8-byte aligned.
        address: u64,
        /// The operand.
        value: u64,
        /// The comparand of a compare-and-swap.
        compare: u64,
        /// How often a looping operation retries.
        loop_interval: u32,
    }

    /// Repeats a byte or a word.
    Fill = (11, 0, 5) {
        /// Where to start.
        destination: u64,
        /// What to repeat.
        value: u32,
        /// The offset of the last element, in bytes.
        count: u32,
    }

    /// Stores the device's clock.
    Timestamp = (13, 2, 3) {
        /// Where, 8-byte aligned.
        address: u64,
    }

    /// Writes back or invalidates the shader caches, from gfx10 on.
    CacheRequest = (17, 1, 5) {
        /// The range, the `GCR_CNTL` bits and the VM.
        payload: [u32; 4],
    }
}

impl Fence {
    /// The header flag for an uncached store, from gfx10 on.
    pub const UNCACHED: u32 = 3 << 16;
    /// The header flag for a store to system memory, from gfx12 on.
    pub const SYSTEM: u32 = 1 << 20;
}

impl Poll {
    /// The header flags that wait for memory to equal the value.
    pub const MEMORY_EQUALS: u32 = 1 << 31 | 3 << 28;
    /// The `timing` that never gives up.
    pub const FOR_EVER: u32 = 0xfff << 16 | 4;
    /// The form that gfx9 firmware takes as a flush of the host data path.
    pub const HDP_FLUSH: Self =
        Self { header: Self::OPCODE, address: 1 << 63, value: 0, mask: 0, timing: 0 };
}

impl Atomic {
    /// The header flags for an addition.
    pub const ADD_64: u32 = 47 << 25;
}

impl Fill {
    /// The header flag for elements of four bytes, not one.
    pub const WORDS: u32 = 2 << 30;
}

impl CacheRequest {
    /// Writes back GL2 and the scalar cache, after a copy.
    pub const WRITE_BACK: Self = Self::whole_range(1 << 15 | 1 << 6);
    /// Also invalidates GL2, GL1 and the vector and scalar caches, before a copy.
    pub const INVALIDATE: Self = Self::whole_range(1 << 15 | 1 << 14 | 0b1111 << 6);

    const fn whole_range(control: u32) -> Self {
        Self { header: Self::OPCODE, payload: [0, control << 16, 0, 0] }
    }
}
