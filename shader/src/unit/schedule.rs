//! Decides which waves run next.
//!
//! Waves of a gang that are at the same place form a party and run together. A branch may split a
//! party. The one with the lowest address then runs first, so that it catches up with the others
//! and they join again. That alone would starve a wave on which another spins, so every so often
//! the waves that wait each get a short turn.

use super::start::UNIT_ROWS;
use crate::exec::{Bits, ROWS};
use crate::translate::{BlockId, Pause, Site};

#[derive(Clone, Copy, Default)]
pub struct Party {
    pub site: Site,
    /// The block at the site, if it is known in the cache that is in use.
    pub block: Option<BlockId>,
    /// Rows of the whole unit, all in one gang.
    pub rows: u32,
    pub pause: Option<Pause>,
}

impl Party {
    pub fn first_row(&self) -> usize {
        self.rows.trailing_zeros() as usize
    }

    pub fn gang(&self) -> usize {
        self.first_row() / ROWS
    }

    /// The rows, numbered within their gang.
    pub fn gang_rows(&self) -> Bits {
        Bits(self.rows >> (self.gang() * ROWS))
    }
}

#[derive(Default)]
pub struct Schedule {
    /// All parties but the one that runs.
    parties: [Party; UNIT_ROWS],
    count: usize,
    /// The rows that have not ended.
    live: u32,
    at_barrier: u32,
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
        (self.count, self.live, self.at_barrier, self.owed, self.slice) = (0, 0, 0, 0, Self::SLICE);
    }

    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    fn parties(&mut self) -> &mut [Party] {
        &mut self.parties[..self.count]
    }

    pub fn forget_blocks(&mut self) {
        self.parties().iter_mut().for_each(|party| party.block = None);
    }

    /// Adds new waves.
    pub fn start(&mut self, rows: u32, site: Site, block: Option<BlockId>) {
        self.clear();
        self.live = rows;
        for first in (0..UNIT_ROWS).step_by(ROWS) {
            self.park(Party {
                site,
                block,
                rows: rows & Bits::below(ROWS as u32).0 << first,
                pause: None,
            });
        }
    }

    pub fn end(&mut self, rows: u32) {
        self.live &= !rows;
    }

    /// Whether these are all the rows that have not ended.
    pub fn is_everyone(&self, rows: u32) -> bool {
        self.live == rows
    }

    /// Puts a party back, joining it with any other at the same place.
    #[inline]
    pub fn park(&mut self, party: Party) {
        if party.rows == 0 {
            return;
        }
        if party.pause == Some(Pause::Barrier) {
            self.at_barrier |= party.rows;
        }
        let joins = |other: &&mut Party| {
            other.site == party.site && other.pause == party.pause && other.gang() == party.gang()
        };
        if let Some(other) = self.parties().iter_mut().find(joins) {
            other.rows |= party.rows;
        } else if let Some(free) = self.parties.get_mut(self.count) {
            *free = party;
            self.count += 1;
        }
    }

    fn remove(&mut self, index: usize) -> Party {
        self.count -= 1;
        self.parties.swap(index, self.count);
        self.parties[self.count]
    }

    /// Takes a party that is paused in this way.
    pub fn take_paused(&mut self, pause: Pause) -> Option<Party> {
        let index = self.parties().iter().position(|party| party.pause == Some(pause))?;
        Some(self.remove(index))
    }

    /// Lets the `rows` that are paused in this way go on. Says whether there were any.
    pub fn resume(&mut self, pause: Pause, rows: u32) -> bool {
        let mut any = false;
        while let Some(index) = self
            .parties()
            .iter()
            .position(|party| party.pause == Some(pause) && party.rows & rows != 0)
        {
            let party = self.remove(index);
            self.park(Party { rows: party.rows & !rows, ..party });
            self.park(Party { rows: party.rows & rows, pause: None, ..party });
            any = true;
        }
        any
    }

    /// Opens the barrier of each workgroup whose waves have all reached it or ended.
    pub fn open_barriers(&mut self, workgroups: impl Iterator<Item = u32>) -> bool {
        let arrived = self.at_barrier | !self.live;
        let rows = workgroups.filter(|rows| rows & !arrived == 0).fold(0, |all, rows| all | rows)
            & self.at_barrier;
        self.at_barrier &= !rows;
        self.resume(Pause::Barrier, rows)
    }

    /// Ends a slice or a turn. `rows` are those that ran last.
    pub fn rotate(&mut self, rows: u32) {
        if self.owed == 0 {
            self.owed = self.live;
        }
        self.owed &= !rows;
        self.slice = if self.owed == 0 { Self::SLICE } else { Self::TURN };
    }

    /// Takes the party to run, with the address at which it should let another go first.
    #[inline]
    pub fn next(&mut self) -> Option<(Party, u64)> {
        let owed = self.owed;
        if owed != 0 {
            if let Some(index) = self
                .parties()
                .iter()
                .position(|party| party.pause.is_none() && party.rows & owed != 0)
            {
                return Some((self.remove(index), u64::MAX));
            }
            (self.owed, self.slice) = (0, Self::SLICE);
        }
        let ready = self.parties().iter().enumerate().filter(|(_, party)| party.pause.is_none());
        let (index, _) = ready.min_by_key(|(_, party)| (party.gang(), party.site.pc))?;
        let party = self.remove(index);
        let rivals = self
            .parties()
            .iter()
            .filter(|other| other.pause.is_none() && other.gang() == party.gang());
        Some((party, rivals.map(|other| other.site.pc).min().unwrap_or(u64::MAX)))
    }
}
