//! Calls on `/dev/kfd` and on render nodes, and the wording of their failures.

use std::fmt::Display;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aqueduct_core::{Error, Result, Text};
use nix::{errno::Errno, fcntl::OFlag, libc, sys::stat::Mode};

use super::process;
use super::uapi::{
    AcquireVm, AllocMemory, CreateQueue, Request, RuntimeEnable, SetCuMask, SetXnackMode,
};

/// An open device node.
pub struct DeviceFile {
    fd: OwnedFd,
    generation: u32,
    leaked: AtomicBool,
}

impl DeviceFile {
    pub fn open(path: &str) -> Result<Self> {
        let fd = nix::fcntl::open(path, OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty());
        let fd = fd.map_err(|errno| {
            let cure = match errno {
                Errno::EACCES => "join the group that owns it (often `render`) and log in again",
                Errno::EPERM => "allow the device in this container or cgroup",
                Errno::EINVAL => "the amdgpu driver has no working GPU; see `dmesg`",
                _ => "check that the amdgpu driver is loaded",
            };
            system("open", errno, format_args!("{path}: {}; {cure}", errno.desc()))
        })?;
        Ok(Self { fd, generation: process::generation(), leaked: AtomicBool::new(false) })
    }

    /// Makes the call, and repeats it if a signal interrupts it.
    pub fn call<R: Request>(&self, request: &mut R) -> Result<()> {
        self.try_call(request).map_err(failure::<R>)
    }

    /// [`Self::call`], for callers that expect some failure.
    pub fn try_call<R: Request>(&self, request: &mut R) -> nix::Result<()> {
        // What a forked child inherited is still its parent's.
        if self.generation != process::generation() {
            return Err(Errno::EBADF);
        }
        loop {
            // SAFETY: `Request` vouches for the layout and for the pointers in it.
            let status = unsafe { libc::ioctl(self.fd.as_raw_fd(), R::CODE, &raw mut *request) };
            match Errno::result(status) {
                // The driver has noted its progress in the request.
                Err(Errno::EINTR | Errno::EAGAIN) => {}
                result => return result.map(drop),
            }
        }
    }

    /// Makes a call that undoes another. Nobody can try again later, so it tries a few times: even
    /// these need a little of the kernel's memory.
    pub fn release<R: Request>(&self, request: &mut R) -> Result<()> {
        const RETRIES: usize = 3;
        if (0..RETRIES).any(|_| self.try_call(request).is_ok()) {
            return Ok(());
        }
        self.release_once(request)
    }

    /// [`Self::release`], for a call that must not be repeated.
    pub fn release_once<R: Request>(&self, request: &mut R) -> Result<()> {
        self.try_call(request).map_err(|errno| {
            self.leaked.store(true, Relaxed);
            failure::<R>(errno)
        })
    }

    /// Whether the driver still holds something that we failed to [release](Self::release).
    pub fn has_leaked(&self) -> bool {
        self.leaked.load(Relaxed)
    }
}

impl AsFd for DeviceFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// The error for a failed ioctl, with its likely cause where the errno alone would mislead.
pub fn failure<R: Request>(errno: Errno) -> Error {
    let cause = match (R::NAME, errno) {
        (AcquireVm::NAME | SetXnackMode::NAME, Errno::EBUSY) => {
            "another runtime, such as ROCm, already drives the GPU in this process"
        }
        (CreateQueue::NAME, Errno::ENOSPC) => "this process has as many queues as it may",
        (AllocMemory::NAME, Errno::EOPNOTSUPP) => {
            "only a process's first context can register the program's own memory"
        }
        (RuntimeEnable::NAME, Errno::ETIMEDOUT) => {
            "a GPU is hung, or asleep and not ours to wake; allow its render node or hide the GPU"
        }
        (SetCuMask::NAME, Errno::EINVAL) => {
            "the mask is empty, or splits one of the pairs that compute units form from gfx10 on"
        }
        _ => errno.desc(),
    };
    system(R::NAME, errno, cause)
}

/// Turns the errno of `call` into an error.
pub fn failed(call: &'static str) -> impl Fn(Errno) -> Error {
    move |errno| system(call, errno, errno.desc())
}

/// The errno behind an error of the standard library.
pub fn errno_of(error: &std::io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}

pub fn has_errno(error: &Error, expected: Errno) -> bool {
    matches!(error, Error::System { errno, .. } if *errno == expected as i32)
}

pub fn system(call: &'static str, errno: Errno, reason: impl Display) -> Error {
    Error::System { call, errno: errno as i32, reason: Text::new(reason) }
}
