//! Vector registers that are held as *ramps*.
//!
//! Work-item ids, and most addresses made from them, go up in equal steps across each 16 lanes.
//! Such a register is held as the values of the first and last of those lanes alone. The table
//! says when an operation takes ramps to a ramp, and it is then computed at these ends only. The
//! lanes between are filled in when some other step needs them, which for an address is never.

use core::cell::Cell;
use core::marker::PhantomData;

use super::{
    Aligned, Alu, Column, Context, HALF, Op, ROWS, Sgpr, VectorRegister, Vgpr, Work, column, lanes,
};
use crate::math::{choose, join};
use crate::simd::{Host, Step};
use crate::table::{Inputs, Operation, Span};

/// For each half of each row, the values of its first lane and of its last.
///
/// The lanes between go up in equal steps, without wrapping as signed or as unsigned numbers.
pub type Ends = [[Column; 2]; 2];

/// The step of a ramp that rises by this much.
#[inline(always)]
fn step_of(rise: u32) -> u32 {
    const INVERSE_OF_15: u32 = 0xeeee_eeef;
    rise.wrapping_mul(INVERSE_OF_15)
}

#[inline(always)]
fn steps_of([first, last]: &[Column; 2]) -> Column {
    column(|row| step_of(last[row].wrapping_sub(first[row])))
}

/// Whether values that go in equal steps modulo 2^32 make a ramp.
#[inline(always)]
fn is_ramp(first: u32, last: u32) -> bool {
    (step_of(last.wrapping_sub(first)) < 1 << 24) & ((first ^ last) >> 31 == 0)
}

/// A set of vector registers. Only the first 63 can be ramps, so it holds no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub u64);

impl Registers {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(!Self::SCALARS.0);
    /// Stands for scalar operands. They are ramps for as long as new ramps are worth trying.
    pub const SCALARS: Self = Self(1 << 63);

    pub fn of(first: Vgpr, count: u32) -> Self {
        let slots = (0..count).filter_map(|index| first.plus(index).0.checked_sub(Vgpr::V0.0));
        Self(slots.fold(0, |all, number| all | 1u64.unbounded_shl(number.into())) & Self::ALL.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The vector registers that a step uses.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub reads: Registers,
    /// Unless it also reads them, it replaces each lane of its mask in these.
    pub writes: Registers,
}

impl Footprint {
    pub const NONE: Self = Self::reading(Registers::NONE);

    pub const fn reading(reads: Registers) -> Self {
        Self { reads, writes: Registers::NONE }
    }

    pub const fn changing(registers: Registers) -> Self {
        Self { reads: registers, writes: registers }
    }
}

/// Which of a gang's registers are ramps.
#[derive(Default)]
pub struct Ramps {
    /// Those whose ends are valid.
    pub known: Cell<u64>,
    /// Those of them whose lanes have not been filled in.
    pub unfilled: Cell<u64>,
}

impl Ramps {
    /// Forgets all ramps but `registers`, which are unfilled.
    pub fn reset(&self, registers: Registers) {
        self.known.set(registers.and(Registers::SCALARS).0);
        self.unfilled.set(registers.0);
    }

    /// Lets scalars start ramps again, since waves that had parted have met.
    #[inline(always)]
    pub fn try_again(&self) {
        self.known.set(self.known.get() | Registers::SCALARS.0);
    }
}

impl Context<'_> {
    /// Whether a step with this mask writes every lane that the gang still uses.
    #[inline(always)]
    fn writes_everything(&self, mask: Sgpr) -> bool {
        self.is_whole_gang && !self.has_inactive_lanes(mask)
    }

    /// Runs a step that uses some ramp.
    #[inline(always)]
    pub(super) fn run_among_ramps(&mut self, op: &Op) {
        match op.on_ramps {
            Some(handler) if op.footprint.reads.0 & !self.ramps.known.get() == 0 => {
                handler.call(self, op)
            }
            _ => self.run_on_lanes(op),
        }
    }

    /// Runs a step in the ordinary way, after doing away with the ramps that are in its way.
    #[inline(never)]
    pub(super) fn run_on_lanes(&mut self, op: &Op) {
        let (Footprint { reads, writes }, ramps) = (op.footprint, self.ramps);
        if (reads.0 | writes.0) & ramps.unfilled.get() != 0 {
            self.fill.call(self, op);
        }
        ramps.known.set(ramps.known.get() & !writes.0);
        self.work(&op.work);
    }
}

/// Fills in the lanes of the ramps that a step needs.
pub struct Fill;

impl Step for Fill {
    type Operands = Op;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, op: &Op) {
        let (Footprint { reads, writes }, unfilled) = (op.footprint, &context.ramps.unfilled);
        let (Work::Alu(_, Alu { mask, .. }) | Work::Request(_, super::Request { mask, .. })) =
            op.work;
        let kept = if writes.0 & unfilled.get() != 0 && !context.writes_everything(mask) {
            writes.0
        } else {
            0
        };
        let mut needed = (reads.0 | kept) & unfilled.get();
        unfilled.set(unfilled.get() & !(reads.0 | writes.0));
        while needed != 0 {
            let register = context.vector(Vgpr::V0.plus(needed.trailing_zeros()));
            let Aligned([low, high]) = &Aligned(register.ends.get());
            let Aligned(steps) = &Aligned([steps_of(low), steps_of(high)]);
            let is_flat = column(|row| steps[0][row] | steps[1][row]) == [0; ROWS];
            for row in context.live_rows.map(|row| row % ROWS) {
                let firsts = [low[0][row], high[0][row]];
                register[row].set(if is_flat {
                    rising(firsts, [0; 2])
                } else {
                    rising(firsts, [steps[0][row], steps[1][row]])
                });
            }
            needed &= needed - 1;
        }
    }
}

