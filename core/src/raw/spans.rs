//! Finding the ranges that hold an address, among many that may overlap.

use alloc::vec::Vec;

use crate::Result;
use crate::heap::TryVec;

/// Ranges by the power of two that bounds their size, and then by their start. Within one such
/// class, only those that start just below an address can hold it.
#[derive(Default)]
pub(super) struct Spans(Vec<Span>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    /// No byte of the range is further than this from its start.
    reach: u64,
    start: u64,
    key: u64,
}

impl Span {
    fn new(start: u64, bytes: u64, key: u64) -> Self {
        Self { reach: bytes.checked_next_power_of_two().map_or(u64::MAX, |it| it - 1), start, key }
    }
}

impl Spans {
    /// Adds a range, unless it is there already.
    pub fn insert(&mut self, start: u64, bytes: u64, key: u64) -> Result<()> {
        let span = Span::new(start, bytes, key);
        self.0.binary_search(&span).map(drop).or_else(|at| self.0.try_insert(at, span))
    }

    /// Removes a range, if it is there.
    pub fn remove(&mut self, start: u64, bytes: u64, key: u64) {
        if let Ok(at) = self.0.binary_search(&Span::new(start, bytes, key)) {
            self.0.remove(at);
        }
    }

    /// The keys of all the ranges that hold `address`, and of a few that end before it.
    pub fn near(&self, address: u64) -> impl Iterator<Item = u64> {
        let mut rest = &self.0[..];
        let next_class = move || {
            let reach = rest.first()?.reach;
            let class = rest.split_off(..rest.partition_point(|it| it.reach == reach))?;
            let first = class.partition_point(|it| it.start < address.saturating_sub(reach));
            Some(class[first..].iter().take_while(move |it| it.start <= address))
        };
        core::iter::from_fn(next_class).flatten().map(|span| span.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_holder_is_near_and_few_others_are() {
        let ranges = Vec::from_iter((0..400).map(|n| (n * 97 % 4001, 1 + n * n % 70, n)));
        let (mut spans, mut kept) = (Spans::default(), Vec::from([(0, u64::MAX, 400)]));
        kept.extend(ranges.iter().step_by(2));
        for &(start, bytes, key) in ranges.iter().chain(&kept) {
            spans.insert(start, bytes, key).unwrap();
        }
        ranges.iter().skip(1).step_by(2).for_each(|it| spans.remove(it.0, it.1, it.2));
        for address in 0..4100u64 {
            let near = Vec::from_iter(spans.near(address));
            let holders =
                kept.iter().filter(|it| address.wrapping_sub(it.0) < it.1 && address >= it.0);
            assert!(holders.clone().all(|it| near.contains(&it.2)), "{address}");
            assert!(near.len() < 16 && near.iter().all(|key| key % 2 == 0), "{near:?}");
        }
    }
}
