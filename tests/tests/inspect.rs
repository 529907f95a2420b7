//! `aqueduct inspect`, the loader's dumps and the build ID, through the real command.

use std::{collections::BTreeSet, fs, io::Write, process::Stdio};

use aqueduct_tests::{
    command::{Expect, Scratch, binary, repository},
    library::{list_with_aqueduct, list_with_llvm},
};
use serde_json::{Value, json};

fn sample(name: &str) -> Vec<u8> {
    fs::read(repository("tests/fixtures/code-objects").join(name)).unwrap()
}

/// A folder whose file `code` holds `bytes`.
fn holding(bytes: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("code", bytes);
    scratch
}

fn code_objects(scratch: &Scratch, options: &str) -> Vec<Value> {
    let text = scratch.aqueduct(&format!("inspect code --json {options}")).succeeds();
    serde_json::from_value(serde_json::from_str::<Value>(&text).unwrap()["code_objects"].take())
        .unwrap()
}

/// `bytes` with every `old` replaced by `new`, which is as long.
fn renamed(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(old.as_bytes()) {
            bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
        }
    }
    bytes
}

#[test]
fn json_has_the_facts_of_readelf() {
    let [object] = code_objects(&holding(sample("v5.hsaco")), "").try_into().unwrap();
    assert_eq!((&object["target"], &object["version"]), (&json!("gfx1100"), &json!(5)));
    let sizes =
        ["name", "kernarg_size", "group_segment_size", "private_segment_size", "wavefront_size"];
    let kernel = |at: usize| json!(sizes.map(|field| &object["kernels"][at][field]));
    assert_eq!(
        (kernel(0), kernel(1)),
        (json!(["fill", 12, 0, 0, 32]), json!(["reverse", 8, 256, 0, 32]))
    );
    let value = json!({"kind": "by_value", "offset": 8, "size": 4, "type_name": "uint"});
    assert_eq!(object["kernels"][0]["args"][1], value);

    let [object] = code_objects(&holding(sample("globals.hsaco")), "").try_into().unwrap();
    let zeroed = json!({"name": "zeroed", "address": 15056, "size": 16384, "writable": true});
    assert!(object["variables"].as_array().unwrap().contains(&zeroed));
}

