//! Telling the program of a GPU fault.
//!
//! An HSA wait cannot fail. So a fault goes to the program's system event handlers, or else to its
//! queues' callbacks, and if there are neither it ends the process.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use aqueduct_linux::{Access, Error, Fault, FaultKind};

use super::{Runtime, call_back, lock, tell};
use crate::abi::{Opaque, Outcome, Required, Status, SystemEvent, amd};
use crate::topology::Agent;

type Handler = extern "C" fn(&SystemEvent, Opaque) -> Status;

#[derive(Default)]
pub struct Faults {
    handlers: Mutex<Vec<(Handler, Opaque)>>,
    watched: AtomicBool,
    claimed: AtomicBool,
    delivered: AtomicBool,
}

impl Runtime {
    /// Has the service thread look out for faults. Call it before any work can start.
    pub fn watch_faults(&self) -> Outcome {
        if !self.faults.watched.load(Acquire) {
            self.raw.on_fault(|fault| _ = call_back(|rt| rt.deliver(&fault)))?;
            self.faults.watched.store(true, Release);
        }
        Ok(())
    }

    /// Follows a wait that failed, and returns only once the program knows why.
    #[cold]
    pub fn settle(&self, error: Error) {
        let fault = match error {
            Error::Timeout => return,
            Error::Fault(fault) => fault,
            error => self.die(error),
        };
        // The waiter may hold locks that a handler takes, so the service thread goes first.
        const PATIENCE_MS: u32 = 1000;
        for _ in 0..PATIENCE_MS {
            if is_our_own(&fault) || self.faults.delivered.load(Acquire) {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.deliver(&fault);
    }

    fn deliver(&self, fault: &Fault) {
        if is_our_own(fault) || self.faults.claimed.swap(true, AcqRel) {
            return;
        }
        tell(fault);
        self.trace.save();
        let handlers = lock(&self.faults.handlers).clone();
        let takers = self.event(fault).map_or(0, |event| {
            handlers.iter().filter(|(call, data)| call(&event, *data) == Status::SUCCESS).count()
        });
        if takers == 0 && !self.queues.report(fault.kind.into()) {
            self.die("the program has no handler for that fault, and would go on with wrong data");
        }
        self.faults.delivered.store(true, Release);
    }

    fn die(&self, reason: impl std::fmt::Display) -> ! {
        tell(reason);
        std::process::abort()
    }

    fn event(&self, fault: &Fault) -> Option<SystemEvent> {
        let device = fault.device.or(self.topology.gpus().next());
        let agent = device.map_or(Agent::Cpu, Agent::Gpu).handle();
        match fault.kind {
            FaultKind::Memory { address, access } => {
                let reasons = match (self.raw.context().find(address), access) {
                    (Some(_), Access::Write) => amd::MEMORY_FAULT_READ_ONLY,
                    (Some(_), Access::Execute) => amd::MEMORY_FAULT_NX,
                    _ => amd::MEMORY_FAULT_PAGE_NOT_PRESENT,
                };
                let event_type = amd::GPU_MEMORY_FAULT_EVENT;
                Some(SystemEvent { event_type, agent, address, reasons })
            }
            FaultKind::DeviceLost => {
                let (kind, cause) =
                    (amd::HW_EXCEPTION_RESET_TYPE_OTHER, amd::HW_EXCEPTION_CAUSE_GPU_HANG);
                let address = u64::from(kind) | u64::from(cause) << 32;
                let event_type = amd::GPU_HW_EXCEPTION_EVENT;
                Some(SystemEvent { event_type, agent, address, reasons: 0 })
            }
            _ => None,
        }
    }
}

/// Whether the context was ended by shutting down or forking.
fn is_our_own(fault: &Fault) -> bool {
    matches!(fault.kind, FaultKind::Aborted | FaultKind::Forked)
}

export!(
    fn hsa_amd_register_system_event_handler(
        rt: &Runtime,
        handler: Option<Handler>,
        data: Opaque,
    ) -> Outcome {
        lock(&rt.faults.handlers).push((handler.required()?, data));
        Ok(())
    }
);
