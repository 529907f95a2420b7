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
    // SAFETY: the kernel passes a valid structure.
    let code = unsafe { (*info).si_code };
    // SAFETY: with this code it holds an address.
    let address = (code == libc::BUS_ADRERR).then(|| unsafe { (*info).si_addr() });
    // That code means the thread's own access, and no mapping is touched with this lock held.
    if address.is_some_and(|address| process::state().blank_registers_at(address.addr())) {
        return;
    }
    let Some(earlier) = EARLIER.get().copied().flatten() else { return end_process() };
    match earlier.handler() {
        SigHandler::SigAction(handler) => enter(&earlier, || handler(number, info, context)),
        SigHandler::Handler(handler) => enter(&earlier, || handler(number)),
        // The kernel lets no program ignore a fault of its own.
        SigHandler::SigIgn if !(libc::BUS_ADRALN..=libc::BUS_MCEERR_AR).contains(&code) => {}
        _ => end_process(),
    }
}

/// Runs the `handler` of `action` as the kernel would have. Our return restores the mask.
fn enter(action: &SigAction, handler: impl FnOnce()) {
    if action.flags().contains(SaFlags::SA_RESETHAND) {
        restore_default();
    }
    if action.flags().contains(SaFlags::SA_NODEFER) {
        let _ = SigSet::from(SIGBUS).thread_unblock();
    }
    let _ = action.mask().thread_block();
    handler();
}

fn end_process() {
    restore_default();
    let _ = signal::raise(SIGBUS);
}

fn restore_default() {
    // SAFETY: the default action installs no code.
    let _ = unsafe { signal::signal(SIGBUS, SigHandler::SigDfl) };
}
