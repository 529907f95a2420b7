//! Arithmetic on work-item ids takes a shortcut. It must give what the same values give when they
//! come from memory, where nothing is known about them.

use aqueduct_shader::{Simd, WaveSize};

use crate::support::Random;
use crate::support::assembler::assemble;
use crate::support::bench::{Bench, Wave};
use crate::support::gpu::DATA;

/// The numbers of the instructions that can keep a ramp, and of two that cannot.
const PLAIN: &[u32] = &[
    385, 293, 294, 295, 597, 812, 813, 265, 267, 522, 523, 273, 274, 275, 276, 283, 284, 280, 281,
    282, 828, 582, 583, 598, 528, 285, 771,
];
const CARRYING: &[u32] = &[768, 769, 766, 767];
const READING_VCC: &[u32] = &[257, 288, 289];

/// An instruction in the 64-bit encoding, on `v0` to `v8`, `s8` to `s23` and small constants.
fn arithmetic(random: &mut Random) -> Vec<u8> {
    const VCC: u32 = 106;
    let [a, b, mut c] = [(); 3].map(|()| {
        let choices = [
            256 + random.below(8),
            256 + random.below(8),
            8 + random.below(15),
            128 + random.below(35),
        ];
        random.pick(&choices)
    });
    let result = random.below(8);
    let first = match random.below(8) {
        0 => (64 + random.below(32)) << 16 | VCC,
        1 => random.pick(CARRYING) << 16 | VCC << 8 | result,
        2 => {
            c = VCC;
            let number = random.pick(READING_VCC);
            number << 16 | (u32::from(number != 257) * (VCC << 8)) | result
        }
        _ => random.pick(PLAIN) << 16 | result,
    };
    [0xd400_0000 | first, a | b << 9 | c << 18].map(u32::to_le_bytes).concat()
}

/// `v_add_co_u32` and `v_add_co_ci_u32`, mostly as compilers pair them, and often not quite.
fn wide_addition(random: &mut Random) -> [Vec<u8>; 2] {
    const VCC: u32 = 106;
    const NULL: u32 = 124;
    const EXEC: u32 = 126;
    let mut source = || {
        let choices = [256 + random.below(8), 256 + random.below(8), 8 + random.below(15)];
        (random.pick(&choices), random.pick(&[1, 1, 1, 0]))
    };
    let ((a, a_step), (b, b_step)) = (source(), source());
    let (result, carry) = (random.below(7), random.pick(&[VCC, VCC, VCC, 9, NULL, EXEC]));
    let (high_a, high_b) = (a + a_step, b + b_step);
    let (high_a, high_b) = random.pick(&[
        (high_a, high_b),
        (high_b, high_a),
        (high_a, 128),
        (high_a, 193),
        (carry, high_b),
    ]);
    let high = [
        288 << 16
            | random.pick(&[carry, carry, NULL, 10]) << 8
            | (result + random.pick(&[1, 1, 1, 2])),
        high_a | high_b << 9 | random.pick(&[carry, carry, carry, VCC]) << 18,
    ];
    [[768 << 16 | carry << 8 | result, a | b << 9], high]
        .map(|[first, second]| [0xd400_0000 | first, second].map(u32::to_le_bytes).concat())
}

fn scalar(random: &mut Random) -> u32 {
    let choices = [
        0,
        random.below(20),
        random.below(600),
        1 << random.below(32),
        random.below(600).wrapping_neg(),
        (1 << 31) - random.below(600),
        random.word(),
    ];
    random.pick(&choices)
}

/// Runs `code` after `setup`, once with the lane's number in `v9` as a ramp and once without.
fn compare(setup: &str, code: &[u8], waves: &[Wave], wave_size: WaveSize) {
    let [ramp, plain] = ["v_mov_b32 v9, v42", "s_nop 0"].map(|lane| {
        let mut bench = Bench::new(&format!("{lane}; {setup}"), wave_size);
        bench.code.extend(code);
        (bench.data, bench.launch.lds_bytes) =
            ((0..3000u32).map(|at| (at * 7 + at / 256) as u8).collect(), 3000);

        bench
    });
    let expected = plain
        .run_with(Simd::available().next().unwrap(), waves)
        .map_err(|fault| (fault.kind, fault.lane));
    for simd in Simd::available() {
        let got = ramp.run_with(simd, waves).map_err(|fault| (fault.kind, fault.lane));
        assert!(got == expected, "{code:x?} on {simd:?}");
    }
}

