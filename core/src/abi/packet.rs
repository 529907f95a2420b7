//! AQL packets.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The size of every AQL packet, and so of a ring slot.
pub const PACKET_BYTES: usize = 64;

/// What a packet asks for: the low byte of its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum PacketType {
    /// An AMD extension; see [`pm4`](super::pm4).
    Vendor = 0,
    /// A slot that has not been published yet.
    Invalid = 1,
    /// A [`DispatchPacket`].
    KernelDispatch = 2,
    /// A [`BarrierPacket`] that waits for all its signals.
    BarrierAnd = 3,
    /// An [`AgentDispatchPacket`].
    AgentDispatch = 4,
    /// A [`BarrierPacket`] that waits for any of its signals.
    BarrierOr = 5,
}

/// How far a packet's memory fence reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Scope {
    /// No fence.
    None = 0,
    /// The device.
    Agent = 1,
    /// Every device and the host.
    System = 2,
}

/// The first 16 bits of a packet. Storing them hands the slot to the packet processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Header(pub u16);

impl Header {
    /// The header of a free slot. Zero would be a vendor packet.
    pub const INVALID: Self = Self(PacketType::Invalid as u16);

    const BARRIER: u16 = 1 << 8;

    /// A header with the given fences. With `barrier`, the packet starts only after all earlier
    /// ones in its queue have finished.
    pub const fn new(kind: PacketType, barrier: bool, acquire: Scope, release: Scope) -> Self {
        let barrier = if barrier { Self::BARRIER } else { 0 };
        Self(kind as u16 | barrier | (acquire as u16) << 9 | (release as u16) << 11)
    }

    /// The header of a packet that runs in order, between system-scope fences.
    pub const fn ordered(kind: PacketType) -> Self {
        Self::new(kind, true, Scope::System, Scope::System)
    }

    /// The packet's type, if it is a known one.
    pub const fn kind(self) -> Option<PacketType> {
        Some(match self.0 as u8 {
            0 => PacketType::Vendor,
            1 => PacketType::Invalid,
            2 => PacketType::KernelDispatch,
            3 => PacketType::BarrierAnd,
            4 => PacketType::AgentDispatch,
            5 => PacketType::BarrierOr,
            _ => return None,
        })
    }

    /// Whether the barrier bit is set.
    pub const fn barrier(self) -> bool {
        self.0 & Self::BARRIER != 0
    }

    /// Whether the fence scopes are defined ones and the reserved bits are clear.
    pub const fn is_well_formed(self) -> bool {
        (self.0 >> 9) & 3 != 3 && (self.0 >> 11) & 3 != 3 && self.0 >> 13 == 0
    }
}

/// The fields that every packet has. Convert to and from the others with [`zerocopy::transmute!`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Packet {
    /// The type and the fences.
    pub header: Header,
    /// Published together with the header; its meaning depends on the type.
    pub setup: u16,
    /// The part that depends on the type.
    pub body: [u32; 13],
    /// The signal that is decremented when the packet finishes, or 0.
    pub completion_signal: u64,
}
assert_layout!(Packet, PACKET_BYTES, completion_signal @ 56);

/// `hsa_kernel_dispatch_packet_t`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct DispatchPacket {
    /// The type and the fences.
    pub header: Header,
    /// The number of dimensions, 1 to 3.
    pub dimensions: u16,
    /// Work-items in a workgroup.
    pub workgroup_size: [u16; 3],
    /// Must be 0.
    pub reserved0: u16,
    /// Work-items in the grid.
    pub grid_size: [u32; 3],
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// Bytes of LDS for each workgroup.
    pub group_segment_size: u32,
    /// The address of a [`KernelDescriptor`](super::KernelDescriptor).
    pub kernel_object: u64,
    /// The address of the arguments, aligned to 16 bytes at least.
    pub kernarg_address: u64,
    /// Must be 0.
    pub reserved2: u64,
    /// The signal that is decremented when the kernel finishes, or 0.
    pub completion_signal: u64,
}
assert_layout!(DispatchPacket, PACKET_BYTES, workgroup_size @ 4, grid_size @ 12,
    private_segment_size @ 24, group_segment_size @ 28, kernel_object @ 32, kernarg_address @ 40,
    completion_signal @ 56);

/// `hsa_barrier_and_packet_t` and `hsa_barrier_or_packet_t`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct BarrierPacket {
    /// The type and the fences.
    pub header: Header,
    /// Must be 0.
    pub reserved0: [u16; 3],
    /// Signals that must reach 0. An entry of 0 is satisfied for "and" and never for "or".
    pub dependencies: [u64; 5],
    /// Must be 0.
    pub reserved2: u64,
    /// The signal that is decremented when the barrier opens, or 0.
    pub completion_signal: u64,
}
assert_layout!(BarrierPacket, PACKET_BYTES, dependencies @ 8, completion_signal @ 56);

/// `hsa_agent_dispatch_packet_t`: a call to a function that the host serves.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct AgentDispatchPacket {
    /// The type and the fences.
    pub header: Header,
    /// Which function to call. The application gives the numbers their meaning.
    pub function: u16,
    /// Must be 0.
    pub reserved0: u32,
    /// Where the function may put its result.
    pub return_address: u64,
    /// The function's arguments.
    pub arguments: [u64; 4],
    /// Must be 0.
    pub reserved2: u64,
    /// The signal that is decremented when the function returns, or 0.
    pub completion_signal: u64,
}
assert_layout!(AgentDispatchPacket, PACKET_BYTES, function @ 2, return_address @ 8,
    arguments @ 16, completion_signal @ 56);

macro_rules! into_packet {
    ($($type:ty),*) => {$(
        impl From<$type> for Packet {
            fn from(packet: $type) -> Self {
                zerocopy::transmute!(packet)
            }
        }
    )*};
}
into_packet!(DispatchPacket, BarrierPacket, AgentDispatchPacket, super::pm4::IndirectPacket);
