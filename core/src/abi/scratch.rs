//! How a queue's scratch memory is described to each generation of hardware.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::platform::DeviceInfo;

/// The scratch fields of an [`AmdQueue`](super::AmdQueue).
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C, packed(4))]
pub struct ScratchState {
    /// `COMPUTE_TMPRING_SIZE`: a count of waves in the low 12 bits, and each one's size above.
    pub tmpring_size: u32,
    /// A buffer descriptor for the memory.
    pub descriptor: [u32; 4],
    /// The address of the memory.
    pub address: u64,
    /// Unused without asynchronous reclaim.
    pub backing_bytes: u64,
    /// The bytes of one wave, divided by 64.
    pub wave64_lane_bytes: u32,
}
assert_layout!(ScratchState, 0xb4 - 0x8c, descriptor @ 0x90 - 0x8c, address @ 0xa0 - 0x8c,
    wave64_lane_bytes @ 0xb0 - 0x8c);

/// One device's rules for sizing and describing scratch.
#[derive(Clone, Copy, Debug)]
pub struct ScratchFormat {
    /// A wave's size is a multiple of this.
    unit: u32,
    /// The wave count in `tmpring_size` is for one of this many parts of the device.
    parts: u32,
    swizzle: u32,
    descriptor_flags: u32,
    xccs: u32,
    shader_engines: u32,
    compute_units: u32,
    slots_per_cu: u32,
}

impl ScratchFormat {
    /// The most scratch that one wave can have.
    pub const MAX_WAVE_BYTES: u32 = 8_387_584;

    const WAVES_BITS: u32 = 12;

    /// The rules for `device`.
    pub fn of(device: &DeviceInfo) -> Self {
        let (xccs, shader_engines) = (device.xccs.max(1), device.shader_engines.max(1));
        let (unit, parts, swizzle, descriptor_flags) = match device.gfx.major {
            ..=9 => (1024, xccs, 1 << 31, 0x00ea_4fac),
            10 => (1024, xccs, 1 << 31, 0x2181_4fac),
            _ => (256, shader_engines, 1 << 30, 0x2081_4fac),
        };
        let (compute_units, slots_per_cu) = (device.compute_units, device.scratch_slots_per_cu);
        Self {
            unit,
            parts,
            swizzle,
            descriptor_flags,
            xccs,
            shader_engines,
            compute_units,
            slots_per_cu,
        }
    }

    /// The bytes for a wave of `lanes` work-items with `lane_bytes` each, if a wave can have them.
    pub fn wave_bytes(&self, lane_bytes: u32, lanes: u32) -> Option<u32> {
        let bytes = lane_bytes.checked_mul(lanes)?.checked_next_multiple_of(self.unit)?;
        (bytes <= Self::MAX_WAVE_BYTES).then_some(bytes)
    }

    /// The waves that can hold scratch at once when the device is full.
    pub fn max_waves(&self) -> u32 {
        self.compute_units.next_multiple_of(self.shader_engines).saturating_mul(self.slots_per_cu)
    }

    /// The fewest waves that let workgroups of `group_waves` run: one on each shader engine. Any
    /// multiple of this is a valid count too.
    pub fn min_waves(&self, group_waves: u32) -> u32 {
        self.shader_engines.saturating_mul(group_waves.max(1))
    }

    /// Describes room for `waves` of `wave_bytes` at `address`; all zero for a queue without any.
    pub fn encode(&self, address: u64, wave_bytes: u32, waves: u32) -> ScratchState {
        let bytes = u64::from(wave_bytes) * u64::from(waves) / u64::from(self.xccs);
        let counted = (waves / self.parts)
            .min(self.compute_units.saturating_mul(self.slots_per_cu))
            .min((1 << Self::WAVES_BITS) - 1);
        ScratchState {
            tmpring_size: counted | (wave_bytes / self.unit) << Self::WAVES_BITS,
            descriptor: [
                address as u32,
                u32::from((address >> 32) as u16) | self.swizzle,
                u32::try_from(bytes).unwrap_or(u32::MAX),
                self.descriptor_flags,
            ],
            address,
            backing_bytes: 0,
            wave64_lane_bytes: wave_bytes / 64,
        }
    }

    /// The bytes for each wave and the count of waves that `state` describes.
    pub fn decode(&self, state: &ScratchState) -> (u32, u32) {
        let counted = state.tmpring_size & ((1 << Self::WAVES_BITS) - 1);
        ((state.tmpring_size >> Self::WAVES_BITS).saturating_mul(self.unit), counted * self.parts)
    }
}