#[test]
fn text_tells_what_is_there_and_what_is_missing() {
    for (file, words) in [
        ("v5.hsaco", "kernel reverse\n    wave32, workgroup 64x1x1; bytes: arguments 8, LDS 256"),
        ("undefined_variable.hsaco", "needs provided_by_host"),
        ("gc_sections_kd_dropped.hsaco", "unusable kernel answer: --gc-sections"),
        ("init_fini.hsaco", "constructor amdgcn.device.init"),
    ] {
        let text = holding(sample(file)).aqueduct("inspect code").succeeds();
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_pipe_gives_the_same_listing_as_a_file() {
    let scratch = holding(sample("libkernels.a"));
    let mut command = scratch.aqueduct("inspect /dev/stdin");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&sample("libkernels.a")).unwrap();
    let piped = child.wait_with_output().unwrap().succeeds();
    assert_eq!(piped, scratch.aqueduct("inspect code").succeeds());
}

#[test]
fn bad_input_gets_one_message() {
    holding("").aqueduct("inspect code --json").fails(&["code", "not a code object"]);
    holding(&sample("v5.hsaco")[..2000]).aqueduct("inspect code --json").fails(&["truncated"]);
    holding(sample("archive_plain.hsaco")).aqueduct("inspect code").fails(&["--whole-archive"]);
    holding(sample("v5.hsaco"))
        .aqueduct("inspect code --target gfx90a")
        .fails(&["gfx1100", "gfx90a"]);
    holding(sample("v5.hsaco")).aqueduct("inspect code --extract code").fails(&["cannot create"]);
    Scratch::default().aqueduct("inspect absent").fails(&["cannot read absent"]);
    Scratch::default().aqueduct("inspect .").fails(&["cannot read ."]);
}

#[test]
fn extraction_saves_the_very_bytes_under_names_of_its_own() {
    let library =
        renamed(sample("host_fatbin.elf"), "hipv4-amdgcn-amd-amdhsa", "../..-amdgcn-/../../abc");
    let scratch = holding(&library);
    let objects = code_objects(&scratch, "--extract out/deep");
    let names = ["0-gfx1100", "1-gfx90a_xnack+", "2-gfx1100", "3-gfx90a_xnack+"];
    assert_eq!(objects.len(), names.len());
    for (object, name) in objects.iter().zip(names) {
        let saved = scratch.read(format!("out/deep/{name}.hsaco"));
        assert!(library[object["offset"].as_u64().unwrap() as usize..].starts_with(&saved));
        assert_eq!(saved.len(), if name.contains("gfx1100") { 3488 } else { 4064 });
    }
    assert_eq!(scratch.files(), ["code", "out"]);
    assert_eq!(fs::read_dir(scratch.path("out")).unwrap().count(), 1);
    assert_eq!(code_objects(&scratch, "--target gfx1100").len(), 2);
}

#[test]
fn names_reach_the_terminal_escaped() {
    let hostile = "\u{1b}\u{9b}\u{202e}";
    let scratch = holding(renamed(sample("bundle_plain.hipfb"), "answer", hostile));
    let is_plain = |text: &str| text.chars().all(|c| matches!(c, ' '..='~' | '\n' | '\t'));
    for options in ["", "--json", "--disassemble"] {
        let text = scratch.aqueduct(&format!("inspect code {options}")).succeeds();
        assert!(is_plain(&text) && text.contains("202e"), "{text:?}");
    }
    assert_eq!(code_objects(&scratch, "")[0]["kernels"][0]["name"], hostile);
    let mut launch = scratch.aqueduct("launch code other --grid 1 --workgroup 1");
    launch.fails(&[r"`\u{1b}\u{9b}\u{202e}`"]);
}

#[test]
fn loads_are_dumped_on_request_and_nothing_is_overwritten() {
    let scratch = holding(sample("bundle_plain.hipfb"));
    let launch = |options: &str| {
        let mut command = scratch.aqueduct("launch code answer --grid 1 --workgroup 1 out:y:u32:1");
        command.env("LOADER_OPTIONS_APPEND", options).output().unwrap()
    };
    launch("-dump-all").succeeds();
    launch("-dump-isa").succeeds();
    launch("-dump-code -dump-dir=new").succeeds();
    launch("-dump-dir new -dump-exec").succeeds();
    let dumps = ["amdcode000.hsaco", "amdcode000.isa", "amdcode001.isa", "amdexec000.exec"];
    assert_eq!(scratch.files(), [&dumps[..], &["code", "new", "y"]].concat());
    assert_eq!(scratch.read("new/amdcode000.hsaco"), sample("bundle_plain.hipfb")[4096..][..3488]);
    let text = |name| String::from_utf8(scratch.read(name)).unwrap();
    assert!(
        text("amdcode001.isa").contains("<answer>:") && text("amdcode001.isa").contains("s_endpgm")
    );
    assert!(text("new/amdexec000.exec").contains("kernel answer"));

    launch("-dump-cod").fails(&["LOADER_OPTIONS_APPEND", "`-dump-cod`", "-dump-code"]);
    launch("-dump-code -dump-dir=code").fails(&["cannot dump to ./code"]);
}

#[test]
fn the_command_carries_its_build_id() {
    let version = Scratch::default().aqueduct("--version").succeeds();
    let stamp = version.lines().find(|line| line.starts_with("AQUEDUCT BUILD ID: ")).unwrap();
    let program = fs::read(binary()).unwrap();
    let strings = program.split(|&byte| byte < b' ').map(String::from_utf8_lossy);
    let stamps: BTreeSet<_> = strings.filter(|text| text.contains("AQUEDUCT BUILD ID")).collect();
    assert_eq!(stamps, [stamp.into()].into());
}

#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn disassembly_is_that_of_objdump_or_a_command_that_gives_it() {
    // An instruction's text and words, without the padding between functions.
    let instructions = |listing: String| -> Vec<String> {
        let lines = listing.lines().filter(|line| line.starts_with('\t'));
        let lines = lines.filter(|line| !line.contains("s_code_end") && !line.contains("s_nop"));
        lines.map(|line| line.split(" <").next().unwrap().replace(' ', "")).collect()
    };
    for file in ["v5.hsaco", "globals.hsaco", "init_fini.hsaco", "lines.hsaco"] {
        let scratch = holding(sample(file));
        let ours = instructions(scratch.aqueduct("inspect code --disassemble").succeeds());
        assert!(ours.len() > 10);
        assert_eq!(
            ours,
            instructions(scratch.program("llvm-objdump-19").args(["-d", "code"]).succeeds())
        );
    }

    let scratch = holding(sample("target_gfx90a.hsaco"));
    let text =
        scratch.aqueduct("inspect code --disassemble").arg("--extract=-it's $HOME").succeeds();
    let command = text.split_once("run: llvm-objdump").unwrap().1;
    let listing =
        scratch.program("sh").args(["-c", &format!("llvm-objdump-19{command}")]).succeeds();
    assert!(listing.contains("s_endpgm"));
}

#[test]
#[ignore = "needs LLVM 19 and Debian's librocrand1; run tests/tool-suite"]
fn a_real_library_has_the_kernels_that_llvm_finds() {
    let library = repository("target/tools/libraries/librocrand1");
    let ((ours, _), theirs) = (list_with_aqueduct(&library), list_with_llvm(&library));
    assert!(theirs.kernels.values().sum::<usize>() > 100);
    assert_eq!(ours.kernels, theirs.kernels);
}
