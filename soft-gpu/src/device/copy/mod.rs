//! The SDMA engine: reads a ring of copies, fills, fences and polls.

mod packet;
mod transfer;

use aqueduct_core::Access;
use portable_atomic::Ordering::{Release, SeqCst};

use self::packet::{Command, MAX_WORDS};
use super::Progress;
use super::driver::{Outcome, Seen, require};
use super::queue::Turn;
use super::view::{Tlb, View};
use crate::sync::Mutex;

/// What a packet takes from the budget, in wave instructions.
const PACKET_COST: u64 = 20;
/// The most no-ops that count as one packet.
const MAX_PADDING_WORDS: u64 = 64;

#[derive(Default)]
pub struct CopyEngine(Mutex<State>);

#[derive(Default)]
struct State {
    tlb: Tlb,
    command: Command,
    /// The size of its packet, or 0 if no command is under way.
    bytes: u64,
}

impl CopyEngine {
    pub fn advance(&self, turn: &Turn, budget: &mut u64) -> Outcome<Progress> {
        let mut progress = Progress::Blocked;
        let Some(mut state) = self.0.try_lock() else { return Ok(progress) };
        let State { tlb, command, bytes } = &mut *state;
        let view = View::new(turn, tlb);
        while *budget > 0 && turn.is_live() && turn.read_index() < turn.announced() {
            if *bytes == 0 {
                *bytes = fetch(&view, command)?;
            }
            let is_done = execute(&view, command, budget)?;
            if !is_done && matches!(command, Command::Poll { .. }) {
                break;
            }
            progress = Progress::Worked;
            if is_done {
                turn.finish_up_to(&view, turn.read_index() + core::mem::take(bytes))?;
                *budget = budget.saturating_sub(PACKET_COST);
            }
        }
        Ok(progress)
    }
}

/// Makes `command` that of the next packet, and returns the packet's size.
fn fetch(view: &View, command: &mut Command) -> Outcome<u64> {
    *command = Command::Nothing;
    let (turn, setup) = (view.turn, view.turn.setup());
    let (start, end) = (turn.read_index(), turn.announced());
    require!(
        end - start <= setup.ring_bytes && end.is_multiple_of(4),
        PACKET_FORMAT,
        "the doorbell value {end} is no index into the SDMA ring, which is read at {start}"
    );
    // A card goes by the index in memory whenever it remaps the queue.
    let written = view.load64(setup.write_index, "the queue's write index")?;
    require!(end <= written, PACKET_FORMAT, "SDMA doorbell {end} is past write index {written}");

    let ring = view.ring(setup.ring, setup.ring_bytes, "the SDMA ring")?;
    let word = |index: usize| ring(start.wrapping_add(index as u64 * 4));
    // Producers pad with zeros, each a no-op of its own.
    let announced = ((end - start) / 4).min(MAX_PADDING_WORDS) as usize;
    let zeros = (0..announced).take_while(|&index| word(index) == 0).count();
    if zeros > 0 {
        return Ok(zeros as u64 * 4);
    }
    let mut words = [0; MAX_WORDS];
    words[0] = word(0);
    let length = packet::length(words[0])?;
    let bytes = length as u64 * 4;
    require!(bytes <= end - start, PACKET_FORMAT, "the doorbell cuts an SDMA packet short");
    if packet::is_nop(words[0]) {
        return Ok(bytes);
    }
    for (index, slot) in words.iter_mut().enumerate().take(length).skip(1) {
        *slot = word(index);
    }
    turn.observe(Seen::Sdma(&words[..length]));
    command.decode(&words, setup.chip.gfx).map(|()| bytes)
}

/// Returns whether the command has finished.
fn execute(view: &View, command: &mut Command, budget: &mut u64) -> Outcome<bool> {
    match *command {
        Command::Nothing => {}
        Command::Transfer(ref mut transfer) => return transfer.advance(view, budget),
        Command::Poll { address, mask, value, holds } => {
            let seen = view.load32(address, Access::Read, "the word that an SDMA poll awaits")?;
            return Ok(holds((seen & mask).cmp(&value)));
        }
        Command::Fence { address, value } => {
            view.writable32(address, "an SDMA fence")?.store(value, Release);
        }
        Command::Add { address, value } => {
            view.writable64(address, "an SDMA atomic")?.fetch_add(value, SeqCst);
        }
        Command::Timestamp { address } => {
            view.writable64(address, "an SDMA timestamp")?.store(view.turn.ticks(), Release);
        }
        Command::Interrupt { event_id } => view.turn.interrupt(event_id),
    }
    Ok(true)
}
