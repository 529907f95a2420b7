//! What is known about the addresses of a group of accesses.

use core::ptr::null_mut;

use super::Request;
use crate::exec::{Bits, Column, Context, HALF, LANES, ROWS, Row, lanes};
use crate::math::choose;

/// How many plans are kept at a time.
pub const PLANS: usize = 4;

/// How the pointers of a row's lanes lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The elements of each half follow each other. Those of inactive lanes are accessible too.
    Consecutive,
    /// Each half has one address.
    Uniform,
    Scattered,
    /// No lane accesses anything.
    Idle,
    /// Each lane must be checked by itself.
    Unknown,
}

/// How the words of one lane's element lie, which also says what the shape is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    /// They follow each other, and the shape is that of whole elements.
    Together,
    /// They follow each other, but lanes are one word apart. The shape is that of single words.
    Sliding,
    /// As in scratch, each is a whole row after the last. The shape is that of single words.
    Interleaved,
}

pub type Pattern = (Shape, Words);

/// Where one row's lanes access memory.
///
/// Unless the shape is `Unknown`, the plan's extent is accessible from each pointer in the mask.
#[derive(Clone, Copy)]
pub struct RowPlan<'a> {
    pub shape: Shape,
    pub words: Words,
    pub halves: [*mut u8; 2],
    /// If the shape is `Scattered`, each lane's distance from its half's pointer.
    pub offsets: &'a Row,
    /// The lanes that access memory.
    pub mask: u32,
    /// The active lanes that are out of a buffer's range.
    pub dropped: u32,
}

impl RowPlan<'_> {
    /// Calls `visit` with each lane in the mask and its pointer, for elements of `size` bytes.
    #[inline(always)]
    pub fn each_pointer(&self, size: usize, mut visit: impl FnMut(usize, *mut u8)) {
        if self.shape == Shape::Scattered && self.mask == !0 {
            for (lane, &offset) in self.offsets.iter().enumerate() {
                visit(lane, self.halves[lane / HALF].wrapping_add(offset as usize));
            }
            return;
        }
        let step = choose(self.shape == Shape::Consecutive, size, 0);
        let offsets = if self.shape == Shape::Scattered {
            *self.offsets
        } else {
            lanes(|lane| (lane % HALF * step) as u32)
        };
        for lane in Bits(self.mask).map(|lane| lane % LANES) {
            visit(lane, self.halves[lane / HALF].wrapping_add(offsets[lane] as usize));
        }
    }

    /// The plan for word `index` of the elements, unless their words are `Together`.
    #[inline(always)]
    pub fn word(self, index: usize) -> Self {
        self.moved_by(index * choose(self.words == Words::Interleaved, 4 * LANES, 4))
    }

    #[inline(always)]
    fn moved_by(self, bytes: usize) -> Self {
        Self {
            halves: [self.halves[0].wrapping_add(bytes), self.halves[1].wrapping_add(bytes)],
            ..self
        }
    }
}

/// The fields of [`RowPlan`] for all rows, and what the plan was made for.
#[repr(C, align(64))]
pub struct Plan {
    pub offsets: [Row; ROWS],
    pub origins: [*mut u8; ROWS],
    /// Each half's distance from its row's origin.
    pub starts: [Column; 2],
    pub masks: Column,
    pub patterns: [Pattern; ROWS],
    /// The pattern of all rows, if they have one and no lane is dropped.
    pub common: Option<Pattern>,
    offset: i32,
    extent: u32,
    bytes: u8,
    writes: bool,
    rows: Bits,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            offsets: [[0; LANES]; ROWS],
            origins: [null_mut(); ROWS],
            starts: [[0; ROWS]; 2],
            masks: [0; ROWS],
            patterns: [(Shape::Unknown, Words::Together); ROWS],
            common: None,
            offset: 0,
            extent: 0,
            bytes: 0,
            writes: false,
            rows: Bits(0),
        }
    }
}

