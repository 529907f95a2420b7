//! Jobs on the software GPU.

use std::time::Duration;

use anyhow::Result;
use aqueduct_linux::{Buffer, Choice, Device, Executable, Grid, Kernel, Queue, select};

use crate::{Job, Runner};

/// Ends a kernel that a fault in the executor has made endless.
const TIMEOUT: Duration = Duration::from_secs(300);

/// A new software GPU, with one worker for each core that this thread may use.
pub fn soft_gpu() -> Result<Device> {
    let device = select(Choice::Soft)?.machine.open(0)?;
    device.context().set_timeout(Some(TIMEOUT));
    Ok(device)
}

/// A code object on a software GPU of its own.
pub struct GpuCode {
    device: Device,
    executable: Executable,
}

impl GpuCode {
    /// Loads a code object onto a new [`soft_gpu`].
    pub fn load(file: &[u8]) -> Result<Self> {
        let device = soft_gpu()?;
        Ok(Self { executable: device.load(file)?, device })
    }

    /// Puts the job's data on the device.
    pub fn prepare(&self, job: &Job) -> Result<GpuRunner> {
        let [a, b] = job.inputs.each_ref().map(|words| self.device.buffer_from(words));
        Ok(GpuRunner {
            queue: self.device.queue()?,
            kernel: self.executable.kernel(&job.kernel)?,
            grid: Grid::new(job.grid, job.workgroup),
            inputs: [a?, b?],
            out: self.device.zeros(job.output_words)?,
            n: job.n,
        })
    }
}

/// A job on the software GPU.
pub struct GpuRunner {
    queue: Queue,
    kernel: Kernel,
    grid: Grid,
    inputs: [Buffer<u32>; 2],
    out: Buffer<u32>,
    n: u32,
}

impl Runner for GpuRunner {
    fn run(&mut self) -> Result<()> {
        let args = (&self.inputs[0], &self.inputs[1], &mut self.out, self.n);
        // SAFETY: a job's kernel stays within the job's buffers, and writes only `out`.
        let ticket = unsafe { self.queue.launch(&self.kernel, self.grid, args) }?;
        Ok(self.queue.wait(ticket, None)?)
    }

    fn output(&self) -> Result<Vec<u32>> {
        Ok(self.out.to_vec()?)
    }
}
