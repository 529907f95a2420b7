//! Lane permutations, matrix products, and the other vector instructions with code of their own.

use super::builder::Builder;
use super::value::Value;
use crate::exec::cross_lane::{ReadFirstLane, ReadLane, Shuffle, SwapRows, WriteLane, shuffle};
use crate::exec::ramp::{Footprint, Registers};
use crate::exec::relative::MoveVector;
use crate::exec::{Alu, Request, Sgpr, Source, Vgpr, Work, matrix_handler, matrix_variant};
use crate::isa::{Dpp, Operand, Operands};
use crate::math::{choose, extract};
use crate::simd::Handler;
use crate::table::integer::{v_alignbyte_b32, v_mov_b16, v_mov_b32, v_msad_u8};
use crate::table::{CrossLane, Matrix, Traits, Type};

impl Dpp {
    /// Which of its 16 lanes a lane reads.
    fn source(self, lane: u32) -> Option<u32> {
        let control = match self {
            Self::Eight { selectors, .. } => {
                return Some(lane & 8 | extract(selectors, 3 * (lane & 7), 3));
            }
            Self::Sixteen { control, .. } => control,
        };
        let count = control & 15;
        match control {
            0..=0xff => Some(lane & 12 | extract(control, 2 * (lane & 3), 2)),
            0x100..=0x10f => Some(lane + count).filter(|&source| source < 16),
            0x110..=0x11f => lane.checked_sub(count),
            0x120..=0x12f => Some(lane.wrapping_sub(count) & 15),
            0x140 => Some(lane ^ 15),
            0x141 => Some(lane ^ 7),
            0x150..=0x15f => Some(count),
            _ => Some(lane ^ count),
        }
    }

    /// The lanes of a wave that may be written, and the flags for [`Shuffle`].
    fn rules(self) -> (u64, u32) {
        match self {
            Self::Eight { fetch_inactive, .. } => (!0, shuffle_flags(fetch_inactive, true)),
            Self::Sixteen { row_mask, bank_mask, zero_fill, fetch_inactive, .. } => {
                let enabled = |lane: u32| row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1;
                let lanes = (0..64).fold(0, |lanes, lane| lanes | u64::from(enabled(lane)) << lane);
                (lanes, shuffle_flags(fetch_inactive, zero_fill))
            }
        }
    }
}

fn shuffle_flags(fetch_inactive: bool, zero_fill: bool) -> u32 {
    choose(fetch_inactive, shuffle::FETCH_INACTIVE, 0) | choose(zero_fill, shuffle::ZERO_FILL, 0)
}

