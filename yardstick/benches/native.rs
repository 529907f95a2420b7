//! What the Rust API's calls cost the host, on the software GPU.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use aqueduct_linux::Condition::Equal;
use aqueduct_linux::Ordering::Release;
use aqueduct_linux::{Device, Grid, Queue, QueueOptions, Step};
use aqueduct_yardstick::measure::{fastest, show, wanted};
use aqueduct_yardstick::soft_gpu;

const SAXPY: &[u8] = include_bytes!("../../guests/prebuilt/saxpy.hsaco");
const DISPATCHES: usize = 1000;

/// Prints the time of one of the `count` operations that `work` does.
fn row(
    name: &str,
    count: usize,
    mut work: impl FnMut() -> aqueduct_linux::Result<()>,
) -> Result<()> {
    if wanted(name) {
        print_row(name, fastest(|| Ok(work()?))? / count as f64);
    }
    Ok(())
}

fn print_row(name: &str, seconds: f64) {
    match seconds < 1e-6 {
        true => println!("| {name} | {:.1}ns |", seconds * 1e9),
        false => println!("| {name} | {} |", show(seconds)),
    }
}

/// As [`row`], for an operation that is too quick to time alone.
fn quick_row<T>(
    name: &str,
    mut work: impl FnMut(usize) -> aqueduct_linux::Result<T>,
) -> Result<()> {
    row(name, 10_000, || {
        (0..10_000).try_for_each(|round| work(round).map(|out| drop(black_box(out))))
    })
}

/// Times enqueueing alone: a closed barrier keeps the device off the ring meanwhile.
fn enqueue_row(
    name: &str,
    queue: &Queue,
    mut work: impl FnMut() -> aqueduct_linux::Result<()>,
) -> Result<()> {
    if !wanted(name) {
        return Ok(());
    }
    let mut best = f64::MAX;
    for _ in 0..200 {
        let gate = queue.device().signal(1)?;
        queue.wait_for_all(&[&gate])?;
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed().as_secs_f64());
        gate.store(0, Release);
        queue.synchronize()?;
    }
    print_row(name, best / DISPATCHES as f64);
    Ok(())
}

#[expect(clippy::undocumented_unsafe_blocks, reason = "each kernel updates one element")]
fn dispatches(gpu: &Device) -> Result<()> {
    let (queue, saxpy) = (gpu.queue()?, gpu.load(SAXPY)?.kernel("saxpy")?);
    let (x, y, grid) = (gpu.zeros::<f32>(1)?, gpu.zeros::<f32>(1)?, Grid::new([1], [1]));
    let launch = || unsafe { queue.launch(&saxpy, grid, (2f32, &x, &y, 1u32)) }.map(drop);
    enqueue_row("Checked launch, two buffers", &queue, || {
        (0..DISPATCHES).try_for_each(|_| launch())
    })?;

    let mut batch = gpu.batch();
    let mut refill = || {
        batch.clear();
        (0..DISPATCHES)
            .try_for_each(|_| batch.launch(&saxpy, grid, (2f32, &x, &y, 1u32)).map(drop))?;
        unsafe { queue.submit(&batch) }.map(drop)
    };
    refill()?;
    enqueue_row("Batch, filled and submitted, per dispatch", &queue, refill)?;
    let mut sequence = batch.record()?;
    enqueue_row("Replay, per dispatch", &queue, || unsafe { queue.replay(&sequence) }.map(drop))?;
    enqueue_row("Replay with every dispatch patched", &queue, || {
        (0..DISPATCHES).try_for_each(|step| sequence.set_arg(Step(step), 0, 3f32))?;
        unsafe { queue.replay(&sequence) }.map(drop)
    })?;
    quick_row("Launch and wait", |_| launch().and_then(|()| queue.synchronize()))?;
    row("Create and drop a queue", 1, || gpu.queue_with(QueueOptions::default()).map(drop))
}

fn signals(gpu: &Device) -> Result<()> {
    quick_row("Create and drop a signal", |_| gpu.signal(1))?;
    let signals = (0..256).map(|n| gpu.signal(255 - n)).collect::<Result<Vec<_>, _>>()?;
    quick_row("Store to a signal", |_| {
        signals[0].store(1, Release);
        Ok(())
    })?;
    quick_row("Satisfied wait", |_| signals[255].wait(Equal(0), None))?;
    let set = Vec::from_iter(signals.iter().map(|signal| (Some(signal), Equal(0))));
    quick_row("Wait for any of 256, the last satisfied", |_| gpu.context().wait_any(&set, None))?;

    let (clocks, mut ticks) = (gpu.clocks()?, vec![0; 4096]);
    row("Convert 4,096 ticks, per tick", ticks.len(), || {
        ticks.fill(black_box(clocks.gpu_ticks + 12_345));
        clocks.converter().convert_all(black_box(&mut ticks));
        Ok(())
    })
}

fn memory(gpu: &Device) -> Result<()> {
    quick_row("Create and drop a 4 KiB buffer", |_| gpu.zeros::<u8>(4096))?;
    let live = (0..10_000).map(|_| gpu.zeros::<u8>(256)).collect::<Result<Vec<_>, _>>()?;
    let addresses = Vec::from_iter(live.iter().map(|buffer| buffer.address() + 100));
    quick_row("Look up a pointer among 10,000", |n| {
        Ok(gpu.context().find(addresses[n * 7919 % 10_000]))
    })?;

    for (size, bytes) in [("4 KiB", 4 << 10), ("64 MiB", 64 << 20)] {
        let (data, mut out) = (vec![1u8; bytes], vec![2u8; bytes]);
        let (mut buffer, mut other, queue) =
            (gpu.buffer_from(&data)?, gpu.buffer_from(&data)?, gpu.queue()?);
        let times = (1 << 20) / bytes + 1;
        let repeat = |name: &str, work: &mut dyn FnMut() -> aqueduct_linux::Result<()>| {
            row(&format!("{name}, {size}"), times, || (0..times).try_for_each(|_| work()))
        };
        repeat("memcpy", &mut || {
            black_box(&mut out).copy_from_slice(&data);
            Ok(())
        })?;
        repeat("Write", &mut || buffer.write(&data))?;
        repeat("Read", &mut || buffer.read(&mut out))?;
        repeat("Copy in a queue and wait", &mut || {
            queue.wait(queue.copy(&buffer, &mut other)?, None)
        })?;
    }
    Ok(())
}

fn main() -> Result<()> {
    println!("| Call | Time |\n|---|--:|");
    [dispatches, signals, memory].iter().try_for_each(|rows| rows(&soft_gpu()?))
}
