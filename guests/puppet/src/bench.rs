//! The guest's side of the benchmark. Each job prints the nanoseconds of each of its rounds.

use std::{hint::black_box, time::Instant};

use aqueduct_guest::{Launch, Result};

use crate::{ONE, Stage};

const ROUNDS: usize = 41;

pub fn run(job: &str, size: usize) -> Result<()> {
    let Stage { gpu, program, queue } = Stage::new()?;
    let add = program.kernel("add")?;
    let (a, b, c) = (gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(1)?, gpu.zeros::<u32>(1)?);
    let launch = || queue.launch(&add, ONE, (&a, &b, &c, 1u32));
    // Only the calls are timed. The GPU does their work between the rounds.
    let enqueue = |calls: &dyn Fn() -> Result<()>| {
        let gate = gpu.signal(1)?;
        rounds(|| {
            gate.store(1);
            queue.barrier_all(&[&gate])?;
            let ns = time(calls)?;
            gate.store(0);
            queue.synchronize().map(|()| ns)
        })
    };
    // Small copies are timed several at once, since reading the clock is a call of its own.
    let copies = (1 << 20) / size.max(1) + 1;
    let each_copy = |copy: &dyn Fn() -> Result<()>| {
        rounds(|| Ok(time(|| (0..copies).try_for_each(|_| copy()))? / copies as u128))
    };
    match job {
        "first" => launch().and(queue.synchronize()),
        "launch" => enqueue(&|| (0..size).try_for_each(|_| launch())),
        "replay" => {
            let launches: Vec<_> =
                (0..size).map(|_| Launch::new(&add, ONE, (&a, &b, &c, 1u32))).collect();
            let sequence = gpu.record(&launches)?;
            enqueue(&|| queue.replay(&sequence))
        }
        "write" => {
            let (buffer, bytes) = (gpu.zeros::<u8>(size)?, vec![1; size]);
            each_copy(&|| buffer.write(&bytes))
        }
        _ => {
            let buffer = gpu.buffer_from(&vec![1u8; size])?;
            each_copy(&|| buffer.read().map(|bytes| drop(black_box(bytes))))
        }
    }
}

fn time(work: impl Fn() -> Result<()>) -> Result<u128> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_nanos())
}

fn rounds(round: impl Fn() -> Result<u128>) -> Result<()> {
    (0..ROUNDS).try_for_each(|_| round().map(|ns| println!("{ns}")))
}
