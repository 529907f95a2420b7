//! A shell that knows only what was installed.

use std::process::{Command, Output};

use aqueduct_tests::{
    command::{Expect, Scratch},
    manual::Section,
};

/// The commands of a section of the manual.
pub fn section(id: &str) -> String {
    Section::find(id).script()
}

/// Runs `script` with `$AQUEDUCT` set, but without our build on the path or its compiled guests.
pub fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut shell = scratch.shell(script);
    shell.env("XDG_CACHE_HOME", scratch.path("cache")).env_remove("AQUEDUCT_HSA_LIBRARY");
    shell
}

/// The guest checks its pixels itself, and the checkout's own run shows that it drew them all.
#[track_caller]
pub fn assert_draws_mandelbrot(output: Output) {
    let caption = String::from_utf8_lossy(&output.stderr).into_owned();
    let job = "run prebuilt/mandelbrot.wasm --code mandelbrot=prebuilt/mandelbrot.hsaco";
    assert_eq!(output.succeeds(), Scratch::default().aqueduct(job).succeeds());
    assert!(caption.ends_with("The CPU agrees on every pixel.\n"), "{caption}");
}
