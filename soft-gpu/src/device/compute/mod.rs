//! The engine of an AQL queue: a command processor, and the compute units that it feeds.
//!
//! Packets run one at a time, as if each had its barrier bit set. The workgroups of a dispatch run
//! on as many threads as take a turn on the queue.

mod backlog;
mod dispatch;
mod float_mode;
mod grid;
mod pool;
mod processor;
mod signal;
mod unit;
mod vendor;

use aqueduct_core::abi::QueueStatus;
use aqueduct_shader::Stop;
use portable_atomic::{AtomicBool, Ordering::Relaxed};

use self::grid::Grid;
use self::processor::{Action, Processor};
use super::Progress;
use super::driver::Outcome;
use super::queue::Turn;
use super::view::{Tlb, View};
use crate::sync::Mutex;

/// What a packet takes from the budget, in wave instructions.
const PACKET_COST: u64 = 100;

#[derive(Default)]
pub struct ComputeEngine {
    /// Never held while waves run.
    state: Mutex<State>,
    was_remapped: AtomicBool,
}

#[derive(Default)]
struct State {
    tlb: Tlb,
    processor: Processor,
    grid: Grid,
}

impl ComputeEngine {
    pub fn forget_queue_state(&self) {
        self.was_remapped.store(true, Relaxed);
    }

    pub fn advance(&self, turn: &Turn, budget: &mut u64) -> Outcome<Progress> {
        let mut progress = Progress::Blocked;
        let Some(mut state) = self.state.lock_unless_forked(turn.scheduler().board()) else {
            return Ok(progress);
        };
        while *budget > 0 && turn.is_live() {
            let State { tlb, processor, grid } = &mut *state;
            if !grid.is_active() {
                if self.was_remapped.load(Relaxed) && self.was_remapped.swap(false, Relaxed) {
                    processor.forget_queue_state();
                }
                match processor.next(&View::new(turn, tlb), &mut grid.dispatch)? {
                    Action::Wait => break,
                    Action::Continue => {}
                    Action::Run => grid.begin()?,
                }
                progress = Progress::Worked;
                *budget = budget.saturating_sub(PACKET_COST);
                if !grid.is_active() {
                    continue;
                }
            }

            let Some(mut claim) = grid.claim(turn.runner, turn.scheduler().workers().width())?
            else {
                break;
            };
            drop(state);
            if let Some(threads) = claim.wanted {
                turn.scheduler().recruit(turn.runner, threads);
            }
            let run =
                claim.unit.run(turn, &mut claim.caches, claim.max_cost.min(*budget).max(1))?;
            *budget = budget.saturating_sub(run.cost);
            state = self.state.lock();

            let State { tlb, processor, grid } = &mut *state;
            grid.release(turn.runner, claim, &run)?;
            if !grid.is_active() {
                processor.retire(&View::new(turn, tlb))?;
            }
            match run.stop {
                Stop::Sleeping => return Ok(progress.max(Progress::Polled)),
                Stop::Interrupt { payload } => turn.interrupt(payload),
                _ => {}
            }
            progress = Progress::Worked;
        }
        Ok(progress)
    }

    /// Tells the host, if it listens, why the command processor refused a packet.
    pub fn report(&self, turn: &Turn, status: QueueStatus) {
        if !status.is_empty() {
            let state = self.state.lock();
            let _nobody_listens = state.processor.notify(&View::new(turn, &state.tlb), status);
        }
    }
}
