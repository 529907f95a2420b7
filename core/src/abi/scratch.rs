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
    /// The size of one XCC's part of it.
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
    /// What one queue may take, and keep, for the sake of speed.
    budget_bytes: u64,
}

impl ScratchFormat {
    /// The most scratch that one wave can have.
    pub const MAX_WAVE_BYTES: u32 = 8_387_584;

    const WAVES_BITS: u32 = 12;
    const LARGEST_WORKGROUP_WAVES: u32 = 1024 / 32;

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
            // An XCC reaches its part through 32-bit offsets.
            budget_bytes: (device.memory_bytes / 8).min(u64::from(u32::MAX) * u64::from(xccs)),
        }
    }

    /// The bytes for a wave of `lanes` work-items with `lane_bytes` each, if a wave can have them.
    pub fn wave_bytes(&self, lane_bytes: u32, lanes: u32) -> Option<u32> {
        let bytes = lane_bytes.checked_mul(lanes)?.checked_next_multiple_of(self.unit)?;
        (bytes <= Self::MAX_WAVE_BYTES).then_some(bytes)
    }

    /// The counts of waves to make room for, best first. With fewer the device is not full, but
    /// still runs every dispatch.
    ///
    /// The command processor asks for more only when a wave's size is too small, so even the last
    /// count holds the largest workgroup on each shader engine.
    pub fn wave_counts(&self, wave_bytes: u32) -> impl Iterator<Item = u32> + use<> {
        let least = self.shader_engines.saturating_mul(Self::LARGEST_WORKGROUP_WAVES);
        let slots = self.compute_units.next_multiple_of(self.shader_engines);
        let slots = slots.saturating_mul(self.slots_per_cu);
        let affordable = u32::try_from(self.budget_bytes / u64::from(wave_bytes.max(1)));
        let round = move |waves: u32| (waves / least).max(1) * least;
        let first = round(affordable.map_or(slots, |waves| waves.min(slots)));
        core::iter::successors(Some(first), move |&waves| (waves > least).then(|| round(waves / 2)))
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
            backing_bytes: bytes,
            wave64_lane_bytes: wave_bytes / 64,
        }
    }

    /// The bytes for each wave and the count of waves that `state` describes.
    pub fn decode(&self, state: &ScratchState) -> (u32, u32) {
        let counted = state.tmpring_size & ((1 << Self::WAVES_BITS) - 1);
        ((state.tmpring_size >> Self::WAVES_BITS).saturating_mul(self.unit), counted * self.parts)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::platform::Gfx;

    fn card(gfx: Gfx, compute_units: u32, shader_engines: u32, xccs: u32) -> ScratchFormat {
        ScratchFormat::of(&DeviceInfo {
            gfx,
            compute_units,
            shader_engines,
            xccs,
            scratch_slots_per_cu: 32,
            memory_bytes: u64::from(xccs) << 36,
            ..DeviceInfo::default()
        })
    }

    #[test]
    fn small_waves_fill_the_device_and_fall_back_to_one_workgroup_an_engine() {
        let counts: Vec<_> = card(Gfx::new(11, 0, 0), 96, 6, 1).wave_counts(1024).collect();
        assert_eq!(counts, [96 * 32, 1536, 768, 384, 6 * 32]);
    }

    #[test]
    fn every_count_suits_the_registers() {
        let cards = [
            card(Gfx::new(9, 0, 6), 60, 4, 1),
            card(Gfx::new(9, 0, 10), 110, 8, 1),
            card(Gfx::new(9, 4, 2), 304, 32, 8),
            card(Gfx::new(10, 3, 0), 80, 4, 1),
            card(Gfx::new(11, 0, 0), 84, 6, 1),
            card(Gfx::new(12, 0, 1), 64, 4, 1),
        ];
        for format in cards {
            for lane_bytes in [4, 1000, 16 << 10, 131_056] {
                let wave_bytes = format.wave_bytes(lane_bytes, 64).unwrap();
                for waves in format.wave_counts(wave_bytes) {
                    let state = format.encode(0, wave_bytes, waves);
                    let described = u64::from(state.descriptor[2]) * u64::from(format.xccs);
                    assert_eq!(described, u64::from(wave_bytes) * u64::from(waves));
                    let (size, counted) = format.decode(&state);
                    assert_eq!(size, wave_bytes);
                    assert!((32 * format.shader_engines..=waves).contains(&counted));
                    assert_eq!(counted % format.shader_engines, 0);
                }
            }
        }
    }
}
