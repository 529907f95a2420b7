//! `aqueduct selftest`.

use aqueduct_linux::conformance::checks;
use aqueduct_tests::command::{Expect, Scratch};

#[test]
fn the_report_names_the_build_the_device_and_every_check() {
    let report = Scratch::default().aqueduct("selftest").succeeds();
    let mentions = [aqueduct_linux::BUILD_ID, "gfx1100"];
    for mention in checks().map(|check| check.name).chain(mentions) {
        assert!(report.contains(mention), "{mention} in {report}");
    }
    assert!(report.ends_with(&format!("{} checks pass, 0 fail, 0 left out\n", checks().count())));
}

#[test]
fn the_report_counts_what_it_leaves_out() {
    let report = Scratch::default().aqueduct("selftest --without-kernels timed").succeeds();
    assert!(report.contains("copies_are_timed") && !report.contains("dispatches_are_timed"));
    assert!(
        report.ends_with(&format!("1 checks pass, 0 fail, {} left out\n", checks().count() - 1))
    );
    Scratch::default().aqueduct("selftest nonesuch").fails(&["nonesuch"]);
}
