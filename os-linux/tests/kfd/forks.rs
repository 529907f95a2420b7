//! A forked child gets errors from what it inherited, and leaves its parent alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use aqueduct_linux::{Condition::Equal, FaultKind, Ordering::Release, Trust};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use serde_json::Value;

use crate::{compute, fault_of, model, open};

/// Runs `body` on `inherited` in a child, and gives it back to the parent.
fn in_child<T>(inherited: T, body: impl FnOnce(T)) -> T {
    // SAFETY: the C library keeps its heap usable in a child, and the rest is what we test.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => {
            let failed = catch_unwind(AssertUnwindSafe(|| body(inherited))).is_err();
            // SAFETY: it only ends the process.
            unsafe { nix::libc::_exit(failed.into()) }
        }
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
            inherited
        }
    }
}

#[test]
fn inherited_objects_fail_and_drop_harmlessly() {
    model::on(&["gfx1100"], |_| {
        for trust in [Trust::Trusted, Trust::Untrusted] {
            let gpu = open(trust).unwrap();
            let (queue, buffer) = (gpu.queue().unwrap(), gpu.buffer_from(&[3u8; 10]).unwrap());
            let (signal, raw) =
                (gpu.signal(1).unwrap(), gpu.raw_queue(Default::default()).unwrap());
            // The parent's service thread may wake meanwhile; a child's wait would be refused.
            let is_own_wait =
                |entry: &Value| entry["ioctl"] == "WAIT_EVENTS" && entry["errno"] == 0;
            let state = || {
                let calls = model::log()
                    .into_iter()
                    .filter(|entry| entry["ioctl"].is_string() && !is_own_wait(entry))
                    .count();
                (calls, model::command("stats")["live"].take())
            };
            let before = state();
            let (gpu, queue, buffer, signal, _raw) =
                in_child((gpu, queue, buffer, signal, raw), |(gpu, queue, buffer, signal, raw)| {
                    signal.store(5, Release);
                    raw.ring(0);
                    assert_eq!(fault_of(signal.wait(Equal(0), None)), FaultKind::Forked);
                    assert_eq!(fault_of(queue.signal(&signal)), FaultKind::Forked);
                    assert_eq!(fault_of(buffer.to_vec()), FaultKind::Forked);
                    assert_eq!(fault_of(gpu.queue()), FaultKind::Forked);
                });
            assert_eq!(state(), before);
            queue.signal(&signal).unwrap();
            assert_eq!(signal.wait(Equal(0), None), Ok(0));
            assert_eq!(buffer.to_vec().unwrap(), [3; 10]);
            compute(&gpu).unwrap();
        }
    });
}

#[test]
fn a_child_can_open_the_gpu_for_itself() {
    model::on(&["abi=1.14"], |_| {
        let gpu = open(Trust::Untrusted).unwrap();
        compute(&gpu).unwrap();
        let gpu = in_child(gpu, |inherited| {
            compute(&open(Trust::Untrusted).unwrap()).unwrap();
            compute(&inherited.context().machine().open(0).unwrap()).unwrap();
        });
        compute(&gpu).unwrap();
    });
}
