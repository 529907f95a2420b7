//! `aqueduct launch` and `aqueduct devices`.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use aqueduct_tests::command::{
    Expect, Scratch, bytes_of, guest_tools, npy, repository, trace_spans,
};

const PUPPET: &str = "launch prebuilt/tests/puppet.hsaco";
const ONE: &str = "--grid 1 --workgroup 1";

#[test]
fn saxpy_reads_and_writes_arrays() {
    let scratch = Scratch::default();
    let floats = |values: [f32; 4]| bytes_of(&values.map(f32::to_bits));
    scratch.write("x.npy", npy(1, "<f4", false, "(4,)", &floats([1.0, 2.0, 3.0, 4.0])));
    scratch.write("y.npy", npy(1, "<f4", false, "(2, 2)", &floats([10.0, 20.0, 30.0, 40.0])));
    let launch = "launch prebuilt/saxpy.hsaco saxpy --grid 64 --workgroup 32";
    let stdout =
        scratch.aqueduct(&format!("{launch} f32:2.5 in:x.npy inout:y.npy:y.npy u32:3")).succeeds();
    assert_eq!(stdout, "");
    assert_eq!(
        scratch.read("y.npy"),
        npy(1, "<f4", false, "(2, 2)", &floats([12.5, 25.0, 37.5, 40.0]))
    );
    assert_eq!(scratch.files(), ["x.npy", "y.npy"]);
}

#[test]
fn every_kind_of_value_reaches_the_kernel() {
    let scratch = Scratch::default();
    let values =
        "i8:-1 u16:15360 i32:-3 i64:4 u64:0x500000000 f32:1 f64:-2 bytes:0700000008000000 u64:0";
    scratch.aqueduct(&format!("{PUPPET} echo {ONE} out:raw:u64:9 {values}")).succeeds();
    let want = [!0, 0x3c00, !2, 4, 5 << 32, 0x3f80_0000, 0xc << 60, 8, 0];
    assert_eq!(scratch.read("raw"), want.map(u64::to_le_bytes).concat());
}

#[test]
fn any_spelling_of_an_array_gives_the_same_result() {
    let scratch = Scratch::default();
    let big_by_columns = bytes_of(&[1, 4, 2, 5, 3, 6].map(u32::swap_bytes));
    let want = npy(1, "<u4", false, "(2, 3)", &bytes_of(&[11, 12, 13, 4, 5, 6]));
    for (file, want) in [
        (npy(1, ">u4", true, "(2, 3)", &big_by_columns), &want),
        (npy(2, "<u4", true, "(2, 3)", &bytes_of(&[1, 4, 2, 5, 3, 6])), &want),
        (npy(3, "<u4", false, "(2, 3)", &bytes_of(&[1, 2, 3, 4, 5, 6])), &want),
    ] {
        scratch.write("x.npy", file);
        scratch
            .aqueduct(&format!("{PUPPET} bump --grid 3 --workgroup 3 inout:x.npy:y.npy u32:10"))
            .succeeds();
        assert_eq!(&scratch.read("y.npy"), want);
    }
    for (file, want) in [
        (npy(1, ">u4", false, "()", &[0, 0, 0, 1]), npy(1, "<u4", false, "()", &[2, 0, 0, 0])),
        (npy(1, "|b1", false, "(4,)", &[0, 1, 0, 1]), npy(1, "|b1", false, "(4,)", &[1, 1, 0, 1])),
    ] {
        scratch.write("x.npy", file);
        scratch
            .aqueduct(&format!("{PUPPET} bump {ONE} --reinterpret inout:x.npy:y.npy u32:1"))
            .succeeds();
        assert_eq!(scratch.read("y.npy"), want);
    }
}

