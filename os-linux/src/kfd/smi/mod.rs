//! The driver's stream of system-management events: faults, resets, throttling, evictions and
//! page migrations.
//!
//! ```no_run
//! let mut monitor = aqueduct_linux::smi::Monitor::open(None)?;
//! while let Some(record) = monitor.next(None)? {
//!     println!("GPU {}: {}", record.device, record.event);
//! }
//! # Ok::<(), aqueduct_linux::Error>(())
//! ```

mod event;
mod parse;

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aqueduct_core::Result;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub use self::event::{Cause, Event, Origin, Pages, Place};
use self::parse::Lines;
use super::{driver::Driver, file::failed, topology::Topology, uapi::SmiEvents};

/// An event, and the GPU that it concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The index of the GPU.
    pub device: usize,
    /// What happened.
    pub event: Event,
}

/// Follows the events of GPUs.
///
/// The driver shows everyone resets and throttling, but another process's events only to a process
/// with `CAP_SYS_ADMIN`. It drops events that are not read in time.
pub struct Monitor {
    streams: Vec<Stream>,
    topology: Arc<Topology>,
}

struct Stream {
    device: usize,
    fd: OwnedFd,
    lines: Lines,
}

impl Monitor {
    /// Starts to follow one GPU, or all.
    pub fn open(device: Option<usize>) -> Result<Self> {
        let driver = Driver::require()?;
        let topology = driver.primary.topology.clone();
        let subscribe = |device| {
            let mut request = SmiEvents { gpu_id: topology.gpu(device)?.id, fd: -1 };
            driver.primary.kfd.call(&mut request)?;
            // SAFETY: the driver has just made this descriptor for us.
            let fd = unsafe { OwnedFd::from_raw_fd(request.fd) };
            fcntl(&fd, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).map_err(failed("fcntl"))?;
            // Every kind of event, known or not, and of every process.
            nix::unistd::write(&fd, &u64::MAX.to_ne_bytes()).map_err(failed("write"))?;
            Ok(Stream { device, fd, lines: Lines::default() })
        };
        let streams = match device {
            Some(device) => vec![subscribe(device)?],
            None => (0..topology.gpus.len()).map(subscribe).collect::<Result<_>>()?,
        };
        Ok(Self { streams, topology })
    }

    /// Waits for the next event. `None` means that `timeout` passed first.
    pub fn next(&mut self, timeout: Option<Duration>) -> Result<Option<Record>> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut expired = false;
        loop {
            for Stream { device, lines, .. } in &mut self.streams {
                if let Some(event) = lines.next_event(&|id| self.topology.device_of(id)) {
                    return Ok(Some(Record { device: *device, event }));
                }
            }
            if expired {
                return Ok(None);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            expired = left == Some(Duration::ZERO);
            self.receive(left)?;
        }
    }

    fn receive(&mut self, timeout: Option<Duration>) -> Result<()> {
        let timeout = timeout.map_or(PollTimeout::NONE, |timeout| {
            PollTimeout::try_from(timeout.as_micros().div_ceil(1000)).unwrap_or(PollTimeout::MAX)
        });
        let fds = self.streams.iter().map(|stream| stream.fd.as_fd());
        let mut fds: Vec<_> = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match poll(&mut fds, timeout) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(failed("poll")(errno)),
        }
        let ready: Vec<_> = fds.iter().map(|fd| fd.any() == Some(true)).collect();
        let mut buffer = [0; 8192];
        for (stream, _) in self.streams.iter_mut().zip(ready).filter(|&(_, ready)| ready) {
            match nix::unistd::read(&stream.fd, &mut buffer) {
                Ok(count) => stream.lines.push(&buffer[..count]),
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                Err(errno) => return Err(failed("read")(errno)),
            }
        }
        Ok(())
    }
}
