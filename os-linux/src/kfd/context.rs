//! One context of the driver: an address space on each GPU that has been used.
//!
//! Each step of setting a GPU up is taken when it is first needed, and remembered on its own. The
//! driver cannot undo most of them, so after a failure the next attempt goes on from there.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Mutex};

use aqueduct_core::Result;
use aqueduct_core::platform::{BlockFlags, Location, PAGE_BYTES, Trust};
use nix::errno::Errno;
use once_cell::sync::OnceCell;

use super::events::Events;
use super::file::{DeviceFile, failure};
use super::flush::WriteFlush;
use super::lock;
use super::memory::{Allocation, memory_flags};
use super::topology::{Gpu, Topology};
use super::uapi::{
    AcquireVm, MemoryFlags, RuntimeEnable, SetMemoryPolicy, SetTrapHandler, SetXnackMode,
};

pub struct Context {
    pub kfd: Arc<DeviceFile>,
    pub topology: Arc<Topology>,
    pub events: Events,
    /// One for each of the topology's GPUs.
    setups: Box<[Setup]>,
    xnack_is_off: OnceCell<()>,
    /// Whose code the reporting of exceptions was last set up for.
    exceptions_suit: Mutex<Option<Trust>>,
}

#[derive(Default)]
struct Setup {
    render: OnceCell<DeviceFile>,
    awake: OnceCell<()>,
    attached: OnceCell<()>,
    trap_handler: OnceCell<Allocation>,
    write_flush: OnceCell<WriteFlush>,
}

/// A GPU that is ready for memory.
pub struct Attached<'a> {
    pub gpu: &'a Gpu,
    pub events: &'a Events,
    context: &'a Context,
    setup: &'a Setup,
    render: &'a DeviceFile,
}

impl Context {
    pub fn new(kfd: DeviceFile, topology: Arc<Topology>) -> Self {
        let kfd = Arc::new(kfd);
        Self {
            events: Events::new(kfd.clone()),
            kfd,
            setups: topology.gpus.iter().map(|_| Setup::default()).collect(),
            topology,
            xnack_is_off: OnceCell::new(),
            exceptions_suit: Mutex::new(None),
        }
    }

    /// A context that `CREATE_PROCESS` has made. Kernels that have the call clear the scheduler's
    /// memory by themselves while exceptions go unreported, so a stranger's code needs no set-up.
    pub fn secondary(kfd: DeviceFile, topology: Arc<Topology>) -> Self {
        Self { exceptions_suit: Mutex::new(Some(Trust::Untrusted)), ..Self::new(kfd, topology) }
    }

    /// Powers a GPU up for as long as the context lasts, and returns its render node. The driver
    /// switches an idle GPU off, and some calls reach for its registers all the same.
    pub fn wake(&self, device: usize) -> Result<&DeviceFile> {
        let gpu = self.topology.gpu(device)?;
        let setup = &self.setups[device];
        self.xnack_is_off.get_or_try_init(|| self.turn_xnack_off())?;
        let render = setup.render.get_or_try_init(|| {
            self.events.watch()?;
            let render = DeviceFile::open(&gpu.render_node)?;
            let render_fd = render.as_fd().as_raw_fd();
            self.kfd.call(&mut AcquireVm { render_fd, gpu_id: gpu.id }).map(|()| render)
        })?;
        setup.awake.get_or_try_init(|| {
            // This binds the context to the GPU, which `ACQUIRE_VM` does not. From gfx10 on,
            // nothing else points flat addresses at LDS and scratch.
            self.kfd.call(&mut SetMemoryPolicy {
                gpu_id: gpu.id,
                default_policy: SetMemoryPolicy::NON_COHERENT,
                alternate_policy: SetMemoryPolicy::COHERENT,
                ..SetMemoryPolicy::default()
            })
        })?;
        Ok(render)
    }

