//! Makes a plan, row by row, for each way of addressing.

use core::marker::PhantomData;
use core::ptr::null_mut;

use super::buffer::Descriptor;
use super::plan::{PLANS, Pattern, Plan, Shape, Words};
use super::survey::{Findings, Offsets, Window, lanes_where};
use super::{Address, Addressing, Bus, Layout, Request, interleave};
use crate::exec::{
    Aligned, Bits, Column, Context, HALF, LANES, ROWS, ScalarFile, VectorRegister, Vgpr, lanes,
};
use crate::math::join;
use crate::simd::{Handler, Host, Step};
use crate::{Access, Simd};

pub fn locate_handler(simd: Simd, address: &Address) -> Handler<Request> {
    match address.addressing {
        Addressing::Global if address.vector[1] == Vgpr::ZERO => simd.compile::<Locate<Based>>(),
        Addressing::Global => simd.compile::<Locate<Global>>(),
        Addressing::Flat => simd.compile::<Locate<Flat>>(),
        Addressing::Lds => simd.compile::<Locate<Lds>>(),
        Addressing::Scratch if address.vector[0] == Vgpr::ZERO => simd.compile::<Locate<Stack>>(),
        Addressing::Scratch => simd.compile::<Locate<Scratch>>(),
        Addressing::Buffer(_) => simd.compile::<Locate<Buffer>>(),
    }
}

/// A request's operands, resolved once for all rows.
struct Planner<'a, 'bus> {
    bus: &'a mut Bus<'bus>,
    layout: Layout,
    file: &'a ScalarFile,
    addressing: Addressing,
    vectors: [&'a VectorRegister; 2],
    scalars: Aligned<[Column; 2]>,
    offset: i32,
    extent: u32,
    size: u32,
    access: Access,
    /// The last window of global memory and its GPU origin. The next row likely shares it.
    last: Option<(u64, Window)>,
}

impl Planner<'_, '_> {
    #[inline(always)]
    fn global<H: Host>(
        &mut self,
        origin: u64,
        offsets: Offsets,
        plan: &mut Findings<'_>,
    ) -> Option<Pattern> {
        let sample = offsets.samples[0].1;
        let window = match self.last {
            Some((last, window)) if last == origin && window.holds(sample) => window,
            _ => {
                let address = origin.checked_add(sample.into())?;
                let region =
                    self.bus.region(address).filter(|region| region.allows(self.access))?;
                let after = region.room_from(address).checked_sub(self.extent.into())?;
                let before = address.wrapping_sub(region.base).min(sample.into()) as u32;
                let span = before + after.min((u32::MAX - sample).into()) as u32;
                let window =
                    Window { origin: region.host_of(origin), first: sample - before, span };
                self.last.insert((origin, window)).1
            }
        };
        offsets.survey::<H>(self.size, window, plan)
    }

    /// The second vector operand, if all active lanes agree on it.
    #[inline(always)]
    fn high_word<H: Host>(&self, plan: &Findings<'_>) -> Option<u32> {
        let (row, mask) = (plan.row, plan.active);
        let (all, sample) = (
            self.vectors[1][row].get(),
            self.vectors[1].lane(row, mask.trailing_zeros() as usize).get(),
        );
        (lanes_where::<H>(|lane| all[lane] != sample) & mask == 0).then_some(sample)
    }

    /// The 32-bit sums of all the operands.
    #[inline(always)]
    fn sums(&self, plan: &Findings<'_>) -> Offsets {
        let added = self.scalars.0[0][plan.row].wrapping_add_signed(self.offset);
        Offsets::read(self.vectors[0], plan.row, plan.active, added)
    }

    #[inline(always)]
    fn based_at<H: Host>(&mut self, base: u64, plan: &mut Findings<'_>) -> Option<Pattern> {
        let offsets = Offsets::read(self.vectors[0], plan.row, plan.active, 0);
        self.global::<H>(base.wrapping_add_signed(self.offset.into()), offsets, plan)
    }

