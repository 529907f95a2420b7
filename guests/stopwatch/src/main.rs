//! The jobs of the `interfaces` benchmark, in a guest.
//!
//! Usage: `stopwatch JOB SIZE WARM_UNTIL_NS PERIOD_NS`
//!
//! It prints when its runs began and ended, and their number. For a job that guests lack, it
//! prints nothing.

use std::cell::Cell;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use aqueduct_guest::{Buffer, Comparison, Device, Grid, Kernel, Launch, Queue, Result, wait_any};

const WORKGROUP: u32 = 64;

struct Stage {
    gpu: Device,
    queue: Queue,
    kernel: Kernel,
    /// Each launch adds 1 to its words.
    counter: Buffer<u32>,
    words: u32,
    launches: Cell<usize>,
    warm_until: u128,
    period: u128,
}

fn main() -> ExitCode {
    aqueduct_guest::run(|| {
        let args = Vec::from_iter(std::env::args());
        let (job, size) = (args[1].as_str(), args[2].parse()?);
        let (gpu, words) = (Device::open(0)?, if job == "kernel" { size * 1000 } else { 1 });
        let stage = Stage {
            queue: gpu.queue()?,
            kernel: gpu.load("kernels")?.kernel("k0")?,
            counter: gpu.zeros(words)?,
            words: words as u32,
            launches: Cell::new(0),
            warm_until: args[3].parse()?,
            period: args[4].parse()?,
            gpu,
        };
        stage.time(job, size)?;
        assert!(stage.counter.read()?.iter().all(|count| *count as usize == stage.launches.get()));
        Ok(())
    })
}

fn many<T>(count: usize, make: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    (0..count).map(make).collect()
}

impl Stage {
    fn repeat<T>(&self, run: impl Fn() -> Result<T>) -> Result<()> {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        run()?;
        while now() < self.warm_until {
            run()?;
        }
        let start = now();
        let (mut end, mut runs) = (start, 0u64);
        // The batches grow, so that reading the clock does not count.
        while end - start < self.period {
            let batch = runs / 4 + 1;
            (0..batch).try_for_each(|_| run().map(|made| drop(black_box(made))))?;
            (end, runs) = (now(), runs + batch);
        }
        println!("{start} {end} {runs}");
        Ok(())
    }

    fn grid(&self) -> Grid {
        Grid::linear(self.words, WORKGROUP)
    }

    fn args(&self) -> (&Buffer<u32>, u32) {
        (&self.counter, self.words)
    }

    fn launch(&self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.queue.launch(&self.kernel, self.grid(), self.args()))?;
        self.finish(count)
    }

    fn finish(&self, launches: usize) -> Result<()> {
        self.launches.update(|before| before + launches);
        self.queue.synchronize()
    }

    fn time(&self, job: &str, size: usize) -> Result<()> {
        let Self { gpu, queue, kernel, .. } = self;
        let batch = || many(size, |_| Ok(Launch::new(kernel, self.grid(), self.args())));
        match job {
            "start" | "kernel" => self.repeat(|| self.launch(1)),
            "load" => {
                let code = Buffer::<u8>::input("code")?.read()?;
                self.repeat(|| gpu.load_bytes(&code))
            }
            "find" => {
                let (program, names) = (gpu.load("kernels")?, many(size, |n| Ok(format!("k{n}")))?);
                self.repeat(|| names.iter().try_for_each(|name| program.kernel(name).map(drop)))
            }
            "buffers" => self.repeat(|| many(size, |n| gpu.zeros::<u8>((n % 9 + 1) * 1000))),
            "upload" | "write" | "read" | "copy" | "fill" => self.time_transfer(job, size * 1000),
            "launch" | "trace" => self.repeat(|| self.launch(size)),
            "batch" => self.repeat(|| queue.launch_batch(&batch()?).and(self.finish(size))),
            "replay" => {
                let sequence = gpu.record(&batch()?)?;
                self.repeat(|| queue.replay(&sequence).and(self.finish(size)))
            }
            "timed" => self.repeat(|| {
                queue.launch_timed(kernel, self.grid(), self.args()).and(self.finish(1))
            }),
            "queues" => self.repeat(|| many(size, |_| gpu.queue())),
            "signals" => self.repeat(|| many(size, |_| gpu.signal(1))),
            "any" | "chain" => self.time_waits(job, size),
            "ticks" => {
                let ticks = vec![gpu.ticks()?; size];
                self.repeat(|| gpu.ticks_to_ns(&ticks))
            }
            _ => Ok(()),
        }
    }

    fn time_transfer(&self, job: &str, bytes: usize) -> Result<()> {
        let (Self { gpu, queue, .. }, data) = (self, vec![1u8; bytes]);
        let (buffer, other) = (gpu.buffer_from(&data)?, gpu.zeros(bytes)?);
        match job {
            "upload" => self.repeat(|| gpu.buffer_from(&data)),
            "write" => self.repeat(|| buffer.write(&data)),
            "read" => self.repeat(|| buffer.read()),
            "copy" => self.repeat(|| queue.copy(&buffer, &other).and(queue.synchronize())),
            _ => self.repeat(|| queue.fill(&buffer, 7).and(queue.synchronize())),
        }
    }

    fn time_waits(&self, job: &str, count: usize) -> Result<()> {
        let signals = many(count, |n| self.gpu.signal((n < count - 1).into()))?;
        if job == "any" {
            let set = Vec::from_iter(signals.iter().map(|it| it.is(Comparison::Equal, 0)));
            return self.repeat(|| wait_any(&set, None));
        }
        let queues = [&self.queue, &self.gpu.queue()?];
        self.repeat(|| {
            signals.iter().for_each(|signal| signal.store(1));
            for (n, signal) in signals.iter().enumerate() {
                queues[n % 2].notify(signal)?;
                queues[1 - n % 2].barrier_all(&[signal])?;
            }
            queues.iter().try_for_each(|queue| queue.synchronize())
        })
    }
}
