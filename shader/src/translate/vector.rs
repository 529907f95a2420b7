//! Vector arithmetic. Its modifiers become steps before and after the operation itself.

use super::builder::Builder;
use super::value::Value;
use crate::Instruction;
use crate::exec::{Alu, Sgpr, Vgpr};
use crate::isa::{Format, Operand, Operands};
use crate::math::Rounding;
use crate::table::convert::v_cvt_f32_f16;
use crate::table::integer::v_and_b32;
use crate::table::modifier::{Modifiers, keep_bits, select_halves};
use crate::table::{Action, Arithmetic, Traits, Type};

/// The lanes and the part of a register that an operation writes.
#[derive(Clone, Copy)]
struct Target {
    register: Vgpr,
    high: bool,
    mask: Sgpr,
}

impl Target {
    fn alu(self, arithmetic: &'static Arithmetic, values: &[Value]) -> Alu {
        let alu = Alu::new(arithmetic, self.register.0, values);
        Alu { mask: self.mask, halves: alu.halves | u8::from(self.high) << 3, ..alu }
    }

    fn value(self) -> Value {
        Value { high: self.high, ..Value::vector(self.register) }
    }
}

fn bit(bits: u32, index: usize) -> bool {
    bits >> index & 1 != 0
}

impl Builder<'_> {
    pub(super) fn vector_instruction(&mut self, instruction: &Instruction) {
        let is_packed_format = instruction.format == Format::Vop3p;
        let first = instruction.operands();
        let result = self.vector_result(first.result, first.opcode.signature.result.registers());
        let Some(second) = instruction.second_operands() else {
            return self.compute(&first, result, is_packed_format);
        };

        // The two halves of a dual instruction read before either writes.
        let second_result = self.vector_result(second.result, 1);
        if !second.sources.contains(&first.result) {
            self.compute(&first, result, false);
            self.compute(&second, second_result, false);
        } else if !first.sources.contains(&second.result) {
            self.compute(&second, second_result, false);
            self.compute(&first, result, false);
        } else {
            let held = self.vector_temporary(1);
            self.compute(&first, held, false);
            self.compute(&second, second_result, false);
            let mask = self.exec();
            self.vector(Alu { mask, ..Alu::moving(result.0, &[Value::vector(held)]) });
        }
    }

    fn compute(&mut self, operands: &Operands, register: Vgpr, is_packed_format: bool) {
        let (opcode, signature) = (operands.opcode, operands.opcode.signature);
        let mut values = [0, 1, 2].map(|index| {
            let is_half = opcode.has(Traits::MIXED) && bit(operands.op_sel_hi, index);
            self.value(
                operands.sources[index],
                if is_half { Type::F16 } else { signature.sources[index] },
            )
        });
        if opcode.has(Traits::LANE_ID) {
            values[2] = Value::vector(Vgpr::LANE_ID);
        }
        let mask = self.permute_first_source(operands, &mut values[0]);
        if opcode.has(Traits::PACKED) {
            return self.packed(operands, values, Target { register, high: false, mask });
        }

        for (index, value) in values.iter_mut().enumerate().take(signature.source_count()) {
            let of = signature.sources[index];
            let (neg, abs, high) =
                (bit(operands.neg, index), bit(operands.abs, index), bit(operands.op_sel, index));
            if opcode.has(Traits::SIGNS) {
                continue;
            } else if is_packed_format && matches!(of, Type::F16Pair | Type::Bf16Pair) {
                let halves = u32::from(high) | u32::from(bit(operands.op_sel_hi, index)) << 1;
                if halves != 0b10 {
                    *value = self.derive(select_halves::ARITHMETIC, *value, halves);
                }
                *value = self.with_bits(*value, 0, 0, u32::from(neg) << 15 | u32::from(abs) << 31);
                continue;
            } else if opcode.has(Traits::MIXED) && bit(operands.op_sel_hi, index) {
                let half = self.conditioned(operands, Value { high, ..*value }, Type::F16);
                *value = self.derive(v_cvt_f32_f16::ARITHMETIC, half, 0);
            }
            value.high = high && of.is_16_bit();
            *value = self.with_sign(*value, of, neg, abs);
        }
        let high = signature.result.is_16_bit()
            && (bit(operands.op_sel, 3) || opcode.has(Traits::HIGH_RESULT));
        self.evaluate(operands, values, Target { register, high, mask });
    }

    /// Packed math is two 16-bit operations.
    fn packed(&mut self, operands: &Operands, values: [Value; 3], target: Target) {
        let signature = operands.opcode.signature;
        let second_needs_first_half = (0..signature.source_count()).any(|index| {
            operands.sources[index] == operands.result && !bit(operands.op_sel_hi, index)
        });
        let register =
            if second_needs_first_half { self.vector_temporary(1) } else { target.register };
        for (high, halves, neg) in
            [(false, operands.op_sel, operands.neg), (true, operands.op_sel_hi, operands.abs)]
        {
            let mut values = values;
            for (index, value) in values.iter_mut().enumerate().take(signature.source_count()) {
                value.high = bit(halves, index);
                *value = self.with_sign(*value, signature.sources[index], bit(neg, index), false);
            }
            self.evaluate(operands, values, Target { register, high, ..target });
        }
        if second_needs_first_half {
            self.vector(Alu {
                mask: target.mask,
                ..Alu::moving(target.register.0, &[Value::vector(register)])
            });
        }
    }

    /// A temporary that holds a function of one value.
    fn derive(&mut self, arithmetic: &'static Arithmetic, value: Value, variant: u32) -> Value {
        let result = self.vector_temporary(arithmetic.signature.result.registers());
        self.vector(Alu { variant, ..Alu::new(arithmetic, result.0, &[value]) });
        Value::vector(result)
    }

    fn with_sign(&mut self, value: Value, of: Type, neg: bool, abs: bool) -> Value {
        let sign = if of.is_16_bit() && !value.high { 1 << 15 } else { 1 << 31 };
        let word = usize::from(of.registers() == 2);
        self.with_bits(value, word, if abs { sign } else { 0 }, if neg { sign } else { 0 })
    }

    /// A value with some bits of one word cleared, and then some flipped.
    fn with_bits(&mut self, mut value: Value, word: usize, clear: u32, flip: u32) -> Value {
        let is_constant = value.is_scalar && value.source.registers[0] == Sgpr::ZERO.0.into();
        if clear != 0 && !is_constant {
            let sources = [value.word(word), Value::constant((!clear).into())];
            value.source.registers[word] = if value.is_scalar {
                let cleared = self.scalar_temporary();
                self.scalar(keep_bits::ARITHMETIC, cleared, &sources);
                cleared.0.into()
            } else {
                let cleared = self.vector_temporary(1);
                self.vector(Alu::new(v_and_b32::ARITHMETIC, cleared.0, &sources));
                cleared.0
            };
        }
        value.source.flip[word] = value.source.flip[word] & !clear ^ flip;
        value
    }

    /// A source as the float modes let the operation see it.
    fn conditioned(&mut self, operands: &Operands, mut value: Value, of: Type) -> Value {
        let (mode, opcode) = (self.site.mode, operands.opcode);
        if let Some(modifiers) = Modifiers::of(of) {
            if mode.flushes_inputs(of) && !opcode.has(Traits::KEEPS_DENORMALS) {
                value = self.derive(modifiers.flush, value, 0);
            }
            if !mode.is_ieee() && opcode.has(Traits::SELECTS) {
                value = self.derive(modifiers.quiet, value, 0);
            }
        }
        value
    }

    /// The operation itself, with its float modes and output modifiers.
    fn evaluate(&mut self, operands: &Operands, mut values: [Value; 3], target: Target) {
        let (mode, opcode) = (self.site.mode, operands.opcode);
        let Action::Compute(mut arithmetic) = opcode.action else { return };
        let signature = arithmetic.signature;
        for (value, of) in values.iter_mut().zip(signature.sources) {
            *value = self.conditioned(operands, *value, of);
        }
        if operands.clamp {
            arithmetic = arithmetic.saturating.unwrap_or(arithmetic);
        }
        if signature.result == Type::F16 && mode.clamps_half_overflow() {
            self.refuse(opcode.name, "the FP16_OVFL mode is not supported");
        }

        let alu = Alu {
            carry_in: if signature.carry_in {
                self.mask_source(operands.carry_in)
            } else {
                Sgpr::ZERO
            },
            rounding: if signature.result.is_float() {
                mode.rounding(signature.result)
            } else {
                Rounding::Nearest
            },
            variant: operands.neg,
            ..target.alu(arithmetic, &values)
        };
        let carry_out = if signature.carry_out { operands.carry_out } else { Operand::Absent };
        self.mask_result(carry_out, |builder, carry_out| {
            builder.vector_or_wide(operands, Alu { carry_out, ..alu })
        });

        let Some(modifiers) = Modifiers::of(signature.result) else { return };
        let flushes =
            mode.flushes_outputs(signature.result) && !opcode.has(Traits::KEEPS_DENORMALS);
        let finishing = [
            // Hardware ignores the output multiplier where it would break IEEE rules.
            (operands.omod != 0 && flushes && !mode.is_ieee(), modifiers.scale, operands.omod),
            (flushes, modifiers.flush, 0),
            (operands.clamp, modifiers.clamp, mode.clamps_nan_to_zero().into()),
        ];
        for (_, arithmetic, variant) in finishing.into_iter().filter(|(applies, ..)| *applies) {
            self.vector(Alu { variant, ..target.alu(arithmetic, &[target.value()]) });
        }
    }
}
