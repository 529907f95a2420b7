//! The jobs through the HSA library, which `stopwatch.c` does. All threads share one runtime.

use std::sync::LazyLock;

use aqueduct_tests::command::{Expect, Scratch, repository};
use aqueduct_tests::hsa::{On, build_hsa, exec};

use crate::{Lap, PERIOD, Task};

pub fn laps(task: Task, threads: usize) -> Option<Vec<Lap>> {
    let scratch = Scratch::default();
    let mut command = exec(&scratch, On::Soft);
    command.args((task.job == "trace").then_some("--trace=trace.json"));
    command.arg("--").arg(&*PROGRAM).arg(task.code()).arg(task.job);
    let numbers = [
        task.size as u128,
        task.slots().into(),
        threads as u128,
        task.warm_until,
        PERIOD.as_nanos(),
    ];
    let printed = command.args(numbers.map(|number| number.to_string())).succeeds();
    (!printed.is_empty()).then(|| printed.lines().map(Lap::parse).collect())
}

static PROGRAM: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
    let program = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("stopwatch");
    build_hsa(&repository("tests/benches/interfaces/stopwatch.c"), &program);
    program
});
