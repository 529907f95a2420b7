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
pub mod ramp;
mod registers;
pub mod relative;

pub use alu::{Alu, LaneByLane, Lanewise, Source, Wavewise};
pub use matrix::{matrix_handler, matrix_variant};
pub use memory::{Atomic, AtomicHandler, Native, Request};
pub use registers::*;

use core::ops::Range;

use crate::simd::Handler;
use crate::{FaultKind, Launch, Simd};
use memory::{Bus, Layout, Plans, Streams};
use ramp::{Fill, Footprint, Ramps, Registers};

/// One step.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub footprint: Footprint,
    /// All the registers of the footprint.
    pub uses: Registers,
    pub work: Work,
    /// What does the same work if all that it reads are ramps.
    pub on_ramps: Option<Handler<Op>>,
}

/// A step's code and operands.
#[derive(Clone, Copy, Debug)]
pub enum Work {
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
    ramps: &'a Ramps,
    rows: Bits,
    /// All ones for each of `rows`.
    selected: Aligned<Column>,
    /// The gang's rows that have not ended, and whether `rows` has them all.
    live_rows: Bits,
    is_whole_gang: bool,
    plans: &'a mut Plans,
    streams: &'a mut Streams,
    fill: Handler<Op>,
    failure: Option<Failure>,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn new(
        launch: &'a Launch,
        bus: Bus<'a>,
        layout: Layout,
        gang: &'a Gang,
        plans: &'a mut Plans,
        streams: &'a mut Streams,
        simd: Simd,
    ) -> Self {
        plans.iter_mut().for_each(|plan| plan.discard());
        Self {
            launch,
            bus,
            layout,
            vectors: &gang.vectors,
            scalars: &gang.scalars,
            ramps: &gang.ramps,
            rows: Bits(0),
            selected: Aligned([0; ROWS]),
            live_rows: Bits(0),
            is_whole_gang: false,
            plans,
            streams,
            fill: simd.compile::<Fill>(),
            failure: None,
        }
    }

    /// Makes the following steps work on `rows`, which are among a gang's `live_rows`.
    #[inline(always)]
    pub fn select(&mut self, gang: &'a Gang, rows: Bits, live_rows: Bits) {
        (self.vectors, self.scalars, self.ramps) = (&gang.vectors, &gang.scalars, &gang.ramps);
        (self.live_rows, self.is_whole_gang) = (live_rows, rows == live_rows);
        if self.rows != rows {
            self.rows = rows;
            self.selected.0 = column(|row| if rows.0 & 1 << row != 0 { !0 } else { 0 });
        }
    }

    /// Runs steps in order. A failure comes with the request that met it.
    #[inline(always)]
    pub fn run<'ops>(&mut self, ops: &'ops [Op]) -> Result<(), (Failure, &'ops Request)> {
        let known = &self.ramps.known;
        for op in ops {
            if op.uses.0 & known.get() != 0 {
                self.run_among_ramps(op);
            } else if let Work::Alu(handler, alu) = &op.work {
                handler.call(self, alu);
                continue;
            } else {
                self.work(&op.work);
            }
            if let (Some(failure), Work::Request(_, request)) = (&self.failure, &op.work) {
                return Err((*failure, request));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn work(&mut self, work: &Work) {
        match work {
            Work::Alu(handler, alu) => handler.call(self, alu),
            Work::Request(handler, request) => handler.call(self, request),
        }
    }

    /// Whether a column is not zero in any selected row.
    #[inline(always)]
    fn in_any_row(&self, words: Column) -> bool {
        let mut any = 0;
        for (word, selected) in words.iter().zip(&self.selected.0) {
            any |= word & selected;
        }
        any != 0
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
            .set(column(|row| new[row] & self.selected.0[row] | old[row] & !self.selected.0[row]));
    }

    /// Whether a lane mask leaves out any lane of the selected rows.
    #[inline(always)]
    fn has_inactive_lanes(&self, mask: Sgpr) -> bool {
        let masks = self.scalars[mask].get();
        self.in_any_row(column(|row| !masks[row]))
    }

    /// The selected rows as a range, if they are the gang's first and `mask` has all their lanes.
    /// Loops over it need no masks and no bit scans.
    #[inline(always)]
    fn full_rows(&self, mask: Sgpr) -> Option<Range<usize>> {
        let are_first = self.rows.0 & self.rows.0.wrapping_add(1) == 0;
        let count = (self.rows.0.count_ones() as usize).min(ROWS);
        if are_first && !self.has_inactive_lanes(mask) { Some(0..count) } else { None }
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
