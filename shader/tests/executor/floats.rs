//! Float results over many inputs, against the host's own arithmetic.

use aqueduct_shader::Simd;
use aqueduct_shader::WaveSize::Wave32;

use crate::support::Random;
use crate::support::bench::{Bench, Wave};

/// Calls `check` with `v[2:3]`, `v[4:5]` and `v[6:7]` before the code, and `v[0:1]` after it.
fn sweep(source: &str, mut input: impl FnMut(&mut Random) -> u64, check: impl Fn([u64; 3], u64)) {
    let (random, bench) = (&mut Random::new(5), Bench::new(source, Wave32));
    let mut waves = vec![Wave::new(|_, _| 0); if cfg!(debug_assertions) { 16 } else { 512 }];
    for (wave, lane) in (0..waves.len()).flat_map(|wave| (0..32).map(move |lane| (wave, lane))) {
        [2, 4, 6]
            .into_iter()
            .for_each(|register| waves[wave].set_pair(lane, register, input(random)));
    }
    for simd in Simd::available() {
        for (before, after) in waves.iter().zip(bench.run_with(simd, &waves).unwrap().0) {
            (0..32).for_each(|lane| {
                check([2, 4, 6].map(|register| before.pair(lane, register)), after.pair(lane, 0))
            });
        }
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn any_single(random: &mut Random) -> u64 {
    (random.awkward() >> random.pick(&[0, 0, 0, 4, 9])).into()
}

fn any_double(random: &mut Random) -> u64 {
    (u64::from(random.awkward()) << 32 | u64::from(random.awkward()))
        >> random.pick(&[0, 0, 0, 6, 12])
}

fn same(got: f64, want: f64) -> bool {
    got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan()
}

/// The sequences are those that clang emits for `/`.
#[test]
fn division_is_correctly_rounded() {
    let source = "v_div_scale_f32 v8, null, v4, v4, v2; v_div_scale_f32 v9, vcc_lo, v2, v4, v2; v_rcp_f32 v10, v8
        v_fma_f32 v11, -v8, v10, 1.0; v_fmac_f32 v10, v11, v10; v_mul_f32 v11, v9, v10; v_fma_f32 v12, -v8, v11, v9
        v_fmac_f32 v11, v12, v10; v_fma_f32 v8, -v8, v11, v9; v_div_fmas_f32 v8, v8, v10, v11; v_div_fixup_f32 v0, v8, v4, v2";
    sweep(source, any_single, |[a, b, _], got| {
        let (a, b, got) = (single(a), single(b), single(got));
        assert!(same(got.into(), (a / b).into()), "{a:e} / {b:e} gives {got:e}");
    });
    let source = "v_div_scale_f64 v[8:9], null, v[4:5], v[4:5], v[2:3]; v_div_scale_f64 v[14:15], vcc_lo, v[2:3], v[4:5], v[2:3]
        v_rcp_f64 v[10:11], v[8:9]; v_fma_f64 v[12:13], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
        v_fma_f64 v[12:13], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
        v_mul_f64 v[12:13], v[14:15], v[10:11]; v_fma_f64 v[8:9], -v[8:9], v[12:13], v[14:15]
        v_div_fmas_f64 v[8:9], v[8:9], v[10:11], v[12:13]; v_div_fixup_f64 v[0:1], v[8:9], v[4:5], v[2:3]";
    sweep(source, any_double, |[a, b, _], got| {
        let [a, b, got] = [a, b, got].map(f64::from_bits);
        assert!(same(got, a / b), "{a:e} / {b:e} gives {got:e}");
    });
}

#[test]
fn transcendentals_are_within_one_unit() {
    use std::f64::consts::TAU;
    type Reference = fn(f64) -> f64;
    let cases: [(&str, Reference); 7] = [
        ("v_exp_f32 v0, v2", f64::exp2),
        ("v_log_f32 v0, v2", f64::log2),
        ("v_rcp_f32 v0, v2", f64::recip),
        ("v_rsq_f32 v0, v2", |x| x.sqrt().recip()),
        ("v_sqrt_f32 v0, v2", f64::sqrt),
        ("v_sin_f32 v0, v2", |x| (x.fract() * TAU).sin()),
        ("v_cos_f32 v0, v2", |x| (x.fract() * TAU).cos()),
    ];
    for (source, reference) in cases {
        sweep(source, any_single, |[x, ..], got| {
            let (x, got) = (single(x), single(got));
            let want = reference(x.into());
            let unit = f64::from((want as f32).abs().next_up() - (want as f32).abs());
            // Hardware flushes denormals, and the reference misses the sine's zeros by a little.
            let is_close =
                (f64::from(got) - want).abs() <= unit || got == 0.0 && want.abs() < 1e-15;
            assert!(
                x.is_subnormal() || is_close || same(got.into(), (want as f32).into()),
                "{source} of {x:e} gives {got:e}"
            );
        });
    }
}

/// The neighbour of `nearest` that a mode asks for, given which side the exact value is on.
fn directed(mode: usize, nearest: f64, error: f64, neighbours: [f64; 2]) -> f64 {
    let up = mode == 1 || mode == 3 && nearest < 0.0;
    match (up, error) {
        (true, error) if error > 0.0 => neighbours[1],
        (false, error) if error < 0.0 => neighbours[0],
        _ => nearest,
    }
}

#[test]
fn directed_rounding_picks_the_right_neighbour() {
    for (mode, setting) in
        [(1, "s_round_mode 0x5"), (2, "s_round_mode 0xa"), (3, "s_round_mode 0xf")]
    {
        // Two singles multiply exactly in double precision.
        sweep(&format!("{setting}; v_mul_f32 v0, v2, v4"), any_single, |[a, b, _], got| {
            let exact = f64::from(single(a)) * f64::from(single(b));
            let nearest = exact as f32;
            let mode = if mode == 3 { if exact < 0.0 { 1 } else { 2 } } else { mode };
            let want = directed(
                mode,
                nearest.into(),
                exact - f64::from(nearest),
                [nearest.next_down(), nearest.next_up()].map(f64::from),
            );
            assert!(same(single(got).into(), want), "{a:#x} * {b:#x} in mode {mode}");
        });
        // Knuth's two-sum gives the exact error of an addition.
        sweep(
            &format!("{setting}; v_add_f64 v[0:1], v[2:3], v[4:5]"),
            any_double,
            |[a, b, _], got| {
                let [a, b, got] = [a, b, got].map(f64::from_bits);
                let sum = a + b;
                let error = (a - (sum - (sum - a))) + (b - (sum - a));
                let want = directed(mode, sum, error, [sum.next_down(), sum.next_up()]);
                assert!(
                    got == want || !error.is_finite(),
                    "{a:e} + {b:e} in mode {mode} gives {got:e}"
                );
            },
        );
    }
}

/// Three segments of 2/π reduce any angle, as the device library's sine does.
#[test]
fn trig_preop_reduces_large_angles() {
    let mut source = "v_mov_b32 v0, 0; v_mov_b32 v1, 0;".to_owned();
    for segment in 0..3 {
        source += &format!(
            "v_trig_preop_f64 v[8:9], v[2:3], {segment}; v_mul_f64 v[10:11], v[8:9], v[2:3]
            v_fma_f64 v[12:13], v[8:9], v[2:3], -v[10:11];"
        );
        for part in ["v[10:11]", "v[12:13]"] {
            source += &format!(
                "v_ldexp_f64 v[14:15], {part}, -2; v_fract_f64 v[14:15], v[14:15]; v_add_f64 v[0:1], v[0:1], v[14:15];"
            );
        }
    }
    let angle =
        |random: &mut Random| u64::from(1000 + random.below(960)) << 52 | random.double() >> 12;
    sweep(&source, angle, |[angle, ..], turns| {
        let [angle, turns] = [angle, turns].map(f64::from_bits);
        assert!(((turns * std::f64::consts::TAU).sin() - angle.sin()).abs() < 1e-12, "{angle:e}");
    });
}