#[test]
#[ignore = "needs numpy; run tests/tool-suite"]
fn every_array_that_numpy_writes_is_read() {
    let scratch = Scratch::default();
    let script = repository("tests/fixtures/npy/round_trip.py");
    let python = guest_tools().join("python");
    let stdout =
        scratch.program(python).arg(script).arg(aqueduct_tests::command::binary()).succeeds();
    assert_eq!(stdout, "840 arrays agree\n");
}

#[test]
fn paths_may_hold_spaces_colons_and_any_bytes() {
    let scratch = Scratch::default();
    let odd = OsStr::from_bytes;
    fs::create_dir(scratch.path("run 12:30")).unwrap();
    fs::copy(scratch.path("prebuilt/tests/puppet.hsaco"), scratch.path("run 12:30/a: b")).unwrap();
    scratch.write("run 12:30/a:1.npy", npy(1, "<u4", false, "(1,)", &bytes_of(&[1])));
    scratch.write(odd(b"b\xff:"), bytes_of(&[2]));
    let launch = |args: [&[u8]; 3]| {
        let mut command = scratch.aqueduct("launch");
        command.args(["run 12:30/a: b", "add"]).args(ONE.split(' ')).args(args.map(odd));
        command.arg("u32:1").succeeds()
    };
    launch([b"in:run 12:30/a:1.npy", b"in:b\xff:", b"out:run 12:30/c:u32:1.npy:u32:1"]);
    launch([b"in:run 12:30/c:u32:1.npy", b"in:b\xff:", b"inout:run 12:30/a:1.npy:run 12:30/d:e"]);
    assert_eq!(scratch.read("run 12:30/d:e"), bytes_of(&[5]));
}

/// Checks the message, and that no output appears and none that exists is changed.
#[track_caller]
fn assert_fails(words: &str, causes: &[&str]) {
    let scratch = Scratch::default();
    let code = scratch.read("prebuilt/saxpy.hsaco");
    scratch.write("cut.hsaco", &code[..code.len() / 2]);
    scratch.write("text.npy", "1, 2, 3\n");
    scratch.write("old", "four");
    scratch.aqueduct(words).fails(causes);
    assert_eq!(scratch.files(), ["cut.hsaco", "old", "text.npy"]);
    assert_eq!(scratch.read("old"), b"four");
}

#[test]
fn a_bad_file_is_named() {
    let output = "out:y.npy:u32:1";
    assert_fails(&format!("launch text.npy k {ONE} {output}"), &["text.npy", "not a"]);
    assert_fails(&format!("launch prebuilt/saxpy.wasm k {ONE} {output}"), &["saxpy.wasm", "not a"]);
    assert_fails(&format!("launch cut.hsaco saxpy {ONE} {output}"), &["cut.hsaco", "truncated"]);
    assert_fails(&format!("launch absent k {ONE} {output}"), &["absent", "No such file"]);
    assert_fails(
        &format!("{PUPPET} bump {ONE} inout:text.npy:old u32:1"),
        &["text.npy", "does not start"],
    );
    assert_fails(
        &format!("{PUPPET} bump {ONE} inout:absent:old u32:1"),
        &["absent", "No such file"],
    );
    assert_fails(
        &format!("{PUPPET} endless {ONE} out:absent/y:u32:1"),
        &["absent/y", "No such file"],
    );
    assert_fails(&format!("{PUPPET} bump {ONE} in:x.npz u32:1"), &["x.npz", "unzip"]);
    assert_fails(&format!("{PUPPET} address_of {ONE} {output} out:./y.npy:u64:1"), &["twice"]);
}

#[test]
fn a_missing_kernel_lists_the_near_ones() {
    assert_fails(&format!("{PUPPET} add_bais {ONE} inout:old:old"), &["add_bais", "add_bias"]);
}

