//! The loop that takes parties of waves from block to block.

use core::ops::ControlFlow::{self, Break, Continue};

use super::schedule::{Party, Schedule};
use super::start::Dispatch;
use super::{ComputeUnit, Stop};
use crate::exec::{Bits, Context, Gang, LANES, ROWS, Sgpr};
use crate::mode::Mode;
use crate::translate::{BlockId, Exit, Pause, Site};
use crate::{CodeCache, Fault, FaultKind, Launch, Memory};

/// What translating an instruction costs, in wave instructions.
const TRANSLATION_COST: u64 = 256;

/// One call of [`ComputeUnit::run`].
pub struct Runner<'a> {
    context: Context<'a>,
    gangs: &'a [Gang],
    dispatch: &'a mut Dispatch,
    schedule: &'a mut Schedule,
    code: &'a mut CodeCache,
    budget: &'a mut u64,
    entry: Option<BlockId>,
}

impl<'a> Runner<'a> {
    /// There is nothing to run on a unit that has never started.
    #[inline(always)]
    pub fn new(
        unit: &'a mut ComputeUnit,
        launch: &'a Launch,
        code: &'a mut CodeCache,
        memory: &'a dyn Memory,
        budget: &'a mut u64,
    ) -> Option<Self> {
        let ComputeUnit { gangs, lds, dispatch, schedule } = unit;
        schedule.forget_blocks();
        let context = Context::new(launch, memory, gangs.first()?, lds, dispatch.scratch);
        Some(Self { context, gangs, dispatch, schedule, code, budget, entry: None })
    }

    pub fn run(&mut self) -> Stop {
        loop {
            if let Break(stop) = self.advance() {
                return stop;
            }
        }
    }

    fn advance(&mut self) -> ControlFlow<Stop> {
        if self.schedule.is_empty() && self.dispatch.waiting.is_empty() {
            return Break(Stop::Finished);
        }
        if *self.budget == 0 {
            return Break(Stop::OutOfBudget);
        }
        if self.schedule.is_empty() {
            let (rows, site) = (self.dispatch.start_next(self.gangs), self.dispatch.entry());
            self.entry = self.entry.or_else(|| self.code.enter(site).ok());
            self.schedule.start(rows, site, self.entry);
        }
        let Some((party, horizon)) = self.schedule.next() else { return self.unblock() };
        self.run_party(party, horizon)?;
        if self.schedule.slice <= 0 {
            self.schedule.rotate(party.rows);
            self.schedule.open_barriers(self.dispatch.workgroup_rows());
            self.schedule.resume(Pause::Sleep, !0);
            self.send_interrupt()?;
        }
        Continue(())
    }

    /// Deals with the pauses, once no wave can run.
    fn unblock(&mut self) -> ControlFlow<Stop> {
        self.send_interrupt()?;
        if self.schedule.open_barriers(self.dispatch.workgroup_rows()) {
            return Continue(());
        }
        self.schedule.resume(Pause::Sleep, !0);
        Break(Stop::Sleeping)
    }

    /// Passes on the message of one wave, if any has one.
    fn send_interrupt(&mut self) -> ControlFlow<Stop> {
        let Some(party) = self.schedule.take_paused(Pause::Interrupt) else { return Continue(()) };
        let wave = Bits::below(party.site.wave_size.rows()).0 << party.first_row();
        self.schedule.park(Party { rows: party.rows & !wave, ..party });
        self.schedule.park(Party { rows: wave, pause: None, ..party });
        Break(Stop::Interrupt {
            payload: self.gangs[party.gang()].scalars.at(Sgpr::M0, party.first_row()).get(),
        })
    }

