//! Exponentials, logarithms and sines, each within one unit in the last place.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::{Float, choose};

/// The terms `x^n / n!` for `n = first, first + step, ...`.
const fn taylor<const N: usize>(x: f64, first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut term, mut n) = ([0.0; N], 1.0, 0);
    while n < first + N * step {
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = term;
        }
        n += 1;
        term *= x / n as f64;
    }
    terms
}

#[inline(always)]
fn polynomial<F: Float, const N: usize>(x: F, coefficients: [f64; N]) -> F {
    let mut sum = F::narrowed(coefficients[N - 1]);
    for index in 2..N + 1 {
        sum = sum.fused(x, F::narrowed(coefficients[N - index]));
    }
    sum
}

/// Results below the normal range become zero, as on hardware.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits of the sum.
    const ROUNDER: f32 = (3 << 22) as f32;
    let sum = x + ROUNDER;
    let mantissa = polynomial(x - (sum - ROUNDER), const { taylor::<8>(LN_2, 0, 1) });
    let power = f32::from_bits(mantissa.to_bits().wrapping_add(sum.to_bits() << 23));
    choose(x < 128.0, choose(x < -126.0, 0.0, power), x + f32::INFINITY)
}

/// Denormals count as zero, as on hardware.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    const SERIES: [f64; 6] = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0];
    let exponent = x.to_bits().wrapping_sub((FRAC_1_SQRT_2 as f32).to_bits()) as i32 >> 23;
    let mantissa = f64::from(f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32)));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let log = polynomial(ratio * ratio, SERIES).fused(2.0 * LOG2_E * ratio, exponent.into());
    let special =
        choose(x.abs() < f32::MIN_POSITIVE, f32::NEG_INFINITY, choose(x < 0.0, -f32::NAN, x + x));
    choose((f32::MIN_POSITIVE..f32::INFINITY).contains(&x), log as f32, special)
}

#[inline(always)]
pub fn reciprocal_root(x: f32) -> f32 {
    (1.0 / f64::from(x).root()) as f32
}

/// The sine of at most a quarter of a turn.
#[inline(always)]
fn sine_near_zero(turns: f64) -> f32 {
    (turns * polynomial(-turns * turns, const { taylor::<7>(TAU, 1, 2) })) as f32
}

/// The sine of an angle given in whole turns.
#[inline(always)]
pub fn sine(turns: f32) -> f32 {
    let rest = turns - turns.round_to_even();
    let folded = choose(rest.abs() > 0.25, 0.5f32.copysign(rest) - rest, rest);
    choose(turns == 0.0, turns, sine_near_zero(folded.into()))
}

/// The cosine of an angle given in whole turns.
#[inline(always)]
pub fn cosine(turns: f32) -> f32 {
    sine_near_zero(0.25 - f64::from((turns - turns.round_to_even()).abs()))
}

/// The first 1201 bits after the binary point of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
];

/// One 53-bit segment of 2/π, counted from the first bit that matters for reducing `angle`.
pub fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    let exponent = angle.exponent_field();
    let skipped = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    libm::scalbn((window >> (128 - 53)) as f64, choose(exponent >= 1968, 128, 0) - 53 - skipped)
}
