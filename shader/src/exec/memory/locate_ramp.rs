//! Makes a plan from addresses that are ramps, for all rows at once.

use super::plan::{PLANS, Shape, Words};
use super::{Address, Addressing, Request};
use crate::Simd;
use crate::exec::ramp::rising;
use crate::exec::{Column, Context, HALF, Op, ROWS, Sgpr, Work, column};
use crate::math::{choose, join};
use crate::simd::{Handler, Host, Step, prefetch};

pub fn locate_ramp_handler(simd: Simd, address: &Address) -> Option<Handler<Op>> {
    match address.addressing {
        Addressing::Global => Some(simd.compile::<LocateRamp<false>>()),
        Addressing::Lds => Some(simd.compile::<LocateRamp<true>>()),
        _ => None,
    }
}

/// For some recent instructions, the last address and how far it was from the one before.
#[derive(Default)]
pub struct Streams([(u64, u64); 31]);

impl Streams {
    /// Notes an address of the instruction at `position`. If its addresses move in equal steps,
    /// says how far to fetch ahead.
    #[inline(always)]
    fn predict(&mut self, position: u16, address: u64) -> Option<isize> {
        let (last, last_step) = &mut self.0[usize::from(position) / 4 % self.0.len()];
        let step = address.wrapping_sub(core::mem::replace(last, address));
        (core::mem::replace(last_step, step) == step && step != 0)
            .then_some(step.wrapping_mul(2) as isize)
    }
}

/// Memory that is accessible at the offsets up to `last`, from where each row's part begins.
struct Area {
    host: *mut u8,
    parts: Column,
    last: u32,
    /// How far the same instruction's next addresses will likely lie from these, if it streams.
    ahead: Option<isize>,
    /// What turns each row's vector operand into an offset, modulo 2^32.
    added: Column,
}

struct LocateRamp<const LDS: bool>;

impl<const LDS: bool> LocateRamp<LDS> {
    #[inline(always)]
    fn lds(context: &Context<'_>, request: &Request) -> Option<Area> {
        let (layout, scalars) = (context.layout, request.address.scalar.column(context, 0));
        let bases = context.scalars[Sgpr::LDS_BASE].get();
        Some(Area {
            host: layout.lds,
            parts: column(|row| bases[row].min(layout.last_lds_base)),
            last: layout.lds_bytes.checked_sub(request.extent)?,
            ahead: None,
            added: column(|row| scalars[row].wrapping_add_signed(request.offset)),
        })
    }

    /// Up to 2 GiB around the first row's address, if no row's 64-bit address lies far from it.
    #[inline(always)]
    fn global(context: &mut Context<'_>, request: &Request, row: usize) -> Option<Area> {
        const REACH: u64 = 1 << 30;
        /// Smaller buffers are likely to be in the host's caches.
        const LARGE: u64 = 1 << 20;
        let Address { vector, scalar, .. } = &request.address;
        let (lows, highs) = (context.vector(vector[0]), context.vector(vector[1]));
        let (low, high) = (lows.end(0, row), highs.end(0, row));
        let (base_low, base_high) = (scalar.word(context, 0, row), scalar.word(context, 1, row));
        let address = join(base_low, base_high)
            .wrapping_add(join(low, high))
            .wrapping_add_signed(request.offset.into());

        // With equal high words and near low words, sums modulo 2^32 tell the true distances.
        let (lows, highs) = (lows.ends.get(), highs.ends.get());
        let scalars = [scalar.column(context, 0), scalar.column(context, 1)];
        let is_far = |words: &Column, other: usize, from: u32| words[other].abs_diff(from) >> 28;
        let strays = column(|other| {
            let highs =
                [highs[0][0][other], highs[0][1][other], highs[1][0][other], highs[1][1][other]];
            (highs[0] ^ high)
                | (highs[1] ^ high)
                | (highs[2] ^ high)
                | (highs[3] ^ high)
                | (scalars[1][other] ^ base_high)
                | is_far(&scalars[0], other, base_low)
                | is_far(&lows[0][0], other, low)
                | is_far(&lows[1][0], other, low)
        });
        if context.in_any_row(strays) {
            return None;
        }
        let region =
            context.bus.region(address).filter(|region| region.allows(request.access()))?;
        let before = address.wrapping_sub(region.base).min(REACH);
        let after = region.room_from(address).checked_sub(request.extent.into())?.min(REACH);
        let start = address.wrapping_sub(before);
        Some(Area {
            host: region.host_of(start),
            parts: [0; ROWS],
            last: (before + after) as u32,
            ahead: match region.len {
                ..LARGE => None,
                _ => context.streams.predict(request.position, address),
            },
            added: column(|row| {
                scalars[0][row].wrapping_add_signed(request.offset).wrapping_sub(start as u32)
            }),
        })
    }

    #[inline(always)]
    fn plan(context: &mut Context<'_>, request: &Request) -> Option<()> {
        let row = context.rows().next()?;
        let area =
            if LDS { Self::lds(context, request) } else { Self::global(context, request, row) }?;
        let offsets = context.vector(request.address.vector[0]);
        let ([low, high], rise) =
            (offsets.ends.get(), offsets.end(1, row).wrapping_sub(offsets.end(0, row)));
        let furthest = area.last.checked_sub(rise)?;
        let starts = [
            column(|row| low[0][row].wrapping_add(area.added[row])),
            column(|row| high[0][row].wrapping_add(area.added[row])),
        ];
        let misfits = column(|row| {
            let uneven = (low[1][row].wrapping_sub(low[0][row]) ^ rise)
                | (high[1][row].wrapping_sub(high[0][row]) ^ rise);
            uneven | choose(starts[0][row].max(starts[1][row]) > furthest, !0, 0)
        });
        if context.in_any_row(misfits) {
            return None;
        }

        let (rows, plan) = (context.rows(), &mut context.plans[usize::from(request.plan) % PLANS]);
        plan.label(request, context.rows);
        plan.masks = context.scalars[request.mask].get();
        plan.origins = [area.host; ROWS];
        plan.starts = [
            column(|row| starts[0][row].wrapping_add(area.parts[row])),
            column(|row| starts[1][row].wrapping_add(area.parts[row])),
        ];
        // The host's own prefetcher falls behind, since a gang's accesses come in bursts.
        if let Some(ahead) = area.ahead {
            for row in context.rows.map(|row| row % ROWS) {
                prefetch(
                    area.host.wrapping_offset(ahead).wrapping_add(plan.starts[0][row] as usize),
                );
                prefetch(
                    area.host.wrapping_offset(ahead).wrapping_add(plan.starts[1][row] as usize),
                );
            }
        }
        let size = request.element.bytes.into();
        let in_steps_of = |size: u32| rise == (HALF as u32 - 1) * size;
        plan.common = Some(if in_steps_of(size) {
            (Shape::Consecutive, Words::Together)
        } else if rise == 0 {
            (Shape::Uniform, Words::Together)
        } else if in_steps_of(4) && size > 4 && !request.writes {
            (Shape::Consecutive, Words::Sliding)
        } else {
            let offsets = rising([0; 2], [rise / (HALF as u32 - 1); 2]);
            for row in rows {
                plan.offsets[row] = offsets;
            }
            (Shape::Scattered, Words::Together)
        });
        Some(())
    }
}

impl<const LDS: bool> Step for LocateRamp<LDS> {
    type Operands = Op;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, op: &Op) {
        if !matches!(&op.work, Work::Request(_, request) if Self::plan(context, request).is_some())
        {
            context.run_on_lanes(op);
        }
    }
}
