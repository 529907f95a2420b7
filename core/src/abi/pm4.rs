//! The one piece of PM4 that an AQL runtime needs: invalidating the instruction cache.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{Header, PACKET_BYTES, PacketType};
use crate::platform::Gfx;

/// AMD's vendor packet that makes the command processor run a buffer of PM4 commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct IndirectPacket {
    /// The type and the fences.
    pub header: Header,
    /// [`Self::FORMAT`].
    pub format: u16,
    /// [`Self::INDIRECT_BUFFER`].
    pub command: u32,
    /// The address of the buffer, which must be executable.
    pub buffer: u64,
    /// The buffer's length in words, and [`Self::VALID`].
    pub control: u32,
    /// The words left in the packet.
    pub remaining_words: u32,
    /// Must be 0.
    pub reserved: [u32; 8],
    /// The signal that is decremented when the commands finish, or 0.
    pub completion_signal: u64,
}
assert_layout!(IndirectPacket, PACKET_BYTES, buffer @ 8, control @ 16, completion_signal @ 56);

impl IndirectPacket {
    /// Tells this vendor packet from the others.
    pub const FORMAT: u16 = 1;
    /// The header of a PM4 `INDIRECT_BUFFER` command.
    pub const INDIRECT_BUFFER: u32 = 0xc002_3f00;
    /// The bit of `control` that marks the buffer as valid.
    pub const VALID: u32 = 1 << 23;

    /// A packet that runs the `words` PM4 words at `buffer`.
    pub const fn new(buffer: u64, words: u32) -> Self {
        Self {
            header: Header::ordered(PacketType::Vendor),
            format: Self::FORMAT,
            command: Self::INDIRECT_BUFFER,
            buffer,
            control: words | Self::VALID,
            remaining_words: 10,
            reserved: [0; 8],
            completion_signal: 0,
        }
    }
}

/// The `ACQUIRE_MEM` command that drops cached code and constants for the whole address space.
pub const fn invalidate_code_caches(gfx: Gfx) -> &'static [u32] {
    match gfx.major {
        ..=9 => &[0xc005_5800, 0x2884_0000, u32::MAX, 0xff, 0, 0, 0],
        _ => &[0xc006_5800, 0, u32::MAX, 0xff, 0, 0, 0, 0x4381],
    }
}
