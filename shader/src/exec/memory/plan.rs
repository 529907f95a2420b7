//! Checks whole rows of addresses at once, and finds their pattern.

use core::ptr::null_mut;

use super::buffer::Descriptor;
use super::{Addressing, Request, interleave};
use crate::exec::{Context, LANES, ROWS, Row, Vgpr, lanes};
use crate::math::{choose, join};
use crate::simd::{Host, Step};

/// How many plans are kept at a time.
pub const PLANS: usize = 4;

/// Patterns are looked for in each half of a row, which suits workgroups that are 16 wide.
pub const HALF: usize = LANES / 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Each lane must be checked by itself.
    Unknown,
    /// No lane accesses anything.
    Idle,
    /// The elements of each half follow each other.
    Consecutive,
    /// Each half has one address.
    Uniform,
    Scattered,
}

/// Where one row's lanes access memory.
///
/// Unless the shape is `Unknown` or `Idle`, the plan's extent is accessible from each lane's
/// pointer. That holds for inactive lanes too, which repeat an active one.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct RowPlan {
    /// Valid only if the shape is `Scattered`.
    pub offsets: Row,
    pub base: *mut u8,
    /// The pointer of the first lane of each half.
    pub halves: [*mut u8; 2],
    /// The lanes that access memory: the active ones, but for those out of a buffer's range.
    pub mask: u32,
    pub shape: Shape,
    /// The memory is scratch, where a lane's next word is a whole row further on.
    pub interleaved: bool,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub rows: [RowPlan; ROWS],
    /// What [`Locate`] was asked.
    offset: i32,
    extent: u32,
    bytes: u8,
    writes: bool,
    planned_rows: u32,
}

const UNKNOWN: RowPlan = RowPlan {
    offsets: [0; LANES],
    base: null_mut(),
    halves: [null_mut(); 2],
    mask: 0,
    shape: Shape::Unknown,
    interleaved: false,
};

const NO_PLAN: Plan =
    Plan { rows: [UNKNOWN; ROWS], offset: 0, extent: 0, bytes: 0, writes: false, planned_rows: 0 };

pub struct Plans([Plan; PLANS]);

impl Default for Plans {
    fn default() -> Self {
        Self([NO_PLAN; PLANS])
    }
}

impl Context<'_> {
    /// The plan that covers a request, and how far the request lies from its pointers.
    ///
    /// Translation sees to it that there is one. Checking keeps memory safe even if it erred.
    #[inline(always)]
    pub(super) fn plan_for(&self, request: &Request) -> Option<(&Plan, usize)> {
        let plan = self.plans.0.get(usize::from(request.plan))?;
        let distance = request.offset.wrapping_sub(plan.offset) as u32;
        let covers = (u64::from(distance) + u64::from(plan.bytes) <= plan.extent.into())
            & (plan.bytes == request.element.bytes)
            & (plan.writes | !request.writes)
            & (self.rows.0 & !plan.planned_rows == 0);
        covers.then_some((plan, distance as usize))
    }
}

/// The offsets from `origin` at which a plan's extent is accessible: `first` and `span` more.
#[derive(Clone, Copy)]
struct Window {
    origin: *mut u8,
    first: u32,
    span: u32,
}

impl Window {
    #[inline(always)]
    fn from_start(origin: *mut u8, len: u32, extent: u32) -> Option<Self> {
        Some(Self { origin, first: 0, span: len.checked_sub(extent)? })
    }

    #[inline(always)]
    fn holds(&self, offset: u32) -> bool {
        offset.wrapping_sub(self.first) <= self.span
    }
}

/// The lanes of which something is true.
#[inline(always)]
fn lanes_where<H: Host>(test: impl Fn(usize) -> bool) -> u32 {
    H::compress(lanes(|lane| choose(test(lane), !0, 0)))
}

/// `row`, with each inactive lane repeating the first active one.
#[inline(always)]
fn fill_inactive<H: Host>(row: Row, mask: u32) -> Row {
    if mask == !0 {
        return row;
    }
    let (first, active) = (H::permute(row, [mask.trailing_zeros(); LANES]), H::expand(mask));
    lanes(|lane| row[lane] & active[lane] | first[lane] & !active[lane])
}

impl RowPlan {
    /// Checks the offsets against the window, and notes their shape.
    #[inline(always)]
    fn survey<H: Host>(&mut self, offsets: Row, size: u32, window: Window) -> Shape {
        if lanes_where::<H>(|lane| !window.holds(offsets[lane])) != 0 {
            return Shape::Unknown;
        }
        let (first, second) = (offsets[0], offsets[HALF]);
        self.base = window.origin;
        self.halves = [first, second].map(|offset| window.origin.wrapping_add(offset as usize));
        let steps = lanes(|lane| offsets[lane].wrapping_sub(choose(lane < HALF, first, second)));
        let wraps = first.max(second).checked_add(HALF as u32 * size).is_none();
        if lanes_where::<H>(|lane| steps[lane] != (lane % HALF) as u32 * size) == 0 && !wraps {
            Shape::Consecutive
        } else if lanes_where::<H>(|lane| steps[lane] != 0) == 0 {
            Shape::Uniform
        } else {
            self.offsets = offsets;
            Shape::Scattered
        }
    }
}

