//! The one runtime of a process: starting it, finding it and ending it.

mod environment;
mod fault;
mod trace;

use std::cell::Cell;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;

use aqueduct_linux::raw::RawContext;
use aqueduct_linux::{Machine, Text};

use crate::abi::{Outcome, Status, require};
use crate::{code, memory, queue, signal, topology};

/// All that lives from `hsa_init` to `hsa_shut_down`.
pub struct Runtime {
    pub topology: topology::Topology,
    pub queues: queue::Queues,
    pub code: code::Tables,
    pub memory: memory::Tables,
    pub groups: signal::Groups,
    pub times_copies: AtomicBool,
    faults: fault::Faults,
    trace: trace::TraceFile,
    pub raw: RawContext,
}

static CURRENT: AtomicPtr<Runtime> = AtomicPtr::new(null_mut());
/// The calls of `hsa_init` that `hsa_shut_down` has yet to match.
static USERS: Mutex<u32> = Mutex::new(0);
/// Whether the process was forked from one that had a runtime.
static INHERITED: AtomicBool = AtomicBool::new(false);
/// Held while one of our threads uses the runtime, so that shutting down can wait for it.
static CALLING_BACK: Mutex<()> = Mutex::new(());

thread_local! {
    static IS_CALLING_BACK: Cell<bool> = const { Cell::new(false) };
}

impl Runtime {
    fn start() -> aqueduct_linux::Result<Self> {
        let (machine, visible) = environment::machine()?;
        // Signals and host memory belong to some GPU, even if all are hidden.
        let raw = RawContext::new(machine.open(visible.first().copied().unwrap_or(0))?)?;
        Ok(Self {
            topology: topology::Topology::new(&machine, visible),
            queues: Default::default(),
            code: Default::default(),
            memory: Default::default(),
            groups: Default::default(),
            times_copies: Default::default(),
            faults: Default::default(),
            trace: trace::TraceFile::from_env(raw.context())?,
            raw,
        })
    }

    #[inline]
    pub fn machine(&self) -> &Machine {
        self.raw.context().machine()
    }

    /// Kills all work, and waits until no thread of ours uses the runtime.
    fn stop(&self) {
        self.trace.save();
        self.raw.context().abort();
        drop(lock(&CALLING_BACK));
        self.memory.copiers.join();
    }
}

/// The runtime, between `hsa_init` and `hsa_shut_down`.
#[inline]
pub fn current<'a>() -> Option<&'a Runtime> {
    // SAFETY: HSA lets no call overlap the last `hsa_shut_down`, which waits for our own threads.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

/// Runs the body of an exported function.
#[inline]
pub fn call(body: impl FnOnce(&Runtime) -> Outcome) -> Status {
    guard(|| body(current().ok_or(Status::NOT_INITIALIZED)?))
}

#[inline]
fn guard(body: impl FnOnce() -> Outcome) -> Status {
    catch_unwind(AssertUnwindSafe(body)).map_or(Status::ERROR, Status::of)
}

/// Runs the program's code on the service thread, unless the runtime is ending.
pub fn call_back<T>(body: impl FnOnce(&Runtime) -> T) -> Option<T> {
    let _held = lock(&CALLING_BACK);
    IS_CALLING_BACK.set(true);
    let outcome = current().map(body);
    IS_CALLING_BACK.set(false);
    outcome
}

/// No table is left half changed by a panic, so poisoning means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes one line to stderr.
pub fn tell(message: impl Display) {
    let line = format!("aqueduct: {}\n", Text::new(message));
    let _nobody_listens = std::io::stderr().write_all(line.as_bytes());
}

/// A child has none of the parent's threads or mappings, and its locks may be held for ever.
extern "C" fn in_forked_child() {
    if USERS.try_lock().map_or(true, |users| *users > 0) {
        INHERITED.store(true, Relaxed);
        CURRENT.store(null_mut(), Relaxed);
    }
}

fn init() -> Outcome {
    static FORK_HANDLER: Once = Once::new();
    require(!INHERITED.load(Relaxed), Status::INVALID_RUNTIME_STATE)?;
    // SAFETY: the handler touches only atomics, and the library is never unloaded.
    FORK_HANDLER.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
    });
    let mut users = lock(&USERS);
    require(*users < i32::MAX as u32, Status::REFCOUNT_OVERFLOW)?;
    if *users == 0 {
        // No status could name the cause and its cure.
        let runtime = Runtime::start().map_err(tell).map_err(|()| Status::OUT_OF_RESOURCES)?;
        CURRENT.store(Box::into_raw(Box::new(runtime)), Release);
    }
    *users += 1;
    Ok(())
}

fn shut_down() -> Outcome {
    current().ok_or(Status::NOT_INITIALIZED)?;
    let mut users = lock(&USERS);
    *users = users.checked_sub(1).ok_or(Status::NOT_INITIALIZED)?;
    if *users > 0 {
        return Ok(());
    }
    let runtime = AtomicPtr::new(CURRENT.swap(null_mut(), AcqRel));
    drop(users);
    // SAFETY: the pointer came from a box, and nothing else uses it once it has stopped.
    let end = move || unsafe {
        let runtime = runtime.into_inner();
        (*runtime).stop();
        drop(Box::from_raw(runtime));
    };
    if IS_CALLING_BACK.get() {
        // A handler cannot wait for itself to return.
        return thread::Builder::new().spawn(end).map(drop).map_err(|_| Status::OUT_OF_RESOURCES);
    }
    end();
    Ok(())
}

export_plain!(
    fn hsa_init() -> Status {
        guard(init)
    }

    fn hsa_shut_down() -> Status {
        guard(shut_down)
    }
);
