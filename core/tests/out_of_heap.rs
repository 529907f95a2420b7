//! Running out of heap is an error that leaks nothing, whichever allocation it is that fails.

#![cfg(not(loom))]
#![allow(clippy::disallowed_methods, clippy::disallowed_macros)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Display;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use aqueduct_core::{Machine, Result, conformance, heap};
use aqueduct_firmware_job::{FACTOR, Failure, Flaw, Meter, Tally, saxpy};
use aqueduct_soft_gpu::{Board, Options, SoftGpu, WaitWord};

thread_local!(static METER: Meter<System> = const { Meter::new(System) });

/// Keeps the tests, which run at once, out of each other's counts.
struct PerThread;

#[global_allocator]
static HEAP: PerThread = PerThread;

// SAFETY: every thread's meter passes its calls to the one system allocator.
unsafe impl GlobalAlloc for PerThread {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's guarantees are the same.
        METER.with(|meter| unsafe { meter.alloc(layout) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's guarantees are the same.
        METER.with(|meter| unsafe { meter.dealloc(memory, layout) })
    }
}

/// A board without threads whose time passes only when it is asked, so that every run is the same
/// and no timeout takes real time.
#[derive(Default)]
struct Simulated(AtomicU64);

impl Board for Simulated {
    fn now_ns(&self) -> u64 {
        self.0.fetch_add(10_000, Relaxed)
    }

    fn idle(&self, _: &WaitWord, _: u32, deadline_ns: Option<u64>) {
        self.0.fetch_max(deadline_ns.unwrap_or(0), Relaxed);
    }
}

fn machine(memory_is_visible: bool) -> Result<Machine> {
    let options = Options { workers: 0, devices: 1, memory_bytes: 1 << 30, memory_is_visible };
    Machine::new(SoftGpu::on_board(Simulated::default(), options)?)
}

#[track_caller]
fn starve<E: Display>(
    name: &str,
    job: impl Fn() -> Result<(), E>,
    is_shortage: impl Fn(&E) -> bool,
) -> Tally {
    let outcome = METER.with(|meter| meter.fail_each_allocation(job, is_shortage));
    let tally = outcome.unwrap_or_else(|flaw| panic!("{name}: {flaw}"));
    assert!(tally.errors > 0, "{name}: {tally:?}");
    tally
}

#[test]
fn a_whole_job_reports_each_failed_allocation() {
    for memory_is_visible in [true, false] {
        let job = || saxpy(&machine(memory_is_visible)?, FACTOR).map(drop);
        let tally = starve("saxpy", job, Failure::is_shortage);
        assert!(tally.errors > tally.allocations, "{tally:?}");
    }
}

#[test]
fn loading_any_form_of_file_reports_each_failed_allocation() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/code-objects");
    let names = [
        "bundle_plain.hipfb",
        "globals.hsaco",
        "globals.o",
        "host_fatbin.elf",
        "libkernels.a",
        "no_section_headers.hsaco",
        "package.bin",
    ];
    for name in names {
        let file = std::fs::read(format!("{fixtures}/{name}")).unwrap();
        let load = || Ok(machine(false)?.open(0)?.load(&file).map(drop)?);
        starve(name, load, Failure::is_shortage);
    }
}

/// The checks cover the rest of the API, faults included. One that expects a particular outcome
/// takes a shortage for a wrong result, so any failure will do here.
#[test]
fn no_conformance_check_aborts_hangs_or_leaks() {
    for check in conformance::checks() {
        starve(check.name, || check.run(&machine(true)?, 0), |_| true);
    }
}

#[test]
fn the_meter_finds_a_leak_on_an_error_path() {
    let leaked = Cell::new(None);
    let job = || {
        let first = heap::boxed(black_box([0_u8; 24]))?;
        black_box(heap::boxed(1_u8)).map(drop).inspect_err(|_| leaked.set(Some(black_box(first))))
    };
    let outcome = METER.with(|meter| meter.fail_each_allocation(job, |_| true));
    assert!(matches!(outcome, Err(Flaw::Leak(refused, 24)) if refused == (1..2)));
}

#[test]
fn the_meter_finds_a_misleading_error() {
    let job = || black_box(heap::boxed(1_u8)).map(drop).map_err(|_| Failure::Mistimed);
    let outcome = METER.with(|meter| meter.fail_each_allocation(job, Failure::is_shortage));
    assert!(matches!(outcome, Err(Flaw::WrongError(refused, _)) if refused == (0..1)));
}