// SAFETY: its pointers are used only within the run that made it: see `Plan::discard`.
unsafe impl Send for Plan {}

impl Plan {
    /// Notes what the plan is for. Each of `rows` must be filled in.
    #[inline(always)]
    pub(super) fn label(&mut self, request: &Request, rows: Bits) {
        (self.offset, self.extent, self.bytes) =
            (request.offset, request.extent, request.element.bytes);
        (self.writes, self.rows) = (request.writes, rows);
    }

    /// Makes the plan serve nothing. Each run begins with this.
    pub fn discard(&mut self) {
        self.rows = Bits(0);
    }

    #[inline(always)]
    fn row(&self, row: usize, (shape, words): Pattern, mask: u32, dropped: u32) -> RowPlan<'_> {
        let half = |half: usize| self.origins[row].wrapping_add(self.starts[half][row] as usize);
        let halves = [half(0), half(1)];
        RowPlan { shape, words, halves, offsets: &self.offsets[row], mask, dropped }
    }
}

impl Context<'_> {
    /// Serves each row that the request's plan covers, and returns those that are left over or
    /// that `serve` declines. The pointers that `serve` gets are those of this request.
    ///
    /// Translation sees to it that the plan fits. Checking keeps memory safe even if it erred.
    #[inline(always)]
    pub(super) fn planned_rows(
        &self,
        request: &Request,
        size: usize,
        mut serve: impl FnMut(usize, RowPlan<'_>) -> bool,
    ) -> Bits {
        let plan = &self.plans[usize::from(request.plan) % PLANS];
        let distance = request.offset.wrapping_sub(plan.offset) as u32;
        let fits = (u64::from(distance) + size as u64 <= plan.extent.into())
            & (usize::from(plan.bytes) == size)
            & (plan.writes | !request.writes)
            & (self.rows.0 & !plan.rows.0 == 0);
        if !fits {
            return self.rows;
        }
        let (distance, mut left_over) = (distance as usize, 0);
        let mut serve_row = inlined(
            #[inline(always)]
            |row: usize, pattern: Pattern, mask: u32, dropped: u32| {
                let (scale, is_usable) =
                    choose(pattern.1 == Words::Interleaved, (LANES, distance % 4 == 0), (1, true));
                let served = is_usable
                    && pattern.0 != Shape::Unknown
                    && serve(row, plan.row(row, pattern, mask, dropped).moved_by(distance * scale));
                left_over |= u32::from(!served) << row;
            },
        );
        // Every lane of a consecutive half is accessible, whatever mask the plan was made for.
        if size == 4
            && plan.common == Some((Shape::Consecutive, Words::Together))
            && let Some(rows) = self.full_rows(request.mask)
        {
            for row in rows {
                serve_row(row, (Shape::Consecutive, Words::Together), !0, 0);
            }
            return Bits(left_over);
        }
        // The usual patterns get loops of their own, with no choices left in them.
        macro_rules! with_loops_for {
            ($($shape:ident $words:ident $(if $worthwhile:expr)?,)*) => {
                match plan.common {
                    $(Some((Shape::$shape, Words::$words)) $(if $worthwhile)? => for row in self.rows() {
                        serve_row(row, (Shape::$shape, Words::$words), plan.masks[row], 0);
                    },)*
                    common => for row in self.rows() {
                        let dropped = self.scalars.at(request.mask, row).get() & !plan.masks[row];
                        serve_row(row, common.unwrap_or(plan.patterns[row]), plan.masks[row], dropped);
                    },
                }
            };
        }
        with_loops_for! {
            Consecutive Together,
            Consecutive Interleaved if size >= 4,
            Consecutive Sliding if size > 4 && !request.writes,
            Uniform Together if !request.writes,
        }
        Bits(left_over)
    }
}

/// Lets a closure carry an attribute, which it may only as an argument.
#[inline(always)]
fn inlined<F>(closure: F) -> F {
    closure
}
