//! Telling the engine of new packets, and holding them back where it cannot wait by itself.
//!
//! On gfx9 chips other than gfx90a, gfx94x and gfx950, a poll packet sometimes ends before the memory has
//! the value. There the host watches the signal, and rings for later packets only once it is 0.

use alloc::vec::Vec;

use crate::context::{Lock, Space, State, Watched};
use crate::heap::{self, Shared, TryVec};
use crate::queue::Channel;
use crate::sync::Ordering::Release;
use crate::{Context, Result};

/// Lets the engine read up to the byte `end`, which may only rise from call to call.
pub(super) fn ring(channel: &Channel, end: u64) {
    channel.ring().write_index().store(end, Release);
    channel.hardware.ring(end);
}

/// A doorbell that rings no further than the first closed gate.
#[derive(Clone)]
pub(crate) struct GatedDoorbell(Shared<Inner>);

struct Inner {
    channel: Shared<Channel>,
    positions: Lock<Positions>,
    space: Shared<Space>,
}

/// Bytes of the ring.
#[derive(Default)]
struct Positions {
    written: u64,
    rung: u64,
    /// In rising order.
    gates: Vec<u64>,
}

impl GatedDoorbell {
    pub fn new(state: &State, channel: Shared<Channel>) -> Result<Self> {
        let inner = Inner { channel, positions: Lock::default(), space: state.space.clone() };
        heap::shared(inner).map(Self)
    }

    /// As [`ring`], once the gates allow.
    pub fn ring(&self, end: u64) {
        self.update(|positions| positions.written = end);
    }

    /// Holds back whatever is written from now on, until `signal` is 0.
    pub fn close_until(&self, context: &Context, signal: Watched) -> Result<()> {
        if signal.load() == 0 {
            return Ok(());
        }
        // The gate must open even if no other thread is waiting by then.
        context.start_service()?;
        let gate = self.update(|at| at.gates.try_push(at.written).map(|()| at.written))?;
        context.state().add_gate(self.clone(), gate, signal).inspect_err(|_| self.open(gate))
    }

    pub fn open(&self, gate: u64) {
        self.update(|at| at.gates.binary_search(&gate).map(|nth| at.gates.remove(nth)).ok());
    }

    fn update<R>(&self, change: impl FnOnce(&mut Positions) -> R) -> R {
        let mut positions = self.0.space.lock(&self.0.positions);
        let outcome = change(&mut positions);
        let end = positions.gates.first().copied().unwrap_or(positions.written);
        if end > positions.rung {
            positions.rung = end;
            ring(&self.0.channel, end);
        }
        outcome
    }
}
