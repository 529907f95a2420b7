//! The events, as typed values.

use std::fmt;

use aqueduct_core::Text;

/// Something that the driver reports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields' names and types say it all")]
pub enum Event {
    /// A kernel touched memory that was not mapped.
    VmFault { pid: u32, name: Text },
    /// The GPU slowed down. The bits of `reasons` depend on the chip.
    Throttle { reasons: u64, count: u64 },
    /// A reset begins.
    ResetStart { sequence: u32, cause: Text },
    /// A reset is over.
    ResetEnd { sequence: u32, cause: Text },
    /// Pages begin to move.
    MigrationStart { origin: Origin, pages: Pages, from: Place, to: Place, cause: Cause },
    /// Pages have moved, unless `error` is a negative errno.
    MigrationEnd { origin: Origin, pages: Pages, from: Place, to: Place, cause: Cause, error: i32 },
    /// The driver begins to serve a page fault.
    PageFaultStart { origin: Origin, address: u64, write: bool },
    /// It has served one, by moving the page or by mapping it where it is.
    PageFaultEnd { origin: Origin, address: u64, migrated: bool },
    /// A process's queues were stopped.
    QueueEviction { origin: Origin, cause: Cause },
    /// They run again, unless the attempt failed and was `rescheduled`.
    QueueRestore { origin: Origin, rescheduled: bool },
    /// Pages were taken from the GPU.
    Unmap { origin: Origin, pages: Pages, cause: Cause },
    /// A process began to use the GPU.
    ProcessStart { pid: u32, name: Text },
    /// A process stopped using it.
    ProcessEnd { pid: u32, name: Text },
    /// A line in a form that is not known here.
    Unknown(Text),
}

/// When an event happened, and to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The time on `CLOCK_BOOTTIME`.
    pub boottime_ns: u64,
    /// The process.
    pub pid: u32,
}

/// A range of a process's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pages {
    /// Its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

/// Whose memory holds some pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The CPU's.
    Host,
    /// That of the GPU with this index.
    Device(usize),
    /// That of a GPU which this process cannot use.
    OtherGpu,
}

/// Why the driver moved pages, stopped queues or unmapped pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The program asked for it.
    Prefetch,
    /// The GPU touched the pages.
    GpuFault,
    /// The CPU touched them.
    CpuFault,
    /// Memory ran short.
    MemoryPressure,
    /// Shared virtual memory changed.
    SharedMemory,
    /// Registered host memory changed.
    RegisteredMemory,
    /// The machine is suspending.
    Suspend,
    /// The process is being checkpointed.
    Checkpoint,
    /// The process is being restored from a checkpoint.
    Restore,
    /// The CPU's page tables changed.
    PageTables,
    /// The pages are moving.
    Migration,
    /// The program unmapped the pages.
    Unmapped,
    /// A number that is not known here.
    Other(u32),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::VmFault { pid, name } => write!(f, "memory fault in process {pid} ({name})"),
            Self::Throttle { reasons, count } => {
                write!(f, "throttled for reasons {reasons:#x}, {count} times so far")
            }
            Self::ResetStart { sequence, cause } | Self::ResetEnd { sequence, cause } => {
                let stage = if matches!(self, Self::ResetStart { .. }) { "begins" } else { "ends" };
                let separator = if cause.is_empty() { "" } else { ": " };
                write!(f, "reset {sequence} {stage}{separator}{cause}")
            }
            Self::MigrationStart { origin, pages, from, to, cause } => {
                write!(f, "{origin}: moving {pages} from {from} to {to} ({cause})")
            }
            Self::MigrationEnd { origin, pages, from, to, cause, error: 0 } => {
                write!(f, "{origin}: moved {pages} from {from} to {to} ({cause})")
            }
            Self::MigrationEnd { origin, pages, to, error, .. } => {
                write!(f, "{origin}: error {error} in moving {pages} to {to}")
            }
            Self::PageFaultStart { origin, address, write } => {
                let access = if *write { "store" } else { "load" };
                write!(f, "{origin}: page fault on a {access} at {address:#x}")
            }
            Self::PageFaultEnd { origin, address, migrated } => {
                let cure = if *migrated { "moved" } else { "mapped" };
                write!(f, "{origin}: {cure} the page at {address:#x}")
            }
            Self::QueueEviction { origin, cause } => {
                write!(f, "{origin}: queues stopped ({cause})")
            }
            Self::QueueRestore { origin, rescheduled } => {
                let outcome = if *rescheduled { "not restored yet" } else { "restored" };
                write!(f, "{origin}: queues {outcome}")
            }
            Self::Unmap { origin, pages, cause } => {
                write!(f, "{origin}: unmapped {pages} ({cause})")
            }
            Self::ProcessStart { pid, name } => write!(f, "process {pid} ({name}) starts"),
            Self::ProcessEnd { pid, name } => write!(f, "process {pid} ({name}) ends"),
            Self::Unknown(line) => write!(f, "unknown event: {line}"),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let us = self.boottime_ns / 1000;
        write!(f, "[{}.{:06}] process {}", us / 1_000_000, us % 1_000_000, self.pid)
    }
}

impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} KiB at {:#x}", self.bytes >> 10, self.address)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host"),
            Self::Device(index) => write!(f, "GPU {index}"),
            Self::OtherGpu => f.write_str("another GPU"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Prefetch => "prefetch",
            Self::GpuFault => "GPU page fault",
            Self::CpuFault => "CPU page fault",
            Self::MemoryPressure => "memory pressure",
            Self::SharedMemory => "shared memory changed",
            Self::RegisteredMemory => "registered memory changed",
            Self::Suspend => "suspend",
            Self::Checkpoint => "checkpoint",
            Self::Restore => "restore",
            Self::PageTables => "page tables changed",
            Self::Migration => "migration",
            Self::Unmapped => "unmapped by the program",
            Self::Other(number) => return write!(f, "cause {number}"),
        })
    }
}
