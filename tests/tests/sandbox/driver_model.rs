//! The same sandbox on the KFD back end, over the model of Linux's driver.

use std::env;

use aqueduct_tests::{command::rerun_on_model, puppet::Puppet};

use crate::isolation::beside_a_hoard;

#[test]
#[ignore = "needs the driver model; run tests/tool-suite"]
fn every_test_passes_with_secondary_contexts() {
    rerun_on_model("abi=1.19", &[]);
    rerun_on_model("abi=1.19,bar=small", &["interface::", "read_only"]);
    rerun_on_model("abi=1.19,isolation=on", &["an_earlier_one", "needs_consent"]);
}

#[test]
#[ignore = "needs the driver model; run tests/tool-suite"]
fn an_older_kernel_serves_one_guest_at_a_time() {
    if env::var_os("KFD_MODEL").is_none() {
        return rerun_on_model("abi=1.14", &["--ignored", "an_older_kernel"]);
    }
    let puppet = Puppet::shared();
    let refusal = || puppet.act("load puppet", puppet.grants()).result.unwrap_err().to_string();
    beside_a_hoard(1, |_| assert!(refusal().contains("a guest must have it to itself")));
    puppet.tour();

    let hosts_own = puppet.host.machine().open(puppet.device).unwrap();
    assert!(refusal().contains("a guest must have it to itself"));
    drop(hosts_own);
    puppet.tour();

    puppet.act("stray 1000000000", puppet.grants()).reports("GPU memory fault");
    assert!(refusal().contains("a fault has ended it"));
}
