//! An assembler that needs no tools, a small GPU, and a bench that runs code on given registers.

pub mod assembler;
pub mod bench;
pub mod encodings;
pub mod gpu;

use proptest::test_runner::{RngAlgorithm, TestRng};

/// Seeded random numbers.
pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn word(&mut self) -> u32 {
        proptest::prelude::Rng::next_u32(&mut self.0)
    }

    pub fn double(&mut self) -> u64 {
        u64::from(self.word()) << 32 | u64::from(self.word())
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.word() % limit
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    /// A word that is often a zero, denormal, infinity or NaN in one of the float formats.
    pub fn awkward(&mut self) -> u32 {
        const EDGES: &[u32] = &[
            0,
            1,
            0x7f_ffff,
            0x80_0000,
            0x3f80_0000,
            0x4f00_0000,
            0x4f80_0000,
            0x7f7f_ffff,
            0x7f80_0000,
            0x7f80_0001,
            0x7fc0_0000,
            0x7ff0_0000,
            0x7ff8_0000,
            0x7fff_ffff,
            0x7c00_7c00,
            0x7e00_7c01,
            0x03ff_8001,
            0x7bff_3c00,
        ];
        match self.below(4) {
            0 => self.pick(EDGES) | self.word() & 1 << 31,
            1 => self.below(130).wrapping_sub(65),
            2 => (self.word() as i32 as f32 / 1e8).to_bits(),
            _ => self.word(),
        }
    }

    /// A lane mask: all, none, a run, or anything.
    pub fn mask(&mut self) -> u64 {
        let choices = [!0, !0, 0, !0 >> self.below(64), !0 << self.below(64), self.double()];
        self.pick(&choices)
    }
}
