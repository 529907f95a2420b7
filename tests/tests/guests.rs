//! Guests from their sources, in each language, built exactly as the manual says.

use std::process::Command;

use aqueduct_tests::{
    command::{Expect, Scratch, guest_tools, repository},
    manual::{Section, put_on_path, shell},
};

const RIGHT: &str = "saxpy: all 100000 results are right\n";

/// Follows a section of the manual with the compilers at hand, and returns the folder.
fn follow(id: &str) -> Scratch {
    let scratch = Scratch::default();
    Section::find(id).follow(&scratch, |shell| put_on_path(shell, guest_tools()));
    scratch
}

#[test]
#[ignore = "needs clang; run tests/tool-suite"]
fn a_kernel_builds_with_plain_clang() {
    follow("docs/guests.md#kernels");
}

#[test]
#[ignore = "needs Rust's wasm32-wasip2 target; run tests/tool-suite"]
fn rust() {
    let flags = Command::new(repository("tools/rust-target")).arg("wasm32-wasip2").succeeds();
    Section::find("docs/guests.md#rust").follow(&Scratch::default(), |shell| {
        shell.env_remove("CARGO_TARGET_DIR").env("CARGO_ENCODED_RUSTFLAGS", flags.trim());
    });
}

#[test]
#[ignore = "needs clang and wit-bindgen; run tests/tool-suite"]
fn c() {
    follow("docs/guests.md#c");
}

#[test]
#[ignore = "needs Node; run tests/tool-suite"]
fn javascript() {
    let scratch = follow("docs/guests.md#javascript");
    scratch.aqueduct("run hello.wasm").fails(&["`saxpy` was not granted"]);

    let script = Section::find("docs/guests.md#javascript").script().replace("hello", "saxpy");
    let mut longer_example = shell(&scratch, &script);
    put_on_path(&mut longer_example, guest_tools());
    assert!(longer_example.succeeds().ends_with(RIGHT));
}

#[test]
#[ignore = "needs componentize-py; run tests/tool-suite"]
fn python() {
    follow("docs/guests.md#python").aqueduct("run saxpy.wasm").fails(&["`saxpy` was not granted"]);
}

#[test]
#[ignore = "needs componentize-py and numpy; run tests/tool-suite"]
fn a_neural_network() {
    let inputs = "--in x=x.npy --in w0=w0.npy --in b0=b0.npy --in w1=w2.npy --in b1=b2.npy";
    let run = format!("run network.wasm --code network=prebuilt/network.hsaco {inputs}");
    let scratch = follow("docs/guests.md#a-neural-network");
    scratch.aqueduct(&run).fails(&["w1 does not hold 128 by 10 numbers"]);
}

#[test]
#[ignore = "needs the guests' and kernels' compilers; run tests/tool-suite"]
fn the_prebuilt_files_can_be_rebuilt() {
    let script = r#"
        OUT=fresh "$AQUEDUCT"/guests/rebuild
        diff <(cd fresh && find . | sort) <(cd prebuilt && find . | sort)
        if grep -rlF -e "${AQUEDUCT%/}" -e "$HOME/" fresh prebuilt/; then exit 1; fi
        aqueduct run fresh/mandelbrot.wasm --code mandelbrot=fresh/mandelbrot.hsaco >fresh.txt
        aqueduct run prebuilt/mandelbrot.wasm --code mandelbrot=prebuilt/mandelbrot.hsaco | cmp - fresh.txt
        aqueduct run fresh/tests/puppet.wasm --code puppet=fresh/tests/puppet.hsaco -- pipeline
        aqueduct run fresh/saxpy.wasm --code saxpy=fresh/saxpy.hsaco"#;
    assert_eq!(shell(&Scratch::default(), script).succeeds(), RIGHT);
}
