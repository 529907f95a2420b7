//! The loop that takes parties of waves from block to block.

use super::files::Files;
use super::schedule::{Party, Schedule};
use super::start::{Dispatch, UNIT_ROWS};
use super::{ComputeUnit, Stop};
use crate::exec::memory::{Bus, Layout};
use crate::exec::{Bits, Context, Gang, LANES, ROWS, Sgpr};
use crate::mode::Mode;
use crate::simd::{Host, Task};
use crate::translate::{BlockId, Exit, Pause, Site};
use crate::{CodeCache, Fault, FaultKind, Memory};

/// What translating an instruction costs, in wave instructions.
const TRANSLATION_COST: i64 = 256;

/// Why the loop ends. A fault's details are in [`Runner::fault`], to keep this small.
pub enum Halt {
    Finished,
    OutOfBudget,
    Sleeping,
    Interrupt(u32),
    Fault,
}

/// One call of [`ComputeUnit::run`].
pub struct Runner<'a> {
    context: Context<'a>,
    gangs: &'a [Gang],
    dispatch: &'a mut Dispatch,
    schedule: &'a mut Schedule,
    /// Where each party is between calls, by its first row. Block ids belong to one cache.
    sites: &'a mut [Site; UNIT_ROWS],
    code: &'a mut CodeCache,
    budget: i64,
    entry: Option<BlockId>,
    fault: Option<Fault>,
}

impl Task for &mut Runner<'_> {
    type Output = Result<core::convert::Infallible, Halt>;

    #[inline(always)]
    fn run<H: Host>(self) -> Self::Output {
        if !self.schedule.is_empty() {
            self.find_blocks()?;
        }
        loop {
            if self.schedule.is_empty() {
                self.start_workgroups()?;
            }
            if self.budget <= 0 {
                return Err(Halt::OutOfBudget);
            }
            let Some(party) = self.schedule.next() else {
                self.unblock()?;
                continue;
            };
            self.run_party::<H>(party)?;
            if self.schedule.slice <= 0 {
                self.end_slice(party)?;
            }
        }
    }
}

impl<'a> Runner<'a> {
    pub fn drive(
        unit: &'a mut ComputeUnit,
        code: &'a mut CodeCache,
        memory: &'a dyn Memory,
        budget: &mut u64,
    ) -> Stop {
        let ComputeUnit { launch, files, plans, streams, dispatch, schedule, sites } = unit;
        let Files { gangs, lds, .. } = files;
        let Some(first) = gangs.first() else { return Stop::Finished };
        let context = Context::new(
            launch,
            Bus::new(memory),
            Layout::new(launch, lds, dispatch.scratch),
            first,
            plans,
            streams,
            code.simd(),
        );
        let allowed = i64::try_from(*budget).unwrap_or(i64::MAX);
        let mut runner = Self {
            context,
            gangs,
            dispatch,
            schedule,
            sites,
            code,
            budget: allowed,
            entry: None,
            fault: None,
        };
        let Err(halt) = runner.code.simd().run(&mut runner);
        *budget = budget.saturating_sub(allowed.abs_diff(runner.budget));
        if let Some(fault) = runner.fault {
            return Stop::Fault(fault);
        }
        if !runner.schedule.is_empty() {
            for party in runner.schedule.parties() {
                runner.sites[party.first_row()] = runner.code.block(party.block).site;
            }
        }
        match halt {
            Halt::Finished | Halt::Fault => Stop::Finished,
            Halt::OutOfBudget => Stop::OutOfBudget,
            Halt::Sleeping => Stop::Sleeping,
            Halt::Interrupt(payload) => Stop::Interrupt { payload },
        }
    }

    fn find_blocks(&mut self) -> Result<(), Halt> {
        let found = self.schedule.parties().try_for_each(|party| {
            party.block = self.code.enter(self.sites[party.first_row()])?;
            Ok::<_, FaultKind>(())
        });
        found.map_err(|kind| self.fault(kind, self.context.launch.entry, 0, None))
    }

    #[inline(always)]
    fn start_workgroups(&mut self) -> Result<(), Halt> {
        if self.dispatch.waiting.is_empty() {
            return Err(Halt::Finished);
        } else if self.budget <= 0 {
            return Err(Halt::OutOfBudget);
        }
        let rows = self.dispatch.start_next(self.context.launch, self.gangs);
        let entry = match self.entry {
            Some(entry) => entry,
            None => self.enter(Site::entry(self.context.launch), 0)?,
        };
        self.entry = Some(entry);
        self.schedule.start(rows, entry, self.context.launch.entry);
        Ok(())
    }

    /// Lets all waves that wait for no barrier have a turn.
    #[cold]
    fn end_slice(&mut self, last: Party) -> Result<(), Halt> {
        self.schedule.rotate(last.rows);
        self.schedule.open_barriers(self.dispatch.workgroup_rows());
        self.schedule.resume(Pause::Sleep, !0);
        self.send_interrupt()
    }

