//! A copy or a fill that can stop anywhere and go on later.

use crate::device::driver::Outcome;
use crate::device::view::View;

/// The bytes that move in about the time of a wave instruction.
const BYTES_PER_COST: u64 = 32;
/// What starting on a row takes from the budget.
const ROW_COST: u64 = 8;

/// An array in memory, with the bytes from one row, and from one slice, to the next.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    pub pitch: u64,
    pub slice: u64,
}

impl Side {
    pub fn flat(address: u64) -> Self {
        Self { address, pitch: 0, slice: 0 }
    }

    fn at(&self, [x, y, z]: [u64; 3]) -> u64 {
        self.address.wrapping_add(x + y * self.pitch + z * self.slice)
    }
}

pub enum Source {
    Memory(Side),
    Word(u32),
}

pub struct Transfer {
    source: Source,
    destination: Side,
    /// Bytes in a row, rows in a slice, and slices; none of them 0.
    extent: [u64; 3],
    position: [u64; 3],
}

impl Transfer {
    pub fn new(source: Source, destination: Side, extent: [u64; 3]) -> Self {
        Self { source, destination, extent, position: [0; 3] }
    }

    /// Moves as much of one row as the budget allows, and returns whether that was the end.
    pub fn advance(&mut self, view: &View, budget: &mut u64) -> Outcome<bool> {
        let most = (self.extent[0] - self.position[0]).min(budget.saturating_mul(BYTES_PER_COST));
        let destination = self.destination.at(self.position);
        let moved = match self.source {
            Source::Memory(source) => view.copy(source.at(self.position), destination, most)?,
            Source::Word(word) => view.fill(destination, word, most)?,
        };
        *budget = budget.saturating_sub(ROW_COST + moved / BYTES_PER_COST);
        self.position[0] += moved;
        for axis in 0..2 {
            if self.position[axis] == self.extent[axis] {
                self.position[axis] = 0;
                self.position[axis + 1] += 1;
            }
        }
        Ok(self.position[2] == self.extent[2])
    }
}
