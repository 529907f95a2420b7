//! The three helpers around the Newton-Raphson steps that compilers emit for a division.
//!
//! The manual's pseudocode for them does not give correct quotients as printed. The scale factors
//! here are those with which the compilers' sequence rounds correctly, as it does on hardware.

use super::{Float, Format, Rounding, choose, fused_exactly, is_special};

/// The power of two by which operands and quotients are scaled.
#[inline(always)]
fn scale<F: Float>() -> i32 {
    choose(F::PRECISION == 24, 64, 128)
}

/// The difference of exponents from which a quotient is close to overflowing.
#[inline(always)]
fn steep<F: Float>() -> i32 {
    (F::BIAS + 1) / 4 * 3
}

/// Scales `value`, one of the other two operands, so that no step meets a denormal. Also says
/// whether the quotient must be scaled back.
pub fn div_scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let (up, down) = (value * F::two_to(scale::<F>()), value * F::two_to(-scale::<F>()));
    let tiny_reciprocal = denominator.magnitude() > F::two_to(F::BIAS - 1);
    let tiny_quotient = numerator.magnitude() * F::two_to(F::BIAS - 1) < denominator.magnitude();
    if numerator == F::from(0.0) || denominator == F::from(0.0) {
        (F::from(f32::NAN), false)
    } else if numerator.exponent_field() - denominator.exponent_field() >= steep::<F>() {
        (choose(value == denominator, up, value), true)
    } else if denominator.exponent_field() == 0 {
        (up, false)
    } else if tiny_reciprocal {
        (choose(tiny_quotient && value != denominator, value, down), tiny_quotient)
    } else if tiny_quotient {
        (choose(value == numerator, up, value), true)
    } else {
        (choose(numerator.exponent_field() <= tiny_numerator::<F>(), up, value), false)
    }
}

#[inline(always)]
fn tiny_numerator<F: Float>() -> i32 {
    choose(F::PRECISION == 24, 23, 53)
}

/// Whether [`div_scale`] surely gives [`unscaled`].
#[inline(always)]
pub fn needs_no_scale<F: Float>(denominator: F, numerator: F) -> bool {
    let (below, above) = (denominator.exponent_field(), numerator.exponent_field());
    let moderate = (below > 0) & (below < 2 * F::BIAS - 1) & (above > tiny_numerator::<F>());
    moderate & ((above - below).abs() < steep::<F>()) | (numerator == F::from(0.0))
}

#[inline(always)]
pub fn unscaled<F: Float>(value: F, numerator: F) -> (F, bool) {
    (choose(numerator == F::from(0.0), F::from(f32::NAN), value), false)
}

/// The last step, `a * b + quotient`, scaled back before it is rounded.
pub fn div_fmas<F: Float>(a: F, b: F, quotient: F, scaled: bool) -> F {
    let power = choose(quotient.exponent_field() > F::BIAS, scale::<F>(), -scale::<F>());
    let terms = [a.into(), b.into(), quotient.into()];
    F::narrowed(fused_exactly(
        terms,
        choose(scaled, power, 0),
        Format::of::<F>(),
        Rounding::Nearest,
    ))
}

/// Gives the quotient its sign, and replaces it where an operand is zero, infinite or NaN.
#[inline(always)]
pub fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (zero, infinity) = (F::from(0.0), F::from(f32::INFINITY));
    let (below, above) = (denominator.magnitude(), numerator.magnitude());
    let underflows = above.exponent_field() - below.exponent_field() < 1 - F::BIAS - F::PRECISION;
    let to_infinity = (below == zero) | (above == infinity);
    let to_zero = (above == zero) | (below == infinity);
    let size = choose(to_infinity | is_special(quotient), infinity, quotient);
    let size = choose(to_zero | underflows & !to_infinity, zero, size);
    let signed = size.with_sign(denominator.sign_bit() != numerator.sign_bit());
    let result = choose(to_infinity & to_zero, F::from(-f32::NAN), signed);
    let result = choose(denominator.unordered(), denominator.quiet(), result);
    choose(numerator.unordered(), numerator.quiet(), result)
}
