//! The jobs through the Rust API. All threads share one context.

#![expect(clippy::undocumented_unsafe_blocks, reason = "the kernels stay within their buffers")]

use std::cell::Cell;
use std::hint::black_box;
use std::sync::mpsc;

use aqueduct_linux::Condition::Equal;
use aqueduct_linux::Ordering::Release;
use aqueduct_linux::{Batch, Buffer, Device, Grid, Kernel, Queue, QueueOptions, Result, Signal};
use aqueduct_tests::{command::device, kernels::WORKGROUP};

use crate::{Lap, Task};

pub fn laps(task: Task, threads: usize) -> Option<Vec<Lap>> {
    // A context has one trace at a time.
    if task.job == "trace" && threads > 1 {
        return None;
    }
    let (gpu, code) = (open().unwrap(), std::fs::read(task.code()).unwrap());
    let shared = gpu.queue().unwrap();
    Lap::of_each(threads, || {
        let stage = Stage::new(gpu.clone(), &code, task).unwrap();
        let lap = stage.time(task, &shared).unwrap();
        stage.check();
        lap
    })
}

fn open() -> Result<Device> {
    let selection = aqueduct_linux::select(device().parse()?)?;
    selection.machine.open(selection.device)
}

/// What one thread works with.
struct Stage<'a> {
    gpu: Device,
    code: &'a [u8],
    queue: Queue,
    kernel: Kernel,
    /// Each launch adds 1 to its words.
    counter: Buffer<u32>,
    launches: Cell<usize>,
}

fn repeat<T>(task: Task, mut run: impl FnMut() -> Result<T>) -> Result<Option<Lap>> {
    Ok(Some(Lap::time(task, || drop(black_box(run().unwrap())))))
}

fn many<T>(count: usize, make: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    (0..count).map(make).collect()
}

impl<'a> Stage<'a> {
    fn new(gpu: Device, code: &'a [u8], task: Task) -> Result<Self> {
        Ok(Self {
            queue: gpu.queue_with(QueueOptions { slots: task.slots(), ..Default::default() })?,
            kernel: gpu.load(code)?.kernel("k0")?,
            counter: gpu.zeros(if task.job == "kernel" { task.size * 1000 } else { 1 })?,
            launches: Cell::new(0),
            code,
            gpu,
        })
    }

    fn check(&self) {
        let counts = self.counter.to_vec().unwrap();
        assert!(counts.iter().all(|count| *count as usize == self.launches.get()));
    }

    fn grid(&self) -> Grid {
        Grid::new([self.counter.len() as u32], [WORKGROUP])
    }

    fn args(&self) -> (&Buffer<u32>, u32) {
        (&self.counter, self.counter.len() as u32)
    }

    fn launch(&self, queue: &Queue, count: usize) -> Result<()> {
        for _ in 0..count {
            unsafe { queue.launch(&self.kernel, self.grid(), self.args()) }?;
        }
        self.finish(queue, count)
    }

    fn finish(&self, queue: &Queue, launches: usize) -> Result<()> {
        self.launches.update(|before| before + launches);
        queue.synchronize()
    }

    fn batch(&self, count: usize) -> Result<Batch> {
        let mut batch = self.gpu.batch();
        (0..count)
            .try_for_each(|_| batch.launch(&self.kernel, self.grid(), self.args()).map(drop))?;
        Ok(batch)
    }

    fn buffers(&self, count: usize) -> Result<Vec<Buffer<u8>>> {
        many(count, |n| self.gpu.zeros((n % 9 + 1) * 1000))
    }

    fn signals(&self, count: usize) -> Result<Vec<Signal>> {
        many(count, |_| self.gpu.signal(1))
    }