#[test]
fn wrong_arguments_are_named() {
    let bump = format!("{PUPPET} bump {ONE}");
    assert_fails(&format!("{bump} inout:old:old"), &["bump", "2", "1"]);
    assert_fails(&format!("{bump} inout:old:old u32:1 u32:1"), &["bump", "2", "3"]);
    assert_fails(&format!("{bump} inout:old:old u64:1"), &["amount", "4", "8"]);
    assert_fails(&format!("{bump} inout:old:old in:old"), &["amount", "buffer"]);
    assert_fails(&format!("{bump} u64:4096 u32:1"), &["values", "buffer"]);
    assert_fails(&format!("{bump} out:y:u8:1000000x1000000x1000 u32:1"), &["memory"]);
}

#[test]
fn sizes_beyond_the_limits_are_refused() {
    let bump = format!("{PUPPET} bump inout:old:old u32:1");
    assert_fails(&format!("{bump} --grid 512 --workgroup 512"), &["workgroup", "256"]);
    assert_fails(&format!("{bump} --grid 1 --workgroup 65536,65536,65536"), &["workgroup"]);
    assert_fails(&format!("{bump} --grid 1 --workgroup 0"), &["workgroup"]);
    assert_fails(&format!("{bump} {ONE} --lds 65537"), &["LDS", "65536"]);
}

#[test]
fn an_unimplemented_instruction_is_named_with_its_address() {
    assert_fails(&format!("{PUPPET} unimplemented {ONE}"), &["image_load", "0x"]);
}

#[test]
fn a_store_out_of_bounds_names_the_kernel_the_address_and_the_buffer() {
    assert_fails(
        &format!("{PUPPET} store {ONE} inout:old:old u64:1"),
        &["`store`", "store at 0x", "old"],
    );
}

#[test]
fn an_endless_kernel_times_out() {
    let endless = format!("{PUPPET} endless {ONE} out:old:u32:1 --timeout 50ms");
    assert_fails(&endless, &["timed out", "50ms", "--timeout"]);
}