/// A row whose halves start at `firsts` and go up by `steps`.
#[inline(always)]
pub fn rising(firsts: [u32; 2], steps: [u32; 2]) -> super::Row {
    lanes(|lane| {
        firsts[lane / HALF].wrapping_add(steps[lane / HALF].wrapping_mul((lane % HALF) as u32))
    })
}

/// The ends of one word of a source.
#[inline(always)]
fn ends_of(context: &Context<'_>, alu: &Alu, index: usize, word: usize, words: u32) -> Ends {
    let source = &alu.sources[index];
    if word as u32 >= words {
        [[[0; ROWS]; 2]; 2]
    } else if alu.scalars & 1 << index != 0 {
        [[source.column(context, word); 2]; 2]
    } else {
        context.vector(Vgpr(source.registers[word])).ends.get()
    }
}

/// A vector instruction whose sources are all ramps.
pub struct OnRamps<O>(PhantomData<O>);

impl<O: Operation> OnRamps<O> {
    /// The ends of the result's two words, and each row's carries, if the result is a ramp.
    #[inline(always)]
    fn compute(context: &Context<'_>, alu: &Alu) -> Option<([Ends; 2], Column)> {
        let [a, b, c] = const { O::SIGNATURE.sources };
        let a = [
            ends_of(context, alu, 0, 0, a.registers()),
            ends_of(context, alu, 0, 1, a.registers()),
        ];
        let b = [
            ends_of(context, alu, 1, 0, b.registers()),
            ends_of(context, alu, 1, 1, b.registers()),
        ];
        let c = [
            ends_of(context, alu, 2, 0, c.registers()),
            ends_of(context, alu, 2, 1, c.registers()),
        ];
        let carries_in =
            if O::SIGNATURE.carry_in { context.scalars[alu.carry_in].get() } else { [0; ROWS] };
        let (mut result, mut carries, mut failed) =
            ([[[[0; ROWS]; 2]; 2]; 2], [0; ROWS], [0; ROWS]);
        for half in 0..2 {
            let half_mask = 0xffff << (16 * half);
            for row in 0..ROWS {
                let span = |[low, _]: &[Ends; 2]| Span {
                    first: low[half][0][row],
                    last: low[half][1][row],
                };
                let rise = |[_, high]: &[Ends; 2]| high[half][0][row] ^ high[half][1][row];
                let value = |[low, high]: &[Ends; 2], end: usize| {
                    join(low[half][end][row], high[half][0][row])
                };
                let carry = carries_in[row] & half_mask;
                let inputs = |end| Inputs {
                    sources: [value(&a, end), value(&b, end), value(&c, end)],
                    carry: carry != 0,
                    variant: 0,
                };
                let (first, last) = (O::apply(inputs(0)), O::apply(inputs(1)));
                // High words and carries must be the same in all 16 lanes.
                let holds = O::keeps_ramps([span(&a), span(&b), span(&c)])
                    & (rise(&a) | rise(&b) | rise(&c) == 0)
                    & ((carry == 0) | (carry == half_mask))
                    & (first.carry == last.carry)
                    & ((first.value >> 32) as u32 == (last.value >> 32) as u32)
                    & is_ramp(first.value as u32, last.value as u32);
                failed[row] |= choose(holds, 0, !0);
                carries[row] |= choose(first.carry, half_mask, 0);
                (result[0][half][0][row], result[0][half][1][row]) =
                    (first.value as u32, last.value as u32);
                (result[1][half][0][row], result[1][half][1][row]) =
                    ((first.value >> 32) as u32, (first.value >> 32) as u32);
            }
        }
        (!context.in_any_row(failed)).then_some((result, carries))
    }
}

impl<O: Operation> Step for OnRamps<O> {
    type Operands = Op;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, op: &Op) {
        let (Work::Alu(_, alu), ramps) = (&op.work, context.ramps) else { return };
        let words = O::SIGNATURE.result.registers();
        if words > 0 && !context.writes_everything(alu.mask) {
            // The waves have parted, so further attempts on scalars alone would be wasted.
            ramps.known.set(ramps.known.get() & !Registers::SCALARS.0);
            return context.run_on_lanes(op);
        }
        let Some((result, carries)) = Self::compute(context, alu) else {
            return context.run_on_lanes(op);
        };
        let register = |word| -> &VectorRegister { context.vector(Vgpr(alu.result).plus(word)) };
        if words > 0 {
            register(0).ends.set(result[0]);
        }
        if words > 1 {
            register(1).ends.set(result[1]);
        }
        ramps.known.set(ramps.known.get() | op.footprint.writes.0);
        ramps.unfilled.set(ramps.unfilled.get() | op.footprint.writes.0);
        if O::SIGNATURE.carry_out {
            let masks = context.scalars[alu.mask].get();
            context.set_scalar(alu.carry_out, column(|row| carries[row] & masks[row]));
        }
    }
}
