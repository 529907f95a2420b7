//! Why a guest could not be compiled, started or finished.

use std::{path::PathBuf, time::Duration};

use aqueduct_linux::{FaultKind, Text};
use bytesize::ByteSize;
use wasmtime::Trap;

/// The result of a call to the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a guest could not be compiled, started or finished. Text from the guest is escaped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a component that this host can run.
    #[error("{0}")]
    InvalidGuest(Text),
    /// A grant cannot be honoured.
    #[error("{0}")]
    Grant(Text),
    /// A granted folder cannot be opened.
    #[error("cannot grant the folder {}: {reason}", Text::escape(&path.to_string_lossy()))]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: Text,
    },
    /// Code of the guest's own was granted on a card that keeps old data in LDS and registers.
    #[error(
        "{0} does not clear LDS and registers between programs, so a guest's own GPU code could \
         read what others left there; turn on the amdgpu driver's enforce_isolation, on Linux 7.0 \
         or later"
    )]
    LdsLeak(Text),
    /// The guest used up [`Quotas::time`](crate::Quotas::time).
    #[error("the guest timed out after {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    /// The guest asked for more than [`Quotas::wasm_memory`](crate::Quotas::wasm_memory).
    #[error("the guest asked for more WebAssembly memory than its limit of {}", ByteSize(*limit))]
    WasmMemory {
        /// The quota.
        limit: u64,
    },
    /// The guest trapped, or broke a rule of the component model, as by forging a handle.
    #[error("the guest trapped: {0}")]
    Trap(Text),
    /// A script left an error unhandled.
    #[error("{0}")]
    Script(Text),
    /// The guest ended without handing back an output that the host expects.
    #[error("the guest ended without handing back the output `{0}`")]
    MissingOutput(Text),
    /// The GPU failed, or a kernel faulted and the guest did not report it.
    #[error(transparent)]
    Gpu(#[from] aqueduct_linux::Error),
    /// The WebAssembly engine failed in itself.
    #[error("the WebAssembly engine failed: {0}")]
    Engine(Text),
}

impl Error {
    pub(crate) fn engine(error: impl std::fmt::Display) -> Self {
        Self::Engine(Text::new(format_args!("{error:#}")))
    }

    pub(crate) fn grant(message: impl std::fmt::Display) -> Self {
        Self::Grant(Text::new(message))
    }

    /// What ended a guest that had `time` to run.
    pub(crate) fn from_trap(error: wasmtime::Error, time: Duration) -> Self {
        if let Some(Trap::Interrupt) = error.downcast_ref() {
            return Self::Timeout(time);
        }
        error.downcast().unwrap_or_else(|error| {
            let cause = error.root_cause().to_string();
            Self::Trap(Text::new(cause.trim_start_matches("wasm trap: ")))
        })
    }

    /// As `from`, but a passed deadline is the guest's timeout.
    pub(crate) fn from_gpu(error: aqueduct_linux::Error, time: Duration) -> Self {
        if is_deadline(&error) { Self::Timeout(time) } else { Self::Gpu(error) }
    }
}

pub(crate) fn is_deadline(error: &aqueduct_linux::Error) -> bool {
    matches!(error, aqueduct_linux::Error::Fault(fault) if fault.kind == FaultKind::Deadline)
}
