//! A model of Linux's AMD GPU driver, for `LD_PRELOAD`.
//!
//! It serves `/dev/kfd`, the render nodes and the topology files, and runs queues on the software
//! GPU. It refuses what the kernel refuses, with the kernel's errno, and tells a program no more
//! than the kernel would. Its rules come from `drivers/gpu/drm/amd` of Linux 6.12 and 7.3, whose
//! functions the comments name, and it shares no struct or formula with Aqueduct's own back end.
//!
//! `docs/driver-model.md` describes the machines, the commands and the log.

mod board;
mod cards;
mod control;
mod drm;
mod files;
mod ids;
mod interpose;
mod ioctl;
mod kfd;
mod log;
mod machine;
mod model;
mod pages;
mod smi;
mod sysfs;
#[cfg(test)]
mod tests;
mod uapi;
mod user;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A failed system call. The program sees the errno, and the log has the reason too.
#[derive(Clone, Copy, Debug)]
struct Refusal {
    errno: i32,
    reason: &'static str,
}

type Result<T = ()> = std::result::Result<T, Refusal>;

const fn refusal(errno: i32, reason: &'static str) -> Refusal {
    Refusal { errno, reason }
}

/// Fails with `errno` unless `condition` holds. `reason` describes the failure.
fn require(condition: bool, errno: i32, reason: &'static str) -> Result {
    if condition { Ok(()) } else { Err(refusal(errno, reason)) }
}

/// A panic in the model aborts the program, so poison never matters.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a program that has set the model up wrongly, before a test can pass for the wrong reason.
fn give_up(message: impl std::fmt::Display) -> ! {
    eprintln!("kfd-model: {message}");
    std::process::abort()
}
