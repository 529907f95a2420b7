//! What the `ramp` clause of a row can ask about an operand.
//!
//! The clause says when sources that go up in equal steps over 16 lanes give a result that does so
//! too, modulo 2^32, or one that is monotonic and so constant if its ends are equal. The executor
//! checks the rest: that nothing wraps, and that carries and high words are equal at both ends.

/// The low word of an operand in the first and the last of 16 lanes.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: u32,
    pub last: u32,
}

impl Span {
    /// Whether all lanes have one value.
    #[inline(always)]
    pub fn is_flat(self) -> bool {
        self.first == self.last
    }

    /// Whether all lanes have the same bits from bit `at` up.
    #[inline(always)]
    pub fn is_flat_from(self, at: u32) -> bool {
        (self.first ^ self.last).wrapping_shr(at) == 0
    }

    /// The bits that may differ between lanes.
    #[inline(always)]
    fn varying(self) -> u32 {
        let mut bits = self.first ^ self.last;
        for shift in [1, 2, 4, 8, 16] {
            bits |= bits >> shift;
        }
        bits
    }

    /// Whether this is a mask that has all or none of the bits that vary in `value`.
    #[inline(always)]
    pub fn masks(self, value: Self) -> bool {
        let common = self.first & value.varying();
        self.is_flat() & ((common == 0) | (common == value.varying()))
    }

    /// Whether this is flat, and has none of the bits that vary in `value`, after each is shifted.
    #[inline(always)]
    pub fn spares(self, left: u32, value: Self, value_left: u32) -> bool {
        self.is_flat()
            & (self.first.wrapping_shl(left) & value.varying().wrapping_shl(value_left) == 0)
    }

    /// Whether no lane of one can equal a lane of the other, or both are flat.
    #[inline(always)]
    pub fn is_apart_from(self, other: Self) -> bool {
        (self.last < other.first) | (other.last < self.first) | self.is_flat() & other.is_flat()
    }
}

/// Whether a product has a flat factor, and the lanes of the other differ only below bit `width`.
#[inline(always)]
pub fn is_scaling(a: Span, b: Span, width: u32) -> bool {
    (a.is_flat() | b.is_flat()) & a.is_flat_from(width - 1) & b.is_flat_from(width - 1)
}

/// Whether the same one of two operands is the smaller in all lanes, by either kind of comparison.
#[inline(always)]
pub fn keep_order(a: Span, b: Span) -> bool {
    (a.first < b.first) == (a.last < b.last)
}
