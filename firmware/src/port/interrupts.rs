//! What the GPU tells the host.

use aqueduct_core::heap::Shared;
use aqueduct_core::platform::FaultReport;
use aqueduct_core::sync::{AtomicU64, Ordering::SeqCst};
use aqueduct_soft_gpu::device::{Driver, Fault, Halt};
use aqueduct_soft_gpu::{Board, WaitWord};

use crate::board::{Hart, Qemu, current_hart};

/// The news of one address space. With one host hart there is only one sleeper, so one event does.
#[derive(Default)]
pub struct News {
    /// Counts the times that the event was raised.
    pub raised: WaitWord,
    pub fault: spin::Once<FaultReport>,
    /// The GPU writes here before it interrupts. Nothing reads it.
    pub mailbox: AtomicU64,
}

impl News {
    pub fn raise(&self) {
        self.raised.fetch_add(1, SeqCst);
        if current_hart() == Hart::Gpu {
            Qemu.wake(&self.raised);
        }
    }
}

/// The GPU's side of [`News`].
pub struct Interrupts(pub Shared<News>);

impl Driver for Interrupts {
    fn interrupt(&self, _event_id: u32) {
        self.0.raise();
    }

    fn fault(&self, _queue: u32, fault: &Fault) -> Halt {
        self.0.fault.call_once(|| fault.report.clone());
        self.0.raise();
        Halt::Space
    }
}
