//! What the software GPU costs beyond a kernel's own work: latency and memory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{fs, hint, thread};

use anyhow::{Context, Result};
use aqueduct_yardstick::measure::{fastest, on_cores, show, wanted};
use aqueduct_yardstick::{GpuCode, Job, Runner, workloads};

/// Round trips in one timing.
const TRIPS: u32 = 1000;

fn job(kernel: &str, items: u32) -> Job {
    let inputs = [(0..16).collect(), vec![0]];
    Job {
        kernel: kernel.into(),
        grid: [items, 1],
        workgroup: [items.min(256), 1],
        inputs,
        output_words: 1,
        n: 3,
        tolerance: None,
    }
}

/// A round trip between two threads that spin on one word.
fn ping_pong() -> Result<f64> {
    const PING: u64 = 1;
    const PONG: u64 = 2;
    const STOP: u64 = 3;
    let ball = AtomicU64::new(PONG);
    let next_after = |own| loop {
        match ball.load(Acquire) {
            same if same == own => hint::spin_loop(),
            other => break other,
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while next_after(PONG) != STOP {
                ball.store(PONG, Release);
            }
        });
        let time = fastest(|| {
            for _ in 0..TRIPS {
                ball.store(PING, Release);
                next_after(PING);
            }
            Ok(())
        });
        ball.store(STOP, Release);
        time
    })
}

fn latency() -> Result<()> {
    let bare = on_cores(2, ping_pong)? / f64::from(TRIPS);
    println!("| Cores | Empty kernel, enqueue to end of wait | Ping-pong | Ratio (target: 3) |");
    println!("|--:|--:|--:|--:|");
    for cores in [1, 2] {
        let time = on_cores(cores, || {
            let mut runner = GpuCode::load(workloads::CODE)?.prepare(&job("empty", 1))?;
            fastest(|| (0..TRIPS).try_for_each(|_| runner.run()))
        })? / f64::from(TRIPS);
        println!("| {cores} | {} | {} | {:.2} |", show(time), show(bare), time / bare);
    }
    println!();
    Ok(())
}

fn peak_resident_kib() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn memory() -> Result<()> {
    println!("| Work-items, with LDS and scratch | Peak memory of the process |\n|--:|--:|");
    let code = GpuCode::load(workloads::CODE)?;
    for power in [8, 16, 20, 24] {
        let job = job("roomy", 1 << power);
        // Each workgroup of 256 adds `a[n]`, which is `n`.
        job.check(&code.prepare(&job)?.result()?, &[job.grid[0] / 256 * job.n])?;
        println!("| 2^{power} | {} KiB |", peak_resident_kib()?);
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    // Memory is first, because a peak never comes down.
    let parts = [("memory", memory as fn() -> Result<()>), ("latency", latency)];
    parts.into_iter().filter(|(name, _)| wanted(name)).try_for_each(|(_, part)| part())
}