fn waves(random: &mut Random, mut scalars: impl FnMut(&mut Random) -> [u32; 16]) -> Vec<Wave> {
    let shared = scalars(random);
    let mut wave = |random: &mut Random| Wave {
        s: if random.below(4) == 0 { scalars(random) } else { shared },
        exec: if random.below(16) == 0 { random.mask() } else { !0 },
        vcc: random.pick(&[0, !0, 0xffff, 0xff]),
        ..Wave::new(|_, lane| lane as u32)
    };
    (0..1 + random.below(4)).map(|_| wave(random)).collect()
}

const ROUNDS: u64 = if cfg!(debug_assertions) { 50 } else { 2500 };

/// Makes `v0` to `v8` linear in `v9`, by the scalars of [`linear_waves`].
fn linear_setup() -> String {
    (0..9)
        .map(|n| {
            format!("v_mul_lo_u32 v{n}, v9, s{}; v_add_nc_u32 v{n}, s{}, v{n};", 8 + n % 4, 12 + n)
        })
        .collect()
}

fn linear_waves(random: &mut Random) -> Vec<Wave> {
    waves(random, |random| {
        std::array::from_fn(|n| {
            if n < 4 { random.pick(&[0, 0, 1, 4, 12, 1 << 22, !0]) } else { scalar(random) }
        })
    })
}

#[test]
fn arithmetic_on_ramps_is_arithmetic_on_lanes() {
    for seed in 0..ROUNDS {
        let random = &mut Random::new(seed);
        let code: Vec<u8> = (0..12).flat_map(|_| arithmetic(random)).collect();
        let waves = linear_waves(random);
        compare(&linear_setup(), &code, &waves, random.pick(&[WaveSize::Wave32, WaveSize::Wave64]));
    }
}

#[test]
fn a_pair_of_additions_gives_what_each_gives_in_turn() {
    for seed in 0..ROUNDS {
        let random = &mut Random::new(seed);
        let (halves, waves) = (wide_addition(random), linear_waves(random));
        let lane = random.pick(&["v_mov_b32 v9, v42", "s_nop 0"]);
        let [paired, apart] = ["", "s_branch 0"].map(|between| {
            let mut bench = Bench::new(&format!("{lane}; {}", linear_setup()), WaveSize::Wave32);
            bench.code.extend(halves.join(&assemble(between)[..]));
            bench
        });
        let expected = apart.run_with(Simd::best(), &waves).unwrap();
        for simd in Simd::available() {
            assert!(paired.run_with(simd, &waves).unwrap() == expected, "{halves:x?} on {simd:?}");
        }
    }
}

#[test]
fn ramps_address_what_lanes_address() {
    let setup = "v_mad_u32_u24 v0, v9, s8, s9; v_mad_u64_u32 v[2:3], null, v0, 1, s[10:11]; v_xor_b32 v4, -1, v9; v_lshlrev_b32 v5, 3, v9";
    let accesses = [
        "global_load_b32 v6, v0, s[10:11] offset:-4",
        "global_load_b96 v[6:8], v[2:3], off",
        "global_load_u16 v2, v[2:3], off offset:2",
        "global_load_b128 v[0:3], v0, s[10:11]",
        "global_store_b64 v[2:3], v[4:5], off",
        "global_store_b8 v0, v5, s[10:11]",
        "global_atomic_add_u32 v6, v0, v5, s[10:11] glc",
        "ds_store_b32 v0, v4; ds_load_2addr_b32 v[0:1], v0 offset1:1",
        "ds_store_b64 v5, v[4:5]; ds_load_b64 v[6:7], v0",
    ];
    for seed in 0..ROUNDS {
        let random = &mut Random::new(seed);
        let waves = waves(random, |random| {
            let base = DATA + random.pick(&[0, 4, 1024, 1028, 1028, 1 << 32]);
            let start = random.pick(&[0, 4, 4, 64, 1001, 1720, 1724, !0 - 63]);
            let first = [
                random.pick(&[0, 1, 2, 4, 4, 8, 12, 16, 20]),
                start,
                base as u32,
                (base >> 32) as u32,
            ];
            std::array::from_fn(|n| first[n % 4])
        });
        compare(
            setup,
            &assemble(random.pick(&accesses)),
            &waves,
            random.pick(&[WaveSize::Wave32, WaveSize::Wave64]),
        );
    }
}
