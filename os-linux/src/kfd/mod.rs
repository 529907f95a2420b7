//! The platform for real GPUs: Linux's amdkfd driver, with no library in between.
//!
//! Once an address space is open, a shortage of host memory is an error, never an abort: guests
//! make these calls.

mod bus_error;
mod clock;
mod context;
mod details;
mod driver;
mod events;
mod file;
mod flush;
mod foreign;
mod health;
mod memory;
mod process;
mod queue;
mod region;
mod save_area;
pub mod smi;
mod space;
mod sysfs;
mod topology;
mod trap;
mod uapi;

pub use clock::system_ns;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aqueduct_core::platform::{
    AddressSpace, ClockSample, DeviceDetails, DeviceInfo, Platform, Trust,
};
use aqueduct_core::{Error, Fault, FaultKind, Result, Text};
use once_cell::sync::OnceCell;

use self::{driver::Driver, space::Space, topology::Topology};

/// The AMD GPUs behind `/dev/kfd`.
///
/// Any number of these may exist; they share the process's one connection to the driver. Most
/// programs call [`open`](crate::open) or [`select`](crate::select) instead.
pub struct Kfd {
    topology: Arc<Topology>,
    tick_rates: Box<[OnceCell<u64>]>,
    version: (u32, u32),
}

impl Kfd {
    /// Connects to the driver and lists its GPUs, without touching any.
    pub fn open() -> Result<Self> {
        Ok(Self::over(&*Driver::require()?))
    }

    /// As [`Self::open`], but `None` if there is no `/dev/kfd` at all.
    pub fn open_if_present() -> Result<Option<Self>> {
        Ok(Driver::get()?.as_deref().map(Self::over))
    }

    /// The major and minor version of the driver's interface.
    pub fn version(&self) -> (u32, u32) {
        self.version
    }

    fn over(driver: &Driver) -> Self {
        let topology = driver.primary.topology.clone();
        let tick_rates = topology.gpus.iter().map(|_| OnceCell::new()).collect();
        Self { topology, tick_rates, version: driver.version }
    }
}

// SAFETY: see `Space`. An untrusted one has a context of the driver to itself.
unsafe impl Platform for Kfd {
    fn devices(&self) -> &[DeviceInfo] {
        &self.topology.devices
    }

    fn open(&self, trust: Trust) -> Result<Box<dyn AddressSpace>> {
        // Asking anew gives a forked child a connection of its own.
        Ok(Box::new(Space::new(Driver::require()?.lease(trust)?)?))
    }

    fn now_ns(&self) -> u64 {
        clock::now_ns()
    }

    fn details(&self, device: usize) -> Result<DeviceDetails> {
        details::read(self.topology.gpu(device)?)
    }

    fn read_clocks(&self, device: usize) -> Result<ClockSample> {
        let gpu = self.topology.gpu(device)?;
        let context = &Driver::require()?.primary;
        // The counter of a GPU that is switched off neither runs nor answers.
        let render = context.wake(device)?;
        let gpu_hz = self.tick_rates[device].get_or_try_init(|| clock::tick_rate(render))?;
        clock::sample(&context.kfd, gpu, *gpu_hz)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        aqueduct_soft_gpu::spawn_thread(work)
    }
}

/// Nothing here panics with a lock held, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The error for a forked child that uses its parent's objects.
fn inherited() -> Error {
    Fault { kind: FaultKind::Forked, device: None, report: Text::default() }.into()
}
