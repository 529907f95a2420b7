//! Steps that move values between lanes, or between a wave64's two rows.

use core::sync::atomic::{Ordering, fence};

use super::{Alu, Bits, Context, LANES, ROWS, Row, Sgpr, Vgpr, column, lanes};
use crate::math::{choose, extract};
use crate::simd::{Host, Step};

/// Defines steps on [`Alu`] operands. `H` is the host.
macro_rules! steps {
    ($($(#[$doc:meta])* $name:ident($context:ident, $alu:ident) $body:block)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Step for $name {
            type Operands = Alu;

            #[inline(always)]
            fn run<H: Host>($context: &mut Context<'_>, $alu: &Alu) $body
        }
    )*};
}

/// How [`Shuffle`] finds each lane's source. It travels in [`Alu::variant`].
pub mod shuffle {
    /// A lane may read an inactive one.
    pub const FETCH_INACTIVE: u32 = 1;
    /// A lane with no valid source gets zero. Otherwise it is not written.
    pub const ZERO_FILL: u32 = 2;
    /// The selectors name lanes of the other 16.
    pub const ACROSS: u32 = 4;
    /// The bits from here up mark the lanes, among each 16, that have no source.
    pub const NO_SOURCE_SHIFT: u32 = 16;
}

/// `value` permuted, and the lanes whose source is active.
#[inline(always)]
fn fetch<H: Host>(value: Row, sources: Row, active: u32) -> (Row, u32) {
    let valid = if active == !0 { !0 } else { H::compress(H::permute(H::expand(active), sources)) };
    (H::permute(value, sources), valid)
}

#[inline(always)]
fn keep<H: Host>(row: Row, mask: u32) -> Row {
    let kept = H::expand(mask);
    lanes(|lane| row[lane] & kept[lane])
}

/// The source of each lane in `ds_swizzle_b32`.
#[inline(always)]
fn swizzle_sources(pattern: u32) -> Row {
    let (low, middle, high) =
        (extract(pattern, 0, 5), extract(pattern, 5, 5), extract(pattern, 10, 5));
    match pattern {
        0xe000.. => {
            lanes(|lane| (lane as u32).reverse_bits() >> 27 >> low.count_ones() | lane as u32 & low)
        }
        0xc000.. => {
            let turn = choose(pattern & 0x400 != 0, middle.wrapping_neg(), middle);
            lanes(|lane| lane as u32 & low | (lane as u32).wrapping_add(turn) & !low)
        }
        0x8000.. => lanes(|lane| lane as u32 & !3 | extract(pattern, 2 * (lane as u32 & 3), 2)),
        _ => lanes(|lane| (lane as u32 & low | middle) ^ high),
    }
}

/// Reads the first source at `sources`, and gives zero for inactive lanes.
#[inline(always)]
fn pull<H: Host>(context: &Context<'_>, alu: &Alu, row: usize, sources: Row) {
    let active = context.scalars.at(alu.mask, row).get();
    let (value, valid) =
        fetch::<H>(context.vector(alu.sources[0].vgpr())[row].get(), sources, active);
    H::store(&context.vector(Vgpr(alu.result))[row], keep::<H>(value, valid), active);
}

/// The row that holds lane `lane` of the wave that `row` belongs to.
#[inline(always)]
fn row_of_lane(context: &Context<'_>, row: usize, lane: u32) -> usize {
    row - context.half(row) + context.half(lane as usize / LANES)
}

steps! {
    /// DPP and `v_permlane16`. The second source has four bits for each of 16 lanes, and the third
    /// has the lanes of the wave that may be written. The carry gets those that were.
    Shuffle(context, alu) {
        let has = |flag| alu.variant & flag != 0;
        let across = choose(has(shuffle::ACROSS), 16, 0);
        let have_source = !((alu.variant >> shuffle::NO_SOURCE_SHIFT) * 0x1_0001);
        for row in context.rows() {
            let (low, high) = (alu.sources[1].word(context, 0, row), alu.sources[1].word(context, 1, row));
            let sources = lanes(|lane| {
                choose(lane & 8 == 0, low, high) >> (4 * (lane & 7)) & 15 | lane as u32 & 16 ^ across
            });
            let active = context.scalars.at(alu.mask, row).get();
            let readable = choose(has(shuffle::FETCH_INACTIVE), !0, active);
            let (value, valid) = fetch::<H>(context.vector(alu.sources[0].vgpr())[row].get(), sources, readable);
            let valid = valid & have_source;
            let enabled = active & alu.sources[2].flip[context.half(row) & 1];
            let written = enabled & choose(has(shuffle::ZERO_FILL), !0, valid);
            H::store(&context.vector(Vgpr(alu.result))[row], keep::<H>(value, valid), written);
            context.scalars.at(alu.carry_out, row).set(written);
        }
    }

    /// `ds_swizzle_b32`, with its pattern as the variant.
    Swizzle(context, alu) {
        let sources = swizzle_sources(alu.variant);
        for row in context.rows() {
            pull::<H>(context, alu, row, sources);
        }
    }

    /// `ds_bpermute_b32`. The second source holds byte addresses, and the variant is their offset.
    Pull(context, alu) {
        for row in context.rows() {
            let addresses = context.vector(alu.sources[1].vgpr())[row].get();
            pull::<H>(context, alu, row, lanes(|lane| addresses[lane].wrapping_add(alu.variant) / 4));
        }
    }

    /// `ds_permute_b32`, with the operands of [`Pull`].
    Push(context, alu) {
        for row in context.rows() {
            let active = context.scalars.at(alu.mask, row).get();
            let [values, addresses] = [0, 1].map(|index| context.vector(alu.sources[index].vgpr())[row].get());
            let mut moved = [0; LANES];
            for lane in Bits(active) {
                moved[addresses[lane].wrapping_add(alu.variant) as usize / 4 % LANES] = values[lane];
            }
            H::store(&context.vector(Vgpr(alu.result))[row], moved, active);
        }
    }

    /// `v_permlane64_b32`.
    SwapRows(context, alu) {
        for first in context.rows().step_by(2) {
            let source = context.vector(alu.sources[0].vgpr());
            for (row, value) in [(first, source[first + 1].get()), (first + 1, source[first].get())] {
                H::store(&context.vector(Vgpr(alu.result))[row], value, context.scalars.at(alu.mask, row).get());
            }
        }
    }

    ReadLane(context, alu) {
        let (source, chosen) = (context.vector(alu.sources[0].vgpr()), alu.sources[1].column(context, 0));
        let values = column(|row| source.lane(row_of_lane(context, row, chosen[row]), chosen[row] as usize).get());
        context.set_scalar(Sgpr(alu.result as u8), values);
    }

    ReadFirstLane(context, alu) {
        let source = context.vector(alu.sources[0].vgpr());
        let exists = u64::MAX >> (64 - context.launch.wave_size.lanes());
        let values = column(|row| {
            let lane = (context.scalars.pair(Sgpr::EXEC, row) & exists).trailing_zeros() % 64;
            source.lane(row_of_lane(context, row, lane), lane as usize).get()
        });
        context.set_scalar(Sgpr(alu.result as u8), values);
    }

    WriteLane(context, alu) {
        let (values, chosen) = (alu.sources[0].column(context, 0), alu.sources[1].column(context, 0));
        let result = context.vector(Vgpr(alu.result));
        for row in context.rows() {
            result.lane(row_of_lane(context, row, chosen[row]), chosen[row] as usize).set(values[row]);
        }
    }

    /// Gives each row of a wave64 its own half of a lane mask.
    SplitMask(context, alu) {
        let (low, high) = (alu.sources[0].column(context, 0), alu.sources[0].column(context, 1));
        context.set_scalar(Sgpr(alu.result as u8), column(|row| choose(row & 1 == 0, low[row], high[row])));
    }

    /// The inverse of [`SplitMask`].
    JoinMask(context, alu) {
        let (halves, result) = (alu.sources[0].column(context, 0), Sgpr(alu.result as u8));
        context.set_scalar(result, column(|row| halves[row & !1]));
        context.set_scalar(result.plus(1), column(|row| halves[row | 1]));
    }

    /// Reads the clock into a pair of scalar registers.
    ReadClock(context, alu) {
        let (ticks, result) = (context.bus.clock(), Sgpr(alu.result as u8));
        context.set_scalar(result, [ticks as u32; ROWS]);
        context.set_scalar(result.plus(1), [(ticks >> 32) as u32; ROWS]);
    }

    ReadDoorbellId(context, alu) {
        context.set_scalar(Sgpr(alu.result as u8), [context.launch.doorbell_id; ROWS]);
    }

    AcquireFence(_context, _alu) {
        fence(Ordering::Acquire);
    }

    FullFence(_context, _alu) {
        fence(Ordering::SeqCst);
    }
}