    pub fn attach(&self, device: usize) -> Result<Attached<'_>> {
        let render = self.wake(device)?;
        let (gpu, setup) = (&self.topology.gpus[device], &self.setups[device]);
        let attached = Attached { gpu, events: &self.events, context: self, setup, render };
        setup.attached.get_or_try_init(|| {
            let flags = memory_flags(Location::Host, BlockFlags::UNCACHED);
            self.events.connect(gpu.id, |bytes| attached.allocate_unmapped(bytes, flags))
        })?;
        Ok(attached)
    }

    /// The indices of the attached GPUs.
    pub fn attached(&self) -> impl Iterator<Item = usize> {
        (0..self.setups.len()).filter(|&device| self.setups[device].attached.get().is_some())
    }

    pub fn flush_writes(&self, device: usize) {
        if let Some(flush) = self.setups.get(device).and_then(|setup| setup.write_flush.get()) {
            flush.flush();
        }
    }

    /// Has the driver report the exceptions of queues, or not. It must precede the first queue
    /// either way, since it also clears what the GPUs' schedulers remember of an earlier process.
    ///
    /// To report one, the driver writes to a CPU address that it reads from the queue's save area.
    /// Any kernel can change that address, so a stranger's code must do without reports.
    pub fn set_up_exceptions(&self, trust: Trust) -> Result<()> {
        let mut suits = lock(&self.exceptions_suit);
        if *suits != Some(trust) {
            // From gfx11 on, the call waits for an answer from every GPU, even an unused one.
            let devices = self.topology.devices.iter().enumerate();
            for (device, _) in devices.filter(|(_, info)| info.gfx.major >= 11) {
                // One that we may not open could be awake all the same.
                let _the_call_will_tell = self.wake(device);
            }
            let enable = (trust == Trust::Trusted).into();
            self.kfd.call(&mut RuntimeEnable { enable, ..RuntimeEnable::default() })?;
            *suits = Some(trust);
        }
        Ok(())
    }

    /// With XNACK on, the driver would map any of the process's memory that a kernel touches.
    fn turn_xnack_off(&self) -> Result<()> {
        match self.kfd.try_call(&mut SetXnackMode { enabled: 0 }) {
            // EPERM comes from a kernel that was built without that feature.
            Ok(()) | Err(Errno::EPERM) => Ok(()),
            Err(errno) => Err(failure::<SetXnackMode>(errno)),
        }
    }
}

impl Attached<'_> {
    /// Allocates memory and maps it on this GPU.
    pub fn allocate(
        &self,
        bytes: u64,
        location: Location,
        flags: BlockFlags,
    ) -> Result<Allocation> {
        if location == Location::VisibleDevice {
            let unmapped = |bytes, flags| self.allocate_unmapped(bytes, flags);
            self.setup.write_flush.get_or_try_init(|| WriteFlush::new(unmapped))?;
        }
        let mut allocation = self.allocate_unmapped(bytes, memory_flags(location, flags))?;
        allocation.map(self.gpu.id)?;
        Ok(allocation)
    }

    /// Chains our trap handler to the driver's. A driver that cannot preempt waves has none.
    pub fn install_trap_handler(&self) -> Result<()> {
        let install = || {
            let flags = BlockFlags::EXECUTABLE | BlockFlags::READ_ONLY;
            let mut page = self.allocate(PAGE_BYTES, Location::Host, flags)?;
            for (offset, &word) in (0..).step_by(4).zip(self.gpu.trap_handler) {
                page.write(offset, word)?;
            }
            let (code, gpu_id) = (page.region().address(), self.gpu.id);
            let mut request = SetTrapHandler { code, gpu_id, ..SetTrapHandler::default() };
            self.context.kfd.call(&mut request).map(|()| page)
        };
        if self.context.topology.preempts_waves {
            self.setup.trap_handler.get_or_try_init(install)?;
        }
        Ok(())
    }

    fn allocate_unmapped(&self, bytes: u64, flags: MemoryFlags) -> Result<Allocation> {
        Allocation::new(&self.context.kfd, self.render, self.gpu.id, bytes, flags)
    }
}
