//! AMD's own runtime, unmodified, as the model's witness.

use std::process::{Command, Output};

use serde_json::Value;

/// Runs the job, and returns how it ended and the model's log.
fn run(target: &str, settings: &str) -> (Output, Vec<Value>) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let library = std::env::current_exe().unwrap().with_file_name("libkfd_model.so");
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rocr/run"))
        .arg(target)
        .env("KFD_MODEL", settings)
        .env("KFD_MODEL_LOG", log.path())
        .env("KFD_MODEL_LIBRARY", library)
        .output()
        .unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    (output, log.lines().map(|line| line.parse().unwrap()).collect())
}

fn is_complaint(entry: &&Value) -> bool {
    !entry["fault"].is_null() || entry["errno"].as_i64().is_some_and(|errno| errno != 0)
}

/// Checks that the job's results are right, and that the model found nothing to complain of.
fn witness(target: &str, settings: &str) -> Vec<Value> {
    let (output, log) = run(target, settings);
    assert_eq!(log.iter().find(is_complaint), None, "{target} {settings}");
    assert_eq!(output.stdout, b"the job's results are right\n", "{target} {settings}: {output:?}");
    assert!(output.status.success());
    log
}

#[test]
#[ignore = "needs ROCR, LLVM 19 and a C compiler; run tests/tool-suite"]
fn rocr_does_a_whole_job_on_each_card() {
    for target in ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200", "gfx1201"] {
        let log = witness(target, "");
        let seen = |what: &'static str| log.iter().filter(move |entry| entry["seen"] == what);
        let has_scratch = |state: &Value| state["words"][0x8c / 4] != 0;
        assert!(seen("amd_queue").any(has_scratch), "{target} got no scratch");
        assert!(seen("pm4").count() > 0 && seen("sdma").count() > 0);
    }
}

#[test]
#[ignore = "needs ROCR, LLVM 19 and a C compiler; run tests/tool-suite"]
fn rocr_does_it_on_unusual_machines_too() {
    for settings in ["gpus=8", "bar=small", "abi=1.14", "atomics=off", "clock_khz=25000"] {
        witness("gfx1100", settings);
    }
    witness("gfx942", "gpus=8");
}

/// ROCR 6.3.3 takes gfx1151's register file for 256 KiB, and Linux 6.12.122 for 384.
#[test]
#[ignore = "needs ROCR, LLVM 19 and a C compiler; run tests/tool-suite"]
fn rocr_is_refused_its_too_small_save_area_on_gfx1151() {
    let (output, log) = run("gfx1151", "");
    assert!(!output.status.success());
    assert_eq!(log.iter().find(is_complaint).unwrap()["reason"], "the save area is too small");
}
