//! What an image can do once it has booted. Each stage reports itself, and says whether it passed.

use core::fmt::Display;
use core::sync::atomic::Ordering::SeqCst;

use aqueduct_core::{Machine, QueueOptions, conformance};
use aqueduct_firmware_job::{FACTOR, Failure, LEN, SLOTS, Tally, Usage, saxpy};

use crate::board::HOST_WAKE_UPS;
use crate::port::{Mode, Port};
use crate::{heap, stack};

type Stage = fn(&Machine, Mode) -> bool;

pub const ALL: [(&str, Stage); 5] = [
    ("job", |machine, _| job(machine, FACTOR)),
    ("conformance", conformance),
    ("out-of-heap", out_of_heap),
    ("footprint", footprint),
    // Must fail, which shows that the job's check can and that a failure reaches the exit status.
    ("wrong-expectation", |machine, _| job(machine, FACTOR + 1.0)),
];

pub const DEFAULT: &[&str] = &["job", "conformance", "out-of-heap"];

fn report<T>(name: &str, outcome: Result<T, impl Display>) -> Option<T> {
    match &outcome {
        Ok(_) => println!("ok    {name}"),
        Err(failure) => println!("FAIL  {name}: {failure}"),
    }
    outcome.ok()
}

fn job(machine: &Machine, expected_factor: f32) -> bool {
    let Some(ran_ns) = report("job", saxpy(machine, expected_factor)) else { return false };
    println!("      the kernel ran from {} ns to {} ns", ran_ns.start, ran_ns.end);
    true
}

fn conformance(machine: &Machine, _: Mode) -> bool {
    let checks = conformance::checks();
    let passed = checks.clone().filter_map(|it| report(it.name, it.run(machine, 0))).count();
    println!(
        "      interrupts from the GPU have woken the host {} times",
        HOST_WAKE_UPS.load(SeqCst)
    );
    passed == checks.count()
}

/// Runs on a GPU of its own and on one hart, so that the GPU's allocations fail in their turn too.
fn out_of_heap(_: &Machine, _: Mode) -> bool {
    let whole_job = || saxpy(&Machine::new(Port::new(Mode::OneHart)?)?, FACTOR).map(drop);
    let outcome = heap::HOST.fail_each_allocation(whole_job, Failure::is_shortage);
    let Some(Tally { allocations, errors, recoveries }) = report("out-of-heap", outcome) else {
        return false;
    };
    println!(
        "      {allocations} allocations, each refused twice: {errors} errors, {recoveries} recoveries, no leak"
    );
    true
}

/// With two harts this measures the core and the port. With one it includes the GPU.
fn footprint(machine: &Machine, _: Mode) -> bool {
    let measure = || {
        let ((outcome, Usage { objects, blocks }), stack) =
            stack::measure(|| heap::HOST.measure(|| saxpy(machine, FACTOR)));
        outcome?;
        let gpu = machine.open(0)?;
        // A queue has a signal too, whose page is no part of its rings.
        let (_signal, reserved) = (gpu.signal(0)?, || gpu.context().memory_usage().reserved_bytes);
        let before = reserved();
        let _queue = gpu.queue_with(QueueOptions { slots: SLOTS, ..QueueOptions::default() })?;
        let rings = (reserved() - before) as usize;
        let buffers = 2 * size_of::<[f32; LEN]>();
        Ok::<_, Failure>([
            ("stack", stack),
            ("objects", objects),
            ("code-and-signals", blocks - rings - buffers),
            ("rings", rings),
            ("buffers", buffers),
        ])
    };
    let Some(figures) = report("footprint", measure()) else { return false };
    figures.iter().for_each(|(name, bytes)| println!("      {name} {bytes} bytes"));
    true
}
