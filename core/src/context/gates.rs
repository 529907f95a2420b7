//! Copy queues that the host holds back until a signal is 0; see [`GatedDoorbell`].
//!
//! Every wait opens the gates that are due, so none depends on one particular thread.

use alloc::vec::Vec;

use super::{Line, Lock, State, Watched};
use crate::Result;
use crate::copy::GatedDoorbell;
use crate::heap::TryVec;
use crate::platform::EventSet;
use crate::sync::{AtomicU32, Ordering::*};

struct Gate {
    doorbell: GatedDoorbell,
    position: u64,
    signal: Watched,
}

#[derive(Default)]
pub(crate) struct Gates {
    closed: Lock<Vec<Gate>>,
    /// The bits of [`ClosedGates`].
    summary: AtomicU32,
}

/// What a sleeper must know of the closed gates. It is 0 if there are none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ClosedGates(u32);

impl ClosedGates {
    const ANY: u32 = 1 << EventSet::CAPACITY;
    const RAW: u32 = Self::ANY << 1;

    pub fn events(self) -> EventSet {
        EventSet(self.0 as u16)
    }

    /// Whether one waits for a raw signal, whose store may wake nobody.
    pub fn need_second_looks(self) -> bool {
        self.0 & Self::RAW != 0
    }
}

impl State {
    /// Opens `doorbell`'s gate at `position` once `signal` is 0.
    pub fn add_gate(&self, doorbell: GatedDoorbell, position: u64, signal: Watched) -> Result<()> {
        let mut closed = self.space.lock(&self.gates.closed);
        closed.try_reserve(1)?;
        let raw = if matches!(signal, Watched::Raw(_)) { ClosedGates::RAW } else { 0 };
        let events = u32::from(self.listen(&signal).0);
        self.gates.summary.fetch_or(ClosedGates::ANY | raw | events, Release);
        closed.try_push(Gate { doorbell, position, signal })?;
        drop(closed);
        self.space.raise(Line::CONTEXT);
        Ok(())
    }

    pub(super) fn closed_gates(&self) -> ClosedGates {
        ClosedGates(self.gates.summary.load(Acquire))
    }

    /// Opens the gates whose signals are 0, and says whether there were any.
    pub(super) fn open_due_gates(&self) -> bool {
        if self.closed_gates().0 == 0 {
            return false;
        }
        let mut closed = self.space.lock(&self.gates.closed);
        let before = closed.len();
        for gate in closed.extract_if(.., |gate| gate.signal.load() == 0) {
            self.stop_listening(&gate.signal);
            gate.doorbell.open(gate.position);
        }
        if closed.is_empty() {
            self.gates.summary.store(0, Relaxed);
        }
        closed.len() < before
    }
}
