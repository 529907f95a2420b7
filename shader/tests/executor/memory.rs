//! Loads, stores and atomics, against a model that moves one byte at a time.

use aqueduct_shader::WaveSize::{Wave32, Wave64};
use aqueduct_shader::{Access, FaultKind, Simd, Space};

use crate::support::Random;
use crate::support::assembler::assemble;
use crate::support::bench::{Bench, Wave};
use crate::support::gpu::{CODE, DATA, Gpu, LDS_APERTURE, SCRATCH_APERTURE, launch};

/// A descriptor's last word, for plain bytes whose offsets are checked.
const RAW_BUFFER: u32 = 0x3101_4fac;

/// Each kind of memory: its store and load, and the base that the address in `v[10:11]` has.
/// `{}` stands for the rest of the mnemonic, and `D` for the data registers.
const SPACES: [(&str, &str, u64); 8] = [
    (
        "global_store_{} v[10:11], D, off offset:16",
        "global_load_{} D, v[10:11], off offset:16",
        DATA,
    ),
    ("global_store_{} v10, D, s[2:3] offset:16", "global_load_{} D, v10, s[2:3] offset:16", 0),
    (
        "buffer_store_{} D, v10, s[8:11], 4 offen offset:12",
        "buffer_load_{} D, v10, s[8:11], 4 offen offset:12",
        0,
    ),
    ("flat_store_{} v[10:11], D offset:16", "flat_load_{} D, v[10:11] offset:16", DATA),
    ("ds_store_{} v10, D offset:16", "flat_load_{} D, v[10:11] offset:16", LDS_APERTURE),
    ("flat_store_{} v[10:11], D offset:16", "ds_load_{} D, v10 offset:16", LDS_APERTURE),
    (
        "scratch_store_{} v10, D, off offset:16",
        "flat_load_{} D, v[10:11] offset:16",
        SCRATCH_APERTURE,
    ),
    (
        "flat_store_{} v[10:11], D offset:16",
        "scratch_load_{} D, v10, off offset:16",
        SCRATCH_APERTURE,
    ),
];

const SIZES: [(usize, &str, &str); 6] = [
    (1, "b8", "u8"),
    (2, "b16", "u16"),
    (4, "b32", "b32"),
    (8, "b64", "b64"),
    (12, "b96", "b96"),
    (16, "b128", "b128"),
];

fn spell(template: &str, suffix: &str, first: usize, size: usize) -> String {
    let data = if size <= 4 {
        format!("v{first}")
    } else {
        format!("v[{first}:{}]", first + size / 4 - 1)
    };
    template.replace("{}", suffix).replace('D', &data)
}

fn bench(source: &str, len: u32) -> Bench {
    let mut bench = Bench { data: vec![0; len as usize], ..Bench::new(source, Wave64) };
    (bench.launch.lds_bytes, bench.launch.private_bytes) = (len, len);
    bench
}

fn with_buffer(mut wave: Wave, records: u32) -> Wave {
    wave.s[..4].copy_from_slice(&[DATA as u32, (DATA >> 32) as u32, records, RAW_BUFFER]);
    wave
}

fn offsets(random: &mut Random, size: u64) -> [u64; 64] {
    let (start, pattern) = (random.pick(&[0, 0, 1, 2, 64, 900]), random.below(6));
    std::array::from_fn(|lane| {
        let lane = lane as u64;
        start
            + [
                lane * size,
                0,
                lane / 16 * size,
                lane % 16 * size,
                (63 - lane) * size,
                random.below(1000).into(),
            ][pattern as usize]
    })
}

