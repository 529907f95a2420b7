//! What ends a context.

use core::fmt;

use crate::Text;

/// The event that ended a context. Every pending and later wait in it returns this.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}{report}")]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The index of the device where it happened, if it was on one.
    pub device: Option<usize>,
    /// Whatever is known of the kernel, instruction, work-item and nearest buffer, worded to
    /// follow `kind`.
    pub report: Text,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access to memory that is not mapped, or not with the right it needs.
    #[error("GPU memory fault: {access} at {address:#x}")]
    Memory {
        /// The address. A card reports only its page.
        address: u64,
        /// What was tried there.
        access: Access,
    },
    /// An access outside the workgroup's LDS or the work-item's scratch.
    #[error("GPU memory violation")]
    Violation,
    /// An instruction that the device cannot run.
    #[error("illegal or unimplemented GPU instruction")]
    Instruction,
    /// The kernel trapped, as a failed assertion or an abort does.
    #[error("the kernel trapped")]
    Trap,
    /// The device refused a packet or the state of its queue.
    #[error("the GPU refused a packet")]
    Packet,
    /// A dispatch needed more scratch memory than could be had.
    #[error("no scratch memory for a dispatch")]
    Scratch,
    /// The device was reset, or failed in itself.
    #[error("the GPU was lost")]
    DeviceLost,
    /// The context's deadline passed, so its queues were killed.
    #[error("timed out")]
    Deadline,
    /// The program ended the context itself.
    #[error("the context was aborted")]
    Aborted,
    /// The context belongs to the process that this one was forked from.
    #[error("a forked child cannot use its parent's GPU context; open the device again")]
    Forked,
}

/// The way in which memory was touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store or an atomic operation.
    Write,
    /// An instruction fetch.
    Execute,
    /// The driver did not say.
    Unknown,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "load",
            Self::Write => "store",
            Self::Execute => "instruction fetch",
            Self::Unknown => "access",
        })
    }
}
