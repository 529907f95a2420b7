//! A platform that counts the calls to the software GPU, and can pose as a less able one.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aqueduct_core::platform::*;
use aqueduct_core::{Device, Error, FaultKind, Machine, Result};
use aqueduct_soft_gpu::{Options, SoftGpu};

#[derive(Clone, Copy)]
pub struct Traits {
    pub shares_blocks: bool,
    pub threads: bool,
    pub events: u64,
    /// Claims to be a gfx906, whose copy engine cannot wait for a signal by itself.
    pub gfx906: bool,
}

impl Default for Traits {
    fn default() -> Self {
        Self { shares_blocks: false, threads: true, events: u64::MAX, gfx906: false }
    }
}

#[derive(Default)]
pub struct Calls {
    /// The calls that are system calls on Linux.
    system: Mutex<Vec<&'static str>>,
    pub doorbells: AtomicU64,
    pub live_bytes: AtomicU64,
    pub sleepers: AtomicU64,
    /// The indices of the newest queue.
    pub control: AtomicPtr<u8>,
    /// Makes the process pass for a forked child.
    pub forked: AtomicBool,
    /// What to give in place of the GPU's clocks.
    pub clocks: Mutex<Option<ClockSample>>,
}

type Interruption = (&'static str, Box<dyn FnOnce()>);

thread_local! {
    static INTERRUPTION: RefCell<Option<Interruption>> = const { RefCell::new(None) };
}

/// Has this thread run `action` when it next enters the platform's `call`, and so stages a race.
pub fn before_next(call: &'static str, action: impl FnOnce() + 'static) {
    INTERRUPTION.set(Some((call, Box::new(action))));
}

fn interrupt(call: &str) {
    let due = INTERRUPTION.with_borrow_mut(|next| next.take_if(|(at, _)| *at == call));
    due.into_iter().for_each(|(_, action)| action());
}

impl Calls {
    fn note(&self, call: &'static str) {
        let mut calls = self.system.lock().unwrap();
        // The room is set aside at the start, so that a long test allocates nothing here.
        if calls.len() < calls.capacity() {
            calls.push(call);
        }
    }

    /// The system calls since the last look.
    pub fn take(&self) -> Vec<&'static str> {
        self.system.lock().unwrap().drain(..).collect()
    }

    pub fn wait_for_sleepers(&self, count: u64) {
        while self.sleepers.load(SeqCst) < count {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

pub fn machine(options: Options, traits: Traits) -> (Machine, Arc<Calls>) {
    let calls =
        Arc::new(Calls { system: Mutex::new(Vec::with_capacity(4096)), ..Calls::default() });
    let gpu = SoftGpu::new(options).unwrap();
    let mut devices = gpu.devices().to_vec();
    devices.iter_mut().filter(|_| traits.gfx906).for_each(|info| info.gfx = Gfx::new(9, 0, 6));
    let probe = Probe { inner: (gpu, devices), traits, calls: calls.clone() };
    (Machine::new(probe).unwrap(), calls)
}

pub fn gpu(options: Options, traits: Traits) -> (Device, Arc<Calls>) {
    let (machine, calls) = machine(options, traits);
    let gpu = machine.open(0).unwrap();
    gpu.context().set_timeout(Some(Duration::from_secs(120)));
    (gpu, calls)
}

struct Probe<T> {
    inner: T,
    traits: Traits,
    calls: Arc<Calls>,
}

impl<T> Probe<T> {
    fn around<U>(&self, inner: U) -> Box<Probe<U>> {
        Box::new(Probe { inner, traits: self.traits, calls: self.calls.clone() })
    }

    fn system(&self, call: &'static str) -> &T {
        self.calls.note(call);
        interrupt(call);
        &self.inner
    }
}

unsafe impl Platform for Probe<(SoftGpu, Vec<DeviceInfo>)> {
    fn devices(&self) -> &[DeviceInfo] {
        &self.inner.1
    }

    fn open(&self, trust: Trust) -> Result<Box<dyn AddressSpace>> {
        Ok(self.around((self.system("open").0.open(trust)?, AtomicU64::new(0))))
    }

    fn now_ns(&self) -> u64 {
        self.inner.0.now_ns()
    }

    fn read_clocks(&self, device: usize) -> Result<ClockSample> {
        let real = self.system("read_clocks").0.read_clocks(device);
        self.calls.clocks.lock().unwrap().map_or(real, Ok)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        match self.traits.threads {
            true => self.system("spawn").0.spawn(work),
            false => Err(Error::unsupported("no threads")),
        }
    }
}

/// An address space, and the events that it has been asked for.
unsafe impl AddressSpace for Probe<(Box<dyn AddressSpace>, AtomicU64)> {
    fn shares_blocks(&self) -> bool {
        self.traits.shares_blocks
    }

    fn allocate(&self, request: &BlockRequest) -> Result<Block> {
        let block = self.system("allocate").0.allocate(request)?;
        self.calls.live_bytes.fetch_add(block.bytes, SeqCst);
        Ok(block)
    }

    fn map(&self, block: &Block, device: usize) -> Result<()> {
        self.system("map").0.map(block, device)
    }

    unsafe fn free(&self, block: &Block) {
        self.calls.live_bytes.fetch_sub(block.bytes, SeqCst);
        unsafe { self.system("free").0.free(block) }
    }

    unsafe fn create_queue(&self, request: &QueueRequest) -> Result<Box<dyn HardwareQueue>> {
        self.calls.control.store(request.control.host.unwrap().as_ptr(), SeqCst);
        Ok(self.around(unsafe { self.system("create_queue").0.create_queue(request) }?))
    }

    fn create_event(&self) -> Result<Event> {
        match self.inner.1.fetch_add(1, SeqCst) < self.traits.events {
            true => self.system("create_event").0.create_event(),
            false => Err(Error::unsupported("no more events")),
        }
    }

    fn raise(&self, events: EventSet) {
        self.system("raise").0.raise(events);
    }

    fn sleep(
        &self,
        events: EventSet,
        until: Option<u64>,
        waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()> {
        self.calls.sleepers.fetch_add(1, SeqCst);
        let outcome = self.system("sleep").0.sleep(events, until, waiting);
        self.calls.sleepers.fetch_sub(1, SeqCst);
        outcome
    }

    fn relax(&self, round: u32) {
        interrupt("relax");
        self.inner.0.relax(round);
    }

    fn fault(&self) -> Option<FaultReport> {
        let forked = self.calls.forked.load(SeqCst);
        forked.then(|| FaultReport::new(FaultKind::Forked)).or_else(|| self.inner.0.fault())
    }
}

impl HardwareQueue for Probe<Box<dyn HardwareQueue>> {
    fn ring(&self, value: u64) {
        self.calls.doorbells.fetch_add(1, SeqCst);
        self.inner.ring(value);
    }

    fn set_priority(&self, priority: Priority) -> Result<()> {
        self.system("set_priority").set_priority(priority)
    }

    fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        self.system("set_cu_mask").set_cu_mask(mask)
    }

    fn stop(&self) {
        self.system("stop").stop();
    }
}
