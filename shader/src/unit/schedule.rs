//! Decides which waves run next.
//!
//! Waves of a gang that are at the same block form a party and run together. A branch may split a
//! party. The one with the lowest address then runs first, so that it catches up with the others
//! and they join again. That alone would starve a wave on which another spins, so every so often
//! the waves that wait each get a short turn.

use super::start::UNIT_ROWS;
use crate::exec::{Bits, ROWS};
use crate::translate::{BlockId, Pause};

#[derive(Clone, Copy, Default)]
pub struct Party {
    /// The lowest goes first: by gang, and then by address.
    rank: u64,
    pub block: BlockId,
    /// Rows of the whole unit, all in one gang.
    pub rows: u32,
}

impl Party {
    const GANG_SHIFT: u32 = 60;

    #[inline(always)]
    pub fn new(gang: usize, rows: Bits, block: BlockId, pc: u64) -> Self {
        let rank = (gang as u64) << Self::GANG_SHIFT | pc & ((1 << Self::GANG_SHIFT) - 1);
        Self { rank, block, rows: rows.0 << (gang * ROWS) }
    }

    pub fn only(self, rows: u32) -> Self {
        Self { rows: self.rows & rows, ..self }
    }

    pub fn first_row(&self) -> usize {
        self.rows.trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn gang(&self) -> usize {
        (self.rank >> Self::GANG_SHIFT) as usize
    }

    /// The rows, numbered within their gang.
    #[inline(always)]
    pub fn gang_rows(&self) -> Bits {
        Bits(self.rows >> (self.gang() * ROWS))
    }
}

/// Parties, with the one that goes first at the end.
#[derive(Default)]
struct Parties {
    list: [Party; UNIT_ROWS],
    len: usize,
    rows: u32,
}

impl Parties {
    fn clear(&mut self) {
        (self.len, self.rows) = (0, 0);
    }

    /// Adds a party, joining it with any other at the same place.
    #[inline(always)]
    fn add(&mut self, mut party: Party) {
        self.rows |= party.rows;
        let list = &mut self.list[..self.len];
        let ahead = list.iter().rev().take_while(|other| other.rank < party.rank).count();
        let (behind, ahead) = list.split_at_mut(self.len - ahead);
        match behind.last_mut() {
            Some(other) if (other.rank, other.block) == (party.rank, party.block) => {
                other.rows |= party.rows
            }
            _ if party.rows == 0 => {}
            _ => {
                ahead.iter_mut().for_each(|other| party = core::mem::replace(other, party));
                self.list[self.len] = party;
                self.len += 1;
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Party> {
        self.len = self.len.checked_sub(1)?;
        let party = self.list[self.len];
        self.rows &= !party.rows;
        Some(party)
    }

    /// Takes out those of `rows` that are in the first party that has any.
    #[inline]
    fn take(&mut self, rows: u32) -> Option<Party> {
        let index = self.list[..self.len].iter().rposition(|party| party.rows & rows != 0)?;
        let taken = self.list[index].only(rows);
        self.rows &= !taken.rows;
        self.list[index].rows &= !rows;
        if self.list[index].rows == 0 {
            self.list[index..self.len].rotate_left(1);
            self.len -= 1;
        }
        Some(taken)
    }
}

#[derive(Default)]
pub struct Schedule {
    /// The parties that could run, but for the one that does.
    ready: Parties,
    /// The others, for each kind of pause.
    paused: [Parties; 3],
    /// The rows that have not ended.
    live: u32,
    /// Wave instructions until the next change between the usual order and a turn out of it.
    pub slice: i64,
    /// Rows that are still owed a turn.
    owed: u32,
}

impl Schedule {
    /// Long enough that turns out of order cost little, and short enough to hand locks on briskly.
    const SLICE: i64 = 1 << 15;
    const TURN: i64 = 1 << 7;

    pub fn clear(&mut self) {
        self.ready.clear();
        self.paused.iter_mut().for_each(Parties::clear);
        (self.live, self.owed, self.slice) = (0, 0, Self::SLICE);
    }

    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    /// All parties but the one that runs.
    pub fn parties(&mut self) -> impl Iterator<Item = &mut Party> {
        self.paused
            .iter_mut()
            .chain([&mut self.ready])
            .flat_map(|parties| &mut parties.list[..parties.len])
    }

    /// Adds new waves.
    #[inline(always)]
    pub fn start(&mut self, rows: u32, block: BlockId, pc: u64) {
        self.clear();
        self.live = rows;
        for gang in (0..=rows.checked_ilog2().unwrap_or(0) as usize / ROWS).rev() {
            self.park(Party::new(gang, Bits::below(ROWS as u32), block, pc).only(rows));
        }
    }

    pub fn end(&mut self, party: Party) {
        self.live &= !party.rows;
    }

    /// A gang's rows that have not ended.
    #[inline(always)]
    pub fn live_rows(&self, gang: usize) -> Bits {
        Bits(self.live >> (gang * ROWS) & Bits::below(ROWS as u32).0)
    }

    /// Whether a party has all the rows that have not ended.
    pub fn is_everyone(&self, party: Party) -> bool {
        self.live == party.rows
    }

    #[inline(always)]
    pub fn park(&mut self, party: Party) {
        self.ready.add(party);
    }

    pub fn pause(&mut self, party: Party, pause: Pause) {
        self.paused[pause as usize].add(party);
    }

    pub fn paused_rows(&self, pause: Pause) -> u32 {
        self.paused[pause as usize].rows
    }

    /// Lets those of `rows` go on that are paused in this way.
    pub fn resume(&mut self, pause: Pause, rows: u32) {
        while let Some(party) = self.paused[pause as usize].take(rows) {
            self.park(party);
        }
    }

    /// Opens the barrier of each workgroup whose waves have all reached it or ended. Says whether
    /// any wave goes on.
    pub fn open_barriers(&mut self, workgroups: impl Iterator<Item = u32>) -> bool {
        let waiting = self.paused_rows(Pause::Barrier);
        let busy = self.live & !waiting;
        let free = workgroups.filter(|rows| rows & busy == 0).fold(0, |all, rows| all | rows);
        self.resume(Pause::Barrier, free);
        free & waiting != 0
    }

    /// Ends a slice or a turn. `rows` are those that ran last.
    pub fn rotate(&mut self, rows: u32) {
        self.owed = (if self.owed == 0 { self.live } else { self.owed }) & !rows;
        self.slice = if self.owed == 0 { Self::SLICE } else { Self::TURN };
    }

    /// Whether a party that runs should let another go first, or join it.
    #[inline(always)]
    pub fn should_yield(&self, party: Party) -> bool {
        self.owed == 0
            && self.ready.list[..self.ready.len]
                .last()
                .is_some_and(|first| first.rank <= party.rank)
    }

    /// Takes the party that is to run.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Party> {
        if self.owed != 0 {
            if let Some(party) = self.ready.take(self.owed) {
                return Some(party);
            }
            (self.owed, self.slice) = (0, Self::SLICE);
        }
        self.ready.pop()
    }
}
