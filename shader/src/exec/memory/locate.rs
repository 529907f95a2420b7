//! Makes a plan: checks whole rows of addresses at once, and finds their pattern.

use core::marker::PhantomData;
use core::ptr::null_mut;

use super::buffer::Descriptor;
use super::plan::{PLANS, Pattern, Shape, Words};
use super::{Address, Addressing, Bus, Layout, Request, interleave};
use crate::exec::{
    Aligned, Column, Context, HALF, LANES, Row, ScalarFile, VectorRegister, Vgpr, lanes,
};
use crate::math::{choose, join};
use crate::simd::{Handler, Host, Step};
use crate::{Access, Simd};

pub fn locate_handler(simd: Simd, address: &Address) -> Handler<Request> {
    match address.addressing {
        Addressing::Global if address.vector[1] == Vgpr::ZERO => simd.compile::<Locate<Based>>(),
        Addressing::Global => simd.compile::<Locate<Global>>(),
        Addressing::Flat => simd.compile::<Locate<Flat>>(),
        Addressing::Lds => simd.compile::<Locate<Lds>>(),
        Addressing::Scratch => simd.compile::<Locate<Scratch>>(),
        Addressing::Buffer(_) => simd.compile::<Locate<Buffer>>(),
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
    fn holds(&self, offset: u32) -> bool {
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
fn lanes_where<H: Host>(test: impl Fn(usize) -> bool) -> u32 {
    H::compress(lanes(|lane| choose(test(lane), !0, 0)))
}

/// Where the details of one row's plan go.
struct Findings<'a> {
    origin: *mut u8,
    starts: [u32; 2],
    offsets: &'a mut Row,
    mask: u32,
}

/// The offsets of one row's active lanes, of which there is at least one.
#[derive(Clone, Copy)]
struct Offsets {
    all: Row,
    mask: u32,
    /// An active lane for each half, from that half if it has one, and its offset.
    samples: [(u32, u32); 2],
}

impl Offsets {
    #[inline(always)]
    fn read(register: &VectorRegister, row: usize, mask: u32, added: u32) -> Self {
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
    fn map(self, function: impl Fn(u32, usize) -> u32) -> Self {
        let sample = |(lane, offset): (u32, u32)| (lane, function(offset, lane as usize));
        let samples = [sample(self.samples[0]), sample(self.samples[1])];
        Self { all: lanes(|lane| function(self.all[lane], lane)), samples, ..self }
    }

    #[inline(always)]
    fn any<H: Host>(&self, test: impl Fn(u32) -> bool) -> bool {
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
    fn survey<H: Host>(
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
    fn high_word<H: Host>(&self, row: usize, mask: u32) -> Option<u32> {
        let (all, sample) = (
            self.vectors[1][row].get(),
            self.vectors[1].lane(row, mask.trailing_zeros() as usize).get(),
        );
        (lanes_where::<H>(|lane| all[lane] != sample) & mask == 0).then_some(sample)
    }

    /// The 32-bit sums of all the operands.
    #[inline(always)]
    fn sums(&self, row: usize, mask: u32) -> Offsets {
        Offsets::read(
            self.vectors[0],
            row,
            mask,
            self.scalars.0[0][row].wrapping_add_signed(self.offset),
        )
    }

    #[inline(always)]
    fn based_at<H: Host>(
        &mut self,
        base: u64,
        row: usize,
        mask: u32,
        plan: &mut Findings<'_>,
    ) -> Option<Pattern> {
        self.global::<H>(
            base.wrapping_add_signed(self.offset.into()),
            Offsets::read(self.vectors[0], row, mask, 0),
            plan,
        )
    }
}

/// One way of addressing.
trait Space {
    /// Plans a row with some active lanes. `None` leaves them to be checked one by one.
    fn plan<H: Host>(
        planner: &mut Planner<'_, '_>,
        row: usize,
        mask: u32,
        plan: &mut Findings<'_>,
    ) -> Option<Pattern>;
}

macro_rules! spaces {
    ($($(#[$doc:meta])* $name:ident($planner:ident, $row:ident, $mask:ident, $plan:ident) $body:block)*) => {$(
        $(#[$doc])*
        struct $name;

        impl Space for $name {
            #[inline(always)]
            fn plan<H: Host>($planner: &mut Planner<'_, '_>, $row: usize, $mask: u32, $plan: &mut Findings<'_>) -> Option<Pattern> $body
        }
    )*};
}

spaces! {
    /// Global memory, at a scalar base and a 32-bit vector offset.
    Based(planner, row, mask, plan) {
        planner.based_at::<H>(join(planner.scalars.0[0][row], planner.scalars.0[1][row]), row, mask, plan)
    }

    /// Global memory, at a 64-bit vector address.
    Global(planner, row, mask, plan) {
        planner.based_at::<H>(join(0, planner.high_word::<H>(row, mask)?), row, mask, plan)
    }

    Flat(planner, row, mask, plan) {
        let high = planner.high_word::<H>(row, mask)?;
        match planner.layout.flat_addressing(high) {
            Addressing::Lds => Lds::plan::<H>(planner, row, mask, plan),
            Addressing::Scratch => Scratch::plan::<H>(planner, row, mask, plan),
            _ => planner.based_at::<H>(join(0, high), row, mask, plan),
        }
    }

    Lds(planner, row, mask, plan) {
        let span = planner.layout.lds_bytes.checked_sub(planner.extent)?;
        let window = Window { origin: planner.layout.lds_of(planner.file, row), first: 0, span };
        planner.sums(row, mask).survey::<H>(planner.size, window, plan)
    }

    Scratch(planner, row, mask, plan) {
        let last = planner.layout.private_bytes.checked_sub(planner.extent)?;
        let (offsets, in_word) = (planner.sums(row, mask), planner.size.min(4));
        if offsets.any::<H>(|offset| (offset > last) | (offset % 4 + in_word > 4)) {
            return None;
        }
        let origin = planner.layout.scratch_of(planner.bus, planner.file, row).ok()?;
        let window = Window { origin, first: 0, span: interleave(last | 3, LANES - 1) - (in_word - 1) };
        let (shape, _) = offsets.map(interleave).survey::<H>(in_word, window, plan)?;
        Some((shape, Words::Interleaved))
    }

    Buffer(planner, row, mask, plan) {
        let Addressing::Buffer(first) = planner.addressing else { return None };
        let (descriptor, added, extent) = (Descriptor::read(planner.file, first, row), planner.scalars.0[0][row], planner.extent);
        let limit = descriptor.raw_limit(added)?;
        let last = limit.checked_sub(extent.into())? as u32;
        if planner.high_word::<H>(row, mask)? != 0 {
            return None;
        }
        let offsets = Offsets::read(planner.vectors[0], row, mask, planner.offset as u32);
        // Lanes must lie wholly in the range or wholly outside it.
        if offsets.any::<H>(|offset| (offset > last) & ((offset < limit as u32) | (offset > extent.wrapping_neg()))) {
            return None;
        }
        match mask & lanes_where::<H>(|lane| offsets.all[lane] <= last) {
            0 => Some((Shape::Idle, Words::Together)),
            inside => {
                let offsets = Offsets::read(planner.vectors[0], row, inside, planner.offset as u32);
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
            let (mut found, active) = (
                Findings {
                    origin: null_mut(),
                    starts: [0; 2],
                    offsets: &mut plan.offsets[row],
                    mask: 0,
                },
                masks[row].get(),
            );
            // Knowing that all lanes are active makes the usual case much shorter.
            let pattern = match active {
                u32::MAX => S::plan::<H>(&mut planner, row, u32::MAX, &mut found),
                0 => Some((Shape::Idle, Words::Together)),
                _ => S::plan::<H>(&mut planner, row, active, &mut found),
            };
            let pattern = pattern.unwrap_or((Shape::Unknown, Words::Together));
            all_alike &=
                last.replace(pattern).is_none_or(|last| last == pattern) && found.mask == active;
            (plan.origins[row], [plan.starts[0][row], plan.starts[1][row]]) =
                (found.origin, found.starts);
            (plan.masks[row], plan.patterns[row]) = (found.mask, pattern);
        }
        plan.common = last.filter(|_| all_alike);
    }
}
