//! Surviving the loss of a GPU's registers.
//!
//! When recent kernels reset a GPU, they first take away every mapping of its doorbells and its HDP
//! page, for good (`amdgpu_amdkfd_clear_kfd_mapping`), and only then report the reset. No check can
//! keep a thread from storing there meanwhile, which raises `SIGBUS`. Our handler puts blank pages
//! in their place, so the store is lost like the work that it announces, and the next wait says so.

use std::sync::OnceLock;

use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal::SIGBUS};

use super::process;

/// The action that ours replaced, which gets every other `SIGBUS`.
static EARLIER: OnceLock<Option<SigAction>> = OnceLock::new();

pub fn install_handler() {
    EARLIER.get_or_init(|| {
        let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESTART;
        let ours = SigAction::new(SigHandler::SigAction(handle), flags, SigSet::empty());
        // SAFETY: the handler only makes system calls, under a lock that is discussed below.
        unsafe { signal::sigaction(SIGBUS, &ours) }.ok()
    });
}

extern "C" fn handle(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid structure, and with this code it holds an address.
    let address = unsafe { ((*info).si_code == libc::BUS_ADRERR).then(|| (*info).si_addr()) };
    // That code means the thread's own access, and no mapping is touched with this lock held.
    if address.is_some_and(|address| process::state().blank_registers_at(address.addr())) {
        return;
    }
    match EARLIER.get().copied().flatten().map_or(SigHandler::SigDfl, |action| action.handler()) {
        SigHandler::SigAction(earlier) => earlier(number, info, context),
        SigHandler::Handler(earlier) => earlier(number),
        earlier => {
            // SAFETY: this is the default action or none, so no code is installed.
            let _ = unsafe { signal::signal(SIGBUS, earlier) };
            let _ = signal::raise(SIGBUS);
        }
    }
}
