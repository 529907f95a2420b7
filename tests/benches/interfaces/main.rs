//! Every feature through every interface: at three sizes, on one thread and on several.
//!
//!     cargo bench --bench interfaces [-- NAME...]
//!
//! A name chooses the rows whose `job/size` holds it, such as `copy`, `small` or `launch/tenfold`.
//! Each interface has the same jobs under the same names, so this file only compares them.

mod c;
mod command_line;
mod jobs;
mod native;
mod wasm;

use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aqueduct_yardstick::measure::{show, wanted};
use jobs::{JOBS, Task};

/// How long a job is repeated, after one run that is not timed.
const PERIOD: Duration = Duration::from_millis(100);

/// More than a small machine has cores, which shows what a lock costs when its holder is preempted.
const SEVERAL: usize = 4;

/// When one thread's runs began and ended, in nanoseconds of the wall clock, and their number.
struct Lap {
    start: u128,
    end: u128,
    runs: u128,
}

impl Lap {
    fn time(mut run: impl FnMut()) -> Self {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos();
        run();
        let start = now();
        let mut lap = Self { start, end: start, runs: 0 };
        // The batches grow, so that reading the clock does not count.
        while lap.end - start < PERIOD.as_nanos() {
            let batch = lap.runs / 4 + 1;
            (0..batch).for_each(|_| run());
            (lap.end, lap.runs) = (now(), lap.runs + batch);
        }
        lap
    }

    /// Reads what the C program and the guest print.
    fn parse(line: &str) -> Self {
        let numbers = Vec::from_iter(line.split_whitespace().map(|word| word.parse().unwrap()));
        Self { start: numbers[0], end: numbers[1], runs: numbers[2] }
    }

    /// The laps of `threads` threads, unless the interface lacks the job.
    fn of_each(threads: usize, lap: impl Fn() -> Option<Self> + Sync) -> Option<Vec<Self>> {
        thread::scope(|scope| {
            let all = Vec::from_iter((0..threads).map(|_| scope.spawn(&lap)));
            all.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }
}

/// The time that passed for each item that any thread finished.
fn seconds_each(laps: &[Lap], items: usize) -> f64 {
    let start = laps.iter().map(|lap| lap.start).min().unwrap();
    let end = laps.iter().map(|lap| lap.end).max().unwrap();
    let runs: u128 = laps.iter().map(|lap| lap.runs).sum();
    (end - start) as f64 / 1e9 / runs as f64 / items as f64
}

fn main() {
    let interfaces = [native::laps, c::laps, wasm::laps, command_line::laps];
    println!("Each cell is the time for one item, on one thread / on {SEVERAL} together.\n");
    println!("| Job | Items | Rust | C | Guest | Command |\n|---|--:|--:|--:|--:|--:|");
    for job in JOBS {
        let mut title = job.title;
        for (&size, label) in job.sizes.iter().zip(["small", "large", "tenfold"]) {
            if !wanted(&format!("{}/{label}", job.name)) {
                continue;
            }
            let cells = interfaces.map(|laps| {
                let laps = |threads| laps(Task { job: job.name, size }, threads);
                let times = [1, SEVERAL].into_iter().map_while(laps);
                Vec::from_iter(times.map(|laps| show(seconds_each(&laps, size)))).join(" / ")
            });
            println!("| {} | {size} | {} |", std::mem::take(&mut title), cells.join(" | "));
        }
    }
}
