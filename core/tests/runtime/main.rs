//! The core's runtime, through its public API, on the software GPU.

#![cfg(not(loom))]
#![allow(clippy::disallowed_methods, clippy::disallowed_macros, clippy::disallowed_types)]
#![allow(clippy::undocumented_unsafe_blocks, reason = "the kernels stay within their buffers")]

mod allocator;
mod clock;
mod conformance;
mod costs;
mod counting;
mod dispatch;
mod probe;
mod queues;
mod races;
mod raw;
mod signals;
mod stress;
mod transfers;

use std::time::Duration;

use aqueduct_core::{Device, Grid, Kernel, Queue, QueueOptions};
use aqueduct_soft_gpu::Options;
use proptest::test_runner::{Config, RngSeed};

/// Long enough for work that is not held back to show itself.
const MOMENT: Duration = Duration::from_millis(20);

/// A device whose waits cannot hang a test.
fn gpu() -> Device {
    probe::gpu(Options::default(), probe::Traits::default()).0
}

fn small_queue(gpu: &Device) -> Queue {
    gpu.queue_with(QueueOptions { slots: 64, ..QueueOptions::default() }).unwrap()
}

fn kernel(gpu: &Device, name: &str) -> Kernel {
    gpu.load(aqueduct_core::conformance::KERNELS).unwrap().kernel(name).unwrap()
}

fn one_item() -> Grid {
    Grid::new([1], [1])
}

/// What the `mix` kernel does to each element.
fn mixed(value: u32, term: u32) -> u32 {
    value.wrapping_mul(31).wrapping_add(term)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn assert_refused<T>(result: aqueduct_core::Result<T>, mention: &str) {
    let message = result.map(drop).expect_err("a refusal").to_string();
    assert!(message.contains(mention), "`{message}` does not mention `{mention}`");
}
