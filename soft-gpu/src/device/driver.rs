//! What the device tells its driver.

use core::fmt::Display;

use aqueduct_core::abi::{AmdQueue, Packet, QueueStatus};
use aqueduct_core::platform::FaultReport;
use aqueduct_core::{Error, FaultKind, Text};

/// Receives the interrupts of one address space.
///
/// The calls come from inside [`Device::step`](super::Device::step). They must not call into the
/// device, nor wait for a thread that does.
pub trait Driver: Send + Sync {
    /// An engine or a wave has sent an interrupt with this event id, which may be any number.
    fn interrupt(&self, event_id: u32);

    /// The queue with this id has faulted, and will never run again.
    fn fault(&self, queue: u32, fault: &Fault) -> Halt;

    /// The address space has stopped, as [`fault`](Self::fault) asked with [`Halt::Space`].
    fn halted(&self, _fault: &Fault) {}

    /// The queue with this id is about to act on something that it has read.
    fn observe(&self, _queue: u32, _seen: Seen<'_>) {}
}

/// How much a fault ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Its queue.
    Queue,
    /// Its queue, whose inactive signal is given the fault's status if it has one.
    QueueWithStatus,
    /// Every queue of the address space, present and future.
    Space,
}

/// Something that an engine has read.
#[derive(Clone, Copy, Debug)]
pub enum Seen<'a> {
    /// The command processor's copy of the queue's state, each time it takes one.
    QueueState(&'a AmdQueue),
    /// An AQL packet.
    Aql(&'a Packet),
    /// One PM4 command.
    Pm4(&'a [u32]),
    /// One SDMA packet other than a no-op.
    Sdma(&'a [u32]),
}

/// Why a queue cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// All that the device knows, which is more than a card would tell.
    pub report: FaultReport,
    /// The command processor's code for a packet that it refuses; otherwise empty.
    pub status: QueueStatus,
    /// Whether a memory fault's address is mapped, though not with the right that was needed.
    pub is_mapped: bool,
}

pub(super) type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub(super) fn new(kind: FaultKind, detail: impl Display) -> Self {
        let report = FaultReport { detail: Text::new(detail), ..FaultReport::new(kind) };
        Self { report, status: QueueStatus::empty(), is_mapped: false }
    }

    #[cold]
    pub(super) fn refused(status: QueueStatus, detail: impl Display) -> Self {
        Self { status, ..Self::new(FaultKind::Packet, detail) }
    }

    #[cold]
    pub(super) fn malformed(detail: impl Display) -> Self {
        Self::refused(QueueStatus::PACKET_FORMAT, detail)
    }

    pub(super) fn in_kernel(mut self, kernel_object: u64) -> Self {
        self.report.kernel_object = Some(kernel_object);
        self
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(FaultKind::DeviceLost, error)
    }
}

/// Refuses a packet with a status and a message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $status:ident, $($message:tt)*) => {
        if !$condition {
            return Err($crate::device::Fault::refused(
                aqueduct_core::abi::QueueStatus::$status,
                format_args!($($message)*),
            ));
        }
    };
}
pub(super) use require;
