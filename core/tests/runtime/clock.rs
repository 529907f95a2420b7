//! Tick conversion against exact rational arithmetic.

use aqueduct_core::Clocks;
use aqueduct_core::platform::ClockSample;
use proptest::prelude::*;

const BILLION: i128 = 1_000_000_000;

fn clocks(gpu_ticks: u64, gpu_hz: u64, cpu_ns: u64, skew_ns: u64) -> Clocks {
    Clocks::new(ClockSample { gpu_ticks, gpu_hz, cpu_ns, system_ns: 0 }, skew_ns).unwrap()
}

/// Real boards' rates, and any other.
fn rates() -> impl Strategy<Value = u64> {
    prop_oneof![Just(25_000_000), Just(99_810_000), Just(100_000_000), 1..100u64, 1..u64::MAX]
}

/// Numbers of every magnitude.
fn words() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn is_within_a_nanosecond_of_the_exact_line(
        anchor in words(), hz in rates(), ns in words(), tick in words(),
    ) {
        let got = i128::from(clocks(anchor, hz, ns, 0).converter().convert(tick));
        let numerator = (i128::from(tick) - i128::from(anchor)) * BILLION;
        let floor = i128::from(ns) + numerator.div_euclid(hz.into());
        let ceiling = floor + i128::from(numerator.rem_euclid(hz.into()) != 0);
        let saturate = |value: i128| value.clamp(0, u64::MAX.into());
        prop_assert!(got == saturate(floor) || got == saturate(ceiling), "{got} for {floor}");
    }

    #[test]
    fn keeps_order_and_agrees_in_batches(
        anchor in words(), hz in rates(), ns in words(),
        mut ticks in prop::collection::vec(words(), 0..20), near in prop::collection::vec(-3..3i64, 6),
    ) {
        ticks.extend(near.iter().map(|offset| anchor.saturating_add_signed(*offset)));
        ticks.sort_unstable();
        let converter = clocks(anchor, hz, ns, 0).converter();
        let singly: Vec<_> = ticks.iter().map(|tick| converter.convert(*tick)).collect();
        converter.convert_all(&mut ticks);
        prop_assert!(singly.is_sorted());
        prop_assert_eq!(singly, ticks);
    }

    /// The true clock runs `drift` parts per billion off its nominal rate, and each snapshot reads
    /// the host's clock up to its skew late.
    #[test]
    fn the_error_bound_holds_under_drift(
        hz in 1_000_000..4_000_000_000u64, drift in -200_000..200_000i64,
        late in [0..5000u64, 0..5000], gap in 0..1u64 << 40, tick in 0..1u64 << 44,
    ) {
        const BOOT_NS: i128 = 1 << 40;
        let first_tick = 1u64 << 42;
        let true_ns_times_hz = |tick: u64| BOOT_NS * i128::from(hz) + i128::from(tick) * (BILLION + i128::from(drift));
        let read = |tick, late| clocks(tick, hz, (true_ns_times_hz(tick) / i128::from(hz)) as u64 + late, 5000);
        let (first, second) = (read(first_tick, late[0]), read(first_tick + gap, late[1]));
        let (nominal, measured) = (second.converter(), second.converter_since(&first));
        // A measured rate has taken a steady drift out already.
        let left = if measured == nominal { drift.unsigned_abs() } else { 0 };
        for (converter, drift) in [(nominal, drift.unsigned_abs()), (measured, left)] {
            let error_times_hz = i128::from(converter.convert(tick)) * i128::from(hz) - true_ns_times_hz(tick);
            prop_assert!(error_times_hz.abs() <= i128::from(converter.error_bound_ns(tick, drift)) * i128::from(hz));
        }
    }
}

#[test]
fn measuring_the_rate_beats_the_nominal_one() {
    // A 100 MHz clock that is 50 ppm fast, read 10 s apart and asked about 10 s later.
    let (first, second) =
        (clocks(0, 100_000_000, 0, 100), clocks(1_000_050_000, 100_000_000, 10_000_000_000, 100));
    assert_eq!(second.converter().convert(2_000_100_000), 20_000_500_000);
    let measured = second.converter_since(&first);
    assert_eq!(measured.convert(2_000_100_000), 20_000_000_000);
    assert!(measured.error_bound_ns(2_000_100_000, 0) < 400);
}

#[test]
fn a_counter_that_was_reset_keeps_its_nominal_rate() {
    let first = clocks(500_000_000, 100_000_000, 5_000_000_000, 100);
    let after_resume = clocks(600_000_000, 100_000_000, 60_000_000_000, 100);
    assert_eq!(after_resume.converter_since(&first).convert(700_000_000), 61_000_000_000);
}

#[test]
fn a_clock_without_a_rate_is_refused() {
    let sample = ClockSample { gpu_ticks: 1, gpu_hz: 0, cpu_ns: 1, system_ns: 1 };
    crate::assert_refused(Clocks::new(sample, 0), "rate");
}
