//! The suite that every port of [`Platform`](crate::platform::Platform) must pass.
//!
//! It uses only the public API, needs no threads, and ends each check at a deadline. Run the
//! checks in order: the last ones cause faults, after which a driver with one address space for
//! the whole process runs nothing more.
//!
//! ```no_run
//! # fn report(machine: &aqueduct_core::Machine) {
//! for check in aqueduct_core::conformance::checks() {
//!     match check.run(machine, 0) {
//!         Ok(()) => println!("ok    {}", check.name),
//!         Err(failure) => println!("FAIL  {}: {failure}", check.name),
//!     }
//! }
//! # }
//! ```

/// Fails the check unless `$condition` holds.
macro_rules! expect {
    ($condition:expr) => {
        if !$condition {
            return Err(Failure::Unmet { condition: stringify!($condition), line: line!() });
        }
    };
}

/// Lists a module's checks under the names of their functions.
macro_rules! checks {
    (runs_kernels: $runs_kernels:literal, $($function:ident),* $(,)?) => {
        pub(super) const CHECKS: &[super::Check] = &[$(super::Check {
            name: stringify!($function),
            runs_kernels: $runs_kernels,
            body: $function,
        }),*];
    };
}

mod copies;
mod endings;
mod kernels;
mod memory;
mod queues;
mod signals;
mod time;

use core::time::Duration;

use crate::{Device, Error, Machine, Queue, QueueOptions, Result};

/// The suite's kernels, as a bundle for every supported target.
pub const KERNELS: &[u8] = include_bytes!("kernels.hsaco");

/// Long enough for a loaded machine or an emulated board.
const DEADLINE: Duration = Duration::from_secs(30);

/// Long enough for work that is not held back to show itself.
const MOMENT: Option<Duration> = Some(Duration::from_millis(5));

type Outcome = Result<(), Failure>;

/// Why a check failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// A call that should work did not.
    #[error(transparent)]
    Call(#[from] Error),
    /// A result was wrong.
    #[error("expected `{condition}` on line {line}")]
    Unmet {
        /// The source of what should have held.
        condition: &'static str,
        /// Where that is in the check's file.
        line: u32,
    },
}

/// One check of the suite.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// What it shows.
    pub name: &'static str,
    /// Whether it needs the device to execute machine code.
    pub runs_kernels: bool,
    body: fn(&Device) -> Outcome,
}

impl Check {
    /// Runs the check in a context of its own, on the device with this index.
    pub fn run(&self, machine: &Machine, device: usize) -> Outcome {
        let gpu = machine.open(device)?;
        gpu.context().set_timeout(Some(DEADLINE));
        let outcome = (self.body)(&gpu);
        // A check that fails may leave a callback pending, which would keep the context for ever.
        gpu.context().abort();
        let _aborted = gpu.context().poll();
        outcome
    }
}

/// All the checks, in the order in which to run them.
pub fn checks() -> impl Iterator<Item = &'static Check> + Clone {
    let groups = [
        memory::CHECKS,
        signals::CHECKS,
        queues::CHECKS,
        copies::CHECKS,
        time::CHECKS,
        kernels::CHECKS,
        endings::CHECKS,
    ];
    groups.into_iter().flatten()
}

/// The smallest queue, which also wraps soonest.
fn small_queue(gpu: &Device) -> Result<Queue> {
    gpu.queue_with(QueueOptions { slots: 64, ..QueueOptions::default() })
}

/// `len` values, each the result of `nth` for its index.
fn table<T>(len: usize, nth: impl Fn(usize) -> T) -> Result<alloc::vec::Vec<T>> {
    crate::heap::collect((0..len).map(|index| Ok(nth(index))))
}
