//! What the driver makes of the hardware's interrupts and faults, after `kfd_int_process_v11.c`.
//!
//! The software GPU knows a fault's kernel, instruction and byte. All that goes to the log only:
//! the program learns what a card's driver would tell it, which is often nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use aqueduct_core::abi::QueueStatus;
use aqueduct_core::{Access, FaultKind};
use aqueduct_soft_gpu::device::{Driver, Fault, Halt, Seen};
use serde_json::json;
use zerocopy::IntoBytes;

use super::events::Events;
use crate::model::Model;
use crate::pages::PAGE;
use crate::uapi::{self, CreateQueue, MemoryException};
use crate::{Result, lock, user};

/// What the handler needs of a VM. The context's own lock is out of its reach, because an ioctl
/// may hold that while it waits for the hardware.
#[derive(Default)]
pub struct Routing {
    pub has_trap_handler: AtomicBool,
    /// By doorbell id.
    pub queues: Mutex<BTreeMap<u32, CreateQueue>>,
}

pub struct InterruptHandler {
    pub model: &'static Model,
    pub context: u32,
    pub gpu: usize,
    pub events: Arc<Events>,
    pub routing: Arc<Routing>,
}

/// `enum kfd_dbg_trap_exception_code`
const WAVE_TRAP: u32 = 2;
const WAVE_ILLEGAL_INSTRUCTION: u32 = 4;
const WAVE_MEMORY_VIOLATION: u32 = 5;
const WAVE_APERTURE_VIOLATION: u32 = 6;
const PACKET_CODES: [(QueueStatus, u32); 7] = [
    (QueueStatus::DIMENSIONS, 16),
    (QueueStatus::GROUP_SEGMENT, 17),
    (QueueStatus::CODE, 18),
    (QueueStatus::PACKET_FORMAT, 20),
    (QueueStatus::WORKGROUP_SIZE, 21),
    (QueueStatus::REGISTERS, 22),
    (QueueStatus::VENDOR_FORMAT, 23),
];

impl InterruptHandler {
    fn queue(&self, doorbell_id: u32) -> CreateQueue {
        lock(&self.routing.queues).get(&doorbell_id).copied().unwrap_or_default()
    }

    /// `kfd_signal_vm_fault_event`. No generation from gfx9 on reports a fetch as such.
    fn signal_vm_fault(&self, address: u64, access: Access, is_mapped: bool) {
        let data = MemoryException {
            failure: [!is_mapped, is_mapped && access == Access::Write, false, false]
                .map(u32::from),
            va: (address / PAGE * PAGE) & ((1 << 48) - 1),
            gpu_id: self.model.machine.gpu_id(self.gpu),
            error_type: 0,
        };
        self.events.broadcast(uapi::EVENT_MEMORY, data.as_bytes());
        let line = format!("1 {:x}:kfd-model\n", std::process::id());
        self.model.send_smi(self.gpu, Some(1), line.as_bytes());
    }

    /// `send_exception_work_handler`, which trusts the addresses in the save area's header.
    fn send_exception(&self, queue: &CreateQueue, code: u32) -> Result {
        if queue.queue_type != uapi::QUEUE_AQL || !self.events.runtime_is_enabled.load(SeqCst) {
            return Ok(());
        }
        let header = queue.ctx_save_restore_address;
        // The kernel sets the event whether or not it could update the word.
        let _ = user::read(header + 0x18).and_then(|error_word: u64| {
            user::write(error_word, &(user::read::<u64>(error_word)? | 1 << (code - 1)))
        });
        self.events.set(user::read(header + 0x20)?)
    }
}

impl Driver for InterruptHandler {
    fn interrupt(&self, event_id: u32) {
        self.events.interrupt(event_id);
    }

    /// The kernel evicts the queues first, so whoever hears of a fault finds them stopped.
    fn halted(&self, fault: &Fault) {
        if let FaultKind::Memory { address, access } = fault.report.kind {
            self.signal_vm_fault(address, access, fault.is_mapped);
        }
    }

    fn fault(&self, doorbell_id: u32, fault: &Fault) -> Halt {
        let (queue, report) = (self.queue(doorbell_id), &fault.report);
        self.model.log.record(|| {
            json!({ "fault": report.kind.to_string(), "detail": report.detail.as_str(),
                "context": self.context, "gpu": self.gpu, "queue": queue.queue_id, "pc": report.pc })
        });
        let from_wave = |code| self.routing.has_trap_handler.load(SeqCst).then_some(code);
        let code = match report.kind {
            FaultKind::Memory { address, .. } if address >> 48 != 0 && report.pc.is_some() => {
                from_wave(WAVE_APERTURE_VIOLATION)
            }
            FaultKind::Memory { .. } => return Halt::Space,
            FaultKind::Trap => from_wave(WAVE_TRAP),
            FaultKind::Instruction => from_wave(WAVE_ILLEGAL_INSTRUCTION),
            FaultKind::Violation => from_wave(WAVE_MEMORY_VIOLATION),
            _ if self.model.machine.status_in_signal => return Halt::QueueWithStatus,
            _ => PACKET_CODES.iter().find(|(status, _)| *status == fault.status).map(|it| it.1),
        };
        if let Some(code) = code {
            let _nobody_listens = self.send_exception(&queue, code);
        }
        Halt::Queue
    }

    fn observe(&self, doorbell_id: u32, seen: Seen<'_>) {
        self.model.log.record(|| {
            let (what, bytes) = match seen {
                Seen::QueueState(state) => ("amd_queue", state.as_bytes()),
                Seen::Aql(packet) => ("aql", packet.as_bytes()),
                Seen::Pm4(words) => ("pm4", words.as_bytes()),
                Seen::Sdma(words) => ("sdma", words.as_bytes()),
            };
            let words: Vec<_> =
                bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            json!({ "seen": what, "context": self.context, "gpu": self.gpu,
                "queue": self.queue(doorbell_id).queue_id, "words": words })
        });
    }
}
