//! Makes one step of the two instructions that add 64-bit values, as most addresses need.

use super::builder::Builder;
use crate::exec::{Alu, Sgpr, Source};
use crate::isa::Operands;
use crate::table::Traits;
use crate::table::modifier::{add_wide, add_wide_with_low_carry};

/// An addition of low words, and how many steps the cache had just after it.
#[derive(Clone, Copy)]
pub struct LowAddition {
    alu: Alu,
    end: usize,
}

/// The step that does the work of `low` and then `high`, if there is one.
fn join(low: &Alu, mut high: Alu) -> Option<Alu> {
    if high.scalars != low.scalars {
        high.sources.swap(0, 1);
        high.scalars = high.scalars & !0b11 | (high.scalars & 1) << 1 | high.scalars >> 1 & 1;
    }
    let reads_what_low_wrote = (0..2).any(|index| {
        let is_scalar = high.scalars & 1 << index != 0;
        high.sources[index].registers[0]
            == if is_scalar { low.carry_out.0.into() } else { low.result }
    });
    let belong_together = high.scalars == low.scalars
        && high.result == low.result + 1
        && high.carry_in == low.carry_out
        && low.carry_out != low.mask
        && !reads_what_low_wrote;
    let arithmetic = match high.carry_out {
        _ if !belong_together => return None,
        Sgpr::SINK => add_wide_with_low_carry::ARITHMETIC,
        same if same == low.carry_out => add_wide::ARITHMETIC,
        _ => return None,
    };
    let sources = core::array::from_fn(|index| {
        let (low, high) = (low.sources[index], high.sources[index]);
        Source {
            registers: [low.registers[0], high.registers[0]],
            flip: [low.flip[0], high.flip[0]],
        }
    });
    Some(Alu { arithmetic, sources, ..*low })
}

impl Builder<'_> {
    /// Emits an instruction's own arithmetic. If that completes a 64-bit addition which the last
    /// step began, one step takes the place of both.
    pub(super) fn vector_or_wide(&mut self, operands: &Operands, mut alu: Alu) {
        // Modifiers, and a wave64's masks, go through temporaries that last for one instruction.
        let is_plain = operands.dpp.is_none()
            && !operands.clamp
            && operands.neg | operands.abs == 0
            && !self.is_wave64()
            && !self.has_failed();
        if let Some(low) = self.low_addition.take()
            && is_plain
            && operands.opcode.has(Traits::ADDS_HIGH)
            && low.end == self.cache.ops.len()
            && let Some(both) = join(&low.alu, alu)
        {
            self.cache.ops.pop();
            alu = both;
        }
        self.vector(alu);
        if is_plain && operands.opcode.has(Traits::ADDS_LOW) {
            self.low_addition = Some(LowAddition { alu, end: self.cache.ops.len() });
        }
    }
}
