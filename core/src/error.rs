//! The error type of every fallible call.

use crate::{Fault, Text, loader::LoadFailure};

/// The result of a call into the runtime.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call failed. The message names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host's allocator refused a request.
    #[error("out of host memory")]
    OutOfHeap,
    /// The platform has no room for an allocation.
    #[error("out of GPU memory: cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the request.
        bytes: u64,
    },
    /// An allocation would take the context past its memory limit.
    #[error("{bytes} more bytes of GPU memory would pass the limit of {limit} bytes")]
    MemoryLimit {
        /// The size of the request.
        bytes: u64,
        /// The context's limit.
        limit: u64,
    },
    /// The context has ended.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// A wait reached its own timeout. The work goes on.
    #[error("the wait timed out")]
    Timeout,
    /// A call that must not wait found no room in the ring.
    #[error("the queue is full")]
    QueueFull,
    /// Code could not be read, linked or found.
    #[error("{message}")]
    Load {
        /// The sort of failure.
        kind: LoadFailure,
        /// Its cause and cure.
        message: Text,
    },
    /// A parameter is outside what the call accepts.
    #[error("{0}")]
    Invalid(Text),
    /// The device or platform lacks what the call needs.
    #[error("{0}")]
    Unsupported(Text),
    /// There is no such device, or it cannot be used.
    #[error("{0}")]
    Device(Text),
    /// A call to the driver or the OS failed.
    #[error("{call} failed: {reason} (errno {errno})")]
    System {
        /// The name of the ioctl or system call.
        call: &'static str,
        /// The number that it returned.
        errno: i32,
        /// What that number means here.
        reason: Text,
    },
}

impl Error {
    /// An [`Error::Invalid`] with this message.
    #[cold]
    pub fn invalid(message: impl core::fmt::Display) -> Self {
        Self::Invalid(Text::new(message))
    }

    /// An [`Error::Unsupported`] with this message.
    #[cold]
    pub fn unsupported(message: impl core::fmt::Display) -> Self {
        Self::Unsupported(Text::new(message))
    }
}

impl From<alloc::collections::TryReserveError> for Error {
    fn from(_: alloc::collections::TryReserveError) -> Self {
        Self::OutOfHeap
    }
}

impl From<hashbrown::TryReserveError> for Error {
    fn from(_: hashbrown::TryReserveError) -> Self {
        Self::OutOfHeap
    }
}
