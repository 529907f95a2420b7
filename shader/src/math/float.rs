//! What single and double precision have in common, and AMD's rules for NaNs and zeros.

use core::ops::{Add, Div, Mul, Neg, Sub};

/// `f32` or `f64`.
pub trait Float:
    Copy
    + PartialOrd
    + From<f32>
    + Into<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// The bits of precision, the hidden one included.
    const PRECISION: i32;
    /// The exponent field of 1.0.
    const BIAS: i32;

    /// Two to a power in the normal range.
    fn two_to(power: i32) -> Self;
    fn narrowed(wide: f64) -> Self;
    fn exponent_field(self) -> i32;
    fn with_exponent_field(self, field: i32) -> Self;
    fn sign_bit(self) -> bool;
    fn magnitude(self) -> Self;
    fn with_sign(self, negative: bool) -> Self;
    fn unordered(self) -> bool;
    fn is_signalling(self) -> bool;
    /// A NaN with its quiet bit set.
    fn quiet(self) -> Self;
    /// Less than, where -0 is less than +0.
    fn precedes(self, other: Self) -> bool;
    fn fused(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;
    fn round_down(self) -> Self;
    fn round_up(self) -> Self;
    fn round_to_zero(self) -> Self;
    fn round_to_even(self) -> Self;
}

/// Only the standard library's methods become vector instructions. Without it, `libm` serves.
macro_rules! library_call {
    ($float:ty: $($name:ident($($argument:ident),*) = $std:ident or $libm:ident;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            #[cfg(feature = "std")]
            return self.$std($($argument),*);
            #[cfg(not(feature = "std"))]
            return libm::Libm::<$float>::$libm(self $(, $argument)*);
        }
    )*};
}

macro_rules! float {
    ($float:ty, $bits:ty, $signed:ty) => {
        impl Float for $float {
            const PRECISION: i32 = <$float>::MANTISSA_DIGITS as i32;
            const BIAS: i32 = <$float>::MAX_EXP - 1;

            #[inline(always)]
            fn two_to(power: i32) -> Self {
                Self::from_bits((power.wrapping_add(Self::BIAS) as $bits) << (Self::PRECISION - 1))
            }
            #[inline(always)]
            fn narrowed(wide: f64) -> Self {
                wide as Self
            }
            #[inline(always)]
            fn exponent_field(self) -> i32 {
                (self.abs().to_bits() >> (Self::PRECISION - 1)) as i32
            }
            #[inline(always)]
            fn with_exponent_field(self, field: i32) -> Self {
                let rest = self.to_bits() & !Self::INFINITY.to_bits();
                Self::from_bits(rest | (field as $bits) << (Self::PRECISION - 1))
            }
            #[inline(always)]
            fn sign_bit(self) -> bool {
                self.is_sign_negative()
            }
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn with_sign(self, negative: bool) -> Self {
                Self::from_bits(
                    self.abs().to_bits() | <$bits>::from(negative) << (<$bits>::BITS - 1),
                )
            }
            #[inline(always)]
            fn unordered(self) -> bool {
                self.is_nan()
            }
            #[inline(always)]
            fn is_signalling(self) -> bool {
                self.is_nan() & (self.to_bits() & 1 << (Self::PRECISION - 2) == 0)
            }
            #[inline(always)]
            fn quiet(self) -> Self {
                Self::from_bits(self.to_bits() | 1 << (Self::PRECISION - 2))
            }
            #[inline(always)]
            fn precedes(self, other: Self) -> bool {
                let rank = |bits: $signed| bits ^ (bits >> (<$bits>::BITS - 1)) & <$signed>::MAX;
                rank(self.to_bits() as $signed) < rank(other.to_bits() as $signed)
            }
            library_call! { $float:
                fused(factor, addend) = mul_add or fma;
                root() = sqrt or sqrt;
                round_down() = floor or floor;
                round_up() = ceil or ceil;
                round_to_zero() = trunc or trunc;
                round_to_even() = round_ties_even or rint;
            }
        }
    };
}

float!(f32, u32, i32);
float!(f64, u64, i64);

/// `if` for values that are already computed, which keeps a lane free of branches.
#[inline(always)]
pub fn choose<T>(condition: bool, yes: T, no: T) -> T {
    if condition { yes } else { no }
}

#[inline(always)]
pub fn is_special<F: Float>(x: F) -> bool {
    x.exponent_field() == 2 * F::BIAS + 1
}

/// A denormal becomes a zero of the same sign.
#[inline(always)]
pub fn flush<F: Float>(x: F) -> F {
    choose(x.exponent_field() == 0, F::from(0.0).with_sign(x.sign_bit()), x)
}

#[inline(always)]
pub fn quiet_if_nan<F: Float>(x: F) -> F {
    choose(x.unordered(), x.quiet(), x)
}