#[test]
fn a_malformed_command_is_a_usage_error() {
    for rest in ["--grid 1", "--grid 1,1,1,1 --workgroup 1", "--grid 1 --workgroup 1 u8:\x1b[2J"] {
        let output =
            Scratch::default().aqueduct(&format!("{PUPPET} bump {rest}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{rest}");
        assert!(!output.stderr.contains(&0x1b));
    }
}

#[test]
fn names_reach_the_terminal_as_text() {
    assert_fails(&format!("launch a\x1b[2Jb k {ONE}"), &[r"a\u{1b}[2Jb"]);
}

#[test]
fn a_kernels_name_stays_text_in_a_trace() {
    let (scratch, name) = (Scratch::default(), "\"},\\\n\x1b[J");
    let mut code = scratch.read("prebuilt/tests/puppet.hsaco");
    // The metadata's name, not the symbol's: MessagePack's mark of 8 bytes of text comes first.
    let at = code.windows(9).position(|bytes| bytes == b"\xa8add_bias").unwrap();
    code[at + 1..][..8].copy_from_slice(name.as_bytes());
    scratch.write("odd.hsaco", code);
    let mut launch = scratch.aqueduct(&format!("launch odd.hsaco --trace trace.json {ONE}"));
    launch.args([name, "out:y:u32:1"]).succeeds();
    let spans = trace_spans(&scratch.read("trace.json"));
    let mut names =
        Vec::from_iter(spans.iter().map(|(kind, name, _)| (kind.as_str(), name.as_str())));
    names.sort();
    assert_eq!(names, [("dispatch", name), ("host", "launch"), ("host", "synchronize")]);
}

#[test]
fn devices_lists_the_software_gpu() {
    let scratch = Scratch::default();
    assert!(scratch.aqueduct("devices --device soft").succeeds().starts_with("soft: "));
    let json = scratch.aqueduct("devices --json --device soft").succeeds();
    let device = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["devices"][0];
    assert_eq!((&device["target"], &device["lds_bytes"]), (&"gfx1100".into(), &65536.into()));
    assert!(device["clocks"]["gpu_hz"].as_u64().unwrap() > 0);
    scratch.aqueduct("devices --device 63").fails(&["GPU"]);
}

#[test]
fn an_array_must_have_its_pointers_type() {
    let scratch = Scratch::default();
    let saxpy = |y: &str| {
        scratch.aqueduct(&format!("launch prebuilt/saxpy.hsaco saxpy {ONE} f32:1 u64:0 {y} u32:0"))
    };
    let bump = |values: &str| scratch.aqueduct(&format!("{PUPPET} bump {ONE} {values} u32:1"));
    for (descr, len, name, suits_float, suits_uint) in [
        ("<f4", 2, "f32", true, false),
        ("<c8", 1, "complex64", true, false),
        ("<f8", 1, "f64", false, false),
        (">i4", 2, "i32", false, true),
        ("<i8", 1, "i64", false, false),
        ("|u1", 8, "u8", false, false),
    ] {
        scratch.write("x.npy", npy(1, descr, false, &format!("({len},)"), &[0; 8]));
        for (mut launch, suits, pointer) in
            [(saxpy("in:x.npy"), suits_float, "float*"), (bump("in:x.npy"), suits_uint, "uint*")]
        {
            if !suits {
                launch.fails(&[pointer, &format!("x.npy is an array of {name}"), "--reinterpret"]);
                launch.arg("--reinterpret");
            }
            launch.succeeds();
        }
    }
    saxpy("out:y.npy:f64:1").fails(&["argument 3", "y.npy is an array of f64", "one of f32"]);
    saxpy("out:y:f64:1").fails(&["y is an array of f64"]);
    assert_eq!(scratch.files(), ["x.npy"]);
    saxpy("out:y:u8:4").succeeds();
    saxpy("in:y").succeeds();
}

#[test]
fn an_array_of_several_pieces_arrives_whole() {
    const LEN: u32 = 2_200_001;
    let (scratch, shape) = (Scratch::default(), format!("({LEN},)"));
    let mut words = Vec::from_iter(0..LEN);
    let big_endian = Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));
    scratch.write("x.npy", npy(1, ">u4", false, &shape, &big_endian));
    scratch.aqueduct(&format!("{PUPPET} bump {ONE} inout:x.npy:y.npy u32:7")).succeeds();
    words[0] = 7;
    assert!(scratch.read("y.npy") == npy(1, "<u4", false, &shape, &bytes_of(&words)));
}

#[test]
fn an_empty_buffer_has_no_byte_to_touch() {
    let gpu =
        aqueduct_linux::select(aqueduct_linux::Choice::Soft).unwrap().machine.open(0).unwrap();
    assert_eq!(gpu.context().find(gpu.zeros::<u8>(0).as_ref().unwrap().address()), None);
    assert_fails(
        &format!("{PUPPET} store {ONE} out:empty:u32:0 u64:0"),
        &["past the end", "empty"],
    );
}

#[test]
fn a_reader_that_leaves_costs_no_other_output() {
    let (scratch, (reader, writer)) = (Scratch::default(), std::io::pipe().unwrap());
    let outputs = "out:/dev/stdout:u32:1000000 out:a:u32:1 out:b:u32:1 u32:1";
    let mut launch = scratch.aqueduct(&format!("{PUPPET} add {ONE} {outputs}"));
    let mut child = launch.stdout(writer).spawn().unwrap();
    drop(launch);
    std::io::Read::read_exact(&mut { reader }, &mut [0]).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.files(), ["a", "b"]);
}

#[test]
fn the_option_overrides_the_variable_and_an_empty_variable_is_unset() {
    let scratch = Scratch::default();
    scratch.aqueduct("devices --device soft").env("AQUEDUCT_DEVICE", "bad").succeeds();
    scratch.aqueduct("inspect prebuilt/saxpy.hsaco").env("AQUEDUCT_DEVICE", "").succeeds();
    scratch.aqueduct("devices").env("AQUEDUCT_DEVICE", "bad").fails(&["AQUEDUCT_DEVICE", "bad"]);
}
