//! The board of a program that has `std`.

use alloc::boxed::Box;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use aqueduct_core::{Error, Result, Text, heap};
use portable_atomic::Ordering;

use crate::{Board, WaitWord};

/// The clock and the threads of the standard library.
#[derive(Debug)]
pub struct HostBoard {
    started: Instant,
    system_clock: Option<fn() -> u64>,
    process: u32,
    /// Words share these by address. A collision costs only a needless wake-up.
    rooms: [(Mutex<()>, Condvar); 31],
}

impl Default for HostBoard {
    fn default() -> Self {
        let (started, process) = (Instant::now(), std::process::id());
        Self { started, system_clock: None, process, rooms: Default::default() }
    }
}

impl HostBoard {
    /// A board whose [`system_ns`](Board::system_ns) is `clock`. The standard library has none.
    pub fn with_system_clock(clock: fn() -> u64) -> Self {
        Self { system_clock: Some(clock), ..Self::default() }
    }

    fn room(&self, word: &WaitWord) -> &(Mutex<()>, Condvar) {
        &self.rooms[core::ptr::from_ref(word).addr() % self.rooms.len()]
    }
}

impl Board for HostBoard {
    fn now_ns(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn system_ns(&self) -> Option<u64> {
        self.system_clock.map(|clock| clock())
    }

    fn idle(&self, word: &WaitWord, seen: u32, deadline_ns: Option<u64>) {
        let (lock, changed) = self.room(word);
        let guard = lock.lock().unwrap_or_else(PoisonError::into_inner);
        if word.load(Ordering::SeqCst) != seen {
            return;
        }
        match deadline_ns.map(|deadline| deadline.saturating_sub(self.now_ns())) {
            Some(left) => drop(changed.wait_timeout(guard, Duration::from_nanos(left))),
            None => drop(changed.wait(guard)),
        }
    }

    fn wake(&self, word: &WaitWord) {
        if self.is_forked() {
            return;
        }
        let (lock, changed) = self.room(word);
        // Whoever has seen the old value holds the lock until it really waits.
        drop(lock.lock());
        changed.notify_all();
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        spawn_thread(work)
    }

    fn is_forked(&self) -> bool {
        std::process::id() != self.process
    }
}

/// [`Platform::spawn`](aqueduct_core::platform::Platform::spawn) on the standard library's threads.
pub fn spawn_thread(work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
    // Allocated first, so that no failure leaves a thread behind.
    let mut joined = heap::boxed(JoinedOnDrop { thread: None, process: std::process::id() })?;
    let spawned = thread::Builder::new().name("aqueduct".into()).spawn(work);
    joined.thread = Some(spawned.map_err(|error| Error::System {
        call: "starting a thread",
        errno: error.raw_os_error().unwrap_or(0),
        reason: Text::new(error.kind()),
    })?);
    Ok(joined)
}

struct JoinedOnDrop {
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl Drop for JoinedOnDrop {
    fn drop(&mut self) {
        let Some(handle) = self.thread.take() else { return };
        if std::process::id() != self.process {
            // The thread does not exist in a forked child.
            core::mem::forget(handle);
        } else if handle.thread().id() != thread::current().id() {
            let _already_reported_panic = handle.join();
        }
    }
}
