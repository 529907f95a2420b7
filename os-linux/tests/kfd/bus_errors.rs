//! A `SIGBUS` that does not come from a GPU's registers has the effect that it had without us.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memmap2::MmapOptions;
use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal::{SIGBUS, SIGUSR1};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::{gpu, model};

extern "C" fn exit_with(status: c_int) {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(status) }
}

extern "C" fn exit_with_code(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: a handler of this kind is given a valid structure.
    exit_with(unsafe { (*info).si_code });
}

/// As a crash reporter does, it returns and counts on the default action to be back.
extern "C" fn report_once(_: c_int) {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, Relaxed) {
        exit_with(1);
    }
}

extern "C" fn exit_with_mask(_: c_int) {
    let mask = SigSet::thread_get_mask().unwrap();
    exit_with(10 * c_int::from(mask.contains(SIGUSR1)) + c_int::from(mask.contains(SIGBUS)));
}

fn ending(handler: SigHandler, cause: fn()) -> WaitStatus {
    ending_with(SigAction::new(handler, SaFlags::empty(), SigSet::empty()), cause)
}

/// How a child ends that has `action`, then uses a GPU, and then runs `cause`.
fn ending_with(action: SigAction, cause: fn()) -> WaitStatus {
    // SAFETY: the test's process has not used the GPU, and the handlers only end the child.
    if let ForkResult::Parent { child } = unsafe { fork() }.unwrap() {
        return waitpid(child, None).unwrap();
    }
    setrlimit(Resource::RLIMIT_CORE, 0, 0).unwrap();
    // SAFETY: as above.
    unsafe { sigaction(SIGBUS, &action) }.unwrap();
    let _queue = gpu().copy_queue().unwrap();
    cause();
    exit_with(0);
    unreachable!()
}

fn read_past_the_end_of_a_file() {
    let page = MmapOptions::new().len(1).map_raw(&tempfile::tempfile().unwrap()).unwrap();
    // SAFETY: the page is mapped, and the fault ends the process.
    unsafe { page.as_ptr().read_volatile() };
}

#[test]
fn other_bus_errors_reach_the_programs_own_action() {
    use {SigHandler::*, WaitStatus::*};
    model::on(&["abi=1.19"], |_| {
        let (fault, send): (fn(), fn()) = (read_past_the_end_of_a_file, || raise(SIGBUS).unwrap());
        assert!(matches!(ending(SigDfl, fault), Signaled(_, SIGBUS, _)));
        assert!(matches!(ending(SigDfl, send), Signaled(_, SIGBUS, _)));
        assert!(matches!(ending(SigIgn, fault), Signaled(_, SIGBUS, _)));
        assert!(matches!(ending(SigIgn, send), Exited(_, 0)));
        assert!(matches!(ending(Handler(exit_with), send), Exited(_, libc::SIGBUS)));
        assert!(matches!(ending(SigAction(exit_with_code), fault), Exited(_, libc::BUS_ADRERR)));
    });
}

#[test]
fn the_programs_action_keeps_its_flags_and_its_mask() {
    use {SigHandler::Handler, WaitStatus::*};
    model::on(&["abi=1.19"], |_| {
        let ending = |handler, flags, mask| {
            ending_with(SigAction::new(Handler(handler), flags, mask), read_past_the_end_of_a_file)
        };
        let (none, other) = (SigSet::empty(), SigSet::from(SIGUSR1));
        assert!(matches!(ending(report_once, SaFlags::SA_RESETHAND, none), Signaled(_, SIGBUS, _)));
        assert!(matches!(ending(exit_with_mask, SaFlags::empty(), other), Exited(_, 11)));
        assert!(matches!(ending(exit_with_mask, SaFlags::SA_NODEFER, none), Exited(_, 0)));
    });
}

#[test]
fn an_ignored_bus_error_leaves_a_reset_survivable() {
    model::on(&["abi=1.19"], |_| {
        let ignore_and_reset = || {
            let gpu = gpu();
            let (queue, done) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
            raise(SIGBUS).unwrap();
            model::command("reset 0");
            queue.signal(&done).unwrap();
        };
        assert!(matches!(ending(SigHandler::SigIgn, ignore_and_reset), WaitStatus::Exited(_, 0)));
    });
}
