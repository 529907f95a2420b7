//! Every instruction gives the same results on each set of vector instructions, and whether its
//! waves run together or one at a time.

use std::collections::BTreeSet;

use aqueduct_shader::{Instruction, Simd, WaveSize};

use crate::support::Random;
use crate::support::bench::{Bench, Wave};
use crate::support::encodings::ARITHMETIC;

/// Which NaN an operation returns is the host's choice.
fn same_lane(name: &str, a: &[u32; 32], b: &[u32; 32]) -> bool {
    let both = |is_nan: &dyn Fn(&[u32; 32]) -> bool| is_nan(a) && is_nan(b);
    let double = |at: usize| {
        at < 31 && both(&|v| f64::from_bits(u64::from(v[at]) | u64::from(v[at + 1]) << 32).is_nan())
    };
    let half = |at: usize, shift: u32| {
        (a[at] ^ b[at]) >> shift & 0xffff == 0 || both(&|v| v[at] >> shift & 0x7fff > 0x7c00)
    };
    (0..32).all(|at| {
        a[at] == b[at]
            || (name.contains("f32") || name.contains("dual"))
                && both(&|v| f32::from_bits(v[at]).is_nan())
            || name.contains("f16") && half(at, 0) && half(at, 16)
            || name.contains("f64") && (double(at) || double(at.wrapping_sub(1)))
    })
}

#[test]
fn all_paths_agree_on_all_arithmetic() {
    let (mut random, mut names) = (Random::new(3), BTreeSet::new());
    let pool: Vec<Wave> = (0..64).map(|_| Wave::random(&mut random)).collect();
    let portable = Simd::available().next().unwrap();
    let rounds = if cfg!(debug_assertions) { 1 } else { 8 };
    for (format, opcode) in
        ARITHMETIC.iter().flat_map(|format| format.opcodes().map(move |opcode| (format, opcode)))
    {
        for _ in 0..rounds {
            let (bytes, wave_size) = (
                format.sample(opcode, 0, &mut random),
                random.pick(&[WaveSize::Wave32, WaveSize::Wave64]),
            );
            let Ok(instruction) = Instruction::decode(&bytes, wave_size) else { continue };
            if ["call", "pc_", "setreg"].iter().any(|part| instruction.name().contains(part)) {
                continue;
            }
            let mut bench =
                Bench { code: bytes[..instruction.size()].to_vec(), ..Bench::new("", wave_size) };
            // One time in four, other rounding, denormal and NaN modes.
            bench.launch.rsrc1 ^= random.word() & random.pick(&[0, 0, 0, 0x00af_f000]);
            let waves = [(); 3].map(|()| random.pick(&pool));
            let alone: Result<Vec<_>, _> =
                waves.iter().map(|wave| Ok(bench.run_with(portable, &[*wave])?.0[0])).collect();
            let Ok::<_, aqueduct_shader::Fault>(alone) = alone else { continue };
            names.insert(instruction.name());
            for simd in Simd::available() {
                for (got, want) in bench.run_with(simd, &waves).unwrap().0.iter().zip(&alone) {
                    let scalars = |wave: &Wave| (wave.s, wave.exec, wave.vcc, wave.m0, wave.scc);
                    assert_eq!(scalars(got), scalars(want), "{instruction} on {simd:?}");
                    for (got, want) in got.v.iter().zip(&want.v) {
                        assert!(
                            same_lane(instruction.name(), got, want),
                            "{instruction} on {simd:?}:\n{got:x?}\n{want:x?}"
                        );
                    }
                }
            }
        }
    }
    println!("compared {} instructions", names.len());
    assert!(names.len() > 600, "only {} instructions ran", names.len());
}
