//! Checks one row's offsets against a range of memory, and finds their pattern.

use super::plan::{Pattern, Shape, Words};
use crate::exec::{HALF, Row, VectorRegister, lanes};
use crate::math::choose;
use crate::simd::Host;

/// The offsets from `origin` at which a plan's extent is accessible: `first` and `span` more.
#[derive(Clone, Copy)]
pub struct Window {
    pub origin: *mut u8,
    pub first: u32,
    pub span: u32,
}

impl Window {
    #[inline(always)]
    pub fn holds(&self, offset: u32) -> bool {
        offset.wrapping_sub(self.first) <= self.span
    }

    /// Whether it holds `offset` and the `more` after it.
    #[inline(always)]
    fn holds_run(&self, offset: u32, more: u32) -> bool {
        u64::from(offset.wrapping_sub(self.first)) + u64::from(more) <= self.span.into()
    }
}

/// The lanes of which something is true.
#[inline(always)]
pub fn lanes_where<H: Host>(test: impl Fn(usize) -> bool) -> u32 {
    H::compress(lanes(|lane| choose(test(lane), !0, 0)))
}

/// A row that is being planned, and where the details of its plan go.
pub struct Findings<'a> {
    pub row: usize,
    /// Its active lanes, of which there is at least one.
    pub active: u32,
    pub origin: *mut u8,
    pub starts: [u32; 2],
    pub offsets: &'a mut Row,
    pub mask: u32,
}

/// The offsets of one row's active lanes, of which there is at least one.
#[derive(Clone, Copy)]
pub struct Offsets {
    pub all: Row,
    pub mask: u32,
    /// An active lane for each half, from that half if it has one, and its offset.
    pub samples: [(u32, u32); 2],
}

impl Offsets {
    #[inline(always)]
    pub fn read(register: &VectorRegister, row: usize, mask: u32, added: u32) -> Self {
        let first = mask.trailing_zeros();
        let second =
            choose(mask >> HALF == 0, first, (mask >> HALF).trailing_zeros() + HALF as u32);
        let sample =
            |lane: u32| (lane, register.lane(row, lane as usize).get().wrapping_add(added));
        let all = register[row].get();
        Self {
            all: lanes(|lane| all[lane].wrapping_add(added)),
            mask,
            samples: [sample(first), sample(second)],
        }
    }

    #[inline(always)]
    pub fn map(self, function: impl Fn(u32, usize) -> u32) -> Self {
        let sample = |(lane, offset): (u32, u32)| (lane, function(offset, lane as usize));
        let samples = [sample(self.samples[0]), sample(self.samples[1])];
        Self { all: lanes(|lane| function(self.all[lane], lane)), samples, ..self }
    }

    #[inline(always)]
    pub fn any<H: Host>(&self, test: impl Fn(u32) -> bool) -> bool {
        lanes_where::<H>(|lane| test(self.all[lane])) & self.mask != 0
    }

    /// The first offset of each half, if each goes on from there in steps of `step` in the window.
    #[inline(always)]
    fn in_steps<H: Host>(&self, step: u32, window: Window) -> Option<[u32; 2]> {
        let start = |(lane, offset): (u32, u32)| offset.wrapping_sub(lane % HALF as u32 * step);
        let (first, second) = (start(self.samples[0]), start(self.samples[1]));
        let expected =
            |lane| choose(lane < HALF, first, second).wrapping_add((lane % HALF) as u32 * step);
        let more = (HALF as u32 - 1) * step;
        let fits = lanes_where::<H>(|lane| self.all[lane] != expected(lane)) & self.mask == 0
            && window.holds_run(first, more)
            && window.holds_run(second, more);
        fits.then_some([first, second])
    }

    /// Checks the offsets against the window, and notes where they lead.
    #[inline(always)]
    pub fn survey<H: Host>(
        self,
        size: u32,
        window: Window,
        plan: &mut Findings<'_>,
    ) -> Option<Pattern> {
        (plan.mask, plan.origin) = (self.mask, window.origin);
        if let Some(starts) = self.in_steps::<H>(size, window) {
            plan.starts = starts;
            return Some((Shape::Consecutive, Words::Together));
        }
        if let Some(starts) = self.in_steps::<H>(0, window) {
            plan.starts = starts;
            return Some((Shape::Uniform, Words::Together));
        }
        *plan.offsets = self.all;
        (!self.any::<H>(|offset| !window.holds(offset)))
            .then_some((Shape::Scattered, Words::Together))
    }
}
