//! Guests from their sources, in each language, built exactly as the manual says.

use std::{env, fs, process::Command};

use aqueduct_tests::command::{Expect, Scratch, binary, guest_tools, repository};

const RIGHT: &str = "saxpy: all 100000 results are right\n";

/// The text of each fenced block in `language` on a page of the manual.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    let opening = format!("```{language}\n");
    let blocks =
        text.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
    let blocks = Vec::from_iter(blocks);
    assert!(!blocks.is_empty(), "{page} has no {language}");
    blocks
}

/// A shell with `aqueduct` on its path, and `$AQUEDUCT` set.
fn shell(scratch: &Scratch, script: &str, tools: bool) -> Command {
    let first = tools.then(guest_tools).into_iter().chain(binary().parent()).map(Into::into);
    let path = env::join_paths(first.chain(env::split_paths(&env::var_os("PATH").unwrap())));
    let mut shell = scratch.program("bash");
    shell.args(["-euc", script]).env("AQUEDUCT", repository("")).env("PATH", path.unwrap());
    shell
}

/// Runs the commands of a page, and returns what they print.
fn follow(page: &str) -> String {
    shell(&Scratch::default(), &blocks(page, "sh").concat(), true).succeeds()
}

#[test]
fn the_manuals_excerpts_are_the_examples_own() {
    let squeeze = |text: &str| String::from_iter(text.replace("//!", "").split_whitespace());
    for (page, language, source) in [
        ("guest-rust", "rust", "guests/examples/saxpy/saxpy.rs"),
        ("guest-c", "c", "guests/examples/saxpy/saxpy.c"),
        ("guest-javascript", "js", "guests/examples/saxpy/saxpy.js"),
        ("guest-python", "python", "guests/examples/saxpy/saxpy.py"),
        ("embedding", "rust", "host-wasm/src/lib.rs"),
    ] {
        let source = squeeze(&fs::read_to_string(repository(source)).unwrap());
        assert!(
            blocks(page, language).iter().all(|block| source.contains(&squeeze(block))),
            "{page}"
        );
    }
}

#[test]
fn the_command_lines_page_works() {
    let scratch = Scratch::default();
    shell(&scratch, &blocks("command-line", "sh").concat(), false).succeeds();
    assert_eq!(scratch.files(), ["pictures", "trace.json", "x.bin", "y.npy"]);
}

#[test]
#[ignore = "needs clang; run tests/tool-suite"]
fn a_kernel_builds_with_plain_clang() {
    assert_eq!(follow("guests"), RIGHT);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip2 target; run tests/tool-suite"]
fn rust() {
    let flags = Command::new(repository("tools/rust-target")).arg("wasm32-wasip2").succeeds();
    let scratch = Scratch::default();
    let mut shell = shell(&scratch, &blocks("guest-rust", "sh").concat(), false);
    shell.env_remove("CARGO_TARGET_DIR").env("CARGO_ENCODED_RUSTFLAGS", flags.trim());
    assert_eq!(shell.succeeds(), RIGHT);
}

#[test]
#[ignore = "needs clang and wit-bindgen; run tests/tool-suite"]
fn c() {
    assert!(follow("guest-c").ends_with(RIGHT));
}

#[test]
#[ignore = "needs Node; run tests/tool-suite"]
fn javascript() {
    let scratch = Scratch::default();
    assert!(
        shell(&scratch, &blocks("guest-javascript", "sh").concat(), true)
            .succeeds()
            .ends_with(RIGHT)
    );
    scratch.aqueduct("run saxpy.wasm").fails(&["`saxpy` was not granted"]);
}

#[test]
#[ignore = "needs componentize-py and numpy; run tests/tool-suite"]
fn python() {
    let scratch = Scratch::default();
    let printed = shell(&scratch, &blocks("guest-python", "sh").concat(), true).succeeds();
    assert!(printed.contains(RIGHT), "{printed}");
    assert!(printed.ends_with("network: all 5000 probabilities agree with NumPy\n"), "{printed}");
    scratch.aqueduct("run saxpy.wasm").fails(&["`saxpy` was not granted"]);
    let inputs = "--in x=x.npy --in w0=w0.npy --in b0=b0.npy --in w1=w2.npy --in b1=b2.npy";
    let run = format!("run network.wasm --code network=prebuilt/network.hsaco {inputs}");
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
    assert_eq!(shell(&Scratch::default(), script, false).succeeds(), RIGHT);
}
