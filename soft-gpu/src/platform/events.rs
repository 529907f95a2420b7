//! Turns an address space's interrupts and faults into wake-ups.

use core::ptr::NonNull;

use aqueduct_core::heap::Shared;
use aqueduct_core::platform::{Event, EventSet, FaultReport};
use aqueduct_core::{Error, FaultKind, Result};
use portable_atomic::Ordering::{Relaxed, SeqCst};
use portable_atomic::{AtomicU32, AtomicU64, fence};

use crate::device::{Driver, Fault, Halt, Mapping, Progress, Scheduler};
use crate::sync::{Gate, yield_now};

/// The reason to wake that every sleeper has, beyond its events.
const FAULT: u32 = 1 << EventSet::CAPACITY;
/// How long a sleeper that stands in for the workers idles before it looks for work again.
const STAND_IN_NAP_NS: u64 = 200_000;
/// The same where new work will start a worker, so that it looks only in case that start fails.
const BACKSTOP_NAP_NS: u64 = 1_000_000_000;

pub struct Events {
    scheduler: Scheduler,
    gate: Gate,
    created: AtomicU32,
    fault: spin::Once<FaultReport>,
    /// The device writes here before it interrupts. Nothing reads it.
    mailbox: AtomicU64,
}

impl Events {
    pub fn new(scheduler: Scheduler) -> Self {
        let (gate, created, mailbox) = Default::default();
        Self { scheduler, gate, created, fault: spin::Once::new(), mailbox }
    }

    /// The mapping that lets every device reach the mailbox and nothing around it.
    pub fn mailbox(&self) -> Mapping {
        let host = NonNull::from(&self.mailbox).cast::<u8>();
        let address = host.addr().get() as u64;
        Mapping { address, bytes: 8, host, writable: true, executable: false, gpus: u64::MAX }
    }

    pub fn create(&self) -> Result<Event> {
        let next = |id| (id < EventSet::CAPACITY as u32).then_some(id + 1);
        let id = self.created.fetch_update(Relaxed, Relaxed, next);
        let id = id.map_err(|_| Error::unsupported("the address space has no events left"))?;
        Ok(Event { id, mailbox: self.mailbox().address })
    }

    pub fn raise(&self, reasons: u32) {
        fence(SeqCst);
        self.gate.open(self.scheduler.board(), reasons);
    }

    pub fn fault(&self) -> Option<&FaultReport> {
        self.fault.get()
    }

    fn end(&self, report: FaultReport) {
        self.fault.call_once(|| report);
        self.raise(FAULT);
    }

    pub fn sleep(
        &self,
        events: EventSet,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) {
        let (scheduler, board) = (&self.scheduler, self.scheduler.board());
        if board.is_forked() {
            return self.end(FaultReport::new(FaultKind::Forked));
        }
        if scheduler.has_workers() && scheduler.help_on(deadline_ns, still_waiting) {
            return;
        }
        let ticket = self.gate.arm(u32::from(events.0) | FAULT);
        if self.fault().is_some() || !still_waiting() {
            return;
        }
        scheduler.nudge();
        if scheduler.has_workers() {
            self.gate.wait(board, ticket, deadline_ns);
            return;
        }
        match scheduler.stand_in() {
            Progress::Worked => {}
            Progress::Polled => yield_now(),
            Progress::Idle | Progress::Blocked => {
                let nap_ns =
                    if scheduler.may_get_workers() { BACKSTOP_NAP_NS } else { STAND_IN_NAP_NS };
                let nap_end_ns = board.now_ns().saturating_add(nap_ns);
                self.gate.wait(
                    board,
                    ticket,
                    Some(nap_end_ns.min(deadline_ns.unwrap_or(u64::MAX))),
                );
            }
        }
    }
}

/// The device's side of [`Events`].
pub struct Interrupts(pub Shared<Events>);

impl Driver for Interrupts {
    fn interrupt(&self, event_id: u32) {
        if event_id < EventSet::CAPACITY as u32 {
            self.0.raise(1 << event_id);
        }
    }

    fn fault(&self, _queue: u32, fault: &Fault) -> Halt {
        self.0.end(fault.report.clone());
        Halt::Space
    }
}
