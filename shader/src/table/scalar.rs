//! Scalar arithmetic. A `bool` is `SCC`.

use crate::math::*;

arithmetic! { pub const SOP2;
    salu 0 s_add_u32(a: u32, b: u32) -> (u32, bool) = add_carry(a, b, false);
    salu 1 s_sub_u32(a: u32, b: u32) -> (u32, bool) = sub_borrow(a, b, false);
    salu 2 s_add_i32(a: i32, b: i32) -> (i32, bool) =
        (a.wrapping_add(b), (a.wrapping_add(b) < a) != (b < 0));
    salu 3 s_sub_i32(a: i32, b: i32) -> (i32, bool) =
        (a.wrapping_sub(b), (a.wrapping_sub(b) < a) != (b > 0));
    salu 4 s_addc_u32(a: u32, b: u32, scc: bool) -> (u32, bool) = add_carry(a, b, scc);
    salu 5 s_subb_u32(a: u32, b: u32, scc: bool) -> (u32, bool) = sub_borrow(a, b, scc);
    salu 6 s_absdiff_i32(a: i32, b: i32) -> (i32, bool) = tested(a.wrapping_sub(b).wrapping_abs());
    salu 8 s_lshl_b32(a: u32, by: u32) -> (u32, bool) = tested(a.wrapping_shl(by));
    salu 9 s_lshl_b64(a: u64, by: u32) -> (u64, bool) = tested(a.wrapping_shl(by));
    salu 10 s_lshr_b32(a: u32, by: u32) -> (u32, bool) = tested(a.wrapping_shr(by));
    salu 11 s_lshr_b64(a: u64, by: u32) -> (u64, bool) = tested(a.wrapping_shr(by));
    salu 12 s_ashr_i32(a: i32, by: u32) -> (i32, bool) = tested(a.wrapping_shr(by));
    salu 13 s_ashr_i64(a: i64, by: u32) -> (i64, bool) = tested(a.wrapping_shr(by));
    salu 14 s_lshl1_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 1, b);
    salu 15 s_lshl2_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 2, b);
    salu 16 s_lshl3_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 3, b);
    salu 17 s_lshl4_add_u32(a: u32, b: u32) -> (u32, bool) = shift_add(a, 4, b);
    salu 18 s_min_i32(a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    salu 19 s_min_u32(a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    salu 20 s_max_i32(a: i32, b: i32) -> (i32, bool) = (a.max(b), a >= b);
    salu 21 s_max_u32(a: u32, b: u32) -> (u32, bool) = (a.max(b), a >= b);
    salu 22 s_and_b32(a: u32, b: u32) -> (u32, bool) = tested(a & b);
    salu 23 s_and_b64(a: u64, b: u64) -> (u64, bool) = tested(a & b);
    salu 24 s_or_b32(a: u32, b: u32) -> (u32, bool) = tested(a | b);
    salu 25 s_or_b64(a: u64, b: u64) -> (u64, bool) = tested(a | b);
    salu 26 s_xor_b32(a: u32, b: u32) -> (u32, bool) = tested(a ^ b);
    salu 27 s_xor_b64(a: u64, b: u64) -> (u64, bool) = tested(a ^ b);
    salu 28 s_nand_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a & b));
    salu 29 s_nand_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a & b));
    salu 30 s_nor_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a | b));
    salu 31 s_nor_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a | b));
    salu 32 s_xnor_b32(a: u32, b: u32) -> (u32, bool) = tested(!(a ^ b));
    salu 33 s_xnor_b64(a: u64, b: u64) -> (u64, bool) = tested(!(a ^ b));
    salu 34 s_and_not1_b32(a: u32, b: u32) -> (u32, bool) = tested(a & !b);
    salu 35 s_and_not1_b64(a: u64, b: u64) -> (u64, bool) = tested(a & !b);
    salu 36 s_or_not1_b32(a: u32, b: u32) -> (u32, bool) = tested(a | !b);
    salu 37 s_or_not1_b64(a: u64, b: u64) -> (u64, bool) = tested(a | !b);
    salu 38 s_bfe_u32(a: u32, field: u32) -> (u32, bool) =
        tested(scalar_field(a.into(), field & 31, field, false) as u32);
    salu 39 s_bfe_i32(a: i32, field: u32) -> (u32, bool) =
        tested(scalar_field(a as u64, field & 31, field, true) as u32);
    salu 40 s_bfe_u64(a: u64, field: u32) -> (u64, bool) =
        tested(scalar_field(a, field & 63, field, false));
    salu 41 s_bfe_i64(a: i64, field: u32) -> (u64, bool) =
        tested(scalar_field(a as u64, field & 63, field, true));
    salu 42 s_bfm_b32(width: u32, at: u32) -> u32 = (1u32.wrapping_shl(width) - 1).wrapping_shl(at);
    salu 43 s_bfm_b64(width: u32, at: u32) -> u64 = (1u64.wrapping_shl(width) - 1).wrapping_shl(at);
    salu 44 s_mul_i32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    salu 45 s_mul_hi_u32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    salu 46 s_mul_hi_i32(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    salu 48 s_cselect_b32(a: u32, b: u32, scc: bool) -> u32 = choose(scc, a, b);
    salu 49 s_cselect_b64(a: u64, b: u64, scc: bool) -> u64 = choose(scc, a, b);
    salu 50 s_pack_ll_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b << 16;
    salu 51 s_pack_lh_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b & 0xffff_0000;
    salu 52 s_pack_hh_b32_b16(a: u32, b: u32) -> u32 = a >> 16 | b & 0xffff_0000;
    salu 53 s_pack_hl_b32_b16(a: u32, b: u32) -> u32 = a >> 16 | b << 16;
}