    /// Deals with the pauses, once no wave can run.
    fn unblock(&mut self) -> Result<(), Halt> {
        self.send_interrupt()?;
        if self.schedule.open_barriers(self.dispatch.workgroup_rows()) {
            return Ok(());
        }
        self.schedule.resume(Pause::Sleep, !0);
        Err(Halt::Sleeping)
    }

    /// Passes on the message of one wave, if any has one.
    fn send_interrupt(&mut self) -> Result<(), Halt> {
        let Some(row) = Bits(self.schedule.paused_rows(Pause::Interrupt)).next() else {
            return Ok(());
        };
        self.schedule
            .resume(Pause::Interrupt, Bits::below(self.context.launch.wave_size.rows()).0 << row);
        Err(Halt::Interrupt(self.gangs[row / ROWS].scalars.at(Sgpr::M0, row).get()))
    }

    /// Runs a party until it ends, pauses, splits, should yield or is out of time.
    #[inline(always)]
    fn run_party<H: Host>(&mut self, mut party: Party) -> Result<(), Halt> {
        let (gang, rows) = (party.gang(), party.gang_rows());
        let (file, row_count) = (&self.gangs[gang].scalars, i64::from(rows.0.count_ones()));
        self.context.select(&self.gangs[gang], rows, self.schedule.live_rows(gang));
        loop {
            let block = self.code.block(party.block);
            if let Err((failure, request)) = self.context.run(self.code.ops(block)) {
                let pc = block.site.pc.wrapping_add(request.position.into());
                return Err(self.fault(failure.kind, pc, gang * ROWS + failure.row, failure.lane));
            }
            let cost = i64::from(block.cost) * row_count;
            self.budget -= cost;
            self.schedule.slice -= cost;

            let at = |id, rows| Party::new(gang, rows, id, self.code.block(id).site.pc);
            party = match block.exit {
                Exit::Jump(next) => at(next, rows),
                Exit::Branch { test, zero, other } => {
                    match file.either_is_set::<H>(test).0 & rows.0 {
                        0 => at(zero, rows),
                        set if set == rows.0 => at(other, rows),
                        set => {
                            self.schedule.park(at(zero, Bits(rows.0 & !set)));
                            self.schedule.park(at(other, Bits(set)));
                            return Ok(());
                        }
                    }
                }
                Exit::Pause(Pause::Barrier, next) if self.schedule.is_everyone(party) => {
                    self.gangs[gang].ramps.try_again();
                    at(next, rows)
                }
                Exit::Pause(pause, next) => {
                    self.gangs[gang].ramps.try_again();
                    self.schedule.pause(at(next, rows), pause);
                    return Ok(());
                }
                Exit::End => {
                    self.schedule.end(party);
                    return Ok(());
                }
                Exit::Computed => return self.follow_computed_jump(party),
                Exit::Untranslated => {
                    self.translate(party)?;
                    continue;
                }
            };
            if self.schedule.should_yield(party) || self.budget <= 0 || self.schedule.slice <= 0 {
                self.schedule.park(party);
                return Ok(());
            }
        }
    }

    fn enter(&mut self, site: Site, row: usize) -> Result<BlockId, Halt> {
        self.code.enter(site).map_err(|error| self.fault(error.into(), site.pc, row, None))
    }

    #[cold]
    fn translate(&mut self, party: Party) -> Result<(), Halt> {
        if self.code.is_full() {
            self.schedule.park(party);
            return Err(Halt::OutOfBudget);
        }
        if let Err(kind) = self.code.translate(party.block, &mut self.context.bus) {
            return Err(self.fault(
                kind,
                self.code.block(party.block).site.pc,
                party.first_row(),
                None,
            ));
        }
        self.budget -= TRANSLATION_COST * i64::from(self.code.block(party.block).instructions);
        Ok(())
    }

    #[inline(never)]
    fn follow_computed_jump(&mut self, party: Party) -> Result<(), Halt> {
        let (file, from) = (&self.gangs[party.gang()].scalars, self.code.block(party.block).site);
        let target = |row| (file.pair(Sgpr::NEXT_PC, row), file.at(Sgpr::NEXT_MODE, row).get());
        let mut rows = party.gang_rows();
        while let Some(first) = { rows }.next() {
            let (pc, mode) = target(first);
            let together =
                rows.filter(|&row| target(row) == (pc, mode)).fold(0, |all, row| all | 1 << row);
            let block =
                self.enter(Site { pc, mode: Mode::new(mode), ..from }, party.first_row())?;
            self.schedule.park(Party::new(party.gang(), Bits(together), block, pc));
            rows.0 &= !together;
        }
        Ok(())
    }

    #[cold]
    fn fault(&mut self, kind: FaultKind, pc: u64, row: usize, lane: Option<usize>) -> Halt {
        let wave_size = self.context.launch.wave_size;
        let (workgroup, own_row) = self.dispatch.identify(row);
        let wave = own_row / wave_size.rows();
        let lane = lane.map(|lane| (row * LANES + lane) as u32 % wave_size.lanes());
        let instruction = self.context.bus.fetch(pc, wave_size).ok();
        self.fault = Some(Fault { kind, pc, instruction, workgroup, wave, lane });
        Halt::Fault
    }
}