#[test]
fn what_is_stored_is_loaded() {
    let mut random = Random::new(8);
    for ((store, load, base), (size, stored, loaded)) in
        SPACES.into_iter().flat_map(|space| SIZES.map(|size| (space, size)))
    {
        let source = format!(
            "{}; v_mov_b32 v10, v12; v_mov_b32 v11, v13; {}",
            spell(store, stored, 4, size),
            spell(load, loaded, 0, size)
        );
        let bench = bench(&source, 2048);
        for _ in 0..if cfg!(debug_assertions) { 2 } else { 16 } {
            let mut wave = with_buffer(Wave::random(&mut random), 2048);
            let [to, from] = [(); 2].map(|()| offsets(&mut random, size as u64));
            let mut memories = vec![[0; 2048]; 64];
            let owner = |lane| if base == SCRATCH_APERTURE { lane } else { 0 };
            for lane in 0..64 {
                wave.set_pair(lane, 10, base + to[lane]);
                wave.set_pair(lane, 12, base + from[lane]);
                if wave.is_active(lane) {
                    memories[owner(lane)][to[lane] as usize + 16..][..size]
                        .copy_from_slice(&bytemuck::cast_slice(&wave.v[lane][4..8])[..size]);
                }
            }
            for simd in Simd::available() {
                let (result, data) = bench.run_with(simd, &[wave]).unwrap();
                assert!(base >= LDS_APERTURE || data == memories[0], "{source}");
                for lane in 0..64 {
                    let mut expected = wave.v[lane];
                    if wave.is_active(lane) {
                        expected[0] = 0;
                        bytemuck::cast_slice_mut(&mut expected)[..size].copy_from_slice(
                            &memories[owner(lane)][from[lane] as usize + 16..][..size],
                        );
                    }
                    assert_eq!(result[0].v[lane][..4], expected[..4], "{source}, lane {lane}");
                }
            }
        }
    }
}

#[test]
fn each_wave_of_a_gather_is_checked_by_its_own_addresses() {
    let data: Vec<u8> = (0..250u32).flat_map(u32::to_le_bytes).collect();
    let index = |lane: usize| lane * 7 % 32;
    // What the last wave adds to its scalar base, and to the address of its lane 5.
    for (base, stray) in [(0, 0), (40, 0), (873, 0), (0, 984), (0, 985), (0, 1 << 32)] {
        let mut waves = [Wave::new(|_, _| 0); 3];
        for (number, wave) in waves.iter_mut().enumerate() {
            let (base, stray) = if number == 2 { (DATA + base, stray) } else { (DATA, 0) };
            wave.s[..2].copy_from_slice(&[base as u32, (base >> 32) as u32]);
            for lane in 0..32 {
                let offset = 4 * index(lane) as u64 + if lane == 5 { stray } else { 0 };
                wave.v[lane][9] = offset as u32;
                wave.set_pair(lane, 10, base + offset);
            }
        }
        for (source, stray) in [
            ("global_load_b32 v0, v[10:11], off", stray),
            ("flat_load_b32 v0, v[10:11]", stray),
            ("global_load_b32 v0, v9, s[8:9]", stray & 0xffff_ffff),
        ] {
            let bench = Bench { data: data.clone(), ..Bench::new(source, Wave32) };
            let word_of = |lane| {
                let at = base + 4 * index(lane) as u64 + if lane == 5 { stray } else { 0 };
                Some(u32::from_le_bytes(*data.get(at as usize..)?.first_chunk()?))
            };
            let expected = (0..32).map(|lane| word_of(lane).ok_or((2, lane as u32))).collect();
            for simd in Simd::available() {
                let got: Result<Vec<_>, _> = match bench.run_with(simd, &waves) {
                    Ok((waves, _)) => Ok(waves[2].v[..32].iter().map(|lane| lane[0]).collect()),
                    Err(fault) => Err((fault.workgroup[0], fault.lane.unwrap())),
                };
                assert_eq!(got, expected, "{source}, {base} and {stray} on {simd:?}");
            }
        }
    }
}

#[test]
fn one_byte_too_far_is_a_fault_of_that_lane() {
    for ((store, load, base), (size, stored, loaded)) in
        SPACES.into_iter().flat_map(|space| SIZES.map(|size| (space, size)))
    {
        for (source, access) in [
            (spell(store, stored, 4, size), Access::Write),
            (spell(load, loaded, 0, size), Access::Read),
        ] {
            let (size, limit) = (size as u32, 3001);
            let bench = bench(&source, limit);
            for (simd, excess) in Simd::available().flat_map(|simd| [(simd, 0), (simd, 1)]) {
                let offset = limit - size + excess;
                let mut wave = with_buffer(Wave::new(|_, _| 0), !0);
                (0..64).for_each(|lane| {
                    wave.set_pair(
                        lane,
                        10,
                        base + u64::from(offset - 16 - (63 - lane as u32) * size),
                    )
                });
                let Err(fault) = bench.run_with(simd, &[wave]) else {
                    assert_eq!(excess, 0, "{source}");
                    continue;
                };
                let piece = if source.starts_with("buffer") { size.min(4) } else { size };
                let expected = match base {
                    LDS_APERTURE => {
                        FaultKind::OutOfRange { space: Space::Lds, offset, size, limit, access }
                    }
                    SCRATCH_APERTURE => {
                        FaultKind::OutOfRange { space: Space::Scratch, offset, size, limit, access }
                    }
                    _ => FaultKind::Unmapped {
                        address: DATA + u64::from(limit + 1 - piece),
                        size: piece,
                        access,
                    },
                };
                assert_eq!((fault.kind, fault.lane, excess), (expected, Some(63), 1));
                assert_eq!(fault.instruction.unwrap().to_string(), source);
            }
        }
    }
}

