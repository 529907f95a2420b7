//! Finding things by name.

use alloc::vec::Vec;
use core::{fmt, hash::BuildHasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::{Result, heap::TryVec};

/// A hash index into a list that holds the names itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct NameIndex {
    /// Each position with its name's hash, so that growing reads no name again.
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

/// The table takes its bucket from the low bits and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl NameIndex {
    /// Makes room for `more` names.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        Ok(self.table.try_reserve(more, |&(_, hash)| widen(hash))?)
    }

    /// The position under `name` that `is_named` confirms.
    #[inline]
    pub fn find(&self, name: &str, is_named: impl Fn(usize) -> bool) -> Option<usize> {
        self.find_hashed(self.hash(name), is_named)
    }

    /// Like [`find`](Self::find), but files `position` under `name` if there is none yet.
    #[inline]
    pub fn find_or_add(
        &mut self,
        name: &str,
        position: usize,
        is_named: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>> {
        let hash = self.hash(name);
        let found = self.find_hashed(hash, is_named);
        if found.is_none() {
            self.reserve(1)?;
            let position = position.try_into().map_err(|_| crate::Error::OutOfHeap)?;
            self.table.insert_unique(widen(hash), (position, hash), |&(_, hash)| widen(hash));
        }
        Ok(found)
    }

    #[inline]
    fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    #[inline]
    fn find_hashed(&self, hash: u32, is_named: impl Fn(usize) -> bool) -> Option<usize> {
        let found = self.table.find(widen(hash), |&(at, of)| of == hash && is_named(at as usize));
        found.map(|&(position, _)| position as usize)
    }
}

/// Values by name, which grows without aborting.
pub(crate) struct NameMap<'a, T> {
    entries: Vec<(&'a str, T)>,
    index: NameIndex,
}

impl<'a, T> NameMap<'a, T> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), index: NameIndex::default() }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.index.find(name, |at| self.entries[at].0 == name).map(|at| &self.entries[at].1)
    }

    /// Files `value` under `name`, or else returns what is there already.
    pub fn add(&mut self, name: &'a str, value: T) -> Result<Option<&mut T>> {
        let all = &mut self.entries;
        match self.index.find_or_add(name, all.len(), |at| all[at].0 == name)? {
            Some(at) => Ok(Some(&mut all[at].1)),
            None => all.try_push((name, value)).map(|()| None),
        }
    }
}

/// The few names that are nearest to one that does not exist. It displays as a list.
pub(crate) struct NearNames<'a> {
    /// Sorted by distance.
    best: [Option<(usize, &'a str)>; 5],
    total: usize,
}

impl<'a> NearNames<'a> {
    pub fn new(wanted: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let mut near = Self { best: [None; _], total: 0 };
        let wanted = Pattern::new(wanted.as_bytes());
        for name in names {
            near.total += 1;
            let distance = wanted.distance(name.as_bytes());
            let worse = |slot: &Option<(usize, _)>| slot.is_none_or(|(other, _)| distance < other);
            if let Some(rank) = near.best.iter().position(worse) {
                near.best[rank..].rotate_right(1);
                near.best[rank] = Some((distance, name));
            }
        }
        near
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }
}

impl fmt::Display for NearNames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.total {
            total if total > self.best.len() => write!(f, "the nearest of {total} are")?,
            _ => f.write_str("the code has")?,
        }
        for (rank, (_, name)) in self.best.iter().flatten().enumerate() {
            write!(f, "{} `{name}`", if rank == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

/// The start of a wanted name, for Myers's bit-parallel search. A guest can ask for a missing name
/// among megabytes of its own, so each of their bytes must cost only a few instructions.
struct Pattern {
    /// For each [letter](letter), a bit for each place that has it.
    places: [u64; 64],
    len: usize,
}

const COMPARED: usize = u64::BITS as usize;

/// Tells apart all that identifiers are made of, but not the two cases.
fn letter(byte: u8) -> usize {
    usize::from(byte.to_ascii_uppercase() % 64)
}

impl Pattern {
    fn new(wanted: &[u8]) -> Self {
        let mut places = [0; _];
        for (place, &byte) in wanted.iter().take(COMPARED).enumerate() {
            places[letter(byte)] |= 1 << place;
        }
        Self { places, len: wanted.len() }
    }

    /// Ranks `name` by its [`edits`](Self::edits), so that a source name finds its mangled forms,
    /// and then by the difference in length.
    fn distance(&self, name: &[u8]) -> usize {
        self.edits(name) << 16 | self.len.abs_diff(name.len()).min(0xffff)
    }

    /// The fewest edits that turn some part of `name` into the pattern.
    fn edits(&self, name: &[u8]) -> usize {
        let Some(last) = self.len.min(COMPARED).checked_sub(1) else { return 0 };
        // A column of the table of distances, as the rows that are one more or less than the row
        // above, and its last row.
        let (mut more, mut less, mut edits) = (u64::MAX, 0, last + 1);
        let mut fewest = edits;
        for &byte in name {
            let matches = self.places[letter(byte)] | less;
            let same_as_diagonal = ((matches & more).wrapping_add(more) ^ more) | matches;
            let (rose, fell) = (less | !(same_as_diagonal | more), more & same_as_diagonal);
            edits = edits + (rose >> last & 1) as usize - (fell >> last & 1) as usize;
            fewest = fewest.min(edits);
            (more, less) =
                (fell << 1 | !(same_as_diagonal | rose << 1), rose << 1 & same_as_diagonal);
        }
        fewest
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::vec::Vec;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{COMPARED, Pattern};

    /// The textbook's table, a column at a time.
    fn edits_by_table(wanted: &[u8], name: &[u8]) -> usize {
        let mut column = Vec::from_iter(0..=wanted.len());
        let mut fewest = wanted.len();
        for byte in name {
            let before = column.clone();
            for (row, wanted) in (1..).zip(wanted) {
                let replaced = before[row - 1] + usize::from(!wanted.eq_ignore_ascii_case(byte));
                column[row] = replaced.min(before[row] + 1).min(column[row - 1] + 1);
            }
            fewest = fewest.min(column[wanted.len()]);
        }
        fewest
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn edits_are_those_of_the_table(wanted in "[abB_1]{0,80}", name in "[aAb_1]{0,120}") {
            let (wanted, name) = (wanted.as_bytes(), name.as_bytes());
            let compared = &wanted[..wanted.len().min(COMPARED)];
            prop_assert_eq!(Pattern::new(wanted).edits(name), edits_by_table(compared, name));
        }
    }
}
