//! What the benchmarks share: choosing rows, pinning to cores, and timing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::{Job, Runner};

/// How long each figure is measured for, and the fewest runs that it rests on.
const PERIOD: Duration = Duration::from_millis(200);
const RUNS: usize = 3;

/// Whether the command line asks for this row: it gives no name, or one that `row` contains.
pub fn wanted(row: &str) -> bool {
    let names: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    names.is_empty() || names.iter().any(|name| row.contains(name))
}

/// Calls `work` on the first `count` cores. The threads that it starts stay on them for good.
pub fn on_cores<T>(count: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let this_thread = Pid::from_raw(0);
    let (all, mut some) = (sched_getaffinity(this_thread)?, CpuSet::new());
    let cores: Vec<_> = (0..CpuSet::count()).filter(|core| all.is_set(*core) == Ok(true)).collect();
    ensure!(cores.len() >= count, "this needs {count} cores, and has {}", cores.len());
    cores[..count].iter().try_for_each(|core| some.set(*core))?;
    sched_setaffinity(this_thread, &some)?;
    let outcome = work();
    sched_setaffinity(this_thread, &all)?;
    outcome
}

/// The shortest wall-clock time of `work`, in seconds.
pub fn fastest(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut best, mut runs) = (Instant::now(), Duration::MAX, 0);
    while runs < RUNS || start.elapsed() < PERIOD {
        let before = Instant::now();
        work()?;
        (best, runs) = (best.min(before.elapsed()), runs + 1);
    }
    Ok(best.as_secs_f64())
}

/// Checks a fresh runner's result against `want`, then returns its [`fastest`] time.
pub fn checked_time(job: &Job, want: &[u32], mut runner: impl Runner) -> Result<f64> {
    job.check(&runner.result()?, want)?;
    fastest(|| runner.run())
}

/// A time in seconds, as a table shows it.
pub fn show(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= *unit).unwrap_or((1e-9, "ns"));
    let number = seconds / unit;
    format!("{number:.0$} {name}", usize::from(number < 10.0))
}
