//! The command on the KFD back end, over the model of the driver.

use std::env;
use std::process::Command;

use aqueduct_tests::command::{Expect, Scratch};

fn on_model(scratch: &Scratch, machine: &str, words: &str) -> Command {
    let mut command = scratch.aqueduct(words);
    command.env("LD_LIBRARY_PATH", env::current_exe().unwrap().parent().unwrap());
    command.envs([("LD_PRELOAD", "libkfd_model.so"), ("KFD_MODEL", machine)]);
    command.env_remove("AQUEDUCT_DEVICE");
    command
}

/// The guest checks its picture against the CPU's.
#[test]
fn the_main_command_draws_the_same_picture() {
    const WORDS: &str = "run prebuilt/mandelbrot.wasm --code mandelbrot=prebuilt/mandelbrot.hsaco";
    let scratch = Scratch::default();
    let picture = |output: String| Vec::from_iter(output.lines().take(10).map(String::from));
    let expected = picture(scratch.aqueduct(WORDS).succeeds());
    assert_eq!(expected.len(), 10);
    for machine in ["abi=1.19", "abi=1.14,bar=small"] {
        let output = on_model(&scratch, machine, WORDS).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("software"));
        assert_eq!(picture(output.succeeds()), expected);
    }
}

#[test]
fn the_selftest_names_the_card_and_passes() {
    let report = on_model(&Scratch::default(), "gpus=2", "selftest --device 1").succeeds();
    assert!(
        report.contains("AMD gfx1100") && report.ends_with(" 0 fail, 0 left out\n"),
        "{report}"
    );
}

#[test]
fn a_driver_that_cannot_be_used_is_no_reason_to_fall_back() {
    on_model(&Scratch::default(), "open_errno=13", "devices").fails(&[
        "/dev/kfd",
        "group",
        "AQUEDUCT_DEVICE=soft",
    ]);
}

#[test]
fn events_are_printed() {
    let scratch = Scratch::default();
    let mut command = on_model(&scratch, "gpus=2", "events --count 2");
    // The second stream is opened just after the model has reset the first GPU.
    command.env("KFD_MODEL_DO", "reset-at 2 0 SMI_EVENTS");
    let output = command.succeeds();
    let lines = Vec::from_iter(output.lines());
    let [begins, ends] = &lines[..] else { panic!("{lines:?}") };
    assert!(begins.starts_with("GPU 0: reset ") && begins.contains("begins"), "{begins}");
    assert!(ends.starts_with("GPU 0: reset ") && ends.contains("ends"), "{ends}");
}

#[test]
fn events_need_a_driver() {
    let scratch = Scratch::default();
    scratch.aqueduct("events --device soft").fails(&["software GPU"]);
    on_model(&scratch, "open_errno=2", "events").fails(&["no /dev/kfd"]);
}
