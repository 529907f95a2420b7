//! Operations that are no instructions. Modifiers and float modes are translated into them, so
//! that the instructions' own code need not know of either.

use super::{Arithmetic, Half, Ordered, Type, Variant};
use crate::math::*;

operation!(warm select_halves(a: u32, halves: Variant) -> u32 =
    a >> (16 * (halves & 1)) & 0xffff | a >> (8 * (halves & 2)) << 16);

// Two instructions as one: see `translate::wide`.
operation!(hot add_wide(a: u64, b: u64) -> (u64, bool) = add_words(a, b), ramp true);
operation!(hot add_wide_with_low_carry(a: u64, b: u64) -> (u64, bool) =
    (add_words(a, b).0, add_carry(a as u32, b as u32, false).1), ramp true);

// Unlike the instructions that do the same, these leave `SCC` alone.
operation!(salu keep_bits(a: u32, keep: u32) -> u32 = a & keep);
operation!(salu set_bits(a: u32, set: u32) -> u32 = a | set);
operation!(salu rotate_bits(a: u32, left: u32) -> u32 = a.rotate_left(left));

/// The operations on one float format.
pub struct Modifiers {
    pub flush: &'static Arithmetic,
    pub quiet: &'static Arithmetic,
    /// Variants 1, 2 and 3 multiply by 2, 4 and 0.5.
    pub scale: &'static Arithmetic,
    /// Variant 1 takes NaNs to zero.
    pub clamp: &'static Arithmetic,
}

macro_rules! modifiers {
    ($tier:ident, $number:ty, $bits:ty) => {{
        operation!($tier Flush(a: $bits) -> $bits = flush(a));
        operation!(cold Quiet(a: $bits) -> $bits = quiet_if_nan(a));
        operation!(cold Scale(a: $number, by: Variant) -> $number =
            a * [1.0, 2.0, 4.0, 0.5][by as usize & 3] + 0.0);
        operation!($tier Clamp(a: $number, nan: Variant) -> $number = clamp_to_unit(a, nan == 1));
        Modifiers {
            flush: Flush::ARITHMETIC,
            quiet: Quiet::ARITHMETIC,
            scale: Scale::ARITHMETIC,
            clamp: Clamp::ARITHMETIC,
        }
    }};
}

impl Modifiers {
    pub fn of(format: Type) -> Option<Self> {
        match format {
            Type::F16 | Type::OrderedF16 => Some(modifiers!(warm, Half, Ordered)),
            Type::F32 => Some(modifiers!(warm, f32, f32)),
            Type::F64 => Some(modifiers!(cold, f64, f64)),
            _ => None,
        }
    }
}
