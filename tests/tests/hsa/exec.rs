//! `aqueduct exec`, and the life of the library. These need only the C compiler that links Rust.

use aqueduct_tests::command::{Expect, Scratch, binary};
use aqueduct_tests::hsa::{BOTH, On, exec, library, source};

#[test]
fn the_program_gets_its_arguments_and_gives_its_status() {
    let scratch = Scratch::default();
    let script = r#"printf '%s\n' "$1" "$AQUEDUCT_DEVICE"; exit 7"#;
    let mut command = exec(&scratch, On::Soft);
    let output = command.args(["--device", "3", "--", "sh", "-c", script, "sh", "--trace a b"]);
    let output = output.output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"--trace a b\n3\n"[..]));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

#[test]
fn what_is_missing_is_named() {
    let scratch = Scratch::default();
    exec(&scratch, On::Soft).arg("./absent").fails(&["cannot run ./absent"]);
    exec(&scratch, On::Soft).args(["--trace", "no/t.json", "true"]).fails(&["no/t.json"]);

    let installed = tempfile::tempdir_in(binary().parent().unwrap()).unwrap();
    let command = installed.path().join("aqueduct");
    std::fs::hard_link(binary(), &command).unwrap();
    let run = || scratch.program(&command).args(["exec", "true"]).output().unwrap();
    run().fails(&["libhsa_runtime64.so", "cargo build --release"]);
    std::fs::hard_link(library(), installed.path().join("libhsa_runtime64.so")).unwrap();
    run().succeeds();
}

#[test]
fn a_plugin_can_be_opened_and_closed_again_and_again() {
    let scratch = Scratch::default();
    let mut cc = scratch.program("cc");
    cc.args(["-shared", "-fPIC", "-o", "plugin.so"])
        .arg(source("plugin.c"))
        .arg(library())
        .succeeds();
    scratch.program("cc").args(["-o", "reload"]).arg(source("reload.c")).succeeds();
    for on in BOTH {
        let report = exec(&scratch, on).args(["./reload", "./plugin.so"]).succeeds();
        let numbers: Vec<u64> = report.split_whitespace().map(|it| it.parse().unwrap()).collect();
        let ([threads, files, maps, heap], late) =
            (numbers[..4].try_into().unwrap(), &numbers[4..]);
        assert_eq!([threads, files], late[..2], "{report}");
        // The C library keeps a few stacks and arenas. A leak of 73 bytes a round would show.
        assert!(late[2] <= maps + 8 && late[3] <= heap + (64 << 10), "{report}");
    }
}
