//! The registers and LDS of a few resident workgroups, and the caches in front of them.

use core::fmt;
use core::ops::Range;

use aqueduct_core::{Access, FaultKind};
use aqueduct_shader::{self as shader, CodeCache, ComputeUnit, Launch, Stop};

use super::dispatch::{Dispatch, stale_code};
use super::float_mode::with_default_float_mode;
use crate::device::driver::{Fault, Outcome};
use crate::device::queue::Turn;
use crate::device::view::{Tlb, View};

#[derive(Default)]
pub struct Unit {
    /// The number of the dispatch that it last joined.
    pub serial: u64,
    /// The wave instructions since it last finished or let another workgroup in.
    pub unfinished_for: u64,
    launch: Launch,
    kernel_object: u64,
    scratch: u64,
    /// Workgroups to start in the next run.
    assigned: Option<Range<u64>>,
    executor: ComputeUnit,
}

/// What a thread runs any unit through. Decoded code can be large, so a suspended unit has none.
#[derive(Default)]
pub struct Caches {
    code: CodeCache,
    code_version: u64,
    tlb: Tlb,
}

/// What came of [`Unit::run`].
pub struct Run {
    /// Never a fault.
    pub stop: Stop,
    pub cost: u64,
    pub begun: u64,
    pub not_begun: Range<u64>,
}

impl Unit {
    /// Becomes the dispatch's `place`-th unit.
    pub fn join(&mut self, serial: u64, dispatch: &Dispatch, place: u32) {
        self.serial = serial;
        self.launch = dispatch.launch;
        self.kernel_object = dispatch.kernel_object;
        self.scratch = dispatch.scratch_address + dispatch.scratch_stride * u64::from(place);
    }

    pub fn assign(&mut self, workgroups: Range<u64>) {
        (self.assigned, self.unfinished_for) = (Some(workgroups), 0);
    }

    pub fn run(&mut self, turn: &Turn, caches: &mut Caches, allowance: u64) -> Outcome<Run> {
        let Caches { code, code_version, tlb } = caches;
        let version = turn.visit.code_version();
        if core::mem::replace(code_version, version) != version {
            code.clear();
        }
        let mut assigned = 0;
        if let Some(workgroups) = self.assigned.take() {
            assigned = workgroups.end - workgroups.start;
            self.trade_if_shared(turn);
            self.executor.start(&self.launch, workgroups, self.scratch).map_err(|error| {
                Fault::new(FaultKind::DeviceLost, error).in_kernel(self.kernel_object)
            })?;
        }

        let view = View::new(turn, tlb);
        let mut left = allowance;
        let mut stop = with_default_float_mode(|| self.executor.run(code, &view, &mut left));
        if let Stop::Fault(fault) = &stop {
            return Err(describe(&view, fault).in_kernel(self.kernel_object));
        }
        let cost = allowance.saturating_sub(left).max(1);
        let not_begun = self.executor.take_waiting();
        let begun = assigned.saturating_sub(not_begun.end.saturating_sub(not_begun.start));
        if stop == Stop::OutOfBudget && self.executor.is_idle() {
            stop = Stop::Finished;
        }
        if stop == Stop::Finished {
            self.trade_if_shared(turn);
        }
        Ok(Run { stop, cost, begun, not_begun })
    }

    fn trade_if_shared(&mut self, turn: &Turn) {
        if turn.visit.shares_lds() {
            turn.scheduler().trade(&mut self.executor);
        }
    }
}

#[cold]
fn describe(view: &View, fault: &shader::Fault) -> Fault {
    use shader::FaultKind::*;
    let kind = match fault.kind {
        Denied { address, access: shader::Access::Execute, .. } if view.is_stale_code(address) => {
            return stale_code(address);
        }
        Unmapped { address, access, .. } | Denied { address, access, .. } => {
            let access = match access {
                shader::Access::Read => Access::Read,
                shader::Access::Write => Access::Write,
                shader::Access::Execute => Access::Execute,
            };
            FaultKind::Memory { address, access }
        }
        Misaligned { .. } | OutOfRange { .. } => FaultKind::Violation,
        Trap { .. } | Halted => FaultKind::Trap,
        OutOfMemory(_) => FaultKind::DeviceLost,
        _ => FaultKind::Instruction,
    };
    let detail = fmt::from_fn(|f| {
        write!(f, "{}", fault.kind)?;
        if let Some(instruction) = fault.instruction {
            write!(f, ", in `{instruction}`")?;
        }
        let [x, y, z] = fault.workgroup;
        write!(f, ", workgroup ({x}, {y}, {z}), wave {}", fault.wave)?;
        fault.lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))
    });
    let mut described = Fault::new(kind, detail);
    described.report.pc = Some(fault.pc);
    described.is_mapped = matches!(fault.kind, Denied { .. });
    described
}
