//! A `SIGBUS` that does not come from a GPU's registers has the effect that it had without us.

use memmap2::MmapOptions;
use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal::SIGBUS, raise, sigaction};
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

/// How a child ends that has `handler`, then uses a GPU, and then runs `cause`.
fn ending(handler: SigHandler, cause: fn()) -> WaitStatus {
    let action = SigAction::new(handler, SaFlags::empty(), SigSet::empty());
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
        assert!(matches!(ending(SigIgn, send), Exited(_, 0)));
        assert!(matches!(ending(Handler(exit_with), send), Exited(_, libc::SIGBUS)));
        assert!(matches!(ending(SigAction(exit_with_code), fault), Exited(_, libc::BUS_ADRERR)));
    });
}
