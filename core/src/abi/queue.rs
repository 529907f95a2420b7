//! `amd_queue_t`.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::ScratchState;

/// The state of an AQL queue that the host and the command processor share. It starts with HSA's
/// `hsa_queue_t`, and sits alone in a zeroed page, which also covers the fields of later versions.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct AmdQueue {
    /// 0 for many producers, 1 for one.
    pub kind: u32,
    /// [`Self::KERNEL_DISPATCH`] or [`Self::AGENT_DISPATCH`].
    pub features: u32,
    /// The address of the ring.
    pub base_address: u64,
    /// The handle of the doorbell signal.
    pub doorbell_signal: u64,
    /// The slots in the ring, a power of two.
    pub size: u32,
    /// Must be 0.
    pub reserved0: u32,
    /// Tells the queue from others.
    pub id: u64,
    /// 0 opts out of asynchronous scratch reclaim.
    pub caps: u32,
    /// Must be 0.
    pub reserved1: [u32; 3],
    /// The index of the next packet to be reserved.
    pub write_index: u64,
    /// The high word of the flat addresses that reach LDS.
    pub group_aperture_high: u32,
    /// The high word of the flat addresses that reach scratch.
    pub private_aperture_high: u32,
    /// The device's compute units, less one.
    pub max_cu_id: u32,
    /// The waves that a compute unit holds, less one.
    pub max_wave_id: u32,
    /// Doorbell state of devices before gfx9.
    pub reserved2: [u32; 12],
    /// The index of the next packet to be consumed. It may lag, and it does not mean completion.
    pub read_index: u64,
    /// The offset of `read_index`, by which the command processor finds this struct.
    pub read_index_offset: u32,
    /// The queue's scratch memory.
    pub scratch: ScratchState,
    /// The bits of [`QueueProperties`].
    pub properties: u32,
    /// All ones: scratch is never reclaimed.
    pub scratch_max_use_index: u64,
    /// The signal in which the command processor stores a [`QueueStatus`] when it stalls.
    pub inactive_signal: u64,
    /// All ones: there is no alternate scratch.
    pub alt_scratch_max_use_index: u64,
    /// Alternate scratch, which stays unused.
    pub reserved3: [u32; 12],
}
assert_layout!(AmdQueue, 256, base_address @ 0x08, doorbell_signal @ 0x10, size @ 0x18, id @ 0x20,
    caps @ 0x28, write_index @ 0x38, group_aperture_high @ 0x40, max_cu_id @ 0x48,
    read_index @ 0x80, read_index_offset @ 0x88, scratch @ 0x8c, properties @ 0xb4,
    scratch_max_use_index @ 0xb8, inactive_signal @ 0xc0, alt_scratch_max_use_index @ 0xc8);

impl AmdQueue {
    /// The `features` of a queue that runs kernels.
    pub const KERNEL_DISPATCH: u32 = 1;
    /// The `features` of a queue that the host serves.
    pub const AGENT_DISPATCH: u32 = 2;
}

bitflags::bitflags! {
    /// [`AmdQueue::properties`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct QueueProperties: u32 {
        /// Pointers have 64 bits.
        const POINTERS_64 = 2;
        /// Completion signals get start and end ticks. Latched at the first dispatch.
        const PROFILING = 8;
        /// Ask to give the scratch back after one dispatch.
        const USE_SCRATCH_ONCE = 0x10;
    }

    /// Why the command processor stalled, as stored in [`AmdQueue::inactive_signal`]. It resumes
    /// when the host stores 0.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct QueueStatus: u64 {
        /// A wave64 dispatch needs more scratch.
        const SCRATCH_WAVE64 = 1;
        /// The dimensions of a dispatch are invalid.
        const DIMENSIONS = 2;
        /// A dispatch asks for too much LDS.
        const GROUP_SEGMENT = 4;
        /// The kernel object is invalid.
        const CODE = 8;
        /// The packet's format is invalid.
        const PACKET_FORMAT = 0x20;
        /// The workgroup is too large.
        const WORKGROUP_SIZE = 0x40;
        /// The kernel needs too many registers.
        const REGISTERS = 0x80;
        /// The vendor packet's format is invalid.
        const VENDOR_FORMAT = 0x100;
        /// Scratch that was for one use may be freed.
        const SCRATCH_RELEASED = 0x200;
        /// A wave32 dispatch needs more scratch.
        const SCRATCH_WAVE32 = 0x400;
        /// A wave made an access outside every aperture.
        const APERTURE = 1 << 29;
        /// A wave met an illegal instruction.
        const ILLEGAL_INSTRUCTION = 1 << 30;
        /// A wave trapped.
        const TRAP = 1 << 31;
    }
}
