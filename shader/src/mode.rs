//! The `MODE` register: how a wave rounds, and what it does with denormals and NaNs.

use crate::math::{Rounding, extract};
use crate::table::Type;

/// The bits of `MODE` that change arithmetic. Code is translated once for each value it meets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode(u32);

impl Mode {
    const DX10_CLAMP: u32 = 1 << 8;
    const IEEE: u32 = 1 << 9;
    const HALF_OVERFLOW_CLAMPS: u32 = 1 << 23;

    pub fn new(bits: u32) -> Self {
        Self(bits & (0xff | Self::DX10_CLAMP | Self::IEEE | Self::HALF_OVERFLOW_CLAMPS))
    }

    pub fn from_rsrc1(rsrc1: u32) -> Self {
        let flag = |bit, meaning| extract(rsrc1, bit, 1) * meaning;
        Self(
            extract(rsrc1, 12, 8)
                | flag(21, Self::DX10_CLAMP)
                | flag(23, Self::IEEE)
                | flag(26, Self::HALF_OVERFLOW_CLAMPS),
        )
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// The mode with the bits under `mask` taken from `bits`.
    pub fn with(self, mask: u32, bits: u32) -> Self {
        Self::new(self.0 & !mask | bits & mask)
    }

    /// Single precision has its own two bits in each field. Half and double share the next two.
    fn field(self, first_bit: u32, of: Type) -> u32 {
        extract(self.0, first_bit + if of == Type::F32 { 0 } else { 2 }, 2)
    }

    pub fn rounding(self, of: Type) -> Rounding {
        Rounding::from_bits(self.field(0, of))
    }

    pub fn flushes_inputs(self, of: Type) -> bool {
        self.field(4, of) & 1 == 0
    }

    pub fn flushes_outputs(self, of: Type) -> bool {
        self.field(4, of) & 2 == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    pub fn is_ieee(self) -> bool {
        self.0 & Self::IEEE != 0
    }

    pub fn clamps_half_overflow(self) -> bool {
        self.0 & Self::HALF_OVERFLOW_CLAMPS != 0
    }
}
