//! Operands on their way into a step.

use crate::exec::ramp::{Footprint, Registers};
use crate::exec::{Alu, Sgpr, Source, Vgpr};
use crate::math::Rounding;
use crate::table::Arithmetic;
use crate::table::integer::v_mov_b32;

/// A source operand, as steps take it.
#[derive(Clone, Copy)]
pub struct Value {
    pub source: Source,
    pub is_scalar: bool,
    /// A 16-bit value is in the high half.
    pub high: bool,
}

impl Value {
    pub const fn constant(value: u64) -> Self {
        Self { source: Source::constant(value), is_scalar: true, high: false }
    }

    pub const fn scalar(register: Sgpr) -> Self {
        Self { source: Source::scalar(register), is_scalar: true, high: false }
    }

    pub const fn vector(register: Vgpr) -> Self {
        Self { source: Source::vector(register), is_scalar: false, high: false }
    }

    /// The low or the high word of a 64-bit value.
    pub fn word(self, word: usize) -> Self {
        let source = Source {
            registers: [self.source.registers[word]; 2],
            flip: [self.source.flip[word], 0],
        };
        Self { source, ..self }
    }
}

impl Alu {
    /// A step that writes all lanes of `result`.
    pub fn new(arithmetic: &'static Arithmetic, result: u16, values: &[Value]) -> Self {
        let mut alu = Self {
            arithmetic,
            sources: [Source::constant(0); 3],
            result,
            scalars: 0,
            halves: 0,
            mask: Sgpr::ALL_LANES,
            carry_in: Sgpr::ZERO,
            carry_out: Sgpr::SINK,
            rounding: Rounding::Nearest,
            variant: 0,
        };
        for (index, (source, value)) in alu.sources.iter_mut().zip(values).enumerate() {
            *source = value.source;
            alu.scalars |= u8::from(value.is_scalar) << index;
            alu.halves |= u8::from(value.high) << index;
        }
        alu
    }

    /// What vector arithmetic uses, and whether all its operands could be ramps.
    pub(super) fn footprint(&self) -> (Footprint, bool) {
        let signature = self.arithmetic.signature;
        let writes = Registers::of(Vgpr(self.result), signature.result.registers());
        let mut could_be_ramps = writes.0.count_ones() == signature.result.registers()
            && self.scalars & Self::FLIPS == 0;
        let mut reads = if signature.result.is_16_bit() { writes } else { Registers::NONE };
        for (index, (source, of)) in self.sources.iter().zip(signature.sources).enumerate() {
            for &register in source
                .registers
                .iter()
                .take(of.registers() as usize)
                .filter(|_| self.scalars & 1 << index == 0)
            {
                let register = Registers::of(Vgpr(register), 1);
                could_be_ramps &= register != Registers::NONE && !of.is_16_bit();
                reads = reads.and(register);
            }
        }
        let starts_a_ramp =
            could_be_ramps && reads == Registers::NONE && self.arithmetic.on_ramps.is_some();
        (
            Footprint { reads: if starts_a_ramp { Registers::SCALARS } else { reads }, writes },
            could_be_ramps,
        )
    }

    /// A copy, or the operands of a step that needs no arithmetic from the table.
    pub fn moving(result: u16, values: &[Value]) -> Self {
        Self::new(v_mov_b32::ARITHMETIC, result, values)
    }
}
