//! Passing a chip off as a close relative, for code that was built only for that.

use alloc::{boxed::Box, vec::Vec};

use crate::platform::{AddressSpace, ClockSample, DeviceDetails, DeviceInfo, Gfx, Platform, Trust};
use crate::{Error, Machine, Result, heap};

struct Posing {
    machine: Machine,
    devices: Vec<DeviceInfo>,
}

impl Machine {
    /// The same machine, on which `devices` claim to be `gfx`. They must be of its generation, by
    /// which queues are laid out. Whether they run its code rightly is the caller's risk.
    pub fn posing_as(&self, gfx: Gfx, devices: &[usize]) -> Result<Self> {
        let describe = |(index, info): (usize, &DeviceInfo)| {
            let gfx = if devices.contains(&index) { gfx } else { info.gfx };
            if gfx.major != info.gfx.major {
                let real = info.gfx;
                return Err(Error::unsupported(format_args!(
                    "GPU {index} is a {real}, and cannot pose as {gfx} of another generation"
                )));
            }
            let links = heap::copied(&info.links)?;
            Ok(DeviceInfo { gfx, links, name: info.name.clone(), ..*info })
        };
        let devices = heap::collect(self.devices().iter().enumerate().map(describe))?;
        Self::new(Posing { machine: self.clone(), devices })
    }
}

// SAFETY: the address spaces are the real platform's.
unsafe impl Platform for Posing {
    fn devices(&self) -> &[DeviceInfo] {
        &self.devices
    }

    fn open(&self, trust: Trust) -> Result<Box<dyn AddressSpace>> {
        self.machine.platform().open(trust)
    }

    fn now_ns(&self) -> u64 {
        self.machine.now_ns()
    }

    fn read_clocks(&self, device: usize) -> Result<ClockSample> {
        self.machine.platform().read_clocks(device)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        self.machine.platform().spawn(work)
    }

    fn details(&self, device: usize) -> Result<DeviceDetails> {
        self.machine.platform().details(device)
    }
}