    fn time(&self, task: Task, shared: &Queue) -> Result<Option<Lap>> {
        let (Self { gpu, queue, code, .. }, size) = (self, task.size);
        match task.job {
            "start" => repeat(task, || {
                let stage = Stage::new(open()?, code, task)?;
                stage.launch(&stage.queue, 1).map(|()| stage.check())
            }),
            "load" => repeat(task, || gpu.load(code)),
            "find" => {
                let (program, names) = (gpu.load(code)?, many(size, |n| Ok(format!("k{n}")))?);
                repeat(task, || names.iter().try_for_each(|name| program.kernel(name).map(drop)))
            }
            "buffers" => repeat(task, || self.buffers(size)),
            "pointers" => {
                let buffers = self.buffers(size)?;
                let addresses = many(size, |n| Ok(buffers[n * 7919 % size].address()))?;
                let finds = |start: &u64| gpu.context().find(start + 99).unwrap().address == *start;
                Ok(Some(Lap::time(task, || assert!(addresses.iter().all(finds)))))
            }
            "upload" | "write" | "read" | "copy" | "fill" => self.time_transfer(task),
            "kernel" => repeat(task, || self.launch(queue, 1)),
            "launch" => repeat(task, || self.launch(queue, size)),
            "shared" => repeat(task, || self.launch(shared, size)),
            "batch" => repeat(task, || {
                unsafe { queue.submit(&self.batch(size)?) }?;
                self.finish(queue, size)
            }),
            "replay" => {
                let sequence = self.batch(size)?.record()?;
                repeat(task, || {
                    unsafe { queue.replay(&sequence) }.and_then(|_| self.finish(queue, size))
                })
            }
            "trace" => repeat(task, || {
                let trace = gpu.context().trace()?;
                self.launch(queue, size).and_then(|()| trace.finish())
            }),
            "timed" => repeat(task, || {
                unsafe { queue.launch_timed(&self.kernel, self.grid(), self.args()) }?
                    .wait(None)?;
                self.finish(queue, 1)
            }),
            "queues" => repeat(task, || many(size, |_| gpu.queue())),
            "signals" => repeat(task, || self.signals(size)),
            "any" | "chain" | "callbacks" => self.time_waits(task),
            "ticks" => {
                let (clocks, mut ticks) = (gpu.clocks()?, vec![0; size]);
                let converter = clocks.converter();
                repeat(task, || {
                    ticks.fill(clocks.gpu_ticks);
                    converter.convert_all(black_box(&mut ticks));
                    Ok(())
                })
            }
            _ => Ok(None),
        }
    }

    fn time_transfer(&self, task: Task) -> Result<Option<Lap>> {
        let (Self { gpu, queue, .. }, mut data) = (self, vec![1u8; task.size * 1000]);
        let (mut buffer, mut other) = (gpu.buffer_from(&data)?, gpu.zeros(data.len())?);
        match task.job {
            "upload" => repeat(task, || gpu.buffer_from(&data)),
            "write" => repeat(task, || buffer.write(&data)),
            "read" => repeat(task, || buffer.read(&mut data)),
            "copy" => repeat(task, || queue.wait(queue.copy(&buffer, &mut other)?, None)),
            _ => repeat(task, || queue.wait(queue.fill(&mut buffer, 7)?, None)),
        }
    }

    fn time_waits(&self, task: Task) -> Result<Option<Lap>> {
        let (Self { gpu, queue, .. }, signals) = (self, self.signals(task.size)?);
        let set_all = |value| signals.iter().for_each(|signal| signal.store(value, Release));
        match task.job {
            "any" => {
                signals[task.size - 1].store(0, Release);
                let set = Vec::from_iter(signals.iter().map(|signal| (Some(signal), Equal(0))));
                repeat(task, || gpu.context().wait_any(&set, None))
            }
            "chain" => {
                let queues = [queue, &gpu.queue()?];
                repeat(task, || {
                    set_all(1);
                    for (n, signal) in signals.iter().enumerate() {
                        queues[n % 2].signal(signal)?;
                        queues[1 - n % 2].wait_for_all(&[signal])?;
                    }
                    queues.iter().try_for_each(|queue| queue.synchronize())
                })
            }
            _ => repeat(task, || {
                let (sender, calls) = mpsc::channel();
                set_all(1);
                let _callbacks = many(task.size, |n| {
                    let sender = sender.clone();
                    signals[n].on(Equal(0), move |value| sender.send(value).unwrap())
                })?;
                set_all(0);
                calls.iter().take(task.size).try_for_each(|value| value.map(drop))
            }),
        }
    }
}