    /// Plans `rows`, which begin at 0 and are full, as scattered over the first one's window of global
    /// memory. Says whether they all lie there.
    #[inline(always)]
    fn scatter<H: Host>(&self, rows: Bits, plan: &mut Plan) -> bool {
        let Some((_, window)) = self.last else { return false };
        let (high, [base_low, base_high]) = (self.vectors[1].lane(0, 0).get(), &self.scalars.0);
        let (mut furthest, mut strays, mut other_bases) = ([0; LANES], [0; LANES], 0);
        // A counted loop would be vectorised across the rows, at several times the cost.
        for row in rows.map(|row| row % ROWS) {
            let (lows, highs) = (self.vectors[0][row].get(), self.vectors[1][row].get());
            furthest = lanes(|lane| furthest[lane].max(lows[lane].wrapping_sub(window.first)));
            strays = lanes(|lane| strays[lane] | highs[lane] ^ high);
            other_bases |= (base_low[row] ^ base_low[0]) | (base_high[row] ^ base_high[0]);
            plan.offsets[row] = lows;
        }
        (plan.origins, plan.starts, plan.masks) =
            ([window.origin; ROWS], [[0; ROWS]; 2], [!0; ROWS]);
        other_bases == 0
            && lanes_where::<H>(|lane| (furthest[lane] > window.span) | (strays[lane] != 0)) == 0
    }
}

/// One way of addressing.
trait Space {
    /// Whether an address in global memory is the plain sum of the operands.
    const ADDS_UP: bool = false;

    /// Plans a row with some active lanes. `None` leaves them to be checked one by one.
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern>;
}

/// Global memory, at a scalar base and a 32-bit vector offset.
struct Based;

impl Space for Based {
    const ADDS_UP: bool = true;

    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        planner.based_at::<H>(
            join(planner.scalars.0[0][plan.row], planner.scalars.0[1][plan.row]),
            plan,
        )
    }
}

/// Global memory, at a 64-bit vector address.
struct Global;

impl Space for Global {
    const ADDS_UP: bool = true;

    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        planner.based_at::<H>(join(0, planner.high_word::<H>(plan)?), plan)
    }
}

struct Flat;

impl Space for Flat {
    const ADDS_UP: bool = true;

    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        let high = planner.high_word::<H>(plan)?;
        match planner.layout.flat_addressing(high) {
            Addressing::Lds => Lds::plan::<H>(planner, plan),
            Addressing::Scratch => Scratch::plan::<H>(planner, plan),
            _ => planner.based_at::<H>(join(0, high), plan),
        }
    }
}

struct Lds;

impl Space for Lds {
    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        let span = planner.layout.lds_bytes.checked_sub(planner.extent)?;
        let window =
            Window { origin: planner.layout.lds_of(planner.file, plan.row), first: 0, span };
        planner.sums(plan).survey::<H>(planner.size, window, plan)
    }
}

struct Scratch;

impl Space for Scratch {
    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        let last = planner.layout.private_bytes.checked_sub(planner.extent)?;
        let (offsets, in_word) = (planner.sums(plan), planner.size.min(4));
        if offsets.any::<H>(|offset| (offset > last) | (offset % 4 + in_word > 4)) {
            return None;
        }
        let origin = planner.layout.scratch_of(planner.bus, planner.file, plan.row).ok()?;
        let window =
            Window { origin, first: 0, span: interleave(last | 3, LANES - 1) - (in_word - 1) };
        let (shape, _) = offsets.map(interleave).survey::<H>(in_word, window, plan)?;
        Some((shape, Words::Interleaved))
    }
}

/// Scratch at one offset for all lanes, as for spills and unoptimised code's variables.
struct Stack;

