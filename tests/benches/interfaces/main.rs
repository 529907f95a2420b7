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

/// How long a job is repeated, after its warm-up.
const PERIOD: Duration = Duration::from_millis(100);

/// More than a small machine has cores, which shows what a lock costs when its holder is preempted.
const SEVERAL: usize = 4;

/// When one thread's runs began and ended, in nanoseconds of the wall clock, and their number.
struct Lap {
    start: u128,
    end: u128,
    runs: u128,
}

fn now() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos()
}

impl Lap {
    fn time(task: Task, mut run: impl FnMut()) -> Self {
        run();
        while now() < task.warm_until {
            run();
        }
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

/// The time that passed for each item that any thread finished: with one thread, and with several.
fn cell(interface: fn(Task, usize) -> Option<Vec<Lap>>, mut task: Task) -> String {
    let mut setup_ns = 0;
    let times = [1, SEVERAL].into_iter().map_while(|threads| {
        // Guests and processes share no barrier, so all start at a time by which all are ready.
        let began = now();
        task.warm_until = began + setup_ns * threads as u128;
        let laps = interface(task, threads)?;
        let start = laps.iter().map(|lap| lap.start).min()?;
        let end = laps.iter().map(|lap| lap.end).max()?;
        let items = laps.iter().map(|lap| lap.runs).sum::<u128>() * task.size as u128;
        setup_ns = start - began;
        Some(show((end - start) as f64 / 1e9 / items as f64))
    });
    Vec::from_iter(times).join(" / ")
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
            let task = Task { job: job.name, size, warm_until: 0 };
            // The first use builds the code, which is no part of a thread's set-up.
            task.code();
            let cells = interfaces.map(|interface| cell(interface, task));
            println!("| {} | {size} | {} |", std::mem::take(&mut title), cells.join(" | "));
        }
    }
}
