//! A platform, shared among the contexts that are opened on it.

use alloc::boxed::Box;

use spin::Once;

use crate::heap::{self, Shared};
use crate::platform::{DeviceDetails, DeviceInfo, MAX_DEVICES, Platform};
use crate::{Clocks, Context, ContextOptions, Device, Error, LoadObserver, Result, Text};

/// A host and its GPUs. Clones refer to the same machine.
#[derive(Clone)]
pub struct Machine(Shared<Inner>);

struct Inner {
    platform: Box<dyn Platform>,
    load_observer: Once<Box<dyn LoadObserver>>,
}

impl Machine {
    /// Takes over `platform`.
    pub fn new(platform: impl Platform + 'static) -> Result<Self> {
        if platform.devices().len() > MAX_DEVICES {
            return Err(Error::unsupported(format_args!("more than {MAX_DEVICES} devices")));
        }
        heap::shared(Inner { platform: heap::boxed(platform)?, load_observer: Once::new() })
            .map(Self)
    }

    /// The GPUs. Every call that takes a device's index means its place in this list.
    #[inline]
    pub fn devices(&self) -> &[DeviceInfo] {
        self.platform().devices()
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
        self.platform().details(index)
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
        self.platform().now_ns()
    }

    /// Reads a GPU's clock together with the host's.
    pub fn clocks(&self, index: usize) -> Result<Clocks> {
        self.device_info(index)?;
        let before = self.now_ns();
        let sample = self.platform().read_clocks(index)?;
        Clocks::new(sample, self.now_ns().saturating_sub(before))
    }

    #[inline]
    pub(crate) fn platform(&self) -> &dyn Platform {
        &*self.0.platform
    }

    pub(crate) fn load_observer(&self) -> &Once<Box<dyn LoadObserver>> {
        &self.0.load_observer
    }
}
