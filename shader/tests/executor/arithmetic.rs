//! Single instructions, with results worked out from the RDNA3 manual's definitions.

use aqueduct_shader::WaveSize::{Wave32, Wave64};

use crate::support::Random;
use crate::support::bench::{Bench, Wave};
use crate::support::gpu::USUAL_RSRC1;

const fn f(value: f32) -> u32 {
    value.to_bits()
}

const QUIET: u32 = 0x7fc0_0000;
const SIGNALLING: u32 = 0x7f80_0001;
const INFINITY: u32 = f(f32::INFINITY);
/// What `v0` holds before the instruction.
const OLD: u32 = 0xaaaa_bbbb;

/// Each case is some code, the values of `v1` to `v3` and of `s9` to `s11`, and `v0` afterwards.
fn check(rsrc1: u32, cases: &[(&str, [u32; 3], u32)]) {
    for &(source, inputs, expected) in cases {
        let mut wave =
            Wave::new(|register, _| inputs.get(register.wrapping_sub(1)).copied().unwrap_or(OLD));
        wave.s[1..4].copy_from_slice(&inputs);
        let mut bench = Bench::new(source, Wave32);
        bench.launch.rsrc1 = rsrc1;
        for result in bench.results(wave) {
            assert!(
                result.v[..32].iter().all(|lane| lane[0] == expected),
                "{source} of {inputs:x?} gives {:#x}, not {expected:#x}",
                result.v[0][0]
            );
        }
    }
}

#[test]
#[rustfmt::skip]
fn integers() {
    check(USUAL_RSRC1, &[
        ("v_sub_nc_u32 v0, v1, v2 clamp", [3, 5, 0], 0),
        ("v_add_nc_i32 v0, v1, v2 clamp", [0x7fff_fff0, 0x100, 0], 0x7fff_ffff),
        ("v_mul_i32_i24 v0, v1, v2", [0x12ff_ffff, 5, 0], -5i32 as u32),
        ("v_mul_hi_u32_u24 v0, v1, v2", [!0, !0, 0], 0xffff),
        ("v_mul_hi_i32 v0, v1, v2", [0x8000_0000, 4, 0], -2i32 as u32),
        ("v_bfe_i32 v0, v1, v2, v3", [0x0000_0a00, 8, 4], -6i32 as u32),
        ("v_bfe_i32 v0, v1, v2, v3", [0x8000_0000, 28, 8], -8i32 as u32),
        ("v_bfe_u32 v0, v1, v2, v3", [!0, 0, 32], 0),
        ("v_alignbit_b32 v0, v1, v2, v3", [0x1122_3344, 0x5566_7788, 40], 0x4455_6677),
        ("v_alignbyte_b32 v0, v1, v2, v3", [0x1122_3344, 0x5566_7788, 4], 0x5566_7788),
        ("v_perm_b32 v0, v1, v2, v3", [0x1122_3344, 0x5566_8788, 0x0d0c_0407], 0xff00_4411),
        ("v_perm_b32 v0, v1, v2, v3", [0x8122_3344, 0x5566_8788, 0x0b0a_0908], 0xff00_00ff),
        ("v_cls_i32 v0, v1", [0xffff_0000, 0, 0], 16),
        ("v_cls_i32 v0, v1", [!0, 0, 0], !0),
        ("v_ctz_i32_b32 v0, v1", [0, 0, 0], !0),
        ("v_med3_i32 v0, v1, v2, v3", [7, !0, 3], 3),
        ("v_maxmin_u32 v0, v1, v2, v3", [1, 9, 5], 5),
        ("v_lerp_u8 v0, v1, v2, v3", [0xff01_0203, 0xff02_0305, 0x0001_0000], 0xff02_0204),
        ("v_sad_u8 v0, v1, v2, v3", [0x0a00_0005, 0x0100_0307, 100], 114),
        ("v_msad_u8 v0, v1, v2, v3", [0x0a09_0005, 0x0100_0307, 100], 114),
        ("v_mqsad_u32_u8 v[4:7], v[1:2], v3, v[8:11]; v_sub_nc_u32 v0, v7, v8", [0x0403_0201, 0x0807_0605, 0x0101_0101], 18),
        ("v_dot4_i32_iu8 v0, v1, v2, v3 neg_lo:[1,0,0]", [0xff00_0002, 0xff00_0003, 1000], 751),
        ("v_dot8_u32_u4 v0, v1, v2, v3", [0xf000_0021, 0xf000_0043, 1], 237),
        ("v_sat_pk_u8_i16 v0, v1", [0x0100_ff00, 0, 0], 0xaaaa_ff00),
        ("v_swap_b32 v0, v1; v_sub_nc_u32 v0, v1, v0", [11, 0, 0], OLD - 11),
        ("s_mov_b32 m0, 2; v_movrels_b32 v0, v1", [1, 2, 3], 3),
        ("s_mov_b32 m0, 2; v_movreld_b32 v1, 9; v_mov_b32 v0, v3", [1, 2, 3], 9),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0; v_xor_b32 v0, v0, v1", [5, 0, 0], OLD ^ 5),
    ]);
}

