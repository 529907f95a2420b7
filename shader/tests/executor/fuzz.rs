//! No machine code crashes the host, hangs it, or touches memory outside its regions.

use aqueduct_shader::{CodeCache, ComputeUnit, Instruction, Simd, Stop, WaveSize};

use crate::support::Random;
use crate::support::bench::{Bench, Wave};
use crate::support::encodings::{ARITHMETIC, MEMORY, OTHERS};
use crate::support::gpu::{DATA, LDS_APERTURE, SCRATCH, SCRATCH_APERTURE};

/// Registers that hold addresses near the ends of the regions, in patterns that take the shortcuts.
fn pointing_wave(random: &mut Random, len: u32) -> Wave {
    let mut wave = Wave::random(random);
    for register in (0..32).step_by(2) {
        let base = random.pick(&[DATA, DATA, 0, 0, LDS_APERTURE, SCRATCH_APERTURE]);
        let (step, edge) =
            (random.pick(&[0, 1, 2, 4, 4, 8, 12, 16, -4]), random.pick(&[0, 0, len / 2, len]));
        let first = i64::from(edge) - step * random.pick(&[0, 16, 32, 33, 64])
            + random.pick(&[0, 0, 0, 1, -1, -4]);
        for lane in 0..64 {
            wave.set_pair(lane, register, base.wrapping_add_signed(first + step * lane as i64));
        }
    }
    for descriptor in wave.s.chunks_mut(8) {
        let high = (DATA >> 32) as u32 | random.word() & random.pick(&[0, 0, 0xc01f_0000]);
        let flags = random.pick(&[0x3101_4fac, 0x2101_4fac, 0x3101_4fac])
            ^ random.word() & random.pick(&[0, 0, !0]);
        descriptor[..5].copy_from_slice(&[
            DATA as u32,
            high,
            random.pick(&[0, len, len + 1, !0]),
            flags,
            random.below(64),
        ]);
    }
    wave
}

fn random_code(random: &mut Random, wave_size: WaveSize) -> Vec<u8> {
    let mut code = Vec::new();
    while code.len() < 48 {
        let formats = random.pick(&[ARITHMETIC, MEMORY, MEMORY, MEMORY, &OTHERS[..1]]);
        let format = &formats[random.below(formats.len() as u32) as usize];
        let mut bytes = format.sample(random.below(format.opcodes().end), random.below(4), random);
        for _ in 0..random.pick(&[0, 0, 0, 1, 8]) {
            bytes[random.below(12) as usize] ^= 1 << random.below(8);
        }
        code.extend(
            Instruction::decode(&bytes, wave_size)
                .map_or(&[][..], |instruction| &bytes[..instruction.size()]),
        );
    }
    code
}

/// `AQUEDUCT_FUZZ_ROUNDS` makes the run longer.
#[test]
fn random_code_stays_in_its_regions() {
    let usual = if cfg!(debug_assertions) { 300 } else { 5_000 };
    let rounds =
        std::env::var("AQUEDUCT_FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap());
    let (mut unit, levels, mut finished) =
        (ComputeUnit::new(), Simd::available().collect::<Vec<_>>(), 0);
    for seed in 0..rounds {
        let random = &mut Random::new(seed);
        let (wave_size, len) = (
            random.pick(&[WaveSize::Wave32, WaveSize::Wave64]),
            random.pick(&[2048, 2047, 4099, 9000]),
        );
        let mut bench = Bench {
            code: random_code(random, wave_size),
            data: vec![0; len as usize],
            ..Bench::new("", wave_size)
        };
        (bench.launch.lds_bytes, bench.launch.private_bytes) = (len, random.pick(&[0, 30, 300]));
        bench.launch.rsrc1 ^= random.word() & random.pick(&[0, 0, 0x04af_f030]);
        let mut gpu = bench.gpu(&[pointing_wave(random, len), pointing_wave(random, len)]);
        gpu.data.writable = random.below(8) != 0;
        let code_before = gpu.code.bytes();

        unit.start(&gpu.launch, 0..2, SCRATCH).unwrap();
        let (mut cache, mut budget) = (CodeCache::with_simd(random.pick(&levels)), 100_000);
        let stop = loop {
            match unit.run(&mut cache, &gpu, &mut budget) {
                Stop::Sleeping | Stop::Interrupt { .. } => {}
                stop => break stop,
            }
        };
        finished += u64::from(stop == Stop::Finished);
        let [code, _, data, _] = gpu.blocks().map(|block| block.bytes());
        assert_eq!(code, code_before, "seed {seed}");
        assert!(gpu.data.writable || data == bench.data, "seed {seed}");
    }
    assert!(finished > rounds / 100, "only {finished} programs ran to their end");
}
