//! A guest that will not end is ended, and its neighbours do not notice.

use std::thread;

use aqueduct_tests::puppet::Puppet;
use aqueduct_wasm::Error;

use crate::for_ms;

#[test]
fn stuck_and_faulting_guests_end_while_another_completes() {
    let puppet = Puppet::shared();
    thread::scope(|scope| {
        let stuck = ["spin", "sleep", "wait", "endless", "clog"].map(|act| {
            scope.spawn(move || {
                let act = puppet.act(act, puppet.grants().quotas(for_ms(300)));
                assert!(matches!(act.result, Err(Error::Timeout(_))), "{act:?}");
            })
        });
        while !stuck.iter().all(|guest| guest.is_finished()) {
            puppet.act("stray 1000000000", puppet.grants()).reports("GPU memory fault");
            puppet.tour();
        }
    });
}

#[test]
fn work_that_a_guest_leaves_behind_is_killed() {
    let puppet = Puppet::shared();
    puppet.act("abandon", puppet.grants()).succeeds();
    puppet.tour();
}

#[test]
fn the_extremes_of_time_are_deadlines_too() {
    let puppet = Puppet::shared();
    let act = puppet.act("spin", puppet.grants().quotas(for_ms(0)));
    assert!(matches!(act.result, Err(Error::Timeout(_))), "{act:?}");
    puppet.act("load puppet", puppet.grants().quotas(for_ms(u64::MAX))).succeeds();
}