/// Runs on 64 bytes that count up from 0x80, with `v0` all ones and `v1` four times the lane.
fn on_counting_bytes(source: &str, descriptor: [u32; 3]) -> Result<(Wave, Vec<u8>), FaultKind> {
    let bench = Bench { data: (0x80..0xc0).collect(), ..bench(source, 256) };
    let mut wave =
        Wave::new(|register, lane| [!0, 4 * lane as u32, lane as u32, 0][register.min(3)]);
    wave.s[..4].copy_from_slice(&[
        DATA as u32,
        (DATA >> 32) as u32 | descriptor[0],
        descriptor[1],
        descriptor[2],
    ]);
    let results: Vec<_> = Simd::available().map(|simd| bench.run_with(simd, &[wave])).collect();
    assert!(results.iter().all(|result| *result == results[0]), "{source}");
    results[0].clone().map(|(waves, data)| (waves[0], data)).map_err(|fault| fault.kind)
}

#[test]
fn narrow_loads_and_buffer_ranges() {
    let (structured, swizzled, format) =
        (0x0001_4fac, 1 << 30 | 8 << 16, |code: u32| 0x3000_0fac | code << 12);
    #[rustfmt::skip]
    let cases: &[(&str, [u32; 3], usize, u32)] = &[
        ("global_load_i8 v0, v3, s[2:3]", [0; 3], 0, 0xffff_ff80),
        ("global_load_d16_i8 v3, v3, s[2:3]; v_mov_b32 v0, v3", [0; 3], 0, 0x0000_ff80),
        ("global_load_d16_hi_u8 v0, v3, s[2:3] offset:1", [0; 3], 0, 0x0081_ffff),
        ("ds_store_addtid_b32 v2; ds_load_2addr_b32 v[3:4], v3 offset0:5 offset1:7; v_add_nc_u32 v0, v3, v4", [0; 3], 9, 12),
        ("buffer_load_b32 v0, v1, s[8:11], 0 offen", [0, 22, RAW_BUFFER], 4, 0x9392_9190),
        ("buffer_load_b32 v0, v1, s[8:11], 0 offen", [0, 22, RAW_BUFFER], 5, 0),
        ("buffer_load_b32 v0, v1, s[8:11], 0 offen", [0, 24, RAW_BUFFER], 6, 0),
        ("buffer_load_b64 v[0:1], v1, s[8:11], 0 offen", [0, 20, RAW_BUFFER], 4, 0x9392_9190),
        ("buffer_load_b32 v0, v1, s[8:11], 0 offen", [0, 64, 0], 0, 0),
        ("buffer_load_b32 v0, v2, s[8:11], 0 idxen offset:4", [12 << 16, 3, structured], 2, 0x9f9e_9d9c),
        ("buffer_load_b32 v0, v2, s[8:11], 0 idxen offset:4", [12 << 16, 3, structured], 3, 0),
        ("buffer_load_b32 v0, v2, s[8:11], 0 idxen offset:4", [swizzled, 8, structured], 1, 0xa7a6_a5a4),
        ("buffer_load_format_x v0, v1, s[8:11], 0 offen", [0, 64, format(6)], 1, 0xffff_ff84),
        ("buffer_load_format_xy v[3:4], v1, s[8:11], 0 offen; v_mov_b32 v0, v4", [0, 64, format(44)], 0, 129f32.to_bits()),
        ("tbuffer_load_d16_format_xy v0, v1, s[8:11], 0 format:[BUF_FMT_8_8_UINT] offen", [0, 64, RAW_BUFFER], 0, 0x0081_0080),
        ("v_mov_b32 v0, 0.5; tbuffer_store_format_x v0, v1, s[8:11], 0 format:[BUF_FMT_16_UNORM] offen
          buffer_load_b32 v0, v1, s[8:11], 0 offen", [0, 64, RAW_BUFFER], 0, 0x8382_8000),
        ("s_buffer_load_b64 s[12:13], s[8:11], 0x4; v_add_nc_u32 v0, s12, s13", [0, 8, RAW_BUFFER], 0, 0x8786_8584),
    ];
    for &(source, descriptor, lane, expected) in cases {
        assert_eq!(
            on_counting_bytes(source, descriptor).unwrap().0.v[lane][0],
            expected,
            "{source}"
        );
    }
    let (_, data) =
        on_counting_bytes("buffer_store_b32 v0, v1, s[8:11], 0 offen", [0, 8, RAW_BUFFER]).unwrap();
    assert_eq!(data[6..10], [0xff, 0xff, 0x88, 0x89]);
}

#[test]
fn a_scalar_load_may_overrun_to_its_own_alignment() {
    let run = |source| {
        Bench { data: vec![0xff; 20], ..Bench::new(source, Wave32) }
            .run_with(Simd::best(), &[Wave::new(|_, _| 0)])
    };
    assert_eq!(run("s_load_b128 s[8:11], s[2:3], 0x10").unwrap().0[0].s[..4], [!0, 0, 0, 0]);
    assert!(run("s_load_b64 s[8:9], s[2:3], 0x10").is_ok());
    assert!(run("s_load_b32 s8, s[2:3], 0x14").is_err());
    assert!(run("s_load_b64 s[8:9], s[2:3], 0x14").is_err());
}

#[test]
fn rights_and_alignment_are_checked() {
    let fault = |source| on_counting_bytes(source, [0; 3]).unwrap_err();
    let denied = FaultKind::Denied { address: CODE, size: 4, access: Access::Write };
    assert_eq!(fault("s_mov_b64 s[8:9], 0x10000; global_store_b32 v3, v0, s[8:9]"), denied);
    assert_eq!(
        fault("s_setpc_b64 s[2:3]"),
        FaultKind::Denied { address: DATA, size: 4, access: Access::Execute }
    );
    assert_eq!(
        fault("global_atomic_add_u32 v3, v0, s[2:3] offset:2"),
        FaultKind::Misaligned { address: DATA + 2, size: 4 }
    );
}

#[test]
fn atomics_apply_lane_by_lane() {
    type Reference = fn(u32, u32, u32) -> u32;
    let cases: [(&str, Reference); 9] = [
        ("global_atomic_add_u32 v0, v10, v4, s[2:3] glc", |old, a, _| old.wrapping_add(a)),
        ("global_atomic_csub_u32 v0, v10, v4, s[2:3] glc", |old, a, _| old.saturating_sub(a)),
        (
            "global_atomic_inc_u32 v0, v10, v4, s[2:3] glc",
            |old, a, _| if old >= a { 0 } else { old + 1 },
        ),
        (
            "global_atomic_cmpswap_b32 v0, v10, v[4:5], s[2:3] glc",
            |old, a, b| if old == b { a } else { old },
        ),
        ("v_mov_b32 v0, v4; buffer_atomic_max_i32 v0, v10, s[8:11], 0 offen glc", |old, a, _| {
            (old as i32).max(a as i32) as u32
        }),
        ("ds_dec_rtn_u32 v0, v10, v4", |old, a, _| if old == 0 || old > a { a } else { old - 1 }),
        ("ds_rsub_rtn_u32 v0, v10, v4", |old, a, _| a.wrapping_sub(old)),
        ("ds_mskor_rtn_b32 v0, v10, v4, v5", |old, a, b| old & !a | b),
        ("ds_cmpstore_rtn_b32 v0, v10, v4, v5", |old, a, b| if old == b { a } else { old }),
    ];
    let mut random = Random::new(9);
    for (source, reference) in cases.into_iter().cycle().take(90) {
        let mut wave = with_buffer(
            Wave { exec: random.mask(), ..Wave::new(|_, _| random.below(5).wrapping_sub(1)) },
            2048,
        );
        let (mut memory, slots) =
            ([0; 512], offsets(&mut random, 4).map(|offset| offset as usize / 4));
        let expected: [u32; 64] = std::array::from_fn(|lane| {
            wave.v[lane][10] = 4 * slots[lane] as u32;
            let new = reference(memory[slots[lane]], wave.v[lane][4], wave.v[lane][5]);
            if wave.is_active(lane) {
                std::mem::replace(&mut memory[slots[lane]], new)
            } else {
                wave.v[lane][0]
            }
        });
        for result in bench(source, 2048).results(wave) {
            assert_eq!(result.v.map(|lane| lane[0]), expected, "{source}");
        }
    }
}

#[test]
fn atomics_hold_between_threads() {
    let code = assemble(
        "v_and_b32 v0, 4, v0; v_mov_b32 v1, 1; v_mov_b32 v2, 0; v_mov_b32 v3, 1.0
         global_atomic_add_u32 v0, v1, s[2:3]; global_atomic_add_u64 v2, v[1:2], s[2:3] offset:8
         global_atomic_add_f32 v0, v3, s[2:3] offset:16; s_endpgm",
    );
    let gpu = Gpu::new(
        aqueduct_shader::Launch { grid: [1 << 18, 1, 1], ..launch(64, Wave32) },
        &code,
        &[0; 24],
    );
    std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| gpu.run(Simd::best()).unwrap())).len()
    });
    let each = 1 << 18;
    assert_eq!(
        gpu.words(),
        [each, each, 2 * each, 0, (each as f32).to_bits(), (each as f32).to_bits()]
    );
}

