//! The jobs through the `aqueduct` command. Each run is a process, and includes its start and its
//! files, so only jobs that a command line can ask for are here.

use std::process::Stdio;

use aqueduct_tests::command::{Expect, Scratch, npy, repository};
use aqueduct_tests::kernels::WORKGROUP;

use crate::{Lap, Task, wasm};

pub fn laps(task: Task, threads: usize) -> Option<Vec<Lap>> {
    let (code, size) = (task.code(), task.size);
    let launch = |items: usize, buffer: &str| {
        format!("launch code k0 --grid {items} --workgroup {WORKGROUP} {buffer} u32:{items}")
    };
    let (words, input_bytes) = match task.job {
        "start" => ("run guest --code kernels=code -- start 1 0 0".into(), 0),
        "load" => (launch(1, "in:x.npy"), 4),
        "find" => ("inspect code".into(), 0),
        "upload" => (launch(1, "in:x.npy"), size * 1000),
        "read" => (launch(1, &format!("out:y.npy:u32:{}", size * 250)), 0),
        "kernel" => (launch(size * 1000, "inout:x.npy:y.npy"), size * 4000),
        "trace" if size == 1 => (launch(1, "in:x.npy") + " --trace trace.json", 4),
        _ => return None,
    };
    let input = npy(1, "<u4", false, &format!("({},)", input_bytes / 4), &vec![1; input_bytes]);
    Lap::of_each(threads, || {
        let scratch = Scratch::default();
        std::os::unix::fs::symlink(&code, scratch.path("code")).unwrap();
        std::os::unix::fs::symlink(repository(wasm::COMPONENT), scratch.path("guest")).unwrap();
        scratch.write("x.npy", &input);
        Some(Lap::time(task, || drop(scratch.aqueduct(&words).stdout(Stdio::null()).succeeds())))
    })
}
