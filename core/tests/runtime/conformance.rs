//! The conformance suite, on each shape that the software GPU can take.

use aqueduct_core::conformance;
use aqueduct_soft_gpu::Options;

use crate::probe::{self, Traits};

fn conforms(options: Options, traits: Traits) {
    let (machine, _) = probe::machine(options, traits);
    let mut failures = 0;
    for check in conformance::checks() {
        if let Err(failure) = check.run(&machine, options.devices - 1) {
            eprintln!("{}: {failure}", check.name);
            failures += 1;
        }
    }
    assert_eq!(failures, 0);
}

#[test]
fn with_worker_threads() {
    conforms(Options::default(), Traits::default());
}

#[test]
fn with_no_threads_at_all() {
    conforms(
        Options { workers: 0, ..Options::default() },
        Traits { threads: false, ..Traits::default() },
    );
}

#[test]
fn on_the_second_of_two_small_bar_cards_with_one_event() {
    let options = Options { devices: 2, memory_is_visible: false, ..Options::default() };
    conforms(options, Traits { shares_blocks: true, events: 1, ..Traits::default() });
}