#[test]
fn the_last_byte_can_be_updated_through_the_word_around_it() {
    let run = |source: &str, added| {
        let wave = Wave { exec: 1, ..Wave::new(|register, _| [!0, 4, added, 0][register.min(3)]) };
        bench(source, 5).run_with(Simd::best(), &[wave]).map(|(waves, _)| waves[0].v[0][0])
    };
    for source in [
        "global_atomic_add_u32 v1, v2, s[2:3]; global_load_b32 v0, v1, s[2:3]",
        "ds_add_u32 v1, v2; ds_load_b32 v0, v1",
    ] {
        assert_eq!(run(source, 0xff), Ok(0xff));
        assert!(run(source, 0x100).is_err());
    }
    assert!(run("global_store_b32 v1, v2, s[2:3]", 0).is_err());
    assert!(run("ds_store_b32 v1, v2", 0).is_err());
}

#[test]
fn the_stack_is_the_scratch_that_lanes_address() {
    let source = "s_mov_b32 s12, 8; scratch_store_b64 off, v[1:2], s12 offset:240; scratch_store_b8 off, v2, off offset:249
        scratch_load_b32 v0, v3, off offset:248; scratch_load_b32 v4, off, s12 offset:244";
    assert_eq!(
        on_counting_bytes(source, [0; 3]).unwrap().0.v[40][..5],
        [40 << 8 | 160, 160, 40, 0, 40]
    );
    let beyond = FaultKind::OutOfRange {
        space: Space::Scratch,
        offset: 252,
        size: 8,
        limit: 256,
        access: Access::Read,
    };
    assert_eq!(
        on_counting_bytes("scratch_load_b64 v[0:1], off, off offset:252", [0; 3]),
        Err(beyond)
    );
}

#[test]
fn a_64_bit_access_is_never_torn() {
    // Each round stores two equal words, loads them back, and traps if they differ.
    let code = assemble(
        "v_mov_b32 v1, s4; v_mov_b32 v2, s4; global_store_b64 v0, v[1:2], s[2:3]; global_load_b64 v[1:2], v0, s[2:3] glc
         v_cmp_eq_u32 vcc_lo, v1, v2; s_cbranch_vccnz @whole; s_trap 2; whole:; s_endpgm",
    );
    let gpu = Gpu::new(
        aqueduct_shader::Launch { grid: [1 << 16, 1, 1], ..launch(1, Wave32) },
        &code,
        &[0; 8],
    );
    let outcomes = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| gpu.run(Simd::best()))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(outcomes, [Ok(()); 2]);
}
