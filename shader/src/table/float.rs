//! Vector arithmetic on floats.

use super::integer::{v_add_nc_u32, v_and_b32, v_cndmask_b32, v_lshlrev_b32, v_mov_b32};
use super::{Bfloat, BfloatPair, Half, HalfPair, Ordered};
use crate::math::*;

arithmetic! { pub const VECTOR;
    hot 259 v_add_f32(a: f32, b: f32) -> f32 = a + b, exact terms(a, 1.0, b);
    hot 260 v_sub_f32(a: f32, b: f32) -> f32 = a - b, exact terms(a, 1.0, -b);
    hot 261 v_subrev_f32(a: f32, b: f32) -> f32 = b - a, exact terms(b, 1.0, -a);
    hottest 264 v_mul_f32(a: f32, b: f32) -> f32 = a * b, exact product(a, b);
    hottest 531 v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.fused(b, c), exact terms(a, b, c);
    hot 271 v_min_f32(a: f32, b: f32) -> f32 [SELECTS] = min(a, b),
        usually ordered(a, b) => smaller(a, b);
    hot 272 v_max_f32(a: f32, b: f32) -> f32 [SELECTS] = max(a, b),
        usually ordered(a, b) => larger(a, b);
    warm 537 v_min3_f32(a: f32, b: f32, c: f32) -> f32 [SELECTS] = min(min(a, b), c),
        usually ordered(a, b) & !c.is_nan() => smaller(smaller(a, b), c);
    warm 540 v_max3_f32(a: f32, b: f32, c: f32) -> f32 [SELECTS] = max(max(a, b), c),
        usually ordered(a, b) & !c.is_nan() => larger(larger(a, b), c);
    warm 543 v_med3_f32(a: f32, b: f32, c: f32) -> f32 [SELECTS] = med3(a, b, c);
    warm 606 v_maxmin_f32(a: f32, b: f32, c: f32) -> f32 [SELECTS] = min(max(a, b), c);
    warm 607 v_minmax_f32(a: f32, b: f32, c: f32) -> f32 [SELECTS] = max(min(a, b), c);
    warm 416 v_fract_f32(a: f32) -> f32 = fract(a, 24);
    warm 417 v_trunc_f32(a: f32) -> f32 = a.round_to_zero();
    warm 418 v_ceil_f32(a: f32) -> f32 = a.round_up();
    warm 419 v_rndne_f32(a: f32) -> f32 = a.round_to_even();
    warm 420 v_floor_f32(a: f32) -> f32 = a.round_down();
    warm 421 v_exp_f32(a: f32) -> f32 = exp2(a);
    warm 423 v_log_f32(a: f32) -> f32 = log2(a);
    warm 426 v_rcp_f32(a: f32) -> f32 = flush(1.0 / flush(a));
    warm 430 v_rsq_f32(a: f32) -> f32 = reciprocal_root(flush(a));
    warm 435 v_sqrt_f32(a: f32) -> f32 = flush(a).root();
    warm 437 v_sin_f32(a: f32) -> f32 = sine(a);
    warm 438 v_cos_f32(a: f32) -> f32 = cosine(a);
    hot 447 v_frexp_exp_i32_f32(a: f32) -> i32 = frexp(a).1,
        usually is_plain(a) => plain_frexp(a).1;
    hot 448 v_frexp_mant_f32(a: f32) -> f32 = frexp(a).0, usually is_plain(a) => plain_frexp(a).0;
    warm 796 v_ldexp_f32(a: f32, power: i32) -> f32 = (f64::from(a) * wide_scale(power)) as f32,
        usually (power.unsigned_abs() < 127) => a * f32::two_to(power),
        exact product(a, wide_scale(power));
    warm 764 v_div_scale_f32(a: f32, d: f32, n: f32) -> (f32, bool) [KEEPS_DENORMALS] =
        div_scale(a, d, n),
        usually needs_no_scale(d, n) => unscaled(a, n);
    warm 567 v_div_fmas_f32(a: f32, b: f32, c: f32, vcc: bool) -> f32 = div_fmas(a, b, c, vcc),
        usually !vcc => a.fused(b, c);
    warm 551 v_div_fixup_f32(q: f32, d: f32, n: f32) -> f32 = div_fixup(q, d, n);
    cold 263 v_mul_dx9_zero_f32(a: f32, b: f32) -> f32 = choose(a == 0.0 || b == 0.0, 0.0, a * b),
        exact choose(a == 0.0 || b == 0.0, [0.0; 3], product(a, b));
    cold 521 v_fma_dx9_zero_f32(a: f32, b: f32, c: f32) -> f32 =
        choose(a == 0.0 || b == 0.0, c, a.fused(b, c)),
        exact choose(a == 0.0 || b == 0.0, product(c, 1.0), terms(a, b, c));
    cold 524 v_cubeid_f32(x: f32, y: f32, z: f32) -> f32 = cube(x, y, z)[0];
    cold 525 v_cubesc_f32(x: f32, y: f32, z: f32) -> f32 = cube(x, y, z)[1];
    cold 526 v_cubetc_f32(x: f32, y: f32, z: f32) -> f32 = cube(x, y, z)[2];
    cold 527 v_cubema_f32(x: f32, y: f32, z: f32) -> f32 = cube(x, y, z)[3];
    cold 536 v_mullit_f32(a: f32, b: f32, c: f32) -> f32 = lit(a, b, c);

    hottest 807 v_add_f64(a: f64, b: f64) -> f64 = a + b, exact terms(a, 1.0, b);
    hot 808 v_mul_f64(a: f64, b: f64) -> f64 = a * b, exact product(a, b);
    hottest 532 v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.fused(b, c), exact terms(a, b, c);
    warm 809 v_min_f64(a: f64, b: f64) -> f64 [SELECTS] = min(a, b);
    warm 810 v_max_f64(a: f64, b: f64) -> f64 [SELECTS] = max(a, b);
    warm 446 v_fract_f64(a: f64) -> f64 = fract(a, 53);
    warm 407 v_trunc_f64(a: f64) -> f64 = a.round_to_zero();
    warm 408 v_ceil_f64(a: f64) -> f64 = a.round_up();
    warm 409 v_rndne_f64(a: f64) -> f64 = a.round_to_even();
    warm 410 v_floor_f64(a: f64) -> f64 = a.round_down();
    warm 431 v_rcp_f64(a: f64) -> f64 = 1.0 / a;
    warm 433 v_rsq_f64(a: f64) -> f64 = 1.0 / a.root();
    warm 436 v_sqrt_f64(a: f64) -> f64 = a.root();
    warm 444 v_frexp_exp_i32_f64(a: f64) -> i32 = frexp(a).1;
    warm 445 v_frexp_mant_f64(a: f64) -> f64 = frexp(a).0;
    warm 811 v_ldexp_f64(a: f64, power: i32) -> f64 = libm::scalbn(a, power),
        usually (power.unsigned_abs() < 1023) => a * f64::two_to(power);
    warm 765 v_div_scale_f64(a: f64, d: f64, n: f64) -> (f64, bool) [KEEPS_DENORMALS] =
        div_scale(a, d, n),
        usually needs_no_scale(d, n) => unscaled(a, n);
    warm 568 v_div_fmas_f64(a: f64, b: f64, c: f64, vcc: bool) -> f64 = div_fmas(a, b, c, vcc),
        usually !vcc => a.fused(b, c);
    warm 552 v_div_fixup_f64(q: f64, d: f64, n: f64) -> f64 = div_fixup(q, d, n);
    cold 815 v_trig_preop_f64(a: f64, segment: u32) -> f64 = two_over_pi_segment(a, segment);

    warm 306 v_add_f16(a: Half, b: Half) -> Half = a + b, exact terms(a, 1.0, b);
    warm 307 v_sub_f16(a: Half, b: Half) -> Half = a - b, exact terms(a, 1.0, -b);
    warm 308 v_subrev_f16(a: Half, b: Half) -> Half = b - a, exact terms(b, 1.0, -a);
    warm 309 v_mul_f16(a: Half, b: Half) -> Half = a * b, exact product(a, b);
    warm 584 v_fma_f16(a: Half, b: Half, c: Half) -> Half = fused_for_half(a, b, c),
        exact terms(a, b, c);
    warm 314 v_min_f16(a: Ordered, b: Ordered) -> Ordered [SELECTS] = min(a, b);
    warm 313 v_max_f16(a: Ordered, b: Ordered) -> Ordered [SELECTS] = max(a, b);
    cold 585 v_min3_f16(a: Ordered, b: Ordered, c: Ordered) -> Ordered [SELECTS] =
        min(min(a, b), c);
    warm 588 v_max3_f16(a: Ordered, b: Ordered, c: Ordered) -> Ordered [SELECTS] =
        max(max(a, b), c);
    cold 591 v_med3_f16(a: Ordered, b: Ordered, c: Ordered) -> Ordered [SELECTS] = med3(a, b, c);
    cold 608 v_maxmin_f16(a: Ordered, b: Ordered, c: Ordered) -> Ordered [SELECTS] =
        min(max(a, b), c);
    cold 609 v_minmax_f16(a: Ordered, b: Ordered, c: Ordered) -> Ordered [SELECTS] =
        max(min(a, b), c);
    cold 479 v_fract_f16(a: Half) -> Half = fract(a, 11);
    cold 477 v_trunc_f16(a: Half) -> Half = a.round_to_zero();
    cold 476 v_ceil_f16(a: Half) -> Half = a.round_up();
    cold 478 v_rndne_f16(a: Half) -> Half = a.round_to_even();
    cold 475 v_floor_f16(a: Half) -> Half = a.round_down();
    warm 472 v_exp_f16(a: Half) -> Half = exp2(a);
    cold 471 v_log_f16(a: Half) -> Half = log2(a);
    warm 468 v_rcp_f16(a: Half) -> Half = 1.0 / a;
    cold 470 v_rsq_f16(a: Half) -> Half = reciprocal_root(a);
    warm 469 v_sqrt_f16(a: Half) -> Half = a.root();
    cold 480 v_sin_f16(a: Half) -> Half = sine(a);
    cold 481 v_cos_f16(a: Half) -> Half = cosine(a);
    cold 474 v_frexp_exp_i16_f16(a: Half) -> i16 = frexp(a).1 as i16;
    cold 473 v_frexp_mant_f16(a: Half) -> Half = frexp(a).0;
    cold 315 v_ldexp_f16(a: Half, power: i16) -> Half =
        a * f32::two_to(power.clamp(-64, 64).into()),
        exact product(a, wide_scale(power.into()));
    warm 596 v_div_fixup_f16(q: Half, d: Half, n: Half) -> Half = div_fixup(q, d, n);
    warm 614 v_dot2_f16_f16(a: HalfPair, b: HalfPair, c: Half) -> Half [KEEPS_DENORMALS] =
        dot2(a, b, c, from_half);
    cold 615 v_dot2_bf16_bf16(a: BfloatPair, b: BfloatPair, c: Bfloat) -> Bfloat =
        to_bfloat(dot2(a, b, from_bfloat(c.into()), from_bfloat));

    = 427 v_rcp_iflag_f32 is v_rcp_f32;
    = 299 v_fmac_f32 [ACCUMULATES] is v_fma_f32;
    = 300 v_fmamk_f32 [SHORT_ONLY LITERAL_FACTOR] is v_fma_f32;
    = 301 v_fmaak_f32 [SHORT_ONLY LITERAL_ADDEND] is v_fma_f32;
    = 262 v_fmac_dx9_zero_f32 [ACCUMULATES] is v_fma_dx9_zero_f32;
    = 310 v_fmac_f16 [ACCUMULATES] is v_fma_f16;
    = 311 v_fmamk_f16 [SHORT_ONLY LITERAL_FACTOR] is v_fma_f16;
    = 312 v_fmaak_f16 [SHORT_ONLY LITERAL_ADDEND] is v_fma_f16;
    = 316 v_pk_fmac_f16 [SHORT_ONLY ACCUMULATES PACKED] is v_fma_f16;
    = 258 v_dot2acc_f32_f16 [SHORT_ONLY ACCUMULATES] is v_dot2_f32_f16;
}

