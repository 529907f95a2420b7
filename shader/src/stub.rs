//! The executor's interface. It executes only `s_endpgm` so far.

use core::{fmt, ops::Range};

use crate::{Fault, FaultKind, Launch, LaunchError, Memory, WaveSize};

/// Why some bytes are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    /// No instruction has this encoding.
    #[error("{0:#010x} is not a gfx11 instruction")]
    Unknown(u32),
}

/// One decoded instruction. It prints as LLVM's disassembler prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction(u32);

impl Instruction {
    /// Decodes the instruction at the start of `code`.
    pub fn decode(code: &[u8], _wave_size: WaveSize) -> Result<Self, DecodeError> {
        match u32::from_le_bytes(*code.first_chunk().ok_or(DecodeError::Truncated)?) {
            word @ 0xbfb0_0000 => Ok(Self(word)),
            word => Err(DecodeError::Unknown(word)),
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        4
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("s_endpgm")
    }
}

/// Decoded code of one address space, by address. Each worker thread keeps its own.
#[derive(Debug, Default)]
pub struct CodeCache {}

impl CodeCache {
    /// An empty cache. It allocates nothing.
    pub const fn new() -> Self {
        Self {}
    }

    /// Forgets all code. Units that are under way may go on afterwards.
    pub fn clear(&mut self) {}
}

/// Why [`ComputeUnit::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Every workgroup has ended.
    Finished,
    /// The budget is spent.
    OutOfBudget,
    /// Every wave that could run has slept, as code does while it polls memory.
    Sleeping,
    /// A wave sent an interrupt message. Running again goes on after it.
    Interrupt {
        /// The wave's `m0` register.
        payload: u32,
    },
    /// A wave faulted, and the unit has dropped its work.
    Fault(Fault),
}

/// The registers and LDS on which workgroups run, one after another.
///
/// A unit can be reused, and can move between threads and code caches while it is under way.
#[derive(Debug, Default)]
pub struct ComputeUnit {
    entry: u64,
    workgroups: Range<u64>,
}

impl ComputeUnit {
    /// An idle unit. It allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Zeroes the registers and LDS. Workgroups start with what earlier ones left there, as on
    /// hardware, so call this before the unit serves another address space.
    pub fn wipe(&mut self) {}

    /// Drops any work under way and takes on `workgroups`, a run of the numbers below
    /// [`Launch::workgroup_count`]. Long runs are cheaper than single workgroups. `scratch` is the
    /// GPU address of [`Launch::scratch_bytes`] bytes that no other unit uses.
    ///
    /// It allocates only when the launch needs more registers or LDS than any before it.
    pub fn start(
        &mut self,
        launch: &Launch,
        workgroups: Range<u64>,
        _scratch: u64,
    ) -> Result<(), LaunchError> {
        *self = Self { entry: launch.entry, workgroups };
        Ok(())
    }

    /// Gives back the workgroups that have not begun, so that other units can run them.
    pub fn take_waiting(&mut self) -> Range<u64> {
        core::mem::take(&mut self.workgroups)
    }

    /// Runs for about `budget` wave instructions (roughly a nanosecond each), and subtracts what
    /// it used. Any budget above zero makes progress.
    pub fn run(&mut self, _code: &mut CodeCache, memory: &dyn Memory, budget: &mut u64) -> Stop {
        if self.take_waiting().is_empty() {
            return Stop::Finished;
        }
        *budget = budget.saturating_sub(1);
        let mut word = [0; 4];
        if let Some(region) = memory.region(self.entry)
            && self.entry - region.base + 4 <= region.len
        {
            let host = region.host.wrapping_add((self.entry - region.base) as usize);
            // SAFETY: the four bytes lie in the region.
            word = unsafe { host.cast::<[u8; 4]>().read() };
        }
        match Instruction::decode(&word, WaveSize::Wave32) {
            Ok(_) => Stop::Finished,
            Err(error) => Stop::Fault(Fault {
                kind: FaultKind::Illegal(error),
                pc: self.entry,
                instruction: None,
                workgroup: [0; 3],
                wave: 0,
                lane: None,
            }),
        }
    }
}
