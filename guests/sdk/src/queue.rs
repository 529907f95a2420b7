//! Queues and launches.

use crate::{Arguments, Buffer, Grid, Kernel, Launch, Result, Sequence, Signal, Span, raw};

/// Runs work in order. Calls return once the work is queued, and wait while the queue is full.
#[derive(Debug)]
pub struct Queue(pub(crate) raw::Queue);

impl Queue {
    /// Queues a kernel. The host checks `args` against its parameters.
    pub fn launch<'a>(&self, kernel: &Kernel, grid: Grid, args: impl Arguments<'a>) -> Result<()> {
        self.0.launch(kernel, grid, args.to_list().as_ref())
    }

    /// Queues all of `launches` with one doorbell write, or none if one is wrong.
    pub fn launch_batch(&self, launches: &[Launch]) -> Result<()> {
        self.0.launch_batch(launches)
    }

    /// Launches a kernel, waits for it and tells when it ran, which `--allow-timestamps` permits.
    pub fn launch_timed<'a>(
        &self,
        kernel: &Kernel,
        grid: Grid,
        args: impl Arguments<'a>,
    ) -> Result<Span> {
        self.0.launch_timed(kernel, grid, args.to_list().as_ref())
    }

    /// Queues the launches of a recorded sequence.
    pub fn replay(&self, sequence: &Sequence) -> Result<()> {
        self.0.replay(sequence)
    }

    /// Queues a copy between buffers of the same length.
    pub fn copy<T>(&self, source: &Buffer<T>, target: &Buffer<T>) -> Result<()> {
        self.0.copy(source.raw(), target.raw())
    }

    /// Queues setting every byte of `target`.
    pub fn fill<T>(&self, target: &Buffer<T>, byte: u8) -> Result<()> {
        self.0.fill(target.raw(), byte)
    }

    /// Holds later work until all of `signals` are 0.
    pub fn barrier_all(&self, signals: &[&Signal]) -> Result<()> {
        self.0.barrier_all(signals)
    }

    /// Holds later work until one of `signals` is 0.
    pub fn barrier_any(&self, signals: &[&Signal]) -> Result<()> {
        self.0.barrier_any(signals)
    }

    /// Subtracts 1 from `signal` once the earlier work is done.
    pub fn notify(&self, signal: &Signal) -> Result<()> {
        self.0.notify(signal)
    }

    /// Waits until all of the work is done.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }
}

impl Grid {
    /// A grid of `size` work-items in workgroups of `workgroup`, along x, y and z.
    pub fn new(size: [u32; 3], workgroup: [u32; 3]) -> Self {
        Self { size: size.into(), workgroup: workgroup.into(), lds_bytes: 0 }
    }

    /// A grid along x alone.
    pub fn linear(size: u32, workgroup: u32) -> Self {
        Self::new([size, 1, 1], [workgroup, 1, 1])
    }

    /// Gives each workgroup this much local memory, beyond the kernel's own.
    pub fn with_lds(self, lds_bytes: u32) -> Self {
        Self { lds_bytes, ..self }
    }
}

impl<'a> Launch<'a> {
    /// A launch for a batch or a sequence.
    pub fn new(kernel: &'a Kernel, grid: Grid, args: impl Arguments<'a>) -> Self {
        Self { kernel, grid, args: args.to_list().into() }
    }
}
