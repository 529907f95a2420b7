//! A shell that knows only what was installed.

use std::{
    fs,
    process::{Command, Output},
};

use aqueduct_tests::command::{Expect, Scratch, repository};

/// The commands under a heading of `docs/install.md`.
pub fn section(heading: &str) -> String {
    let page = fs::read_to_string(repository("docs/install.md")).unwrap();
    let block = page.split_once(&format!("## {heading}\n")).unwrap().1.split("```").nth(1);
    block.unwrap().split_once('\n').unwrap().1.into()
}

/// Runs `script` with `$AQUEDUCT` set, and with an empty cache of compiled guests.
pub fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut shell = scratch.program("bash");
    shell.args(["-euo", "pipefail", "-c", script]).env("AQUEDUCT", repository(""));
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