impl Space for Stack {
    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        let offset = planner.scalars.0[0][plan.row].wrapping_add_signed(planner.offset);
        if planner.size < 4
            || !offset.is_multiple_of(4)
            || offset > planner.layout.private_bytes.checked_sub(planner.extent)?
        {
            return Scratch::plan::<H>(planner, plan);
        }
        plan.origin = planner.layout.scratch_of(planner.bus, planner.file, plan.row).ok()?;
        (plan.starts, plan.mask) = ([interleave(offset, 0), interleave(offset, HALF)], plan.active);
        Some((Shape::Consecutive, Words::Interleaved))
    }
}

struct Buffer;

impl Space for Buffer {
    #[inline(always)]
    fn plan<H: Host>(planner: &mut Planner<'_, '_>, plan: &mut Findings<'_>) -> Option<Pattern> {
        let Addressing::Buffer(first) = planner.addressing else { return None };
        let (descriptor, added, extent) = (
            Descriptor::read(planner.file, first, plan.row),
            planner.scalars.0[0][plan.row],
            planner.extent,
        );
        let limit = descriptor.raw_limit(added)?;
        let last = limit.checked_sub(extent.into())? as u32;
        if planner.high_word::<H>(plan)? != 0 {
            return None;
        }
        let offsets =
            Offsets::read(planner.vectors[0], plan.row, plan.active, planner.offset as u32);
        // Lanes must lie wholly in the range or wholly outside it.
        if offsets.any::<H>(|offset| {
            (offset > last) & ((offset < limit as u32) | (offset > extent.wrapping_neg()))
        }) {
            return None;
        }
        match plan.active & lanes_where::<H>(|lane| offsets.all[lane] <= last) {
            0 => Some((Shape::Idle, Words::Together)),
            inside => {
                let offsets =
                    Offsets::read(planner.vectors[0], plan.row, inside, planner.offset as u32);
                planner.global::<H>(descriptor.base() + u64::from(added), offsets, plan)
            }
        }
    }
}

/// Plans the accesses that follow.
struct Locate<S>(PhantomData<S>);

impl<S: Space> Step for Locate<S> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let (address, rows) = (&request.address, context.rows());
        let masks = context.scalars[request.mask].as_array_of_cells();
        let mut may_scatter = S::ADDS_UP && context.full_rows(request.mask).is_some();
        let mut planner = Planner {
            layout: context.layout,
            file: context.scalars,
            addressing: address.addressing,
            vectors: [context.vector(address.vector[0]), context.vector(address.vector[1])],
            scalars: Aligned([
                address.scalar.column(context, 0),
                address.scalar.column(context, 1),
            ]),
            offset: request.offset,
            extent: request.extent,
            size: request.element.bytes.into(),
            access: request.access(),
            last: None,
            bus: &mut context.bus,
        };
        let plan = &mut context.plans[usize::from(request.plan) % PLANS];
        plan.label(request, context.rows);
        let (mut last, mut all_alike) = (None, true);
        for row in rows {
            let (active, offsets) = (masks[row].get(), &mut plan.offsets[row]);
            let mut found =
                Findings { row, active, origin: null_mut(), starts: [0; 2], offsets, mask: 0 };
            // Knowing that all lanes are active makes the usual case much shorter.
            let pattern = match active {
                u32::MAX => {
                    found.active = u32::MAX;
                    S::plan::<H>(&mut planner, &mut found)
                }
                0 => Some((Shape::Idle, Words::Together)),
                _ => S::plan::<H>(&mut planner, &mut found),
            };
            let pattern = pattern.unwrap_or((Shape::Unknown, Words::Together));
            let Findings { origin, starts, mask, .. } = found;
            // Where the first row is a gather, the others nearly always are too.
            if core::mem::take(&mut may_scatter)
                && pattern == (Shape::Scattered, Words::Together)
                && planner.scatter::<H>(context.rows, plan)
            {
                plan.common = Some(pattern);
                return;
            }
            all_alike &= last.replace(pattern).is_none_or(|last| last == pattern) && mask == active;
            (plan.origins[row], [plan.starts[0][row], plan.starts[1][row]]) = (origin, starts);
            (plan.masks[row], plan.patterns[row]) = (mask, pattern);
        }
        plan.common = last.filter(|_| all_alike);
    }
}
