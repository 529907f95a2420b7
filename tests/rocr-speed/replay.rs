//! Times the replay of a recorded sequence as `hsa_bench.c` times enqueueing, and prints its row.
//!
//! Usage: `replay-speed CODE_OBJECT`, which holds an empty kernel `k0`.

use std::error::Error;
use std::time::{Duration, Instant};

use aqueduct_linux::{Grid, Ordering, QueueOptions};

const DISPATCHES: u32 = 4000;
const SAMPLES: usize = 31;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: replay-speed CODE_OBJECT")?;
    let gpu = aqueduct_linux::open()?;
    let kernel = gpu.load(&std::fs::read(path)?)?.kernel("k0")?;
    let queue = gpu.queue_with(QueueOptions { slots: 4096, ..QueueOptions::default() })?;
    let mut batch = gpu.batch();
    for _ in 0..DISPATCHES {
        batch.launch(&kernel, Grid::new([1], [1]), ())?;
    }
    let sequence = batch.record()?;

    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        // A closed barrier keeps the consumer off the ring meanwhile.
        let gate = gpu.signal(1)?;
        queue.wait_for_all(&[&gate])?;
        std::thread::sleep(Duration::from_micros(300));
        let start = Instant::now();
        // SAFETY: the kernel does nothing.
        unsafe { queue.replay(&sequence) }?;
        samples.push(start.elapsed());
        gate.store(0, Ordering::Release);
        queue.synchronize()?;
    }
    samples.sort();
    let ns = samples[SAMPLES / 2].as_nanos() as f64 / f64::from(DISPATCHES);
    println!("replayed_dispatch\t{ns:.1}\t-");
    Ok(())
}
