//! Our symbols, numbers and answers, beside ROCR's and AMD's headers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use aqueduct_tests::command::{Expect, Scratch, repository};
use aqueduct_tests::hsa::{On, build_hsa, build_kernels, exec, library, source, tool};
use hsa_runtime64::abi::{CONSTANTS, LAYOUTS, Status};

const DRIVER: &str = "gfx1100,icache=lax";

fn symbols(library: &Path) -> BTreeSet<String> {
    let list = Command::new("nm").args(["-Dj", "--defined-only"]).arg(library).succeeds();
    list.lines().filter(|name| *name != "ROCR_1").map(str::to_owned).collect()
}

#[test]
#[ignore = "needs ROCR; run tests/tool-suite"]
fn every_symbol_of_rocr_exists_at_its_version() {
    let (theirs, ours) = (symbols(&tool("rocr/lib/libhsa-runtime64.so.1")), symbols(&library()));
    assert_eq!((theirs.len(), Vec::from_iter(theirs.difference(&ours))), (255, vec![]));
    let dynamic = Command::new("readelf").arg("-d").arg(library()).succeeds();
    assert!(
        dynamic.contains("[libhsa-runtime64.so.1]") && dynamic.contains("NODELETE"),
        "{dynamic}"
    );
}

#[test]
#[ignore = "needs AMD's headers; run tests/tool-suite"]
fn constants_and_layouts_are_those_of_the_headers() {
    use aqueduct_linux::abi::{AmdQueue, AmdSignal};
    use std::mem::offset_of;
    let shared = [
        ("offsetof(amd_queue_t, write_dispatch_id)", offset_of!(AmdQueue, write_index)),
        ("offsetof(amd_queue_t, read_dispatch_id)", offset_of!(AmdQueue, read_index)),
        ("offsetof(hsa_queue_t, doorbell_signal)", offset_of!(AmdQueue, doorbell_signal)),
        ("offsetof(amd_signal_t, value)", offset_of!(AmdSignal, value)),
        ("offsetof(amd_signal_t, start_ts)", offset_of!(AmdSignal, start_tick)),
        ("offsetof(amd_signal_t, queue_ptr)", offset_of!(AmdSignal, queue)),
    ];
    // ROCR named that status after 6.3.3.
    let numbers = CONSTANTS.iter().chain(Status::ALL).filter(|it| !it.0.ends_with("NOT_SUPPORTED"));
    let facts = numbers.map(|&(name, value)| (name, value as usize));
    let includes = ["hsa_ext_amd", "hsa_ven_amd_loader", "amd_hsa_queue", "amd_hsa_signal"];
    let text: String = (includes.iter().map(|name| format!("#include <hsa/{name}.h>\n")))
        .chain(
            facts
                .chain(LAYOUTS.iter().copied())
                .chain(shared)
                .map(|(name, value)| format!("_Static_assert({name} == {value}, \"{name}\");\n")),
        )
        .collect();
    let scratch = Scratch::default();
    scratch.write("facts.c", text);
    scratch.program("cc").args(["-c", "facts.c", "-I"]).arg(tool("rocr/include")).succeeds();
}

#[test]
#[ignore = "needs cbindgen, pkg-config and compilers; run tests/tool-suite"]
fn the_header_is_current_and_portable() {
    tool("");
    let header = fs::read_to_string(repository("ffi/include/aqueduct.h")).unwrap();
    assert_eq!(header, Command::new(repository("ffi/generate-header")).succeeds());
    assert!(!header.contains("__attribute__") && !header.contains("inline"));

    let scratch = Scratch::default();
    for (from, to) in [
        (repository("ffi/include/aqueduct.h"), "include/aqueduct.h"),
        (repository("ffi/aqueduct.pc"), "lib/pkgconfig/aqueduct.pc"),
        (library(), "lib/aqueduct/libhsa-runtime64.so"),
        (library(), "lib/aqueduct/libhsa-runtime64.so.1"),
    ] {
        fs::create_dir_all(scratch.path(to).parent().unwrap()).unwrap();
        fs::copy(from, scratch.path(to)).unwrap();
    }
    let ask = |what: &[&str]| {
        let mut command = scratch.program("pkg-config");
        command
            .env("PKG_CONFIG_PATH", scratch.path("lib/pkgconfig"))
            .args(what)
            .arg("aqueduct")
            .succeeds()
    };
    assert_eq!(ask(&["--modversion"]).trim(), env!("CARGO_PKG_VERSION"));
    let flags = ask(&["--cflags", "--libs"]);

    let call =
        "#include <aqueduct.h>\nuint32_t call(void) { return aqueduct_convert_ticks(0, 0, 0); }\n";
    let main = "#include <aqueduct.h>\nuint32_t call(void);\nint main(void) { return call() != 0x100b; }\n";
    scratch.write("call.c", call);
    scratch.write("main.c", main);
    for compiler in ["gcc", "clang-19"] {
        for (language, standard) in [("c", "-std=c99"), ("c", "-std=c11"), ("c++", "-std=c++17")] {
            let mut cc = scratch.program(compiler);
            cc.args(["-O0", "-pedantic", "-Wall", "-Wextra", "-Werror", standard, "-x", language]);
            cc.args(["call.c", "main.c", "-o", "both"]).args(flags.split_whitespace()).succeeds();
            scratch.program(scratch.path("both")).succeeds();
        }
    }
}

/// Whether `label` is `pattern`, in which one `*` stands for anything.
fn matches(pattern: &str, label: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    }
}

#[test]
#[ignore = "needs ROCR; run tests/tool-suite"]
fn each_difference_from_rocr_has_its_reason() {
    let scratch = Scratch::default();
    build_hsa(&source("differential.c"), &scratch.path("differential"));
    ["gfx1100", "gfx1030"].into_iter().for_each(|target| build_kernels(&scratch, target));
    let arguments = ["./differential", "gfx1100", "gfx1030"];
    let mut rocr = scratch.program(repository("tests/with-kfd-model"));
    let theirs = rocr.env("KFD_MODEL", DRIVER).args(arguments).succeeds();
    let ours = exec(&scratch, On::Model(DRIVER)).args(arguments).succeeds();
    assert_eq!(theirs.lines().count(), ours.lines().count());
    assert!(ours.lines().count() > 900);

    let list = include_str!("differences.txt").lines();
    let patterns = list.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut uses: BTreeMap<&str, u32> = patterns.map(|pattern| (pattern, 0)).collect();
    let mut unexplained = String::new();
    for (theirs, ours) in theirs.lines().zip(ours.lines()).filter(|(theirs, ours)| theirs != ours) {
        let label = theirs.rsplit_once(": ").unwrap().0;
        match uses.iter_mut().find(|(pattern, _)| matches(pattern, label)) {
            Some((_, count)) => *count += 1,
            None => unexplained += &format!("ROCR {theirs}\nours {ours}\n"),
        }
    }
    assert!(unexplained.is_empty(), "{unexplained}");
    uses.retain(|_, count| *count == 0);
    assert!(uses.is_empty(), "these no longer differ: {uses:?}");
}
