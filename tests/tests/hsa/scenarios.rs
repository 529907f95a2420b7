//! The scenarios of `programs/behaviour.c`, which checks its own results.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use aqueduct_tests::command::{Expect, Scratch};
use aqueduct_tests::hsa::{BOTH, On, build_hsa, build_kernels, exec, source};

struct Program(Scratch);

impl Program {
    fn new() -> Self {
        let scratch = Scratch::default();
        build_hsa(&source("behaviour.c"), &scratch.path("behaviour"));
        build_kernels(&scratch, "gfx1100");
        Self(scratch)
    }

    fn run(&self, on: On, scenario: &str) -> Command {
        let mut command = exec(&self.0, on);
        command.args(["./behaviour", "gfx1100", scenario]);
        command
    }
}

#[test]
#[ignore = "needs AMD's headers; run tests/tool-suite"]
fn the_runtime_behaves_as_hsa_says() {
    let program = Program::new();
    let everywhere = ["stale_handles", "waits", "handlers", "copies", "locks", "clocks", "forks"];
    for on in BOTH.into_iter().chain([On::Model("gfx1100,bar=small,atomics=off,events=2")]) {
        for scenario in everywhere {
            program.run(on, scenario).succeeds();
        }
    }
    for on in BOTH {
        program.run(on, "ring_in_device_memory").succeeds();
        program.run(on, "virtual_memory").succeeds();
    }

    for settings in ["gfx1100,gpus=2", "gfx1100,gpus=2,bar=small"] {
        program.run(On::Model(settings), "peers").succeeds();
    }
}

#[test]
#[ignore = "needs AMD's headers; run tests/tool-suite"]
fn a_fault_reaches_a_handler_or_ends_the_process() {
    let program = Program::new();
    for on in BOTH {
        program.run(on, "fault_to_handler").succeeds();
        program.run(on, "fault_to_queue").succeeds();
        let output = program.run(on, "fault_to_nobody").output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{message}");
        assert!(message.contains("GPU memory fault") && message.contains("0x7654000"), "{message}");
    }
}

#[test]
#[ignore = "needs AMD's headers; run tests/tool-suite"]
fn the_environment_chooses_the_gpus() {
    let program = Program::new();
    let list = |name: &str, value: &str| {
        program.run(On::Model("gfx1100,gpus=3"), "list").env(name, value).succeeds()
    };
    let all = list("AQUEDUCT_DEVICE", "auto");
    let gpus: Vec<&str> = all.split_inclusive('\n').collect();
    assert_eq!(gpus.len(), 3);
    assert_eq!(list("AQUEDUCT_DEVICE", "1"), gpus[1]);
    assert_eq!(list("AQUEDUCT_DEVICE", "soft"), "gfx1100 1 GPU-XX\n");
    assert_eq!(list("ROCR_VISIBLE_DEVICES", "2, 0,2,1"), [gpus[2], gpus[0]].concat());
    assert_eq!(list("ROCR_VISIBLE_DEVICES", gpus[1].split(' ').nth(2).unwrap()), gpus[1]);
    assert_eq!(list("ROCR_VISIBLE_DEVICES", ""), "");
    assert_eq!(list("HSA_OVERRIDE_GFX_VERSION", "11.0.2"), all.replace("gfx1100", "gfx1102"));

    let posing = |version| {
        let mut command = program.run(On::Model("gfx1151"), "dispatch");
        command.env("HSA_OVERRIDE_GFX_VERSION", version).output().unwrap()
    };
    posing("11.0.0").succeeds();
    for (version, cause) in [("", "0x100d"), ("10.3.0", "generation"), ("11", "such as 10.3.0")] {
        let message = String::from_utf8(posing(version).stderr).unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs AMD's headers; run tests/tool-suite"]
fn the_software_gpu_is_announced_unless_it_was_asked_for() {
    let program = Program::new();
    let notes = |device| {
        // Opening /dev/kfd fails with ENOENT, whatever this machine has.
        let mut command = program.run(On::Model("open_errno=2"), "dispatch");
        let output = command.env("AQUEDUCT_DEVICE", device).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let note = notes("auto");
    assert!(note.contains("software GPU") && note.lines().count() == 1, "{note}");
    assert_eq!(notes("soft"), "");
}