impl Builder<'_> {
    /// Applies the instruction's DPP, if it has one. Returns the lanes that it is to write.
    pub(super) fn permute_first_source(&mut self, operands: &Operands, value: &mut Value) -> Sgpr {
        let mask = self.exec();
        let Some(dpp) = operands.dpp else { return mask };
        if operands.opcode.signature.sources[0].registers() != 1 {
            self.refuse(operands.opcode.name, "DPP applies only to operands of up to 32 bits");
        }
        let (enabled, mut variant) = dpp.rules();
        let mut selectors = 0;
        for lane in 0..16 {
            match dpp.source(lane) {
                Some(source) => selectors |= u64::from(source) << (4 * lane),
                None => variant |= 1 << (shuffle::NO_SOURCE_SHIFT + lane),
            }
        }
        let (result, carry_out) = (self.vector_temporary(1), self.scalar_temporary());
        let values = [*value, Value::constant(selectors), Value::constant(enabled)];
        self.vector_step::<Shuffle>(Alu {
            mask,
            carry_out,
            variant,
            ..Alu::moving(result.0, &values)
        });
        *value = Value::vector(result);
        carry_out
    }

    /// The first of the vector registers that a source must be.
    fn vector_source(&mut self, operands: &Operands, index: usize, count: u32) -> Value {
        if !matches!(operands.sources[index], Operand::Vector(_)) {
            self.refuse(operands.opcode.name, "it needs a vector register where it has none");
        }
        Value::vector(self.vector_result(operands.sources[index], count))
    }

    fn scalar_source(&mut self, operands: &Operands, index: usize) -> Value {
        if matches!(operands.sources[index], Operand::Vector(_)) {
            self.refuse(operands.opcode.name, "it has a vector register where it needs a scalar");
        }
        self.value(operands.sources[index], Type::I32)
    }

    pub(super) fn cross_lane(&mut self, operands: &Operands, kind: CrossLane) {
        let result =
            self.vector_result(operands.result, operands.opcode.signature.result.registers());
        let scalar_result = Self::scalar_result(operands.result);
        match kind {
            CrossLane::ReadFirstLane => {
                let source = self.vector_source(operands, 0, 1);
                self.scalar_step::<ReadFirstLane>(scalar_result, 1, &[source]);
            }
            CrossLane::ReadLane => {
                let values = [self.vector_source(operands, 0, 1), self.scalar_source(operands, 1)];
                self.scalar_step::<ReadLane>(scalar_result, 1, &values);
            }
            CrossLane::WriteLane => {
                let values = [0, 1].map(|index| self.scalar_source(operands, index));
                self.vector_step::<WriteLane>(Alu::moving(result.0, &values));
            }
            CrossLane::Permute16 | CrossLane::PermuteAcross16 => {
                let [low, high] = [1, 2].map(|index| self.scalar_source(operands, index).source);
                let source = Source {
                    registers: [low.registers[0], high.registers[0]],
                    flip: [low.flip[0], high.flip[0]],
                };
                let values = [
                    self.vector_source(operands, 0, 1),
                    Value { source, ..Value::constant(0) },
                    Value::constant(!0),
                ];
                let variant = shuffle_flags(operands.op_sel & 1 != 0, operands.op_sel & 2 != 0)
                    | choose(kind == CrossLane::PermuteAcross16, shuffle::ACROSS, 0);
                let mask = self.exec();
                self.vector_step::<Shuffle>(Alu {
                    mask,
                    variant,
                    ..Alu::moving(result.0, &values)
                });
            }
            CrossLane::Permute64 if self.is_wave64() => {
                let (source, mask) = (self.vector_source(operands, 0, 1), self.exec());
                self.vector_step::<SwapRows>(Alu { mask, ..Alu::moving(result.0, &[source]) });
            }
            CrossLane::Swap => self.swap(operands, result),
            CrossLane::MoveRelative | CrossLane::SwapRelative => {
                self.move_relative(operands, result, kind)
            }
            CrossLane::SlidingDifferences => self.sliding_differences(operands, result),
            // `v_permlane64_b32` does nothing in wave32, and the others are LDS instructions.
            _ => {}
        }
    }

    fn swap(&mut self, operands: &Operands, result: Vgpr) {
        let is_narrow = operands.opcode.signature.result.is_16_bit();
        let arithmetic = choose(is_narrow, v_mov_b16::ARITHMETIC, v_mov_b32::ARITHMETIC);
        let (source, mask) = (self.vector_source(operands, 0, 1), self.exec());
        let old = Value::vector(self.copy(Value::vector(result)));
        let (source_half, result_half) = (operands.op_sel as u8 & 1, operands.op_sel as u8 >> 3);
        self.vector(Alu {
            mask,
            halves: source_half | result_half << 3,
            ..Alu::new(arithmetic, result.0, &[source])
        });
        self.vector(Alu {
            mask,
            halves: result_half | source_half << 3,
            ..Alu::new(arithmetic, source.source.vgpr().0, &[old])
        });
    }

    fn move_relative(&mut self, operands: &Operands, result: Vgpr, kind: CrossLane) {
        let mut source = self.value(operands.sources[0], Type::I32);
        if operands.opcode.has(Traits::RELATIVE_SOURCE)
            && (source.is_scalar || operands.dpp.is_some())
        {
            self.refuse(operands.opcode.name, "a relative source must be a plain vector register");
        }
        let mask = self.permute_first_source(operands, &mut source);
        let request = Request {
            data: [self.in_vector(source), result],
            offset: operands.opcode.traits.bits() as i32,
            writes: kind == CrossLane::SwapRelative,
            mask,
            ..self.request()
        };
        self.push_request(
            Handler::portable::<MoveVector>(),
            request,
            Footprint::changing(Registers::ALL),
        );
        self.wrote_vectors(Vgpr::V0, 256);
    }

    /// `v_mqsad_u32_u8` is `v_msad_u8` at four byte offsets.
    fn sliding_differences(&mut self, operands: &Operands, result: Vgpr) {
        let (window, reference) = (
            self.value(operands.sources[0], Type::U64),
            self.value(operands.sources[1], Type::I32),
        );
        let [low, high, reference] = [window.word(0), window.word(1), reference]
            .map(|value| Value::vector(self.copy(value)));
        let (sums, shifted, mask) = (
            self.vector_source(operands, 2, 4).source.vgpr(),
            self.vector_temporary(1),
            self.exec(),
        );
        let arithmetic = v_msad_u8::ARITHMETIC
            .saturating
            .filter(|_| operands.clamp)
            .unwrap_or(v_msad_u8::ARITHMETIC);
        for step in 0..4 {
            self.vector(Alu::new(
                v_alignbyte_b32::ARITHMETIC,
                shifted.0,
                &[high, low, Value::constant(step.into())],
            ));
            let values = [Value::vector(shifted), reference, Value::vector(sums.plus(step))];
            self.vector(Alu { mask, ..Alu::new(arithmetic, result.plus(step).0, &values) });
        }
    }

    pub(super) fn matrix(&mut self, operands: &Operands, matrix: Matrix) {
        let signature = operands.opcode.signature;
        let count = signature.result.registers() / self.site.wave_size.rows();
        let [a, b] = [0, 1]
            .map(|index| self.vector_source(operands, index, signature.sources[index].registers()));
        let addend = match (operands.sources[2], matrix) {
            (Operand::Vector(_), _) => self.vector_source(operands, 2, count),
            (constant, Matrix::F16 | Matrix::Bf16) => {
                let half =
                    self.value(constant, choose(matrix == Matrix::F16, Type::F16, Type::Bf16));
                Value::constant(u64::from(half.source.flip[0] & 0xffff) * 0x1_0001)
            }
            (constant, _) => self.value(constant, Type::F32),
        };
        let result = self.vector_result(operands.result, count);
        let alu =
            Alu { variant: matrix_variant(operands), ..Alu::moving(result.0, &[a, b, addend]) };
        self.push(
            Work::Alu(matrix_handler(self.simd, matrix), alu),
            Footprint::changing(self.named),
            None,
        );
        self.wrote_vectors(result, count);
    }
}
