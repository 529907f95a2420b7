//! The ways in which machine code can go wrong.

use core::fmt;

use crate::{DecodeError, Instruction};

/// The host has no memory left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the host is out of memory")]
pub struct OutOfMemory;

/// What an instruction tried to do with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store or an atomic.
    Write,
    /// An instruction fetch.
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "load",
            Self::Write => "store",
            Self::Execute => "instruction fetch",
        })
    }
}

/// A memory that is addressed by offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The workgroup's local data share.
    Lds,
    /// The work-item's private memory.
    Scratch,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lds => "the workgroup's LDS",
            Self::Scratch => "the work-item's scratch",
        })
    }
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum FaultKind {
    /// Some byte of the access lies in no region.
    #[error("a {size}-byte {access} at {address:#x} is out of bounds")]
    Unmapped { address: u64, size: u32, access: Access },
    /// The region lacks the right to write or to execute.
    #[error("a {size}-byte {access} at {address:#x} is not allowed in that memory")]
    Denied { address: u64, size: u32, access: Access },
    /// An atomic, or a jump, is not aligned to its size.
    #[error("address {address:#x} is not aligned to {size} bytes")]
    Misaligned { address: u64, size: u32 },
    /// An access beyond the LDS or scratch that the dispatch asked for.
    #[error("a {size}-byte {access} at offset {offset} is outside the {limit} bytes of {space}")]
    OutOfRange { space: Space, offset: u32, size: u32, limit: u32, access: Access },
    /// The words at the program counter are no instruction.
    #[error(transparent)]
    Illegal(#[from] DecodeError),
    /// A valid instruction that this executor does not run.
    #[error("{name} is not implemented: {reason}")]
    Unsupported { name: &'static str, reason: &'static str },
    /// An operand beyond the registers that the kernel's descriptor asks for.
    #[error("register {register} is beyond the {limit} that the kernel has")]
    Register { register: u32, limit: u32 },
    /// `s_trap`. Compilers emit trap 2 for aborts and failed assertions.
    #[error("the kernel raised trap {id}")]
    Trap { id: u8 },
    /// The wave halted itself, and nothing would ever resume it.
    #[error("the wave halted")]
    Halted,
    /// The host has no memory for the decoded code.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

/// A fault, and where it happened. It ends the dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The GPU address of the instruction.
    pub pc: u64,
    /// The instruction, if it could be fetched and decoded.
    pub instruction: Option<Instruction>,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
    /// The wave's index in its workgroup.
    pub wave: u32,
    /// The first lane at fault, unless the fault is the whole wave's.
    pub lane: Option<u32>,
}