/// IEEE 754-2008's rule: a quiet NaN loses to a number, and a signalling one wins.
#[inline(always)]
fn prefer<F: Float>(a: F, b: F, a_is_better: bool) -> F {
    let number = choose(b.unordered() | !a.unordered() & a_is_better, a, b);
    choose(a.is_signalling(), a.quiet(), choose(b.is_signalling(), b.quiet(), number))
}

#[inline(always)]
pub fn min<F: Float>(a: F, b: F) -> F {
    prefer(a, b, a.precedes(b))
}

#[inline(always)]
pub fn max<F: Float>(a: F, b: F) -> F {
    prefer(a, b, b.precedes(a))
}

#[inline(always)]
pub fn ordered(a: f32, b: f32) -> bool {
    !a.is_nan() & !b.is_nan()
}

/// [`min`] of two numbers. If they are equal, only the signs of zeros can differ.
#[inline(always)]
pub fn smaller(a: f32, b: f32) -> f32 {
    f32::from_bits(choose(a < b, a, b).to_bits() | choose(b < a, b, a).to_bits())
}

/// [`max`] of two numbers.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    f32::from_bits(choose(a > b, a, b).to_bits() & choose(b > a, b, a).to_bits())
}

#[inline(always)]
pub fn med3(a: f32, b: f32, c: f32) -> f32 {
    let largest = max(max(a, b), c);
    let middle = max(choose(largest == a, b, a), choose((largest == a) | (largest == b), c, b));
    choose(a.is_nan() | b.is_nan() | c.is_nan(), min(min(a, b), c), middle)
}

/// Limits a value to the range from 0 to 1.
#[inline(always)]
pub fn clamp_to_unit<F: Float>(x: F, nan_to_zero: bool) -> F {
    let (zero, one) = (F::from(0.0), F::from(1.0));
    choose((x <= zero) | nan_to_zero & x.unordered(), zero, choose(x > one, one, x))
}

/// Whether `classes` has the bit for the value's class. From bit 0: signalling NaN, quiet NaN,
/// then infinity, normal, denormal and zero for negative values, and the reverse for positive.
#[inline(always)]
pub fn is_in_class<F: Float>(x: F, classes: u32) -> bool {
    let size = u32::from(x != F::from(0.0))
        + u32::from(x.exponent_field() != 0)
        + u32::from(is_special(x));
    let number = choose(x.sign_bit(), 5 - size, 6 + size);
    classes >> choose(x.unordered(), u32::from(!x.is_signalling()), number) & 1 != 0
}

/// The part above the floor, kept below 1 in a format with `digits` bits of precision.
#[inline(always)]
pub fn fract<F: Float>(x: F, digits: i32) -> F {
    let (part, limit) = (x - x.round_down(), F::from(1.0) - F::two_to(-digits));
    choose(part > limit, limit, part)
}

/// A mantissa from 0.5 up to 1, and its exponent. Zeros, infinities and NaNs stay as they are.
#[inline(always)]
pub fn frexp<F: Float>(x: F) -> (F, i32) {
    let lift = choose(x.exponent_field() == 0, F::PRECISION, 0);
    let normal = x * F::two_to(lift);
    let stays = is_special(x) | (x == F::from(0.0));
    let exponent = normal.exponent_field() - (F::BIAS - 1) - lift;
    (choose(stays, normal, normal.with_exponent_field(F::BIAS - 1)), choose(stays, 0, exponent))
}

/// Whether a value is normal, as most are.
#[inline(always)]
pub fn is_plain(x: f32) -> bool {
    (x.exponent_field() as u32).wrapping_sub(1) < 254
}

/// [`frexp`] of a normal value.
#[inline(always)]
pub fn plain_frexp(x: f32) -> (f32, i32) {
    (x.with_exponent_field(f32::BIAS - 1), x.exponent_field() - (f32::BIAS - 1))
}

/// A power of two that takes any `f32` as far as `power` would.
#[inline(always)]
pub fn wide_scale(power: i32) -> f64 {
    f64::two_to(power.clamp(-300, 300))
}

/// The face of a cube that a direction points at, the two coordinates on it, and twice the
/// direction's major axis.
pub fn cube(x: f32, y: f32, z: f32) -> [f32; 4] {
    let face = |first: f32, axis: f32| first + f32::from(u8::from(axis < 0.0));
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        [face(4.0, z), choose(z < 0.0, -x, x), -y, 2.0 * z]
    } else if y.abs() >= x.abs() {
        [face(2.0, y), x, choose(y < 0.0, -z, z), 2.0 * y]
    } else {
        [face(0.0, x), choose(x < 0.0, z, -z), -y, 2.0 * x]
    }
}

/// The product of the fixed-function lighting equation.
pub fn lit(a: f32, b: f32, c: f32) -> f32 {
    let product = choose(a == 0.0 || b == 0.0, 0.0, a * b);
    choose(b > f32::MIN && c > 0.0, product, f32::MIN)
}
