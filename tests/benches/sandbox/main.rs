//! What the sandbox costs, beside the native API and the floor that wasmtime sets.
//!
//!     cargo bench --bench sandbox [-- PART...]    parts: launch replay copy start deadline cache

mod empty_host;

use std::{
    hint::black_box,
    process::Command,
    time::{Duration, Instant},
};

use aqueduct_linux::{ContextOptions, Device, Grid, Ordering, Queue, QueueOptions, Trust};
use aqueduct_tests::{
    command::{Expect, Scratch, guest_tools, repository},
    puppet::{CODE, Puppet},
};
use aqueduct_wasm::{Error, Quotas};
use aqueduct_yardstick::measure::{show, wanted};

const ROUNDS: usize = 41;
const SLOTS: u32 = 2048;
const LAUNCHES: usize = 1000;

fn main() {
    let parts: [(&str, fn()); 6] = [
        ("launch", launch),
        ("replay", replay),
        ("copy", copy),
        ("start", start),
        ("deadline", deadline),
        ("cache", cache),
    ];
    println!("| Work | In a guest | Beside | Time | Ratio |\n|---|--:|---|--:|--:|");
    parts.into_iter().filter(|(name, _)| wanted(name)).for_each(|(_, part)| part());
}

fn row(work: &str, ns: f64, peer: &str, peer_ns: f64) {
    let [time, peer_time] = [ns, peer_ns].map(|ns| show(ns / 1e9));
    println!("| {work} | {time} | {peer} | {peer_time} | {:.3} |", ns / peer_ns);
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The medians of measurements that take turns, so that a slow spell of the machine hits all.
fn in_turns<const N: usize>(measurements: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let turns = Vec::from_iter((0..7).map(|_| measurements.map(|measure| measure())));
    std::array::from_fn(|index| median(turns.iter().map(|turn| turn[index])))
}

fn time_ns(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

fn median_of_lines(printed: &str) -> f64 {
    median(printed.lines().map(|line| line.parse().unwrap()))
}

fn in_guest(job: &str, size: usize) -> f64 {
    let (puppet, quotas) =
        (Puppet::shared(), Quotas { packets_in_flight: SLOTS, ..Quotas::default() });
    let act = puppet.act(&format!("bench {job} {size}"), puppet.grants().quotas(quotas));
    assert_eq!(act.status(), Some(0), "{act:?}");
    median_of_lines(&act.stdout)
}

fn native_device() -> Device {
    let (puppet, options) =
        (Puppet::shared(), ContextOptions { trust: Trust::Untrusted, ..Default::default() });
    puppet.host.machine().context(options).unwrap().device(puppet.device).unwrap()
}

/// Times `calls` as the guest does, while a barrier holds the GPU back.
fn enqueue_ns(gpu: &Device, calls: impl Fn(&Queue)) -> f64 {
    let queue = gpu.queue_with(QueueOptions { slots: SLOTS, ..Default::default() }).unwrap();
    let gate = gpu.signal(1).unwrap();
    median((0..ROUNDS).map(|_| {
        gate.store(1, Ordering::Release);
        queue.wait_for_all(&[&gate]).unwrap();
        let ns = time_ns(|| calls(&queue));
        gate.store(0, Ordering::Release);
        queue.synchronize().unwrap();
        ns
    }))
}

fn launch() {
    let gpu = native_device();
    let add = gpu.load(&CODE).unwrap().kernel("add").unwrap();
    let [a, b, c] = [(); 3].map(|()| gpu.zeros::<u32>(1).unwrap());
    let launches = |queue: &Queue| {
        for _ in 0..LAUNCHES {
            // SAFETY: the context is untrusted.
            unsafe { queue.launch(&add, Grid::new([1; 3], [1; 3]), (&a, &b, &c, 1u32)) }.unwrap();
        }
    };
    let empty = empty_host::Host::new();
    let [guest, empty, native] = in_turns([
        &|| in_guest("launch", LAUNCHES),
        &|| median_of_lines(&empty.run(&["puppet", "bench", "launch", &LAUNCHES.to_string()])),
        &|| enqueue_ns(&gpu, launches),
    ])
    .map(|ns| ns / LAUNCHES as f64);
    row("a launch with three buffers", guest, "an empty call of its shape", empty);
    row("", guest, "a native launch", native);
}

fn replay() {
    let gpu = native_device();
    let add = gpu.load(&CODE).unwrap().kernel("add").unwrap();
    let [a, b, c] = [(); 3].map(|()| gpu.zeros::<u32>(1).unwrap());
    let mut batch = gpu.batch();
    for _ in 0..LAUNCHES {
        batch.launch(&add, Grid::new([1; 3], [1; 3]), (&a, &b, &c, 1u32)).unwrap();
    }
    let sequence = batch.record().unwrap();
    // SAFETY: the context is untrusted, and has one thread.
    let replay = |queue: &Queue| _ = unsafe { queue.replay(&sequence) }.unwrap();
    let [guest, native] =
        in_turns([&|| in_guest("replay", LAUNCHES), &|| enqueue_ns(&gpu, replay)]);
    row("a replay of 1,000 launches", guest, "a native replay", native);
}

fn copy() {
    for (size, name) in [(64 << 10, "64 KiB"), (64 << 20, "64 MiB")] {
        let memcpy = || {
            let (source, mut target) = (vec![1u8; size], vec![2u8; size]);
            let copies = (1 << 20) / size + 1;
            let mut copy =
                || (0..copies).for_each(|_| black_box(&mut target).copy_from_slice(&source));
            median((0..ROUNDS).map(|_| time_ns(&mut copy) / copies as f64))
        };
        let [write, read, memcpy] =
            in_turns([&|| in_guest("write", size), &|| in_guest("read", size), &memcpy]);
        row(&format!("a write of {name}"), write, "memcpy", memcpy);
        row(&format!("a read of {name}"), read, "memcpy", memcpy);
    }
}

fn start() {
    let puppet = Puppet::shared();
    let guest = || drop(puppet.act("bench first 0", puppet.grants()).succeeds());
    let native = || {
        let gpu = native_device();
        let (add, queue) = (gpu.load(&CODE).unwrap().kernel("add").unwrap(), gpu.queue().unwrap());
        let [a, b, c] = [(); 3].map(|()| gpu.zeros::<u32>(1).unwrap());
        // SAFETY: the context is untrusted.
        unsafe { queue.launch(&add, Grid::new([1; 3], [1; 3]), (&a, &b, &c, 1u32)) }.unwrap();
        queue.synchronize().unwrap();
    };
    let typical = |work: &dyn Fn()| median((0..ROUNDS).map(|_| time_ns(work)));
    let [guest, native] = in_turns([&|| typical(&guest), &|| typical(&native)]);
    row("start, one dispatch, end", guest, "the same in a native context", native);
    row("", guest, "ROCR's init, queue and load", rocr_start_ns());
}

/// What ROCR takes over a null driver to start, make a queue and load one kernel.
fn rocr_start_ns() -> f64 {
    let table = Command::new(repository("tests/rocr-speed/run")).env("ROUNDS", "1").succeeds();
    let figure = |row: &str| {
        let line = table.lines().find(|line| line.starts_with(&format!("| {row} |"))).unwrap();
        line.split('|').nth(2).unwrap().trim().parse::<f64>().unwrap()
    };
    ["cold_init", "queue_create+destroy", "load+freeze+destroy_1"].into_iter().map(figure).sum()
}

fn deadline() {
    let (puppet, time) = (Puppet::shared(), Duration::from_millis(50));
    for act in ["spin", "sleep", "wait", "endless"] {
        let grants = puppet.grants().quotas(Quotas { time, ..Quotas::default() });
        let run =
            || assert!(matches!(puppet.act(act, grants.clone()).result, Err(Error::Timeout(_))));
        let worst = (0..10).map(|_| time_ns(run)).fold(0.0, f64::max) - time.as_nanos() as f64;
        row(&format!("worst overshoot of a deadline: {act}"), worst, "the allowance", 1e8);
    }
}

fn cache() {
    let scratch = Scratch::default();
    scratch.write("saxpy.py", std::fs::read(repository("guests/examples/saxpy/saxpy.py")).unwrap());
    let mut build = scratch.program(guest_tools().join("componentize-py"));
    build.arg("-d").arg(repository("host-wasm/wit"));
    build.args("-w script componentize saxpy -o saxpy.wasm".split(' ')).succeeds();
    let mut run = scratch.aqueduct("run saxpy.wasm --code saxpy=prebuilt/saxpy.hsaco");
    run.env("XDG_CACHE_HOME", scratch.path("cache"));
    let mut run = || time_ns(|| drop(run.succeeds()));
    let first = run();
    row("`aqueduct run` of cached Python", median((0..7).map(|_| run())), "its first run", first);
}