/// Makes a plan. It remembers the last window of global memory, which the next row likely shares.
struct Planner<'r> {
    request: &'r Request,
    last: Option<(u64, Window)>,
}

impl Planner<'_> {
    /// The window around `origin + offset` in global memory.
    #[inline(always)]
    fn global_window(
        &mut self,
        context: &mut Context<'_>,
        origin: u64,
        offset: u32,
    ) -> Option<Window> {
        if let Some((last_origin, window)) = self.last
            && last_origin == origin
            && window.holds(offset)
        {
            return Some(window);
        }
        let address = origin.checked_add(offset.into())?;
        let region =
            context.bus.region(address).filter(|region| region.allows(self.request.access()))?;
        let after = region.room_from(address).checked_sub(self.request.extent.into())?;
        let before = address.wrapping_sub(region.base).min(offset.into()) as u32;
        let span = before + after.min((u32::MAX - offset).into()) as u32;
        let window = Window { origin: region.host_of(origin), first: offset - before, span };
        self.last = Some((origin, window));
        Some(window)
    }

    #[inline(always)]
    fn plan_row<H: Host>(&mut self, context: &mut Context<'_>, row: usize) -> Option<Shape> {
        let Request { ref address, offset, extent, element, .. } = *self.request;
        let (mut mask, mut size) =
            (context.scalars.at(self.request.mask, row).get(), u32::from(element.bytes));
        if mask == 0 {
            return Some(Shape::Idle);
        }
        let mut offsets = context.vector(address.vector[0])[row].get();
        let (mut addressing, mut high) = (address.addressing, 0);
        if address.vector[1] != Vgpr::ZERO {
            let highs = context.vector(address.vector[1]);
            high = highs.lane(row, mask.trailing_zeros() as usize).get();
            let highs = highs[row].get();
            if lanes_where::<H>(|lane| highs[lane] != high) & mask != 0 {
                return None;
            }
            if addressing == Addressing::Flat {
                addressing = context.flat_addressing(high);
            }
        }
        let scalar = address.scalar.word(context, 0, row);
        let shifted = |offsets: Row, by: u32| {
            lanes(|lane| offsets[lane].wrapping_add(by).wrapping_add_signed(offset))
        };

        let window = match addressing {
            Addressing::Global | Addressing::Flat => {
                offsets = fill_inactive::<H>(offsets, mask);
                let base = join(scalar, address.scalar.word(context, 1, row).wrapping_add(high));
                self.global_window(context, base.wrapping_add_signed(offset.into()), offsets[0])?
            }
            Addressing::Lds => {
                offsets = shifted(fill_inactive::<H>(offsets, mask), scalar);
                let (start, len) = context.lds_of(row);
                Window::from_start(start, len, extent)?
            }
            Addressing::Scratch => {
                offsets = shifted(fill_inactive::<H>(offsets, mask), scalar);
                let own = Window::from_start(
                    context.scratch_of(row).ok()?,
                    context.launch.private_bytes,
                    extent,
                )?;
                let in_word = size.min(4);
                if lanes_where::<H>(|lane| {
                    !own.holds(offsets[lane]) | (offsets[lane] % 4 + in_word > 4)
                }) != 0
                {
                    return None;
                }
                offsets = lanes(|lane| interleave(offsets[lane], lane));
                // Consecutive lanes are a word apart, whatever the element's size.
                size = in_word;
                Window { span: u32::MAX, ..own }
            }
            Addressing::Buffer(first) => {
                let descriptor = Descriptor::read(context, first, row);
                let limit = descriptor.raw_limit(scalar).filter(|_| high == 0)?;
                let last = limit.checked_sub(extent.into())? as u32;
                offsets = shifted(offsets, 0);
                let inside = lanes_where::<H>(|lane| offsets[lane] <= last);
                let outside = lanes_where::<H>(|lane| {
                    (offsets[lane] > last + (extent - 1)) & (offsets[lane] < extent.wrapping_neg())
                });
                if mask & !(inside | outside) != 0 {
                    return None;
                }
                mask &= inside;
                if mask == 0 {
                    return Some(Shape::Idle);
                }
                offsets = fill_inactive::<H>(offsets, mask);
                self.global_window(context, descriptor.base() + u64::from(scalar), offsets[0])?
            }
        };
        let plan = &mut context.plans.0[usize::from(self.request.plan) % PLANS].rows[row];
        (plan.mask, plan.interleaved) = (mask, addressing == Addressing::Scratch);
        Some(plan.survey::<H>(offsets, size, window))
    }
}

/// Plans the accesses that follow.
pub struct Locate;

impl Step for Locate {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let index = usize::from(request.plan) % PLANS;
        let mut planner = Planner { request, last: None };
        for row in context.rows() {
            let shape = planner.plan_row::<H>(context, row).unwrap_or(Shape::Unknown);
            context.plans.0[index].rows[row].shape = shape;
        }
        let plan = &mut context.plans.0[index];
        (plan.offset, plan.extent, plan.bytes) =
            (request.offset, request.extent, request.element.bytes);
        (plan.writes, plan.planned_rows) = (request.writes, context.rows.0);
    }
}