#[test]
#[rustfmt::skip]
fn halves_of_registers() {
    check(USUAL_RSRC1, &[
        ("v_add_f16 v0, v1, v2", [0x1111_3c00, 0x2222_4000, 0], 0xaaaa_4200),
        // `v_add_f16 v0.h, v1.h, v2.l`, which LLVM 19 cannot assemble.
        (".long 0x65000581", [0x3c00_1111, 0x2222_4000, 0], 0x4200_bbbb),
        ("v_add_nc_u16 v0, v1, v2 op_sel:[1,0,1]", [0x0005_0001, 0x0100_0010, 0], 0x0015_bbbb),
        ("v_add_f16 v0, 1.0, v2", [0, 0x4000, 0], 0xaaaa_4200),
        ("v_pk_add_f16 v0, v1, v2 op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[0,1]", [0x4400_3c00, 0x4000_3c00, 0], 0x4200_4200),
        ("v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]", [0x4000_3c00, 0, 0], 0x4200_4000),
        ("v_pk_add_u16 v0, v0, 0 op_sel:[1,0] op_sel_hi:[0,0]", [0; 3], 0xbbbb_aaaa),
        ("v_pk_sub_i16 v0, v1, v2 clamp", [0x8000_7fff, 0x0001_ffff, 0], 0x8000_7fff),
        ("v_pk_lshlrev_b16 v0, v1, v2", [0x0011_0004, 0x8001_1234, 0], 0x0002_2340),
        ("v_mov_b32 v0, v3; v_pk_fmac_f16 v0, v1, v2", [0x4000_3c00, 0x4000_4000, 0x3c00_4000], 0x4500_4400),
        ("v_fma_mix_f32 v0, v1, v2, -v3 op_sel:[1,0,0] op_sel_hi:[1,0,1]", [0x4000_0000, f(1.5), 0x3c00], f(2.0)),
        ("v_fma_mixhi_f16 v0, v1, v2, v3", [f(2.0), f(1.5), f(1.0)], 0x4400_bbbb),
        ("v_dot2_f32_f16 v0, v1, v2, v3 neg_hi:[1,0,0]", [0x4000_4200, 0x4000_4400, f(0.5)], f(8.5)),
        ("v_dot2_f32_bf16 v0, v1, v2, v3", [0x4000_4040, 0x4000_4080, f(0.5)], f(16.5)),
        ("v_pack_b32_f16 v0, -v1, v2 op_sel:[0,1,0]", [0x3c00, 0x4000_0000, 0], 0x4000_bc00),
        // 1366 * 1.5 is halfway between two halves, and the tiny addend decides.
        ("v_fma_f16 v0, v1, v2, v3", [0x6556, 0x3e00, 0x0001], 0xaaaa_6801),
        ("v_fma_f16 v0, v1, v2, v3", [0x6556, 0x3e00, 0x8001], 0xaaaa_6800),
        ("v_max_f16 v0, v1, v2", [0x7c01, 0x3c00, 0], 0xaaaa_7e01),
        ("v_ldexp_f16 v0, v1, v2", [0x3c00, 0xffe8, 0], 0xaaaa_0001),
    ]);
}

