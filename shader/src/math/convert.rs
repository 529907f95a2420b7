//! Conversions between formats, and sums that are about to be narrowed.

use super::{Float, choose};

/// An `f32` with the same class and order as a half-precision value, though not the same size.
#[inline(always)]
pub fn embed_half(bits: u32) -> f32 {
    let special = choose(bits & 0x7c00 == 0x7c00, 0x7000_0000, 0);
    f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | special)
}

/// The inverse of [`embed_half`].
#[inline(always)]
pub fn embedded_half(x: f32) -> u32 {
    x.to_bits() >> 16 & 0x8000 | x.to_bits() >> 13 & 0x7fff
}

/// The half-precision value in the low 16 bits.
#[inline(always)]
pub fn from_half(bits: u32) -> f32 {
    embed_half(bits) * f32::two_to(127 - 15)
}

#[inline(always)]
pub fn to_half(x: f32) -> u16 {
    half::f16::from_f32_const(x).to_bits()
}

#[inline(always)]
pub fn to_half_toward_zero(x: f32) -> u16 {
    let size = choose(x.abs() > 65504.0 && x.is_finite(), 65504.0, x.abs());
    let denormal = to_u32(size * f32::two_to(24));
    let normal = (size.to_bits() >> 13).wrapping_sub((127 - 15) << 10).min(0x7c00);
    let bits = choose(x.is_nan(), 0x7e00, choose(size < f32::two_to(-14), denormal, normal));
    (bits | x.to_bits() >> 16 & 0x8000) as u16
}

/// The bfloat16 value in the low 16 bits.
#[inline(always)]
pub fn from_bfloat(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub fn to_bfloat(x: f32) -> u16 {
    half::bf16::from_f32(x).to_bits()
}

/// `c` plus the dot product of two pairs of 16-bit floats.
#[inline(always)]
pub fn dot2(a: u32, b: u32, c: f32, widen: impl Fn(u32) -> f32) -> f32 {
    widen(a >> 16).fused(widen(b >> 16), widen(a).fused(widen(b), c))
}

/// `a * b + c` of half-precision values. An inexact sum is rounded to an odd `f32`, so that
/// narrowing it gives what one rounding would.
#[inline(always)]
pub fn fused_for_half(a: f32, b: f32, c: f32) -> f32 {
    let product = a * b;
    let sum = product + c;
    let part = sum - product;
    let error = (product - (sum - part)) + (c - part);
    let toward_zero = sum.to_bits().wrapping_sub(u32::from((error < 0.0) != (sum < 0.0)));
    choose(error.abs() > 0.0, f32::from_bits(toward_zero | 1), sum)
}

/// Saturates like `as`, which compilers do not vectorise.
#[inline(always)]
pub fn to_u32(x: f32) -> u32 {
    let too_large = x >= f32::two_to(32);
    // SAFETY: the value converted is a number from 0 to below 2^32.
    let whole = unsafe { choose((x > 0.0) & !too_large, x, 0.0).to_int_unchecked() };
    choose(too_large, u32::MAX, whole)
}

/// Saturates like `as`, which compilers do not vectorise.
#[inline(always)]
pub fn to_i32(x: f32) -> i32 {
    let too_large = x.abs() >= f32::two_to(31);
    // SAFETY: the value converted is a number whose magnitude is below 2^31.
    let whole = unsafe { choose(x.abs() < f32::two_to(31), x, 0.0).to_int_unchecked() };
    choose(too_large, choose(x < 0.0, i32::MIN, i32::MAX), whole)
}

pub fn to_snorm(x: f32) -> u16 {
    (f64::from(x).clamp(-1.0, 1.0) * 32767.0).round_to_even() as i16 as u16
}

pub fn to_unorm(x: f32) -> u16 {
    (f64::from(x).clamp(0.0, 1.0) * 65535.0).round_to_even() as u16
}
