//! How a call fails: with an error that the guest can handle, or with a trap that ends it.

use std::{collections::TryReserveError, fmt};

use aqueduct_linux::{Error, Text};
use wasmtime::Trap;

use super::{string, wit, wit::ErrorKind};
use crate::{error::is_deadline, sandbox::Sandbox};

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) enum Failure {
    Error(ErrorKind, Text),
    /// The host's heap is short, so this must be reported without it.
    OutOfHeap,
    Trap(wasmtime::Error),
}

impl Failure {
    #[cold]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::Error(ErrorKind::Invalid, Text::new(message))
    }

    #[cold]
    pub fn denied(message: impl fmt::Display) -> Self {
        Self::Error(ErrorKind::Denied, Text::new(message))
    }

    #[cold]
    pub fn quota(message: impl fmt::Display) -> Self {
        Self::Error(ErrorKind::Quota, Text::new(message))
    }

    /// Says that `name` is not among the `granted` names of some `kind` of thing.
    pub fn not_granted<'a>(
        kind: &str,
        name: &str,
        granted: impl Iterator<Item = &'a String> + Clone,
    ) -> Self {
        let list = fmt::from_fn(|f| {
            let leads = std::iter::once("; the guest has ").chain(std::iter::repeat(", "));
            leads
                .zip(granted.clone().take(16))
                .try_for_each(|(lead, name)| write!(f, "{lead}`{name}`"))
        });
        Self::denied(format_args!("the {kind} `{name}` was not granted{list}"))
    }

    /// Puts `subject` before the message.
    pub fn about(self, subject: fmt::Arguments) -> Self {
        match self {
            Self::Error(kind, why) => {
                Self::Error(kind, Text::new(format_args!("{subject}: {why}")))
            }
            other => other,
        }
    }

    /// The error to return to the guest, or else the trap.
    #[cold]
    pub fn for_guest(self, sandbox: &mut Sandbox) -> wasmtime::Result<wit::Error> {
        sandbox.told_of_fault |= matches!(self, Self::Error(ErrorKind::Fault, _));
        self.into_error()
    }

    pub fn into_error(self) -> wasmtime::Result<wit::Error> {
        let (kind, message) = match self {
            Self::Error(kind, message) => (kind, string(message.as_str())),
            Self::OutOfHeap => (ErrorKind::OutOfMemory, string("out of host memory")),
            Self::Trap(trap) => return Err(trap),
        };
        Ok(wit::Error { kind, message: message.unwrap_or_default() })
    }

    #[cold]
    pub fn into_trap(self) -> wasmtime::Error {
        self.into_error().map_or_else(|trap| trap, |error| wasmtime::Error::msg(error.message))
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let kind = match error {
            _ if is_deadline(&error) => return Self::Trap(Trap::Interrupt.into()),
            Error::OutOfHeap => return Self::OutOfHeap,
            Error::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Error::MemoryLimit { .. } => ErrorKind::Quota,
            Error::Fault(_) => ErrorKind::Fault,
            Error::Unsupported(_) | Error::Device(_) | Error::System { .. } => {
                ErrorKind::Unsupported
            }
            _ => ErrorKind::Invalid,
        };
        Self::Error(kind, Text::new(error))
    }
}

impl From<TryReserveError> for Failure {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfHeap
    }
}

/// wasmtime's errors within a call mean that the guest broke the canonical ABI.
impl From<wasmtime::Error> for Failure {
    fn from(error: wasmtime::Error) -> Self {
        Self::Trap(error)
    }
}