arithmetic! { pub const SOP1;
    salu 0 s_mov_b32(a: u32) -> u32 = a;
    salu 1 s_mov_b64(a: u64) -> u64 = a;
    salu 4 s_brev_b32(a: u32) -> u32 = a.reverse_bits();
    salu 5 s_brev_b64(a: u64) -> u64 = a.reverse_bits();
    salu 8 s_ctz_i32_b32(a: u32) -> u32 = position(a.trailing_zeros(), 32);
    salu 9 s_ctz_i32_b64(a: u64) -> u32 = position(a.trailing_zeros(), 64);
    salu 10 s_clz_i32_u32(a: u32) -> u32 = position(a.leading_zeros(), 32);
    salu 11 s_clz_i32_u64(a: u64) -> u32 = position(a.leading_zeros(), 64);
    salu 12 s_cls_i32(a: i32) -> u32 = position((a ^ a >> 31).leading_zeros(), 32);
    salu 13 s_cls_i32_i64(a: i64) -> u32 = position((a ^ a >> 63).leading_zeros(), 64);
    salu 14 s_sext_i32_i8(a: u32) -> i32 = (a as i8).into();
    salu 15 s_sext_i32_i16(a: u32) -> i32 = (a as i16).into();
    salu 16 s_bitset0_b32(bit: u32, d: u32) -> u32 [ACCUMULATES] = d & !1u32.wrapping_shl(bit);
    salu 17 s_bitset0_b64(bit: u32, d: u64) -> u64 [ACCUMULATES] = d & !1u64.wrapping_shl(bit);
    salu 18 s_bitset1_b32(bit: u32, d: u32) -> u32 [ACCUMULATES] = d | 1u32.wrapping_shl(bit);
    salu 19 s_bitset1_b64(bit: u32, d: u64) -> u64 [ACCUMULATES] = d | 1u64.wrapping_shl(bit);
    salu 20 s_bitreplicate_b64_b32(a: u32) -> u64 = double_each_bit(a);
    salu 21 s_abs_i32(a: i32) -> (i32, bool) = tested(a.wrapping_abs());
    salu 22 s_bcnt0_i32_b32(a: u32) -> (u32, bool) = tested(a.count_zeros());
    salu 23 s_bcnt0_i32_b64(a: u64) -> (u32, bool) = tested(a.count_zeros());
    salu 24 s_bcnt1_i32_b32(a: u32) -> (u32, bool) = tested(a.count_ones());
    salu 25 s_bcnt1_i32_b64(a: u64) -> (u32, bool) = tested(a.count_ones());
    salu 26 s_quadmask_b32(a: u32) -> (u32, bool) = tested(quad_mask(a.into()) as u32);
    salu 27 s_quadmask_b64(a: u64) -> (u64, bool) = tested(quad_mask(a));
    salu 28 s_wqm_b32(a: u32) -> (u32, bool) = tested(whole_quads(a.into()) as u32);
    salu 29 s_wqm_b64(a: u64) -> (u64, bool) = tested(whole_quads(a));
    salu 30 s_not_b32(a: u32) -> (u32, bool) = tested(!a);
    salu 31 s_not_b64(a: u64) -> (u64, bool) = tested(!a);

    = 2 s_cmov_b32 [ACCUMULATES] is s_cselect_b32;
    = 3 s_cmov_b64 [ACCUMULATES] is s_cselect_b64;
    = 32 s_and_saveexec_b32 [SAVES_EXEC] is s_and_b32;
    = 33 s_and_saveexec_b64 [SAVES_EXEC] is s_and_b64;
    = 34 s_or_saveexec_b32 [SAVES_EXEC] is s_or_b32;
    = 35 s_or_saveexec_b64 [SAVES_EXEC] is s_or_b64;
    = 36 s_xor_saveexec_b32 [SAVES_EXEC] is s_xor_b32;
    = 37 s_xor_saveexec_b64 [SAVES_EXEC] is s_xor_b64;
    = 38 s_nand_saveexec_b32 [SAVES_EXEC] is s_nand_b32;
    = 39 s_nand_saveexec_b64 [SAVES_EXEC] is s_nand_b64;
    = 40 s_nor_saveexec_b32 [SAVES_EXEC] is s_nor_b32;
    = 41 s_nor_saveexec_b64 [SAVES_EXEC] is s_nor_b64;
    = 42 s_xnor_saveexec_b32 [SAVES_EXEC] is s_xnor_b32;
    = 43 s_xnor_saveexec_b64 [SAVES_EXEC] is s_xnor_b64;
    = 44 s_and_not0_saveexec_b32 [SAVES_EXEC EXEC_FIRST] is s_and_not1_b32;
    = 45 s_and_not0_saveexec_b64 [SAVES_EXEC EXEC_FIRST] is s_and_not1_b64;
    = 46 s_or_not0_saveexec_b32 [SAVES_EXEC EXEC_FIRST] is s_or_not1_b32;
    = 47 s_or_not0_saveexec_b64 [SAVES_EXEC EXEC_FIRST] is s_or_not1_b64;
    = 48 s_and_not1_saveexec_b32 [SAVES_EXEC] is s_and_not1_b32;
    = 49 s_and_not1_saveexec_b64 [SAVES_EXEC] is s_and_not1_b64;
    = 50 s_or_not1_saveexec_b32 [SAVES_EXEC] is s_or_not1_b32;
    = 51 s_or_not1_saveexec_b64 [SAVES_EXEC] is s_or_not1_b64;
    = 52 s_and_not0_wrexec_b32 [COPIES_EXEC EXEC_FIRST] is s_and_not1_b32;
    = 53 s_and_not0_wrexec_b64 [COPIES_EXEC EXEC_FIRST] is s_and_not1_b64;
    = 54 s_and_not1_wrexec_b32 [COPIES_EXEC] is s_and_not1_b32;
    = 55 s_and_not1_wrexec_b64 [COPIES_EXEC] is s_and_not1_b64;
}

