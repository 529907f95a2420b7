//! Finding things by name.

use core::{fmt, hash::BuildHasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::Result;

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

/// The few names that are nearest to one that does not exist. It displays as a list.
pub(crate) struct NearNames<'a> {
    /// Sorted by distance.
    best: [Option<(usize, &'a str)>; 5],
    total: usize,
}

impl<'a> NearNames<'a> {
    pub fn new(wanted: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let mut near = Self { best: [None; _], total: 0 };
        for name in names {
            near.total += 1;
            let distance = distance(wanted.as_bytes(), name.as_bytes());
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

/// Ranks `name` by the edits that turn some part of it into the start of `wanted`, so that a source
/// name finds its mangled forms, and then by the difference in length.
fn distance(wanted: &[u8], name: &[u8]) -> usize {
    const COMPARED: usize = 64;
    let prefix = &wanted[..wanted.len().min(COMPARED)];
    let mut column: [usize; COMPARED + 1] = core::array::from_fn(|edits| edits);
    let mut fewest = prefix.len();
    for byte in name {
        let mut diagonal = 0;
        for (row, wanted) in (1..).zip(prefix) {
            let replaced = diagonal + usize::from(!wanted.eq_ignore_ascii_case(byte));
            diagonal = column[row];
            column[row] = replaced.min(diagonal + 1).min(column[row - 1] + 1);
        }
        fewest = fewest.min(column[prefix.len()]);
    }
    fewest << 16 | wanted.len().abs_diff(name.len()).min(0xffff)
}
