//! Random sequences of calls never upset the host.

use std::{cell::Cell, env};

use aqueduct_tests::puppet::Puppet;
use aqueduct_wasm::{Access, Error, Quotas};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::for_ms;

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make the run longer or different.
#[test]
fn random_calls_end_in_a_status_a_fault_or_a_timeout() {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 100, ..Config::default() };
    if env::var_os("PROPTEST_RNG_SEED").is_none() {
        config.rng_seed = RngSeed::Fixed(7);
    }
    let puppet = Puppet::shared();
    let tally = Cell::new((0, 0));
    let outcome = TestRunner::new(config).run(&vec(any::<u8>(), 0..1500), |calls| {
        let grants = puppet.grants().guest_code().accept_lds_leak().timestamps().output("result");
        let grants = grants.input("fixed", vec![1; 4096], Access::ReadOnly);
        let quotas = Quotas { handles: 64, packets_in_flight: 64, ..for_ms(100) };
        let act = puppet.act_on("random", calls, grants.quotas(quotas));
        let orderly =
            matches!(act.result, Err(Error::Timeout(_) | Error::Gpu(_) | Error::MissingOutput(_)));
        prop_assert!(orderly || act.status() == Some(0), "{act:?}");
        if let Some((passed, failed)) = act.stdout.trim().split_once(' ') {
            tally.update(|(p, f)| {
                (p + passed.parse::<u64>().unwrap(), f + failed.parse::<u64>().unwrap())
            });
        }
        Ok(())
    });
    outcome.unwrap();
    let (passed, failed) = tally.get();
    println!("{passed} calls succeeded and {failed} were refused");
    assert!(passed > failed / 4 && failed > 0, "the calls must reach both paths");
    puppet.tour();
}
