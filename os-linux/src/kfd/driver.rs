//! The process's connection to the driver, and who gets which of its contexts.

use std::sync::{Arc, Mutex, Weak};

use aqueduct_core::platform::{PAGE_BYTES, Trust};
use aqueduct_core::{Error, Result, Text};
use nix::errno::Errno;
use nix::unistd::{SysconfVar, sysconf};

use super::context::Context;
use super::file::{DeviceFile, failure, has_errno};
use super::topology::Topology;
use super::uapi::{CreateProcess, GetVersion};
use super::{lock, process};

const PATH: &str = "/dev/kfd";
/// The version of the interface with event ages, without which a wake-up can be lost.
const OLDEST: (u32, u32) = (1, 14);
const WITH_SECONDARY_CONTEXTS: (u32, u32) = (1, 19);

pub struct Driver {
    pub primary: Arc<Context>,
    pub version: (u32, u32),
    primary_lease: Mutex<Weak<Lease>>,
}

/// The right to use a context. Only trusted address spaces ever share one.
pub struct Lease {
    pub context: Arc<Context>,
    pub trust: Trust,
}

impl Driver {
    /// The connection, made on first use. `None` means that there is no `/dev/kfd`.
    pub fn get() -> Result<Option<Arc<Self>>> {
        let mut process = process::state();
        if process.driver.is_none() {
            let kfd = match DeviceFile::open(PATH) {
                Err(error) if has_errno(&error, Errno::ENOENT) => return Ok(None),
                result => result?,
            };
            process.driver = Some(Arc::new(Self::new(kfd)?));
        }
        Ok(process.driver.clone())
    }

    /// As [`Self::get`], where the lack of a driver is an error.
    pub fn require() -> Result<Arc<Self>> {
        Self::get()?.ok_or_else(|| {
            unusable(format_args!(
                "there is no {PATH}: it needs an AMD GPU and the amdgpu driver, and a container \
                 must be given it and /dev/dri"
            ))
        })
    }

    fn new(kfd: DeviceFile) -> Result<Self> {
        let mut request = GetVersion::default();
        kfd.call(&mut request)?;
        let version @ (major, minor) = (request.major, request.minor);
        if version < OLDEST || major != OLDEST.0 {
            return Err(unusable(format_args!(
                "{PATH} has interface {major}.{minor}, not 1.14 or a later 1.x: use Linux 6.6 or \
                 later"
            )));
        }
        if sysconf(SysconfVar::PAGE_SIZE) != Ok(Some(PAGE_BYTES.cast_signed())) {
            return Err(unusable("AMD GPUs are supported only on kernels with 4 KiB pages"));
        }
        let topology = Arc::new(Topology::read(&kfd, version)?);
        let primary = Arc::new(Context::new(kfd, topology));
        Ok(Self { primary, version, primary_lease: Mutex::default() })
    }

    /// Finds a context for a new address space.
    ///
    /// The primary context can never be closed, nor recover from a fault, so a stranger gets it
    /// only if there are no others. Trusted code takes it first, since it is ready already.
    pub fn lease(&self, trust: Trust) -> Result<Arc<Lease>> {
        if trust == Trust::Untrusted {
            if !self.primary.topology.preempts_waves {
                return Err(unusable(
                    "amdgpu was loaded with cwsr_enable=0, so only a GPU reset could end a \
                     guest's endless kernel; remove that option",
                ));
            }
            if let Some(lease) = self.lease_secondary(trust)? {
                return Ok(lease);
            }
        }
        let mut primary_lease = lock(&self.primary_lease);
        let (holder, spoilt) = (primary_lease.upgrade(), self.primary_is_spoilt()?);
        if holder.is_none() && !spoilt {
            if trust == Trust::Untrusted {
                self.primary.events.wipe()?;
            }
            let lease = Arc::new(Lease { context: self.primary.clone(), trust });
            *primary_lease = Arc::downgrade(&lease);
            return Ok(lease);
        }
        if let Some(lease) = self.lease_secondary(trust)? {
            return Ok(lease);
        }
        let problem = match holder {
            _ if spoilt => "a fault has ended it",
            Some(lease) if (lease.trust, trust) == (Trust::Trusted, Trust::Trusted) => {
                return Ok(lease);
            }
            _ => "a guest must have it to itself",
        };
        Err(unusable(format_args!(
            "this kernel gives a process only one GPU address space, and {problem}: use another \
             process, or Linux 7.0 or later"
        )))
    }

    fn lease_secondary(&self, trust: Trust) -> Result<Option<Arc<Lease>>> {
        if self.version < WITH_SECONDARY_CONTEXTS {
            return Ok(None);
        }
        let kfd = DeviceFile::open(PATH)?;
        match kfd.try_call(&mut CreateProcess) {
            // A driver from outside the kernel's tree may number its versions differently.
            Err(Errno::ENOTTY) => return Ok(None),
            result => result.map_err(failure::<CreateProcess>)?,
        }
        let context = Arc::new(Context::secondary(kfd, self.primary.topology.clone()));
        Ok(Some(Arc::new(Lease { context, trust })))
    }

    /// Whether its queues are stopped for good, or it holds what an earlier user left behind.
    fn primary_is_spoilt(&self) -> Result<bool> {
        Ok(self.primary.events.await_exception(0)?.is_some() || self.primary.kfd.has_leaked())
    }
}

fn unusable(reason: impl std::fmt::Display) -> Error {
    Error::Device(Text::new(reason))
}
