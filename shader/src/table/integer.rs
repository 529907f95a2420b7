//! Vector arithmetic on integers and bits. A `bool` is the lane's bit of a mask.

use super::{Variant, is_scaling, keep_order};
use crate::math::*;

arithmetic! { pub const VECTOR;
    hot 385 v_mov_b32(a: u32) -> u32 = a, ramp true;
    warm 412 v_mov_b16(a: u16) -> u16 = a;
    hot 257 v_cndmask_b32(a: f32, b: f32, mask: bool) -> f32 [KEEPS_DENORMALS] = choose(mask, b, a),
        ramp true;
    warm 605 v_cndmask_b16(a: u16, b: u16, mask: bool) -> u16 = choose(mask, b, a);

    hot 293 v_add_nc_u32(a: u32, b: u32) -> u32 = a.wrapping_add(b),
        ramp true,
        saturating a.saturating_add(b);
    hot 294 v_sub_nc_u32(a: u32, b: u32) -> u32 = a.wrapping_sub(b),
        ramp true,
        saturating a.saturating_sub(b);
    hot 295 v_subrev_nc_u32(a: u32, b: u32) -> u32 = b.wrapping_sub(a),
        ramp true,
        saturating b.saturating_sub(a);
    warm 806 v_add_nc_i32(a: i32, b: i32) -> i32 = a.wrapping_add(b),
        saturating a.saturating_add(b);
    warm 805 v_sub_nc_i32(a: i32, b: i32) -> i32 = a.wrapping_sub(b),
        saturating a.saturating_sub(b);
    warm 771 v_add_nc_u16(a: u16, b: u16) -> u16 = a.wrapping_add(b),
        saturating a.saturating_add(b);
    warm 772 v_sub_nc_u16(a: u16, b: u16) -> u16 = a.wrapping_sub(b),
        saturating a.saturating_sub(b);
    warm 781 v_add_nc_i16(a: i16, b: i16) -> i16 = a.wrapping_add(b),
        saturating a.saturating_add(b);
    warm 782 v_sub_nc_i16(a: i16, b: i16) -> i16 = a.wrapping_sub(b),
        saturating a.saturating_sub(b);
    hot 597 v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c),
        ramp true;
    hot 768 v_add_co_u32(a: u32, b: u32) -> (u32, bool) [ADDS_LOW] = add_carry(a, b, false),
        ramp true,
        saturating capped(add_carry(a, b, false), !0);
    hot 769 v_sub_co_u32(a: u32, b: u32) -> (u32, bool) = sub_borrow(a, b, false),
        ramp true,
        saturating capped(sub_borrow(a, b, false), 0);
    warm 770 v_subrev_co_u32(a: u32, b: u32) -> (u32, bool) = sub_borrow(b, a, false),
        saturating capped(sub_borrow(b, a, false), 0);
    hot 288 v_add_co_ci_u32(a: u32, b: u32, c: bool) -> (u32, bool) [ADDS_HIGH] =
        add_carry(a, b, c),
        ramp true,
        saturating capped(add_carry(a, b, c), !0);
    hot 289 v_sub_co_ci_u32(a: u32, b: u32, c: bool) -> (u32, bool) = sub_borrow(a, b, c),
        ramp true,
        saturating capped(sub_borrow(a, b, c), 0);
    warm 290 v_subrev_co_ci_u32(a: u32, b: u32, c: bool) -> (u32, bool) = sub_borrow(b, a, c),
        saturating capped(sub_borrow(b, a, c), 0);

    hot 812 v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b), ramp is_scaling(a, b, 32);
    hot 813 v_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32,
        ramp a.is_flat() & b.is_flat();
    warm 814 v_mul_hi_i32(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    warm 773 v_mul_lo_u16(a: u16, b: u16) -> u16 = a.wrapping_mul(b),
        saturating a.saturating_mul(b);
    hot 267 v_mul_u32_u24(a: u32, b: u32) -> u32 = (low_u24(a) * low_u24(b)) as u32,
        ramp is_scaling(a, b, 24),
        saturating saturate_u32(low_u24(a) * low_u24(b));
    hot 265 v_mul_i32_i24(a: i32, b: i32) -> i32 = (low_i24(a) * low_i24(b)) as i32,
        ramp is_scaling(a, b, 24),
        saturating saturate_i32(low_i24(a) * low_i24(b));
    warm 268 v_mul_hi_u32_u24(a: u32, b: u32) -> u32 = ((low_u24(a) * low_u24(b)) >> 32) as u32;
    warm 266 v_mul_hi_i32_i24(a: i32, b: i32) -> i32 = ((low_i24(a) * low_i24(b)) >> 32) as i32;
    hot 523 v_mad_u32_u24(a: u32, b: u32, c: u32) -> u32 =
        c.wrapping_add((low_u24(a) * low_u24(b)) as u32),
        ramp is_scaling(a, b, 24),
        saturating saturate_u32(low_u24(a) * low_u24(b) + u64::from(c));
    hot 522 v_mad_i32_i24(a: i32, b: i32, c: i32) -> i32 =
        c.wrapping_add((low_i24(a) * low_i24(b)) as i32),
        ramp is_scaling(a, b, 24),
        saturating saturate_i32(low_i24(a) * low_i24(b) + i64::from(c));
    warm 577 v_mad_u16(a: u16, b: u16, c: u16) -> u16 = a.wrapping_mul(b).wrapping_add(c),
        saturating a.saturating_mul(b).saturating_add(c);
    warm 595 v_mad_i16(a: i16, b: i16, c: i16) -> i16 = a.wrapping_mul(b).wrapping_add(c),
        saturating saturate_i16(i32::from(a) * i32::from(b) + i32::from(c));
    warm 601 v_mad_u32_u16(a: u16, b: u16, c: u32) -> u32 =
        c.wrapping_add(u32::from(a) * u32::from(b)),
        saturating c.saturating_add(u32::from(a) * u32::from(b));
    warm 602 v_mad_i32_i16(a: i16, b: i16, c: i32) -> i32 =
        c.wrapping_add(i32::from(a) * i32::from(b)),
        saturating c.saturating_add(i32::from(a) * i32::from(b));
    hot 766 v_mad_u64_u32(a: u32, b: u32, c: u64) -> (u64, bool) = multiply_add(a, b, c),
        ramp is_scaling(a, b, 32),
        saturating capped(multiply_add(a, b, c), !0);
    hot 767 v_mad_i64_i32(a: i32, b: i32, c: i64) -> (i64, bool) = signed_multiply_add(a, b, c),
        ramp is_scaling(a, b, 32),
        saturating (c.saturating_add(i64::from(a) * i64::from(b)), signed_multiply_add(a, b, c).1);

    hot 273 v_min_i32(a: i32, b: i32) -> i32 = a.min(b), ramp keep_order(a, b);
    hot 274 v_max_i32(a: i32, b: i32) -> i32 = a.max(b), ramp keep_order(a, b);
    hot 275 v_min_u32(a: u32, b: u32) -> u32 = a.min(b), ramp keep_order(a, b);
    hot 276 v_max_u32(a: u32, b: u32) -> u32 = a.max(b), ramp keep_order(a, b);
    warm 780 v_min_i16(a: i16, b: i16) -> i16 = a.min(b);
    warm 778 v_max_i16(a: i16, b: i16) -> i16 = a.max(b);
    warm 779 v_min_u16(a: u16, b: u16) -> u16 = a.min(b);
    warm 777 v_max_u16(a: u16, b: u16) -> u16 = a.max(b);
    warm 538 v_min3_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    warm 539 v_min3_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    cold 586 v_min3_i16(a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    cold 587 v_min3_u16(a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    warm 541 v_max3_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    warm 542 v_max3_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    cold 589 v_max3_i16(a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    cold 590 v_max3_u16(a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    warm 544 v_med3_i32(a: i32, b: i32, c: i32) -> i32 = median(a, b, c);
    warm 545 v_med3_u32(a: u32, b: u32, c: u32) -> u32 = median(a, b, c);
    cold 592 v_med3_i16(a: i16, b: i16, c: i16) -> i16 = median(a, b, c);
    cold 593 v_med3_u16(a: u16, b: u16, c: u16) -> u16 = median(a, b, c);
    warm 610 v_maxmin_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).min(c);
    warm 611 v_minmax_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).max(c);
    warm 612 v_maxmin_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).min(c);
    warm 613 v_minmax_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).max(c);

    hot 283 v_and_b32(a: u32, b: u32) -> u32 = a & b, ramp a.masks(b) | b.masks(a);
    hot 284 v_or_b32(a: u32, b: u32) -> u32 = a | b, ramp a.masks(b) | b.masks(a);
    hot 285 v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    warm 286 v_xnor_b32(a: u32, b: u32) -> u32 = !(a ^ b);
    warm 439 v_not_b32(a: u32) -> u32 = !a;
    warm 866 v_and_b16(a: u16, b: u16) -> u16 = a & b;
    warm 867 v_or_b16(a: u16, b: u16) -> u16 = a | b;
    warm 868 v_xor_b16(a: u16, b: u16) -> u16 = a ^ b;
    cold 489 v_not_b16(a: u16) -> u16 = !a;
    warm 600 v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    warm 576 v_xor3_b32(a: u32, b: u32, c: u32) -> u32 = a ^ b ^ c;
    hot 599 v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;
    warm 581 v_xad_u32(a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    warm 530 v_bfi_b32(mask: u32, a: u32, b: u32) -> u32 = mask & a | !mask & b;

    hot 280 v_lshlrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shl(by), ramp by.is_flat();
    hot 281 v_lshrrev_b32(by: u32, a: u32) -> u32 = a.wrapping_shr(by),
        ramp by.is_flat() & a.is_flat_from(by.first);
    hot 282 v_ashrrev_i32(by: u32, a: i32) -> i32 = a.wrapping_shr(by),
        ramp by.is_flat() & a.is_flat_from(by.first);
    warm 824 v_lshlrev_b16(by: u16, a: u16) -> u16 = a.wrapping_shl(by.into());
    warm 825 v_lshrrev_b16(by: u16, a: u16) -> u16 = a.wrapping_shr(by.into());
    warm 826 v_ashrrev_i16(by: u16, a: i16) -> i16 = a.wrapping_shr(by.into());
    hot 828 v_lshlrev_b64(by: u32, a: u64) -> u64 = shift_left(a, by), ramp by.is_flat();
    hot 829 v_lshrrev_b64(by: u32, a: u64) -> u64 = shift_right(a, by, false);
    hot 830 v_ashrrev_i64(by: u32, a: i64) -> u64 = shift_right(a as u64, by, true);
    hot 582 v_lshl_add_u32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by).wrapping_add(c),
        ramp by.is_flat();
    hot 583 v_add_lshl_u32(a: u32, b: u32, by: u32) -> u32 = a.wrapping_add(b).wrapping_shl(by),
        ramp by.is_flat();
    hot 598 v_lshl_or_b32(a: u32, by: u32, c: u32) -> u32 = a.wrapping_shl(by) | c,
        ramp by.is_flat() & (a.spares(by.first, c, 0) | c.spares(0, a, by.first));
    hot 534 v_alignbit_b32(high: u32, low: u32, by: u32) -> u32 = funnel(high, low, by);
    warm 535 v_alignbyte_b32(high: u32, low: u32, by: u32) -> u32 = funnel(high, low, by << 3);
    hot 528 v_bfe_u32(a: u32, at: u32, width: u32) -> u32 = extract(a, at, width),
        ramp at.is_flat() & width.is_flat() & a.is_flat_from(at.first);
    warm 529 v_bfe_i32(a: i32, at: u32, width: u32) -> i32 = extract_signed(a, at, width);
    warm 797 v_bfm_b32(width: u32, at: u32) -> u32 =
        (1u32.wrapping_shl(width) - 1).wrapping_shl(at);
    warm 580 v_perm_b32(high: u32, low: u32, selectors: u32) -> u32 =
        permute_bytes(high, low, selectors);
    warm 440 v_bfrev_b32(a: u32) -> u32 = a.reverse_bits();

    warm 441 v_clz_i32_u32(a: u32) -> u32 = position(a.leading_zeros(), 32);
    warm 442 v_ctz_i32_b32(a: u32) -> u32 = position(a.trailing_zeros(), 32);
    warm 443 v_cls_i32(a: i32) -> u32 = position((a ^ a >> 31).leading_zeros(), 32);
    warm 798 v_bcnt_u32_b32(a: u32, b: u32) -> u32 = b.wrapping_add(a.count_ones());
    warm 799 v_mbcnt_lo_u32_b32(mask: u32, b: u32, lane: u32) -> u32 [LANE_ID] =
        b.wrapping_add(choose(lane < 32, extract(mask, 0, lane), mask).count_ones());
    warm 800 v_mbcnt_hi_u32_b32(mask: u32, b: u32, lane: u32) -> u32 [LANE_ID] =
        b.wrapping_add(choose(lane < 32, 0, extract(mask, 0, lane)).count_ones());

    cold 533 v_lerp_u8(a: u32, b: u32, round: u32) -> u32 = average_bytes(a, b, round);
    cold 546 v_sad_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(differences(a, b, 8, false)),
        saturating c.saturating_add(differences(a, b, 8, false));
    cold 547 v_sad_hi_u8(a: u32, b: u32, c: u32) -> u32 =
        c.wrapping_add(differences(a, b, 8, false) << 16),
        saturating c.saturating_add(differences(a, b, 8, false) << 16);
    cold 548 v_sad_u16(a: u32, b: u32, c: u32) -> u32 =
        c.wrapping_add(differences(a, b, 16, false)),
        saturating c.saturating_add(differences(a, b, 16, false));
    warm 549 v_sad_u32(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(a.abs_diff(b)),
        saturating c.saturating_add(a.abs_diff(b));
    cold 569 v_msad_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(differences(a, b, 8, true)),
        saturating c.saturating_add(differences(a, b, 8, true));
    cold 570 v_qsad_pk_u16_u8(a: u64, b: u32, c: u64) -> u64 = sliding_differences(a, b, c, false);
    cold 571 v_mqsad_pk_u16_u8(a: u64, b: u32, c: u64) -> u64 = sliding_differences(a, b, c, true);
}

arithmetic! { pub const PACKED;
    warm 22 v_dot4_i32_iu8(a: u32, b: u32, c: i32, signs: Variant) -> i32 [SIGNS] =
        c.wrapping_add(dot::<8>(a, b, signs)),
        saturating c.saturating_add(dot::<8>(a, b, signs));
    warm 23 v_dot4_u32_u8(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(dot::<8>(a, b, 0) as u32),
        saturating c.saturating_add(dot::<8>(a, b, 0) as u32);
    warm 24 v_dot8_i32_iu4(a: u32, b: u32, c: i32, signs: Variant) -> i32 [SIGNS] =
        c.wrapping_add(dot::<4>(a, b, signs)),
        saturating c.saturating_add(dot::<4>(a, b, signs));
    warm 25 v_dot8_u32_u4(a: u32, b: u32, c: u32) -> u32 = c.wrapping_add(dot::<4>(a, b, 0) as u32),
        saturating c.saturating_add(dot::<4>(a, b, 0) as u32);

    = 0 v_pk_mad_i16 [PACKED] is v_mad_i16;
    = 1 v_pk_mul_lo_u16 [PACKED] is v_mul_lo_u16;
    = 2 v_pk_add_i16 [PACKED] is v_add_nc_i16;
    = 3 v_pk_sub_i16 [PACKED] is v_sub_nc_i16;
    = 4 v_pk_lshlrev_b16 [PACKED] is v_lshlrev_b16;
    = 5 v_pk_lshrrev_b16 [PACKED] is v_lshrrev_b16;
    = 6 v_pk_ashrrev_i16 [PACKED] is v_ashrrev_i16;
    = 7 v_pk_max_i16 [PACKED] is v_max_i16;
    = 8 v_pk_min_i16 [PACKED] is v_min_i16;
    = 9 v_pk_mad_u16 [PACKED] is v_mad_u16;
    = 10 v_pk_add_u16 [PACKED] is v_add_nc_u16;
    = 11 v_pk_sub_u16 [PACKED] is v_sub_nc_u16;
    = 12 v_pk_max_u16 [PACKED] is v_max_u16;
    = 13 v_pk_min_u16 [PACKED] is v_min_u16;
}
