//! What is known about the addresses of a group of accesses.

use core::ptr::null_mut;

use super::Request;
use crate::exec::{Bits, Context, LANES, ROWS, Row, lanes};
use crate::math::choose;

/// How many plans are kept at a time.
pub const PLANS: usize = 4;

/// Patterns are looked for in each half of a row, which suits workgroups that are 16 wide.
pub const HALF: usize = LANES / 2;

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

/// Where one row's lanes access memory.
///
/// Unless the shape is `Unknown`, the plan's extent is accessible from each pointer in the mask.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct RowPlan {
    /// If the shape is `Scattered`, each lane's distance from its half's pointer.
    pub offsets: Row,
    pub halves: [*mut u8; 2],
    /// The lanes that access memory: the active ones, but for those out of a buffer's range.
    pub mask: u32,
    pub shape: Shape,
    /// The memory is scratch, where a lane's next word is a whole row further on.
    pub interleaved: bool,
}

impl RowPlan {
    /// Calls `visit` with each lane in the mask and its pointer, for elements of `size` bytes.
    #[inline(always)]
    pub fn each_pointer(&self, size: usize, mut visit: impl FnMut(usize, *mut u8)) {
        let halves = self.halves;
        if self.shape == Shape::Scattered && self.mask == !0 {
            for (lane, &offset) in self.offsets.iter().enumerate() {
                visit(lane, halves[0].wrapping_add(offset as usize));
            }
            return;
        }
        let step = choose(self.shape == Shape::Consecutive, size, 0);
        let offsets = if self.shape == Shape::Scattered {
            self.offsets
        } else {
            lanes(|lane| (lane % HALF * step) as u32)
        };
        for lane in Bits(self.mask).map(|lane| lane % LANES) {
            visit(lane, halves[lane / HALF].wrapping_add(offsets[lane] as usize));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub rows: [RowPlan; ROWS],
    /// What it was made for.
    offset: i32,
    extent: u32,
    bytes: u8,
    writes: bool,
    planned_rows: Bits,
}

impl Plan {
    pub const NONE: Self = {
        let row = RowPlan {
            offsets: [0; LANES],
            halves: [null_mut(); 2],
            mask: 0,
            shape: Shape::Consecutive,
            interleaved: false,
        };
        Self {
            rows: [row; ROWS],
            offset: 0,
            extent: 0,
            bytes: 0,
            writes: false,
            planned_rows: Bits(0),
        }
    };

    /// Notes what the plan is for. Each of `rows` must then be filled in.
    #[inline(always)]
    pub(super) fn begin(&mut self, request: &Request, rows: Bits) {
        (self.offset, self.extent, self.bytes) =
            (request.offset, request.extent, request.element.bytes);
        (self.writes, self.planned_rows) = (request.writes, rows);
    }
}

impl Context<'_> {
    /// Serves each row that the request's plan covers, and returns those that are left over or
    /// that `serve` declines. `serve` gets the request's distance from the plan's pointers.
    ///
    /// Translation sees to it that the plan fits. Checking keeps memory safe even if it erred.
    #[inline(always)]
    pub(super) fn planned_rows(
        &self,
        request: &Request,
        size: usize,
        mut serve: impl FnMut(usize, &RowPlan, usize) -> bool,
    ) -> Bits {
        let plan = &self.plans[usize::from(request.plan) % PLANS];
        let distance = request.offset.wrapping_sub(plan.offset) as u32;
        let fits = (u64::from(distance) + size as u64 <= plan.extent.into())
            & (usize::from(plan.bytes) == size)
            & (plan.writes | !request.writes)
            & (self.rows.0 & !plan.planned_rows.0 == 0);
        if !fits {
            return self.rows;
        }
        let mut left_over = 0;
        for row in self.rows() {
            let plan = &plan.rows[row];
            let usable =
                plan.shape != Shape::Unknown && (!plan.interleaved || distance.is_multiple_of(4));
            if !(usable && serve(row, plan, distance as usize)) {
                left_over |= 1 << row;
            }
        }
        Bits(left_over)
    }
}
