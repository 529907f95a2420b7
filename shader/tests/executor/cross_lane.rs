//! Instructions that move data between lanes, against the manual's definitions.

use aqueduct_shader::WaveSize::{Wave32, Wave64};

use crate::support::Random;
use crate::support::bench::{Bench, Wave};

const OLD: u32 = 999;

/// `v0` starts as `OLD`, `v1` as 100 plus the lane, and `v2` as a byte address of another lane.
fn numbered(exec: u64) -> Wave {
    let wave = Wave::new(|register, lane| {
        [OLD, 100 + lane as u32, 4 * (3 * lane as u32 + 1), 0][register.min(3)]
    });
    Wave { exec, ..wave }
}

#[test]
fn permutations() {
    /// The source of a lane, if it has one, and what it gets otherwise or from an inactive source.
    type Case = (&'static str, fn(usize) -> Option<usize>, u32);
    let cases: [Case; 15] = [
        ("v_mov_b32 v0, v1 quad_perm:[3,2,1,0]", |lane| Some(lane ^ 3), OLD),
        ("v_mov_b32 v0, v1 row_shl:2", |lane| (lane % 16 < 14).then(|| lane + 2), OLD),
        ("v_mov_b32 v0, v1 row_shr:3 bound_ctrl:1", |lane| (lane % 16 >= 3).then(|| lane - 3), 0),
        ("v_mov_b32 v0, v1 row_ror:1", |lane| Some(lane & 48 | ((lane + 15) % 16)), OLD),
        ("v_mov_b32 v0, v1 row_half_mirror", |lane| Some(lane & 56 | (7 - lane % 8)), OLD),
        ("v_mov_b32 v0, v1 row_share:5", |lane| Some(lane & 48 | 5), OLD),
        (
            "v_add_nc_u32 v0, v1, v3 row_xmask:9 row_mask:0x6 bank_mask:0x1",
            |lane| [16, 32].contains(&(lane & 60)).then_some(lane ^ 9),
            OLD,
        ),
        ("v_mov_b32 v0, v1 dpp8:[1,2,3,4,5,6,7,0]", |lane| Some(lane & 56 | ((lane + 1) % 8)), 0),
        (
            "s_mov_b32 s8, 0x76543210; v_permlanex16_b32 v0, v1, s8, 0xfedcba98",
            |lane| Some(lane ^ 16),
            OLD,
        ),
        (
            "v_permlane16_b32 v0, v1, 0, -1 op_sel:[0,1]",
            |lane| Some(lane & 48 | (lane / 8 % 2 * 15)),
            0,
        ),
        ("ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)", |lane| Some(lane ^ 16), 0),
        ("ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,2)", |lane| Some(lane & 56 | 2), 0),
        ("ds_swizzle_b32 v0, v1 offset:0xc020", |lane| Some(lane & 32 | ((lane + 1) % 32)), 0),
        ("ds_bpermute_b32 v0, v2, v1 offset:4", |lane| Some(lane & 32 | ((3 * lane + 2) % 32)), 0),
        // 3 and 11 are inverses modulo 32.
        ("ds_permute_b32 v0, v2, v1", |lane| Some(lane & 32 | (11 * (lane + 31) % 32)), 0),
    ];
    let mut random = Random::new(6);
    for ((source, source_of, otherwise), wave_size) in
        cases.into_iter().cycle().zip([Wave32, Wave64].repeat(45))
    {
        let wave = numbered(random.mask());
        for result in Bench::new(source, wave_size).results(wave) {
            for lane in 0..wave_size.lanes() as usize {
                let fetched = source_of(lane)
                    .filter(|&from| wave.is_active(from))
                    .map_or(otherwise, |from| 100 + from as u32);
                assert_eq!(
                    result.v[lane][0],
                    if wave.is_active(lane) { fetched } else { OLD },
                    "{source}, lane {lane}"
                );
            }
        }
    }
}

#[test]
fn a_wave64_spans_both_its_halves() {
    let source = "v_readfirstlane_b32 s8, v1; v_readlane_b32 s9, v1, 33; v_writelane_b32 v0, 7, 34; v_permlane64_b32 v2, v1
        v_mbcnt_lo_u32_b32 v3, exec_lo, 0; v_mbcnt_hi_u32_b32 v3, exec_hi, v3; v_cmp_lt_u32 s[10:11], 0x96, v1
        ds_append v4; ds_consume v5";
    let mut bench = Bench::new(source, Wave64);
    bench.launch.lds_bytes = 4;
    for result in bench.results(numbered(!0 << 40)) {
        assert_eq!(result.s[..4], [140, 133, 0, !0 << (51 - 32)]);
        assert_eq!((result.v[34][0], result.v[2][0]), (7, OLD));
        assert_eq!(result.v[45][2..6], [113, 5, 0, 24]);
    }
}

#[test]
fn matrix_products() {
    let half = |value: i32| u32::from(half::f16::from_f32(value as f32).to_bits());
    let bfloat = |value: i32| (value as f32).to_bits() >> 16;
    let single = |value: i32| (value as f32).to_bits();
    let integer = |value: i32| value as u32;
    let high_half = |value: i32| half(value) << 16 | 0x1234;
    /// The instruction, the bits of an element of A and B, its encoding, and that of C and D.
    type Case<'a> = (&'a str, usize, &'a dyn Fn(i32) -> u32, &'a dyn Fn(i32) -> u32);
    let cases: [Case<'_>; 6] = [
        ("v_wmma_f32_16x16x16_f16 D, v[8:15], v[16:23], D", 16, &half, &single),
        ("v_wmma_f32_16x16x16_bf16 D, v[8:15], v[16:23], D", 16, &bfloat, &single),
        ("v_wmma_f16_16x16x16_f16 D, v[8:15], v[16:23], D op_sel:[0,0,1]", 16, &half, &high_half),
        ("v_wmma_bf16_16x16x16_bf16 D, v[8:15], v[16:23], D", 16, &bfloat, &bfloat),
        ("v_wmma_i32_16x16x16_iu8 D, v[8:11], v[16:19], D neg_lo:[1,1,0]", 8, &integer, &integer),
        ("v_wmma_i32_16x16x16_iu4 D, v[8:9], v[16:17], D neg_lo:[1,1,0]", 4, &integer, &integer),
    ];
    let mut random = Random::new(7);
    for (source, bits, element, sum) in cases {
        for (wave_size, registers) in [(Wave32, "v[0:7]"), (Wave64, "v[0:3]")] {
            let [a, b, c] =
                [(); 3].map(|()| [(); 16].map(|()| [(); 16].map(|()| random.below(7) as i32 - 3)));
            let (groups, each) = (wave_size.lanes() as usize / 16, 32 / bits);
            let pack = |register: usize, at: &dyn Fn(usize) -> i32| {
                (0..each).fold(0, |word, index| {
                    word | (element(at((register * each + index) % 16)) & !(!0 << bits))
                        << (bits * index)
                })
            };
            let wave = Wave::new(|register, lane| match register {
                0..8 => sum(c[(register * groups + lane / 16) % 16][lane % 16]),
                8..16 => pack(register - 8, &|k| a[lane % 16][k]),
                _ => pack(register - 16, &|k| b[k][lane % 16]),
            });
            for result in Bench::new(&source.replace('D', registers), wave_size).results(wave) {
                for (row, column) in (0..256).map(|at| (at / 16, at % 16)) {
                    let expected =
                        c[row][column] + (0..16).map(|k| a[row][k] * b[k][column]).sum::<i32>();
                    assert_eq!(
                        result.v[row % groups * 16 + column][row / groups],
                        sum(expected),
                        "{source}"
                    );
                }
            }
        }
    }
}
