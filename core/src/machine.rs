//! A platform, shared among the contexts that are opened on it.

use alloc::boxed::Box;

use crate::heap::{self, Shared};
use crate::platform::{DeviceDetails, DeviceInfo, MAX_DEVICES, Platform};
use crate::{Clocks, Context, ContextOptions, Device, Error, Result, Text};

/// A host and its GPUs. Clones refer to the same machine.
#[derive(Clone)]
pub struct Machine(Shared<Box<dyn Platform>>);

impl Machine {
    /// Takes over `platform`.
    pub fn new(platform: impl Platform + 'static) -> Result<Self> {
        if platform.devices().len() > MAX_DEVICES {
            return Err(Error::unsupported(format_args!("more than {MAX_DEVICES} devices")));
        }
        heap::shared(heap::boxed(platform)? as Box<dyn Platform>).map(Self)
    }

    /// The GPUs. Every call that takes a device's index means its place in this list.
    #[inline]
    pub fn devices(&self) -> &[DeviceInfo] {
        self.0.devices()
    }

    /// The GPU with this index.
    #[inline]
    pub fn device_info(&self, index: usize) -> Result<&DeviceInfo> {
        self.devices().get(index).ok_or_else(|| {
            let count = self.devices().len();
            Error::Device(Text::new(format_args!("there is no GPU {index}; found {count}")))
        })
    }

    /// Finds out more about the GPU with this index. It may be slow.
    pub fn device_details(&self, index: usize) -> Result<DeviceDetails> {
        self.device_info(index)?;
        self.0.details(index)
    }

    /// Opens a new GPU address space.
    pub fn context(&self, options: ContextOptions) -> Result<Context> {
        Context::open(self, options)
    }

    /// The GPU with this index, in a new context with the default options.
    pub fn open(&self, index: usize) -> Result<Device> {
        self.device_info(index)?;
        self.context(ContextOptions::default())?.device(index)
    }

    /// The host's monotonic clock, in nanoseconds.
    #[inline]
    pub fn now_ns(&self) -> u64 {
        self.0.now_ns()
    }

    /// Reads a GPU's clock together with the host's.
    pub fn clocks(&self, index: usize) -> Result<Clocks> {
        self.device_info(index)?;
        let before = self.now_ns();
        let sample = self.0.read_clocks(index)?;
        Clocks::new(sample, self.now_ns().saturating_sub(before))
    }

    pub(crate) fn platform(&self) -> &dyn Platform {
        &**self.0
    }
}