arithmetic! { pub const SOPC;
    salu 2 s_cmp_gt_i32(a: i32, b: i32) -> bool = a > b;
    salu 3 s_cmp_ge_i32(a: i32, b: i32) -> bool = a >= b;
    salu 4 s_cmp_lt_i32(a: i32, b: i32) -> bool = a < b;
    salu 5 s_cmp_le_i32(a: i32, b: i32) -> bool = a <= b;
    salu 6 s_cmp_eq_u32(a: u32, b: u32) -> bool = a == b;
    salu 7 s_cmp_lg_u32(a: u32, b: u32) -> bool = a != b;
    salu 8 s_cmp_gt_u32(a: u32, b: u32) -> bool = a > b;
    salu 9 s_cmp_ge_u32(a: u32, b: u32) -> bool = a >= b;
    salu 10 s_cmp_lt_u32(a: u32, b: u32) -> bool = a < b;
    salu 11 s_cmp_le_u32(a: u32, b: u32) -> bool = a <= b;
    salu 12 s_bitcmp0_b32(a: u32, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 0;
    salu 13 s_bitcmp1_b32(a: u32, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 1;
    salu 14 s_bitcmp0_b64(a: u64, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 0;
    salu 15 s_bitcmp1_b64(a: u64, bit: u32) -> bool = a.wrapping_shr(bit) & 1 == 1;
    salu 16 s_cmp_eq_u64(a: u64, b: u64) -> bool = a == b;
    salu 17 s_cmp_lg_u64(a: u64, b: u64) -> bool = a != b;

    = 0 s_cmp_eq_i32 is s_cmp_eq_u32;
    = 1 s_cmp_lg_i32 is s_cmp_lg_u32;
}

arithmetic! { pub const SOPK;
    = 0 s_movk_i32 is s_mov_b32;
    = 2 s_cmovk_i32 [ACCUMULATES] is s_cselect_b32;
    = 3 s_cmpk_eq_i32 is s_cmp_eq_u32;
    = 4 s_cmpk_lg_i32 is s_cmp_lg_u32;
    = 5 s_cmpk_gt_i32 is s_cmp_gt_i32;
    = 6 s_cmpk_ge_i32 is s_cmp_ge_i32;
    = 7 s_cmpk_lt_i32 is s_cmp_lt_i32;
    = 8 s_cmpk_le_i32 is s_cmp_le_i32;
    = 9 s_cmpk_eq_u32 [UNSIGNED] is s_cmp_eq_u32;
    = 10 s_cmpk_lg_u32 [UNSIGNED] is s_cmp_lg_u32;
    = 11 s_cmpk_gt_u32 [UNSIGNED] is s_cmp_gt_u32;
    = 12 s_cmpk_ge_u32 [UNSIGNED] is s_cmp_ge_u32;
    = 13 s_cmpk_lt_u32 [UNSIGNED] is s_cmp_lt_u32;
    = 14 s_cmpk_le_u32 [UNSIGNED] is s_cmp_le_u32;
    = 15 s_addk_i32 [ACCUMULATES] is s_add_i32;
    = 16 s_mulk_i32 [ACCUMULATES] is s_mul_i32;
}
