//! `hsa_status_t`.

use std::ffi::{CStr, c_char};

use aqueduct_linux::loader::LoadFailure;
use aqueduct_linux::{Error, FaultKind};

use super::Out;

/// `hsa_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

/// Any status but success is the error.
pub type Outcome<T = ()> = Result<T, Status>;

/// Fails with `status` unless `condition` holds.
#[inline]
pub fn require(condition: bool, status: Status) -> Outcome {
    if condition { Ok(()) } else { Err(status) }
}

macro_rules! statuses {
    ($($prefix:literal { $($name:ident = $value:literal: $meaning:literal,)* })*) => {
        impl Status {
            $($(
                #[doc = $meaning]
                pub const $name: Self = Self($value);
            )*)*

            /// Every status by its C name, for checking against the headers.
            pub const ALL: &[(&str, u32)] = &[$($((concat!($prefix, stringify!($name)), $value),)*)*];

            fn text(self) -> Option<&'static CStr> {
                let text = match self.0 {
                    $($($value => concat!($prefix, stringify!($name), ": ", $meaning, "\0"),)*)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(text.as_bytes()).ok()
            }
        }
    };
}

statuses! {
    "HSA_STATUS_" {
        SUCCESS = 0: "The call succeeded.",
        INFO_BREAK = 1: "A callback ended the iteration.",
        CU_MASK_REDUCED = 44: "The mask named compute units that the process may not use.",
        ERROR = 0x1000: "The call failed.",
    }
    "HSA_STATUS_ERROR_" {
        INVALID_MEMORY_POOL = 40: "There is no such memory pool.",
        MEMORY_APERTURE_VIOLATION = 41: "A kernel used an address outside its apertures.",
        ILLEGAL_INSTRUCTION = 42: "A kernel met an instruction that the GPU cannot run.",
        MEMORY_FAULT = 43: "The GPU touched memory that it has no right to.",
        OUT_OF_REGISTERS = 45: "A kernel needs more registers than the GPU has.",
        RESOURCE_BUSY = 46: "The resource is in use.",
        NOT_SUPPORTED = 47: "Aqueduct does not support this.",
        INVALID_ARGUMENT = 0x1001: "An argument is null or out of range.",
        INVALID_QUEUE_CREATION = 0x1002: "The agent has no queues of that kind.",
        INVALID_ALLOCATION = 0x1003: "No such allocation exists or can be made.",
        INVALID_AGENT = 0x1004: "There is no such agent, or it is of the wrong kind.",
        INVALID_REGION = 0x1005: "There is no such region.",
        INVALID_SIGNAL = 0x1006: "There is no such signal, or it is of the wrong kind.",
        INVALID_QUEUE = 0x1007: "There is no such queue.",
        OUT_OF_RESOURCES = 0x1008: "Memory or another resource has run out.",
        INVALID_PACKET_FORMAT = 0x1009: "The GPU refused a packet.",
        RESOURCE_FREE = 0x100a: "The resource is still in use, and was not freed.",
        NOT_INITIALIZED = 0x100b: "This process has not called hsa_init, or has shut down.",
        REFCOUNT_OVERFLOW = 0x100c: "hsa_init was called too often.",
        INCOMPATIBLE_ARGUMENTS = 0x100d: "The arguments do not go together, as code for another GPU.",
        INVALID_INDEX = 0x100e: "The index is out of range.",
        INVALID_ISA = 0x100f: "There is no such instruction set.",
        INVALID_CODE_OBJECT = 0x1010: "The code object is damaged, or there is no such one.",
        INVALID_EXECUTABLE = 0x1011: "There is no such executable.",
        FROZEN_EXECUTABLE = 0x1012: "The executable is frozen.",
        INVALID_SYMBOL_NAME = 0x1013: "No symbol has that name.",
        VARIABLE_ALREADY_DEFINED = 0x1014: "The variable has a definition already.",
        VARIABLE_UNDEFINED = 0x1015: "The code refers to a variable that nothing defines.",
        EXCEPTION = 0x1016: "A kernel trapped, as a failed assertion does.",
        INVALID_ISA_NAME = 0x1017: "No instruction set has that name.",
        INVALID_CODE_SYMBOL = 0x1018: "There is no such symbol of a code object.",
        INVALID_EXECUTABLE_SYMBOL = 0x1019: "There is no such symbol of an executable.",
        INVALID_FILE = 0x1020: "The file descriptor cannot be read.",
        INVALID_CODE_OBJECT_READER = 0x1021: "There is no such code object reader.",
        INVALID_CACHE = 0x1022: "There is no such cache.",
        INVALID_WAVEFRONT = 0x1023: "There is no such wavefront.",
        INVALID_SIGNAL_GROUP = 0x1024: "There is no such signal group.",
        INVALID_RUNTIME_STATE = 0x1025: "A forked child cannot use its parent's runtime.",
        FATAL = 0x1026: "The GPU was lost.",
    }
}

impl Status {
    #[inline]
    pub(crate) fn outcome(self) -> Outcome {
        require(self == Self::SUCCESS, self)
    }

    #[inline]
    pub(crate) fn of(outcome: Outcome) -> Self {
        outcome.err().unwrap_or(Self::SUCCESS)
    }
}

impl From<FaultKind> for Status {
    fn from(kind: FaultKind) -> Self {
        match kind {
            FaultKind::Memory { .. } => Self::MEMORY_FAULT,
            FaultKind::Violation => Self::MEMORY_APERTURE_VIOLATION,
            FaultKind::Instruction => Self::ILLEGAL_INSTRUCTION,
            FaultKind::Trap => Self::EXCEPTION,
            FaultKind::Packet => Self::INVALID_PACKET_FORMAT,
            FaultKind::Scratch => Self::OUT_OF_RESOURCES,
            FaultKind::Forked => Self::INVALID_RUNTIME_STATE,
            _ => Self::FATAL,
        }
    }
}

/// A status loses the error's message, so `AQUEDUCT_LOG` prints that.
impl From<Error> for Status {
    #[cold]
    fn from(error: Error) -> Self {
        if std::env::var_os("AQUEDUCT_LOG").is_some_and(|value| !value.is_empty()) {
            crate::runtime::tell(&error);
        }
        match error {
            Error::OutOfHeap | Error::OutOfMemory { .. } | Error::MemoryLimit { .. } => {
                Self::OUT_OF_RESOURCES
            }
            Error::System { errno: libc::ENOMEM | libc::ENOSPC, .. } => Self::OUT_OF_RESOURCES,
            Error::Fault(fault) => fault.kind.into(),
            Error::Invalid(_) => Self::INVALID_ARGUMENT,
            Error::Unsupported(_) => Self::NOT_SUPPORTED,
            Error::Load { kind, .. } => match kind {
                LoadFailure::WrongTarget => Self::INCOMPATIBLE_ARGUMENTS,
                LoadFailure::Undefined => Self::VARIABLE_UNDEFINED,
                LoadFailure::Duplicate => Self::VARIABLE_ALREADY_DEFINED,
                LoadFailure::NotFound => Self::INVALID_SYMBOL_NAME,
                _ => Self::INVALID_CODE_OBJECT,
            },
            _ => Self::ERROR,
        }
    }
}

export_plain!(
    fn hsa_status_string(status: Status, text: Out<*const c_char>) -> Status {
        let Some((place, text)) = text.zip(status.text()) else { return Status::INVALID_ARGUMENT };
        place.write(text.as_ptr());
        Status::SUCCESS
    }
);