#[test]
#[rustfmt::skip]
fn nans_zeros_and_saturation() {
    check(USUAL_RSRC1, &[
        ("v_max_f32 v0, v1, v2", [QUIET, f(-1.0), 0], f(-1.0)),
        ("v_max_f32 v0, v1, v2", [f(1.0), SIGNALLING, 0], QUIET | 1),
        ("v_max_f32 v0, v1, v2", [f(-0.0), 0, 0], 0),
        ("v_min_f32 v0, v1, v2", [0, f(-0.0), 0], f(-0.0)),
        ("v_med3_f32 v0, v1, v2, v3", [f(3.0), QUIET, f(2.0)], f(2.0)),
        ("v_med3_f32 v0, v1, v2, v3", [f(3.0), f(9.0), f(2.0)], f(3.0)),
        ("v_mul_dx9_zero_f32 v0, v1, v2", [INFINITY, 0, 0], 0),
        ("v_add_f32 v0, v1, v2 clamp", [QUIET, 0, 0], 0),
        ("v_add_f32 v0, -|v1|, |s10| clamp", [f(0.25), f(-3.0), 0], f(1.0)),
        ("v_fma_f32 v0, -v1, s10, -v3", [f(2.0), f(3.0), f(1.0)], f(-7.0)),
        ("s_mov_b32 vcc_lo, 0; v_cndmask_b32 v0, -v1, v2, vcc_lo", [1, 0, 0], 0x8000_0001),
        ("v_cvt_i32_f32 v0, v1", [f(3e9), 0, 0], 0x7fff_ffff),
        ("v_cvt_i32_f32 v0, v1", [f(-3e9), 0, 0], 0x8000_0000),
        ("v_cvt_i32_f32 v0, v1", [QUIET, 0, 0], 0),
        ("v_cvt_u32_f32 v0, v1", [f(-1.5), 0, 0], 0),
        ("v_cvt_u32_f32 v0, v1", [f(4e9), 0, 0], 4_000_000_000),
        ("v_cvt_nearest_i32_f32 v0, v1", [f(-2.5), 0, 0], -2i32 as u32),
        ("v_cvt_pk_rtz_f16_f32 v0, v1, v2", [f(1e6), f(-1.0009), 0], 0xbc00_7bff),
        ("v_cvt_pk_norm_i16_f32 v0, v1, v2", [f(-7.0), f(1.0), 0], 0x7fff_8001),
        ("v_cvt_pk_u8_f32 v0, v1, v2, v3", [f(300.0), 2, 0x1122_3344], 0x11ff_3344),
        ("v_cvt_off_f32_i4 v0, v1", [9, 0, 0], f(-0.4375)),
        ("v_fract_f32 v0, v1", [f(-1e-20), 0, 0], 0x3f7f_ffff),
        ("v_frexp_exp_i32_f32 v0, v1", [1, 0, 0], -148i32 as u32),
        ("v_frexp_mant_f32 v0, v1", [f(-12.0), 0, 0], f(-0.75)),
        ("v_ldexp_f32 v0, v1, v2", [1, 276, 0], 0x7f00_0000),
        ("v_rcp_f32 v0, v1", [1, 0, 0], INFINITY),
        ("v_log_f32 v0, v1", [f(-0.0), 0, 0], f(f32::NEG_INFINITY)),
        ("v_exp_f32 v0, v1", [f(f32::NEG_INFINITY), 0, 0], 0),
        ("v_cubeid_f32 v0, v1, v2, v3", [f(1.0), f(-3.0), f(2.0)], f(3.0)),
        ("v_cmp_class_f32 s8, v1, v2; v_mov_b32 v0, s8", [0x8000_0001, 1 << 4, 0], !0),
        ("v_cmp_class_f32 s8, v1, v2; v_mov_b32 v0, s8", [SIGNALLING, !1, 0], 0),
        ("v_cmp_nlt_f32 s8, v1, v2; v_mov_b32 v0, s8", [QUIET, 0, 0], !0),
        ("v_add_f64 v[4:5], 0x40080000, -1.0; v_mov_b32 v0, v5", [0; 3], 0x4000_0000),
        ("v_mul_f64 v[0:1], 0.15915494309189532, 1.0", [0; 3], 0x6dc9_c882),
    ]);
}

#[test]
#[rustfmt::skip]
fn float_modes() {
    check(USUAL_RSRC1, &[
        ("v_add_f32 v0, v1, v2", [1, 2, 0], 3),
        ("v_add_f32 v0, v1, v2 mul:2", [f(1.0), f(2.0), 0], f(3.0)),
        ("s_denorm_mode 12; v_add_f32 v0, v1, v2", [1, 0x80_0000, 0], 0x80_0000),
        ("s_denorm_mode 13; v_mul_f32 v0, v1, v2", [0x8080_0000, f(0.5), 0], f(-0.0)),
        ("s_denorm_mode 3; v_add_f16 v0, v1, v2", [1, 2, 0], 0xaaaa_0000),
        ("s_round_mode 0x1; v_add_f32 v0, v1, v2", [f(1.0), 1, 0], f(1.0) + 1),
        ("s_round_mode 0x2; v_sub_f32 v0, v1, v2", [f(1.0), f(1.0), 0], f(-0.0)),
        ("s_round_mode 0x3; v_cvt_f32_u32 v0, v1", [!0, 0, 0], 0x4f7f_ffff),
        ("s_round_mode 0xc; v_cvt_f16_f32 v0, v1", [f(1e9), 0, 0], 0xaaaa_7bff),
        ("s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s11; v_add_f32 v0, v1, v2", [f(1.0), 1, 0x101], f(1.0) + 1),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 4), 6; s_getreg_b32 s8, hwreg(HW_REG_MODE, 4, 6); v_mov_b32 v0, s8", [0; 3], 0x36),
    ]);
    // Denormals flushed, not IEEE, and NaNs pass a clamp.
    check(15, &[
        ("v_add_f32 v0, v1, v2 mul:2", [f(1.0), f(2.0), 0], f(6.0)),
        ("v_max_f32 v0, v1, v2", [f(1.0), SIGNALLING, 0], f(1.0)),
        ("v_add_f32 v0, v1, v2 clamp", [QUIET, 0, 0], QUIET),
        ("v_cmp_eq_f32 s8, v1, v2; v_mov_b32 v0, s8", [1, 2, 0], !0),
    ]);
}

