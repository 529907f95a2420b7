//! AMD's own runtime, unmodified, as the model's witness.

use std::process::Command;

/// Runs the job, and checks that the model refused none of its calls and saw no fault.
fn witness(target: &str, settings: &str) -> Vec<serde_json::Value> {
    let log = format!("{}/rocr-{target}-{settings}.jsonl", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&log, "").unwrap();
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rocr/run"))
        .arg(target)
        .env("KFD_MODEL", settings)
        .env("KFD_MODEL_LOG", &log)
        .env(
            "KFD_MODEL_LIBRARY",
            std::env::current_exe().unwrap().with_file_name("libkfd_model.so"),
        )
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{target} {settings}: {errors}; see {log}");
    assert_eq!(output.stdout, b"the job's results are right\n");

    let log = std::fs::read_to_string(log).unwrap();
    let entries: Vec<serde_json::Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    for entry in &entries {
        assert!(entry["fault"].is_null() && entry["errno"].as_i64().unwrap_or(0) == 0, "{entry}");
    }
    entries
}

#[test]
#[ignore = "needs ROCR, LLVM 19 and a C compiler; run tests/tool-suite"]
fn rocr_does_a_whole_job_on_every_card_that_it_knows() {
    for target in
        ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"]
    {
        let log = witness(target, "");
        let seen = |what: &'static str| log.iter().filter(move |entry| entry["seen"] == what);
        let has_scratch = |state: &serde_json::Value| state["words"][0x8c / 4] != 0;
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
