//! Kernel descriptors.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The 64 bytes at a kernel's `.kd` symbol, which tell the command processor how to start it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct KernelDescriptor {
    /// Bytes of LDS that the kernel declares.
    pub group_segment_fixed_size: u32,
    /// Bytes of scratch for each work-item, without any dynamic stack.
    pub private_segment_fixed_size: u32,
    /// Bytes of arguments, or 0 if unknown.
    pub kernarg_size: u32,
    /// Must be 0.
    pub reserved0: u32,
    /// From this descriptor to the first instruction, which is 256-byte aligned.
    pub entry_offset: i64,
    /// Must be 0.
    pub reserved1: [u32; 5],
    /// The `COMPUTE_PGM_RSRC3` register.
    pub rsrc3: u32,
    /// The `COMPUTE_PGM_RSRC1` register.
    pub rsrc1: u32,
    /// The `COMPUTE_PGM_RSRC2` register.
    pub rsrc2: u32,
    /// The bits of [`CodeProperties`].
    pub properties: u16,
    /// Arguments to preload into SGPRs: a count of words in the low 7 bits, an offset above them.
    pub kernarg_preload: u16,
    /// Must be 0.
    pub reserved3: u32,
}
assert_layout!(KernelDescriptor, 64, kernarg_size @ 8, entry_offset @ 16, rsrc3 @ 44, rsrc1 @ 48,
    rsrc2 @ 52, properties @ 56, kernarg_preload @ 58);

bitflags::bitflags! {
    /// What a kernel wants in its user SGPRs, in this order, and how it runs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct CodeProperties: u16 {
        /// Four SGPRs: the scratch buffer's descriptor.
        const PRIVATE_SEGMENT_BUFFER = 1;
        /// Two SGPRs: the address of the packet.
        const DISPATCH_PTR = 1 << 1;
        /// Two SGPRs: the address of the `amd_queue_t`.
        const QUEUE_PTR = 1 << 2;
        /// Two SGPRs: the address of the arguments.
        const KERNARG_SEGMENT_PTR = 1 << 3;
        /// Two SGPRs: the index of the packet.
        const DISPATCH_ID = 1 << 4;
        /// Two SGPRs: the base of flat scratch.
        const FLAT_SCRATCH_INIT = 1 << 5;
        /// One SGPR: the bytes of scratch for each work-item.
        const PRIVATE_SEGMENT_SIZE = 1 << 6;
        /// Waves have 32 lanes, not 64.
        const WAVE32 = 1 << 10;
        /// The stack may outgrow the fixed private size.
        const DYNAMIC_STACK = 1 << 11;
    }
}

impl KernelDescriptor {
    /// `properties` as flags, unknown bits included.
    pub const fn code_properties(&self) -> CodeProperties {
        CodeProperties::from_bits_retain(self.properties)
    }

    /// The lanes in each of the kernel's waves.
    pub const fn wave_size(&self) -> u32 {
        if self.code_properties().contains(CodeProperties::WAVE32) { 32 } else { 64 }
    }
}
