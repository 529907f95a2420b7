//! One whole GPU job, and the means to run it out of heap. Neither needs a particular board, so
//! the host's tests use both too.

#![no_std]

mod meter;

use core::ops::Range;

use aqueduct_core::{Error, FaultKind, Grid, Machine, QueueOptions};
pub use meter::{Flaw, Meter, Tally, Usage};

/// `y = a * x + y`, for every supported GPU.
const CODE: &[u8] = include_bytes!("../../../guests/prebuilt/saxpy.hsaco");

/// The elements in each of the job's two buffers. The last workgroup is partly idle.
pub const LEN: usize = 100;

/// The slots in the job's ring.
pub const SLOTS: u32 = *QueueOptions::SLOTS.start();

/// The `a` that the kernel is given.
pub const FACTOR: f32 = 2.5;

/// Why the job failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A call into the core failed.
    #[error(transparent)]
    Call(#[from] Error),
    /// The GPU and the CPU disagree about the element with this index.
    #[error("element {0} is not what the CPU expects")]
    Mismatch(usize),
    /// The GPU's timestamps, once converted, disagree with the board's clock.
    #[error("the kernel's timestamps lie outside the time from its launch to the end of the wait")]
    Mistimed,
}

impl Failure {
    /// Whether the cause is a lack of memory. A software GPU that has none reports itself lost.
    pub fn is_shortage(&self) -> bool {
        match self {
            Self::Call(Error::OutOfHeap | Error::OutOfMemory { .. }) => true,
            Self::Call(Error::Fault(fault)) => fault.kind == FaultKind::DeviceLost,
            _ => false,
        }
    }
}

/// Runs saxpy on the first GPU, and compares the result with the CPU's for `expected_factor`,
/// which should be [`FACTOR`]. Returns when the kernel ran, in nanoseconds on the board's clock.
pub fn saxpy(machine: &Machine, expected_factor: f32) -> Result<Range<u64>, Failure> {
    let gpu = machine.open(0)?;
    let kernel = gpu.load(CODE)?.kernel("saxpy")?;
    let queue = gpu.queue_with(QueueOptions { slots: SLOTS, ..QueueOptions::default() })?;
    let mut values: [f32; LEN] = core::array::from_fn(|n| n as f32);
    let x = gpu.buffer_from(&values)?;
    values.fill(1.0);
    let mut y = gpu.buffer_from(&values)?;

    let clocks = gpu.clocks()?;
    let (grid, args) = (Grid::new([128], [64]), (FACTOR, &x, &mut y, LEN as u32));
    // SAFETY: the kernel touches only the first `LEN` elements of its buffers.
    let timing = unsafe { queue.launch_timed(&kernel, grid, args) }?;
    // This waits on the packet's completion signal.
    let ticks = timing.wait(None)?;
    let awake_ns = machine.now_ns();

    y.read(&mut values)?;
    if let Some(n) = (0..LEN).find(|&n| values[n] != expected_factor * n as f32 + 1.0) {
        return Err(Failure::Mismatch(n));
    }
    let converter = clocks.converter();
    let ran_ns = converter.convert(ticks.start)..converter.convert(ticks.end);
    let doubt_ns = converter.error_bound_ns(ticks.end, DRIFT_PPB);
    let in_order = [clocks.cpu_ns, ran_ns.start, ran_ns.end, awake_ns + doubt_ns].is_sorted();
    if in_order { Ok(ran_ns) } else { Err(Failure::Mistimed) }
}

/// The tolerance of an ordinary crystal.
const DRIFT_PPB: u64 = 100_000;
