//! One GPU within a context.

use crate::platform::{DeviceInfo, Location, Node};
use crate::{Clocks, Context, Pool, Result};

/// A GPU as one context sees it: the place to make buffers, signals and queues, and to load code.
#[derive(Clone, PartialEq, Eq)]
pub struct Device {
    context: Context,
    index: usize,
}

impl Device {
    pub(crate) fn new(context: Context, index: usize) -> Self {
        Self { context, index }
    }

    /// The context that everything made here belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The device's place in [`Machine::devices`](crate::Machine::devices).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The fixed facts about the device.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        self.context.state().space.device(self.index)
    }

    /// Reads the device's clock together with the host's.
    pub fn clocks(&self) -> Result<Clocks> {
        self.context.machine().clocks(self.index)
    }

    /// The kinds of memory that buffers can have here.
    pub fn pools(&self) -> impl Iterator<Item = Pool> {
        let info = self.info();
        let hops = info.link_to(Node::Host).map_or(1, |link| link.hops);
        let host = Pool { location: Location::Host, bytes: None, host_visible: true, hops };
        let own = |location, host_visible| Pool {
            location,
            bytes: Some(info.memory_bytes),
            host_visible,
            hops: 0,
        };
        let visible = info.memory_is_visible.then(|| own(Location::VisibleDevice, true));
        [own(Location::Device, false), host].into_iter().chain(visible)
    }
}

impl core::fmt::Debug for Device {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Device({}, {})", self.index, self.info().gfx)
    }
}