#[test]
fn scalars() {
    #[rustfmt::skip]
    let cases: &[(&str, [u32; 2], u32, u32)] = &[
        ("s_add_i32 s8, s9, s10", [0x7fff_ffff, 1], 0x8000_0000, 1),
        ("s_add_i32 s8, s9, s10", [!0, 1], 0, 0),
        ("s_sub_i32 s8, s9, s10", [0, 0x8000_0000], 0x8000_0000, 1),
        ("s_sub_u32 s8, 0, 1; s_subb_u32 s8, s9, s10", [5, 5], !0, 1),
        ("s_absdiff_i32 s8, s9, s10", [0x8000_0000, 1], 0x7fff_ffff, 1),
        ("s_lshl2_add_u32 s8, s9, s10", [0x4000_0001, 3], 7, 1),
        ("s_bfe_i32 s8, s9, s10", [0x0000_f000, 0x4_000c], !0, 1),
        ("s_bfe_u32 s8, s9, s10", [0xf000_0000, 0x28_001c], 15, 1),
        ("s_max_i32 s8, s9, s10", [!0, 1], 1, 0),
        ("s_pack_hl_b32_b16 s8, s9, s10", [0x1111_2222, 0x3333_4444], 0x4444_1111, 0),
        ("s_wqm_b32 s8, s9", [0x0100_8020, 0], 0x0f00_f0f0, 1),
        ("s_quadmask_b32 s8, s9", [0x0100_8020, 0], 0b0100_1010, 1),
        ("s_bitreplicate_b64_b32 s[8:9], s9", [0b1011, 0], 0b1100_1111, 0),
        ("s_movk_i32 s8, 0x8000; s_mulk_i32 s8, 0xffff; s_cmpk_eq_u32 s8, 0x8000", [0; 2], 0x8000, 1),
        ("s_ashr_i64 s[8:9], 0x80000000, 32", [0; 2], !0, 1),
        ("s_lshr_b64 s[8:9], 0x80000000, 32", [0; 2], 0, 0),
        ("s_mov_b32 exec_lo, s10; s_and_not0_saveexec_b32 s9, s9; s_sub_u32 s8, s9, exec_lo", [0b0110, 0b1100], 0b0100, 0),
        ("s_mov_b32 m0, 1; s_movrels_b32 s8, s9", [1, 2], 2, 0),
        ("s_mov_b64 s[10:11], src_private_base; s_mov_b32 s8, s11", [0; 2], 2 << 16, 0),
    ];
    for &(source, inputs, value, scc) in cases {
        let mut wave = Wave::new(|_, _| 0);
        wave.s[1..3].copy_from_slice(&inputs);
        for result in Bench::new(source, Wave32).results(wave) {
            assert_eq!((result.s[0], result.scc), (value, scc), "{source}");
        }
    }
}

#[test]
fn wide_integers_match_the_host_in_the_active_lanes() {
    type Reference = fn(u64, u64) -> u64;
    let cases: [(&str, Reference); 7] = [
        ("v_lshlrev_b64 v[0:1], v4, v[2:3]", |a, b| a << (b & 63)),
        ("v_lshrrev_b64 v[0:1], v4, v[2:3]", |a, b| a >> (b & 63)),
        ("v_ashrrev_i64 v[0:1], v4, v[2:3]", |a, b| (a as i64 >> (b & 63)) as u64),
        ("v_mad_u64_u32 v[0:1], null, v2, v3, v[4:5]", |a, b| {
            b.wrapping_add((a >> 32) * (a & 0xffff_ffff))
        }),
        ("v_mad_i64_i32 v[0:1], null, v2, v3, v[4:5]", |a, b| {
            b.wrapping_add_signed((a as i64 >> 32) * i64::from(a as i32))
        }),
        ("v_add_co_u32 v0, vcc, v2, v4; v_add_co_ci_u32 v1, vcc, v3, v5, vcc", u64::wrapping_add),
        (
            "v_sub_co_u32 v0, s[8:9], v2, v4; v_sub_co_ci_u32 v1, null, v3, v5, s[8:9]",
            u64::wrapping_sub,
        ),
    ];
    let mut random = Random::new(4);
    for (source, reference) in cases.into_iter().cycle().take(70) {
        let wave = Wave::random(&mut random);
        for result in Bench::new(source, Wave64).results(wave) {
            for lane in 0..64 {
                let computed = reference(wave.pair(lane, 2), wave.pair(lane, 4));
                assert_eq!(
                    result.pair(lane, 0),
                    if wave.is_active(lane) { computed } else { wave.pair(lane, 0) },
                    "{source}"
                );
            }
        }
    }
}
