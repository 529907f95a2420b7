//! What is timed.

use std::path::PathBuf;

use aqueduct_tests::kernels;

pub struct Job {
    pub name: &'static str,
    pub title: &'static str,
    /// The items in one run: few, many, and ten times as many.
    pub sizes: &'static [usize],
}

const KERNELS: &[usize] = &[3, 700, 7000];
const KILOBYTES: &[usize] = &[3, 12_000, 120_000];
const LAUNCHES: &[usize] = &[1, 3000, 30_000];
const OBJECTS: &[usize] = &[7, 3000, 30_000];
const WAITS: &[usize] = &[3, 300, 3000];

const fn job(name: &'static str, title: &'static str, sizes: &'static [usize]) -> Job {
    Job { name, title, sizes }
}

pub const JOBS: &[Job] = &[
    job("start", "Start, load, launch once and end", &[1]),
    job("load", "Load and drop code, by the kernel", KERNELS),
    job("find", "Find each kernel by name; `inspect`", KERNELS),
    job("buffers", "Make buffers of 1 to 9 kB, then drop them", OBJECTS),
    job("pointers", "Look up a pointer in each buffer", OBJECTS),
    job("lock", "Lock host ranges, look each up, unlock them", WAITS),
    job("upload", "Make a buffer with data and drop it, by the kB", KILOBYTES),
    job("write", "Write a buffer, by the kB", KILOBYTES),
    job("read", "Read a buffer, by the kB", KILOBYTES),
    job("copy", "Copy on the GPU and wait, by the kB", KILOBYTES),
    job("fill", "Fill on the GPU and wait, by the kB", KILOBYTES),
    job("kernel", "Run a streaming kernel, by 1,000 work-items", &[1, 3000, 30_000]),
    job("launch", "Launch tiny kernels, then wait", LAUNCHES),
    job("shared", "The same, with one queue for all threads", LAUNCHES),
    job("batch", "The same, as one batch", LAUNCHES),
    job("replay", "The same, as a recorded sequence", LAUNCHES),
    job("trace", "The same, under a trace", LAUNCHES),
    job("timed", "Launch, wait and read the times", &[1]),
    job("queues", "Make queues, then drop them", &[1, 6, 60]),
    job("signals", "Make signals, then drop them", OBJECTS),
    job("any", "Wait for any signal, with the last one ready", WAITS),
    job("chain", "Pass signals back and forth between two queues", WAITS),
    job("callbacks", "Set callbacks on signals, then fire them", WAITS),
    job("ticks", "Convert ticks", &[7, 5000, 50_000]),
];

/// A job at one of its sizes.
#[derive(Clone, Copy)]
pub struct Task {
    pub job: &'static str,
    pub size: usize,
    /// Runs before this time of the wall clock are not timed, and neither is the first.
    pub warm_until: u128,
}

impl Task {
    /// The file of the kernels `k0`, `k1` and so on.
    pub fn code(self) -> PathBuf {
        kernels::linked(if matches!(self.job, "load" | "find") { self.size } else { 1 })
    }

    /// The size of a queue's ring, in which a batch must fit.
    pub fn slots(self) -> u32 {
        let batch = if matches!(self.job, "batch" | "replay") { self.size } else { 0 };
        batch.next_power_of_two().max(1024) as u32
    }
}
