//! What the back end keeps for the whole process, and what `fork` does to it.
//!
//! A child inherits neither the driver's context nor its mappings. So that the objects which it
//! did inherit can still be touched and dropped, it gets blank pages in their place.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use nix::libc;

use super::region::{Backing, Pages};
use super::{driver::Driver, lock};

pub struct Process {
    /// The driver's primary context lasts until the process ends, so our side of it must too.
    pub driver: Option<Arc<Driver>>,
    /// The pages that map the driver's memory, by their address.
    pub driver_pages: HashMap<u64, (Pages, Backing), BuildHasherDefault<DefaultHasher>>,
}

impl Process {
    /// Puts blank pages in place of the registers that are mapped at `address`, if any are.
    pub fn blank_registers_at(&self, address: usize) -> bool {
        self.driver_pages.values().any(|(pages, backing)| {
            // SAFETY: pages are listed only while their region lives.
            *backing == Backing::Registers
                && pages.contain(address)
                && unsafe { pages.blank() }.is_ok()
        })
    }
}

static PROCESS: Mutex<Process> = Mutex::new(Process {
    driver: None,
    driver_pages: HashMap::with_hasher(BuildHasherDefault::new()),
});
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Process>>>> =
        const { Cell::new(None) };
}

/// The process's state. No thread forks while it is held.
pub fn state() -> MutexGuard<'static, Process> {
    static HANDLERS: Once = Once::new();
    // SAFETY: the handlers never unwind, and the child's only makes system calls.
    HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
    lock(&PROCESS)
}

/// A number that differs between a process and its forked child.
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

extern "C" fn before_fork() {
    HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(lock(&PROCESS))));
}

extern "C" fn in_parent() {
    drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some(mut process) = HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner) else { return };
    GENERATION.fetch_add(1, Relaxed);
    // Threads that no longer exist may hold the driver's locks.
    mem::forget(process.driver.take());
    for (pages, _) in process.driver_pages.values() {
        // SAFETY: pages are listed only while their region lives.
        let _nobody_to_tell = unsafe { pages.blank() };
    }
}
