//! Whether an address space has ended, and why.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use aqueduct_core::platform::FaultReport;
use aqueduct_core::{Access, Error, FaultKind, Result, Text};
use memmap2::{MmapOptions, MmapRaw};
use nix::sys::mman::{MmapAdvise, madvise};

use super::context::Context;
use super::events::Exception;
use super::file::{errno_of, failed};

/// Set from the start. A forked child sees the word as 0.
const ALIVE: u64 = 1 << 63;
/// Set once there is a report.
const ENDED: u64 = 1 << 62;

/// The exception codes of queues (`kfd_dbg_trap_exception_code`), the most telling first.
const EXCEPTIONS: [(u32, FaultKind, &str); 14] = [
    (4, FaultKind::Instruction, ""),
    (6, FaultKind::Violation, "an address outside every aperture, or a misaligned atomic"),
    (PAGE_FAULT, FaultKind::Violation, "a page fault, whose address the driver did not report"),
    (1, FaultKind::Trap, "an abort or a failed assertion"),
    (2, FaultKind::Trap, ""),
    (3, FaultKind::Trap, "an arithmetic exception"),
    (16, FaultKind::Packet, "its dimensions are invalid"),
    (17, FaultKind::Packet, "it asks for too much LDS"),
    (18, FaultKind::Packet, "its kernel object is invalid"),
    (20, FaultKind::Packet, "its format is invalid"),
    (21, FaultKind::Packet, "its workgroup is too large"),
    (22, FaultKind::Packet, "its kernel needs too many registers"),
    (23, FaultKind::Packet, "the vendor's format is invalid"),
    (30, FaultKind::DeviceLost, "a queue could not be preempted"),
];
const PAGE_FAULT: u32 = 5;

/// One word tells all: the driver ORs the exceptions of queues into it, `fork` clears it, and we
/// mark it for any other fault. No GPU maps it.
pub struct Health {
    page: MmapRaw,
    report: OnceLock<FaultReport>,
}

impl Health {
    pub fn new() -> Result<Self> {
        let page = MmapOptions::new().len(size_of::<u64>()).map_anon();
        let page = MmapRaw::from(page.map_err(|error| failed("mmap")(errno_of(&error)))?);
        let health = Self { page, report: OnceLock::new() };
        let start = std::ptr::NonNull::from(health.word()).cast();
        // SAFETY: the advice changes only what a child sees, and any value of the word is valid.
        unsafe { madvise(start, health.page.len(), MmapAdvise::MADV_WIPEONFORK) }
            .map_err(failed("madvise"))?;
        health.word().store(ALIVE, Ordering::Relaxed);
        Ok(health)
    }

    #[inline]
    fn word(&self) -> &AtomicU64 {
        // SAFETY: the page is aligned, lives as long as `self` and is only accessed through here.
        unsafe { AtomicU64::from_ptr(self.page.as_mut_ptr().cast()) }
    }

    /// Where the driver is to write the exceptions of queues.
    pub fn exception_word(&self) -> u64 {
        self.page.as_mut_ptr().expose_provenance() as u64
    }

    #[inline]
    pub fn is_sound(&self) -> bool {
        self.word().load(Ordering::Acquire) == ALIVE
    }

    /// Whether this is a forked child, in which any of the parent's locks may be held for ever.
    pub fn is_inherited(&self) -> bool {
        self.word().load(Ordering::Relaxed) & ALIVE == 0
    }

    /// Records a fault, unless there is one already, and wakes all who wait.
    pub fn end(&self, context: &Context, report: FaultReport) {
        let _first_stands = self.report.set(report);
        self.word().fetch_or(ENDED, Ordering::Release);
        context.events.sound_alarm();
    }

    /// Records that a call which we cannot do without has failed.
    pub fn lose(&self, context: &Context, device: Option<usize>, error: Error) {
        let detail = Text::new(error);
        self.end(
            context,
            FaultReport { device, detail, ..FaultReport::new(FaultKind::DeviceLost) },
        );
    }

    /// Why the address space is not sound.
    #[cold]
    pub fn report(&self, context: &Context) -> FaultReport {
        if self.is_inherited() {
            return FaultReport::new(FaultKind::Forked);
        }
        let word = self.word().load(Ordering::Acquire);
        self.report.get_or_init(|| describe_queue_exception(context, word)).clone()
    }
}

fn describe_queue_exception(context: &Context, word: u64) -> FaultReport {
    let raised = |code: u32| word >> (code - 1) & 1 != 0;
    // A page fault traps the wave too, and that news may outrun the report with the address.
    if raised(PAGE_FAULT)
        && let Ok(Some(exception)) = context.events.await_exception(100)
    {
        return describe(context, &exception);
    }
    let (kind, detail) = match EXCEPTIONS.iter().find(|(code, ..)| raised(*code)) {
        Some(&(_, kind, detail)) => (kind, Text::new(detail)),
        None => (FaultKind::Packet, Text::new(format_args!("exceptions {:#x}", word & !ALIVE))),
    };
    let mut attached = context.attached();
    let device = attached.next().filter(|_| attached.next().is_none());
    FaultReport { device, detail, ..FaultReport::new(kind) }
}

/// Words what the driver reported to the whole context.
pub fn describe(context: &Context, exception: &Exception) -> FaultReport {
    const BAD_MEMORY: &str = "its memory had an error that ECC could not correct";
    let (gpu_id, kind, detail) = match exception {
        Exception::Hardware(reset) if reset.ecc => {
            (reset.gpu_id, FaultKind::DeviceLost, BAD_MEMORY)
        }
        Exception::Hardware(reset) => {
            (reset.gpu_id, FaultKind::DeviceLost, "the driver reset it after a hang; see `dmesg`")
        }
        Exception::Memory(fault) if fault.hardware_error => {
            (fault.gpu_id, FaultKind::DeviceLost, BAD_MEMORY)
        }
        Exception::Memory(fault) => {
            let access = match (fault.executed, fault.wrote) {
                (true, _) => Access::Execute,
                (_, true) => Access::Write,
                _ => Access::Unknown,
            };
            let kind = FaultKind::Memory { address: fault.address, access };
            (fault.gpu_id, kind, "the driver reports only the page")
        }
    };
    let device = context.topology.device_of(gpu_id);
    FaultReport { device, detail: Text::new(detail), ..FaultReport::new(kind) }
}
