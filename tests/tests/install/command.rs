//! The subcommands that give an installed user what a checkout has.

use aqueduct_tests::command::{Expect, Scratch};

#[test]
fn the_examples_run_as_the_hint_says() {
    let scratch = Scratch::default();
    let output = scratch.aqueduct("examples new/folder").output().unwrap();
    let hint = String::from_utf8(output.stderr.clone()).unwrap();
    assert_eq!(output.succeeds(), "");

    let run = |words| scratch.aqueduct(words).current_dir(scratch.path("new/folder")).output();
    let picture = run(hint.split_once("try: aqueduct ").unwrap().1).unwrap();
    assert!(String::from_utf8_lossy(&picture.stderr).contains("The CPU agrees on every pixel"));
    let report = run("run saxpy.wasm --code saxpy=saxpy.hsaco").unwrap().succeeds();
    assert_eq!(report, "saxpy: all 100000 results are right\n");
}

#[test]
fn the_examples_replace_no_file_of_the_user() {
    let scratch = Scratch::default();
    scratch.write("saxpy.wasm", "mine");
    scratch.aqueduct("examples .").fails(&["a different saxpy.wasm"]);
    assert_eq!(scratch.files(), ["saxpy.wasm"]);
    assert_eq!(scratch.read("saxpy.wasm"), b"mine");

    scratch.aqueduct("examples twice").succeeds();
    scratch.aqueduct("examples twice").succeeds();
}

#[test]
fn what_cannot_be_written_is_named() {
    let scratch = Scratch::default();
    scratch.write("file", "");
    scratch.aqueduct("examples file").fails(&["cannot create file"]);
    scratch.aqueduct("manual file").fails(&["cannot write to file"]);
    let full = std::fs::File::create("/dev/full").unwrap();
    scratch.aqueduct("completions bash").stdout(full).fails(&["No space left"]);
}
