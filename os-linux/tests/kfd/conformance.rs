//! The core's conformance suite, on every modelled machine.

use aqueduct_linux::conformance::checks;

use crate::{machine, model};

/// Runs the suite on the last GPU. The driver must have had no cause to refuse anything.
fn conform(expected_refusals: &[&str]) {
    let machine = machine();
    let device = machine.devices().len() - 1;
    let runs_kernels = machine.devices()[device].gfx.major == 11;
    for check in checks().filter(|check| runs_kernels || !check.runs_kernels) {
        check.run(&machine, device).unwrap_or_else(|failure| panic!("{}: {failure}", check.name));
    }
    for entry in model::log().iter().filter(|entry| entry["errno"].as_i64().is_some_and(|n| n > 0))
    {
        let is_expected = |refusal: &&str| entry.to_string().contains(refusal);
        assert!(expected_refusals.iter().any(is_expected), "{entry}");
    }
}

#[test]
fn every_card_conforms() {
    model::on(&model::CARDS, |_| conform(&[]));
}

#[test]
fn every_card_conforms_on_an_old_kernel_with_a_small_bar() {
    let machines = model::CARDS.map(|card| format!("{card},abi=1.14,bar=small"));
    model::on(&machines.each_ref().map(String::as_str), |_| conform(&[]));
}

#[test]
fn the_last_of_eight_gpus_conforms() {
    model::on(&["gpus=8", "gpus=8,bar=small", "gfx942,gpus=8,hidden=3"], |_| conform(&[]));
}

#[test]
fn unusual_machines_conform() {
    let machines = ["atomics=off", "firmware=old", "clock_khz=25000", "gfx90a,xnack=on"];
    model::on(&machines, |_| conform(&[]));
}

#[test]
fn machines_that_refuse_optional_calls_conform() {
    model::on(&["svm=off", "hdp=off", "events=2"], |machine| match machine {
        "svm=off" => conform(&["SET_XNACK_MODE"]),
        "hdp=off" => conform(&["ALLOC_MEMORY_OF_GPU"]),
        _ => conform(&["CREATE_EVENT"]),
    });
}

#[test]
fn interrupted_calls_are_repeated() {
    model::on(&["gfx1100"], |_| {
        model::command("interrupt 2");
        conform(&["an injected signal"]);
        assert!(model::log().iter().any(|entry| entry["errno"] == nix::libc::EINTR));
    });
}
