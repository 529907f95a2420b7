//! The sandbox when memory runs out, and over many guests. These tests watch the whole process,
//! so they have a binary of their own and take turns.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    backtrace::Backtrace,
    cell::Cell,
    fs,
    sync::{
        Mutex,
        atomic::{AtomicIsize, Ordering::Relaxed},
    },
};

use aqueduct_tests::{command::rerun_on_model, puppet::Puppet};
use aqueduct_wasm::Error;

static TURN: Mutex<()> = Mutex::new(());
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// How many of this thread's allocations to let pass before failing one.
    static COUNTDOWN: Cell<Option<usize>> = const { Cell::new(None) };
    static FAILED: Cell<bool> = const { Cell::new(false) };
}

struct Failing;

#[global_allocator]
static ALLOCATOR: Failing = Failing;

// SAFETY: it passes each call to the system's allocator, or reports failure.
unsafe impl GlobalAlloc for Failing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let countdown = COUNTDOWN.get();
        COUNTDOWN.set(countdown.and_then(|left| left.checked_sub(1)));
        if countdown == Some(0) && is_ours_under_a_guest_call() {
            FAILED.set(true);
            return std::ptr::null_mut();
        }
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// wasmtime aborts if it cannot note a borrowed handle, which is not ours to change.
fn is_ours_under_a_guest_call() -> bool {
    let stack = Backtrace::force_capture().to_string();
    stack.contains("aqueduct_wasm::api::") && !stack.contains("resource_lift_borrow")
}

#[test]
fn each_failed_allocation_gives_the_guest_an_error() {
    let (_turn, puppet) = (TURN.lock(), Puppet::shared());
    let (mut failures, mut errors) = (0, 0);
    for nth in 0.. {
        let grants = puppet.tour_grants();
        COUNTDOWN.set(Some(nth));
        let act = puppet.act("tour", grants);
        if COUNTDOWN.take().is_some() {
            break;
        }
        let failed = FAILED.take();
        failures += usize::from(failed);
        // Some failures cost only a label or a cached block, and the tour is then right anyway.
        if act.status() != Some(0) {
            assert!(failed, "{nth}: {act:?}");
            act.reports("memory");
            errors += 1;
        }
    }
    println!("{failures} allocations failed, and {errors} of them gave an error");
    assert!(errors > 50, "the failures must reach the host's code");
}

/// Heap bytes, KiB of resident memory, mappings, threads and descriptors.
fn footprint() -> [isize; 5] {
    let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap();
    let count = |name| fs::read_dir(format!("/proc/self/{name}")).unwrap().count() as isize;
    let resident = read("statm").split(' ').nth(1).unwrap().parse::<isize>().unwrap() * 4;
    let mappings = read("maps").lines().count() as isize;
    [LIVE_BYTES.load(Relaxed), resident, mappings, count("task"), count("fd")]
}

#[test]
fn ten_thousand_guests_leave_the_process_as_it_was() {
    let (_turn, puppet) = (TURN.lock(), Puppet::shared());
    let run = |guests: usize| {
        let acts = ["abandon", "bench first 0", "stray 1000000000", "stale"];
        for name in acts.iter().cycle().take(guests) {
            let act = puppet.act(name, puppet.grants());
            assert!(matches!(act.result, Ok(_) | Err(Error::Trap(_))), "{act:?}");
        }
        footprint()
    };
    let (before, after) = (run(200), run(10_000));
    // Each allowance is far less than the smallest leak for each guest would add up to.
    let allowances = [32 << 10, 8 << 10, 16, 1, 0];
    let flat = (0..5).all(|index| after[index] - before[index] <= allowances[index]);
    assert!(flat, "heap, resident, mappings, threads, descriptors: {before:?}, then {after:?}");
}

#[test]
#[ignore = "needs the driver model; run tests/tool-suite"]
fn both_hold_on_the_driver_model() {
    rerun_on_model("abi=1.19", &[]);
}