arithmetic! { pub const PACKED;
    warm 19 v_dot2_f32_f16(a: HalfPair, b: HalfPair, c: f32) -> f32 = dot2(a, b, c, from_half);
    warm 26 v_dot2_f32_bf16(a: BfloatPair, b: BfloatPair, c: f32) -> f32 =
        dot2(a, b, c, from_bfloat);
    warm 33 v_fma_mixlo_f16(a: f32, b: f32, c: f32) -> Half [MIXED] = a.fused(b, c),
        exact terms(a, b, c);

    = 32 v_fma_mix_f32 [MIXED] is v_fma_f32;
    = 34 v_fma_mixhi_f16 [MIXED HIGH_RESULT] is v_fma_mixlo_f16;
    = 14 v_pk_fma_f16 [PACKED] is v_fma_f16;
    = 15 v_pk_add_f16 [PACKED] is v_add_f16;
    = 16 v_pk_mul_f16 [PACKED] is v_mul_f16;
    = 17 v_pk_min_f16 [PACKED SELECTS] is v_min_f16;
    = 18 v_pk_max_f16 [PACKED SELECTS] is v_max_f16;
}

arithmetic! { pub const DUAL;
    = 0 v_dual_fmac_f32 [ACCUMULATES] is v_fma_f32;
    = 1 v_dual_fmaak_f32 [LITERAL_ADDEND] is v_fma_f32;
    = 2 v_dual_fmamk_f32 [LITERAL_FACTOR] is v_fma_f32;
    = 3 v_dual_mul_f32 is v_mul_f32;
    = 4 v_dual_add_f32 is v_add_f32;
    = 5 v_dual_sub_f32 is v_sub_f32;
    = 6 v_dual_subrev_f32 is v_subrev_f32;
    = 7 v_dual_mul_dx9_zero_f32 is v_mul_dx9_zero_f32;
    = 8 v_dual_mov_b32 is v_mov_b32;
    = 9 v_dual_cndmask_b32 [KEEPS_DENORMALS] is v_cndmask_b32;
    = 10 v_dual_max_f32 [SELECTS] is v_max_f32;
    = 11 v_dual_min_f32 [SELECTS] is v_min_f32;
    = 12 v_dual_dot2acc_f32_f16 [ACCUMULATES] is v_dot2_f32_f16;
    = 13 v_dual_dot2acc_f32_bf16 [ACCUMULATES] is v_dot2_f32_bf16;
    = 16 v_dual_add_nc_u32 is v_add_nc_u32;
    = 17 v_dual_lshlrev_b32 is v_lshlrev_b32;
    = 18 v_dual_and_b32 is v_and_b32;
}
