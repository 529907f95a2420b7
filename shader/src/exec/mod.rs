//! The steps into which instructions are translated.
//!
//! Registers are held for a *gang* of [`ROWS`] rows of 32 lanes. A wave32 is one row, and a wave64
//! is two that carry equal copies of its scalar registers. One step serves every row of the gang
//! that is at the same instruction, which spreads the cost of dispatching it. A vector step loops
//! over those rows; a scalar step is one vector operation across them.

mod alu;
pub mod cross_lane;
mod matrix;
pub mod memory;
mod registers;
pub mod relative;

pub use alu::{Alu, LaneByLane, Lanewise, Source, Wavewise};
pub use matrix::{matrix_handler, matrix_variant};
pub use memory::{Atomic, AtomicHandler, Native, Request};
pub use registers::*;

use crate::simd::Handler;
use crate::{FaultKind, Launch, Memory};
use memory::{Bus, Layout, PLANS, Plan};

/// One step, with its operands.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Alu(Handler<Alu>, Alu),
    /// Only these can fault.
    Request(Handler<Request>, Request),
}

/// A fault, as a step sees it.
#[derive(Clone, Copy)]
pub struct Failure {
    pub kind: FaultKind,
    pub row: usize,
    pub lane: Option<usize>,
}

/// All that steps work on, for the length of one run.
pub struct Context<'a> {
    pub launch: &'a Launch,
    pub bus: Bus<'a>,
    layout: Layout,
    vectors: &'a [VectorRegister],
    scalars: &'a ScalarFile,
    rows: Bits,
    /// All ones for each of `rows`.
    selected: Column,
    plans: [Plan; PLANS],
    failure: Option<Failure>,
}

impl<'a> Context<'a> {
    pub fn new(
        launch: &'a Launch,
        memory: &'a dyn Memory,
        gang: &'a Gang,
        lds: &'a [LdsBlock],
        scratch: u64,
    ) -> Self {
        Self {
            launch,
            bus: Bus::new(memory),
            layout: Layout::new(launch, lds, scratch),
            vectors: &gang.vectors,
            scalars: &gang.scalars,
            rows: Bits(0),
            selected: [0; ROWS],
            plans: [Plan::NONE; PLANS],
            failure: None,
        }
    }

    /// Makes the following steps work on these rows of this gang.
    #[inline]
    pub fn select(&mut self, gang: &'a Gang, rows: Bits) {
        (self.vectors, self.scalars, self.rows) = (&gang.vectors, &gang.scalars, rows);
        self.selected = column(|row| if rows.0 & 1 << row != 0 { !0 } else { 0 });
    }

    /// Runs steps in order. A failure comes with the request that met it.
    #[inline]
    pub fn run<'ops>(&mut self, ops: &'ops [Op]) -> Result<(), (Failure, &'ops Request)> {
        for op in ops {
            match op {
                Op::Alu(handler, alu) => handler.call(self, alu),
                Op::Request(handler, request) => {
                    handler.call(self, request);
                    if let Some(failure) = &self.failure {
                        return Err((*failure, request));
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = usize> + use<> {
        self.rows.map(|row| row % ROWS)
    }

    #[inline(always)]
    fn vector(&self, register: Vgpr) -> &'a VectorRegister {
        &self.vectors[usize::from(register.0)]
    }

    /// Writes a scalar register of the selected rows.
    #[inline(always)]
    fn set_scalar(&self, register: Sgpr, new: Column) {
        let old = self.scalars[register].get();
        self.scalars[register]
            .set(column(|row| new[row] & self.selected[row] | old[row] & !self.selected[row]));
    }

    /// Whether a lane mask leaves out any lane of the selected rows.
    #[inline(always)]
    fn has_inactive_lanes(&self, mask: Sgpr) -> bool {
        let masks = self.scalars[mask].get();
        column(|row| !masks[row] & self.selected[row]) != [0; ROWS]
    }

    /// Which half of its wave a row is: always 0 in wave32.
    #[inline(always)]
    fn half(&self, row: usize) -> usize {
        row & (self.launch.wave_size.rows() as usize - 1)
    }

    #[cold]
    fn fail(&mut self, kind: FaultKind, row: usize, lane: Option<usize>) {
        self.failure.get_or_insert(Failure { kind, row, lane });
    }
}