    /// Runs a party until it ends, pauses, splits, reaches `horizon` or is out of time.
    #[inline(always)]
    fn run_party(&mut self, party: Party, horizon: u64) -> ControlFlow<Stop> {
        let (gang, rows) = (&self.gangs[party.gang()], party.gang_rows());
        let row_count = u64::from(rows.0.count_ones());
        self.context.select(gang, rows);
        let mut id = match party.block.map_or_else(|| self.code.enter(party.site), Ok) {
            Ok(id) => id,
            Err(error) => return self.fault(error.into(), party.site.pc, party.first_row(), None),
        };
        loop {
            let block = self.code.block(id);
            if let Err((failure, request)) = self.context.run(self.code.ops(block)) {
                let pc = block.site.pc.wrapping_add(request.position.into());
                return self.fault(
                    failure.kind,
                    pc,
                    party.gang() * ROWS + failure.row,
                    failure.lane,
                );
            }
            let cost = u64::from(block.instructions) * row_count;
            *self.budget = self.budget.saturating_sub(cost);
            self.schedule.slice -= cost as i64;

            id = match block.exit {
                Exit::Jump(next) => next,
                Exit::Branch { test: [low, high], zero, other } => {
                    let set = (gang.scalars.differing(low, 0).0
                        | gang.scalars.differing(high, 0).0)
                        & rows.0;
                    if set != 0 && set != rows.0 {
                        let set = set << (party.gang() * ROWS);
                        self.park(other, set, None);
                        self.park(zero, party.rows & !set, None);
                        return Continue(());
                    }
                    if set == 0 { zero } else { other }
                }
                Exit::Pause(Pause::Barrier, next) if self.schedule.is_everyone(party.rows) => next,
                Exit::Pause(pause, next) => {
                    self.park(next, party.rows, Some(pause));
                    return Continue(());
                }
                Exit::End => {
                    self.schedule.end(party.rows);
                    return Continue(());
                }
                Exit::Computed => {
                    self.follow_computed_jump(party);
                    return Continue(());
                }
                Exit::Untranslated => {
                    self.translate(id, party)?;
                    continue;
                }
            };
            if self.code.block(id).site.pc >= horizon
                || *self.budget == 0
                || self.schedule.slice <= 0
            {
                self.park(id, party.rows, None);
                return Continue(());
            }
        }
    }

    #[inline(always)]
    fn park(&mut self, id: BlockId, rows: u32, pause: Option<Pause>) {
        self.schedule.park(Party { site: self.code.block(id).site, block: Some(id), rows, pause });
    }

    #[cold]
    fn translate(&mut self, id: BlockId, party: Party) -> ControlFlow<Stop> {
        if self.code.is_full() {
            self.park(id, party.rows, None);
            return Break(Stop::OutOfBudget);
        }
        if let Err(kind) = self.code.translate(id, &mut self.context.bus) {
            return self.fault(kind, self.code.block(id).site.pc, party.first_row(), None);
        }
        *self.budget = self
            .budget
            .saturating_sub(TRANSLATION_COST * u64::from(self.code.block(id).instructions));
        Continue(())
    }

    fn follow_computed_jump(&mut self, party: Party) {
        let (file, shift) = (&self.gangs[party.gang()].scalars, party.gang() * ROWS);
        let mut rows = party.gang_rows().0;
        while let Some(row) = Bits(rows).next() {
            let registers = [Sgpr::NEXT_PC, Sgpr::NEXT_PC.plus(1), Sgpr::NEXT_MODE];
            let others = registers.iter().fold(0, |others, &register| {
                others | file.differing(register, file.at(register, row).get()).0
            });
            let mode = Mode::new(file.at(Sgpr::NEXT_MODE, row).get());
            let site = Site { pc: file.pair(Sgpr::NEXT_PC, row), mode, ..party.site };
            self.schedule.park(Party {
                site,
                block: None,
                rows: (rows & !others) << shift,
                pause: None,
            });
            rows &= others;
        }
    }

    #[cold]
    fn fault(
        &mut self,
        kind: FaultKind,
        pc: u64,
        row: usize,
        lane: Option<usize>,
    ) -> ControlFlow<Stop> {
        let wave_size = self.dispatch.launch.wave_size;
        let (workgroup, wave) = self.dispatch.identify(row);
        let lane = lane.map(|lane| (row * LANES + lane) as u32 % wave_size.lanes());
        let instruction = self.context.bus.fetch(pc, wave_size).ok();
        Break(Stop::Fault(Fault { kind, pc, instruction, workgroup, wave, lane }))
    }
}
