//! The engine, and one run of a guest from its start to its end.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{Duration, Instant},
};

use aqueduct_linux::{Machine, Recording};
use tokio::runtime::{Handle, Runtime};
use wasmtime::{Config, Engine, Store, Trap, UpdateDeadline, component::Linker};

use crate::{Error, Grants, Guest, Result, api, cache::Cache, sandbox::Sandbox, wasi};

/// Compiles and runs guests on one machine. Share it among threads to run many at once.
pub struct Host {
    machine: Machine,
    linker: Linker<Sandbox>,
    cache: Option<Cache>,
    timers: Timers,
}

/// What a guest left behind.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The guest's exit status.
    pub status: u8,
    /// The contents of every [expected output](Grants::output) if `status` is 0, or else nothing.
    pub outputs: BTreeMap<String, Vec<u8>>,
    /// What happened when, if that was [asked for](Grants::trace).
    pub trace: Option<Recording>,
}

impl Host {
    /// A host that compiles each guest afresh.
    pub fn new(machine: Machine) -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // A trap is reported without a backtrace, so nothing reads the tables for one.
        config
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .native_unwind_info(false);
        let mut linker = Linker::new(&Engine::new(&config).map_err(Error::engine)?);
        wasi::link(&mut linker).and_then(|()| api::link(&mut linker)).map_err(Error::engine)?;
        Ok(Self { machine, linker, cache: None, timers: Timers::new().map_err(Error::engine)? })
    }

    /// A host that keeps up to 1 GiB of compiled guests in `folder`, which it creates if need be.
    ///
    /// They are native code, so the host does without a folder that another user could write to,
    /// as it does without one that it cannot write to itself. It never lets a guest write there.
    pub fn with_cache(machine: Machine, folder: &Path) -> Result<Self> {
        Ok(Self { cache: Some(Cache::new(folder).map_err(Error::engine)?), ..Self::new(machine)? })
    }

    /// The machine whose devices can be [granted](Grants::device).
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Compiles a WebAssembly component. This takes seconds for a script, and only ending the
    /// process can stop it.
    pub fn compile(&self, component: &[u8]) -> Result<Guest> {
        Guest::compile(&self.linker, self.cache.as_ref(), component)
    }

    /// Runs a guest that this host compiled, on the calling thread, until it ends or its time is
    /// up. Work that it leaves on the GPU is killed, unless an output needs it.
    ///
    /// This blocks, so call it from `spawn_blocking` in an asynchronous program.
    pub fn run(&self, guest: &Guest, grants: Grants) -> Result<Outcome> {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        let quotas = grants.quotas;
        let deadline = Instant::now() + quotas.time.min(CENTURY);
        let wasi = grants.wasi(deadline, self.cache.as_ref())?;
        let sandbox = Sandbox::new(&self.machine, grants, wasi, deadline)?;

        let mut store = Store::new(self.linker.engine(), sandbox);
        store.limiter(|sandbox| &mut sandbox.meter);
        // The host reads a guest's lists in place, so their size is no cost to it.
        store.set_hostcall_fuel(usize::try_from(quotas.wasm_memory).unwrap_or(usize::MAX));
        // This is for the handles that a component can make for itself.
        store.set_max_component_handles(
            2 * (quotas.handles as usize + quotas.wasi_handles as usize),
        );
        // Every guest of the engine sees each new epoch, so it checks whether that was meant for it.
        store.set_epoch_deadline(0);
        store.epoch_deadline_callback(move |_| match Instant::now() < deadline {
            true => Ok(UpdateDeadline::Continue(1)),
            false => Ok(UpdateDeadline::Interrupt),
        });

        // Three things can hold a guest past its deadline. Epochs end its own code, this timeout
        // ends a wait in WASI, and the context's deadline ends a wait for the GPU.
        let alarm = self.timers.handle.spawn(ring_from(deadline, self.linker.engine().clone()));
        let ended = self.timers.handle.block_on(async {
            tokio::time::timeout_at(deadline.into(), guest.run(&mut store)).await
        });
        alarm.abort();

        let status = ended.unwrap_or_else(|_elapsed| Err(Trap::Interrupt.into()));
        let status = status.map_err(|error| Error::from_trap(error, quotas.time))?;
        let outputs = if status == 0 { store.data().collect_outputs()? } else { BTreeMap::new() };
        Ok(Outcome { status, outputs, trace: store.data_mut().finish_trace()? })
    }
}

/// Starts a new epoch at `deadline`, and keeps doing so: a guest that has just checked the time
/// can miss one.
async fn ring_from(deadline: Instant, engine: Engine) {
    let mut ticks = tokio::time::interval_at(deadline.into(), Duration::from_millis(5));
    loop {
        ticks.tick().await;
        engine.increment_epoch();
    }
}

/// The one thread that serves every guest's timers.
struct Timers {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Timers {
    fn new() -> std::io::Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("guest timers").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Timers {
    /// A plain drop would wait for a file operation that an ended guest left blocked.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
