//! What translating any instruction needs: operands, temporaries, and emitting steps.

use super::planning::Planning;
use super::value::Value;
use super::wide::LowAddition;
use super::{CodeCache, Exit, Site};
use crate::exec::cross_lane::{JoinMask, SplitMask};
use crate::exec::ramp::{Footprint, Registers};
use crate::exec::{Alu, LaneByLane, Lanewise, Op, Request, Sgpr, Source, Vgpr, Work};
use crate::isa::{Format, INLINE_FLOATS, Operand};
use crate::math::{Rounding, to_half};
use crate::simd::{Handler, Step};
use crate::table::integer::v_mov_b32;
use crate::table::{Action, Arithmetic, Transfer, Type};
use crate::{FaultKind, Instruction, Simd, WaveSize, heap};

/// See [`surcharge`]. It is that of exact rounding and of buffer formats.
const LANE_BY_LANE_SURCHARGE: u32 = 1000;

/// Translates the instructions of one block.
pub struct Builder<'a> {
    pub cache: &'a mut CodeCache,
    pub simd: Simd,
    /// Where the next instruction is.
    pub site: Site,
    /// Where the instruction in hand is in the block.
    pub position: u16,
    /// What the steps so far take from a budget for each row, beyond 1 for each instruction.
    pub surcharge: u32,
    pub planning: Planning,
    pub low_addition: Option<LowAddition>,
    start: u64,
    /// The vector registers that the instruction in hand has named so far.
    pub named: Registers,
    row_exec_is_current: bool,
    next_vector: Vgpr,
    next_scalar: Sgpr,
    /// The first thing that went wrong with the instruction in hand. Its steps are then dropped.
    error: Option<FaultKind>,
}

impl<'a> Builder<'a> {
    pub fn new(cache: &'a mut CodeCache, simd: Simd, site: Site) -> Self {
        Self {
            cache,
            simd,
            site,
            position: 0,
            surcharge: 0,
            planning: Planning::default(),
            low_addition: None,
            start: site.pc,
            named: Registers::NONE,
            row_exec_is_current: false,
            next_vector: Vgpr::TEMPORARY,
            next_scalar: Sgpr::TEMPORARY,
            error: None,
        }
    }

    /// Translates an instruction. Returns the block's exit, if the instruction ends it.
    pub fn add(&mut self, instruction: &Instruction) -> Result<Option<Exit>, FaultKind> {
        self.position = self.site.pc.wrapping_sub(self.start) as u16;
        self.site.pc = self.site.pc.wrapping_add(instruction.size() as u64);
        (self.next_vector, self.next_scalar) = (Vgpr::TEMPORARY, Sgpr::TEMPORARY);
        self.named = Registers::NONE;
        self.surcharge += surcharge(instruction.opcode.action);
        let mut exit = None;
        match (instruction.opcode.action, instruction.format) {
            (Action::Nothing, _) => {}
            (Action::OutOfScope(reason), _) => self.refuse(instruction.name(), reason),
            (Action::Control(control), _) => exit = self.control(instruction, control)?,
            (
                Action::Compute(arithmetic),
                Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk,
            ) => {
                self.scalar_instruction(&instruction.operands(), arithmetic);
            }
            (Action::Compute(_), _) => self.vector_instruction(instruction),
            (Action::Matrix(matrix), _) => self.matrix(&instruction.operands(), matrix),
            (_, Format::Ds) => self.ds(instruction),
            (Action::CrossLane(kind), _) => self.cross_lane(&instruction.operands(), kind),
            (_, Format::Smem) => self.scalar_load(instruction),
            (_, Format::Buffer | Format::TypedBuffer) => self.buffer(instruction),
            _ => self.flat(instruction),
        }
        self.error.take().map_or(Ok(exit), Err)
    }

    pub fn refuse(&mut self, name: &'static str, reason: &'static str) {
        self.error.get_or_insert(FaultKind::Unsupported { name, reason });
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn is_wave64(&self) -> bool {
        self.site.wave_size == WaveSize::Wave64
    }

    pub fn push(&mut self, work: Work, footprint: Footprint, on_ramps: Option<Handler<Op>>) {
        if let Err(error) = heap::push(
            &mut self.cache.ops,
            Op { work, footprint, uses: footprint.reads.and(footprint.writes), on_ramps },
        ) {
            self.error.get_or_insert(error.into());
        }
    }

    pub fn push_request(
        &mut self,
        handler: Handler<Request>,
        request: Request,
        footprint: Footprint,
    ) {
        self.push(Work::Request(handler, request), footprint, None);
    }

    /// The slot of the first of `count` vector registers.
    pub fn vgpr(&mut self, first: u8, count: u32) -> Vgpr {
        let (end, limit) = (u32::from(first) + count, self.site.vector_registers.into());
        if end > limit {
            self.error.get_or_insert(FaultKind::Register { register: end - 1, limit });
        }
        let slot = Vgpr::V0.plus(first.into());
        self.named = self.named.and(Registers::of(slot, count));
        slot
    }

    /// The slot to read a scalar register from.
    pub fn sgpr(first: u8) -> Sgpr {
        if Operand::Scalar(first) == Operand::NULL { Sgpr::ZERO } else { Sgpr(first) }
    }

    /// The slot to write a scalar result to.
    pub fn scalar_result(operand: Operand) -> Sgpr {
        match operand {
            Operand::Scalar(first) if operand != Operand::NULL => Sgpr(first),
            _ => Sgpr::SINK,
        }
    }

    pub fn vector_result(&mut self, operand: Operand, count: u32) -> Vgpr {
        match operand {
            Operand::Vector(first) => self.vgpr(first, count),
            _ => Vgpr::TEMPORARY,
        }
    }

    pub fn vector_temporary(&mut self, count: u32) -> Vgpr {
        let first = self.next_vector;
        self.next_vector = first.plus(count);
        if self.next_vector.0 > Vgpr::V0.0 {
            self.refuse("this mix of modifiers", "it needs too many temporary registers");
        }
        first
    }

    /// Two slots.
    pub fn scalar_temporary(&mut self) -> Sgpr {
        self.next_scalar = self.next_scalar.plus(2);
        self.next_scalar
    }

    pub fn value(&mut self, operand: Operand, of: Type) -> Value {
        match operand {
            Operand::Vector(first) => Value::vector(self.vgpr(first, of.registers())),
            Operand::Scalar(first) => Value::scalar(Self::sgpr(first)),
            Operand::Aperture(index) => Value::scalar(Sgpr::APERTURES.plus(2 * u32::from(index))),
            Operand::Scc => {
                let source =
                    Source { registers: [Sgpr::SCC.0.into(), Sgpr::ZERO.0.into()], flip: [0; 2] };
                Value { source, ..Value::constant(0) }
            }
            Operand::Integer(value) => Value::constant(i64::from(value) as u64),
            Operand::Float(index) => {
                Value::constant(float_bits(INLINE_FLOATS[usize::from(index)], of))
            }
            Operand::Literal(bits) => Value::constant(match of {
                Type::F64 => u64::from(bits) << 32,
                Type::I64 => i64::from(bits as i32) as u64,
                _ => bits.into(),
            }),
            Operand::Absent | Operand::Reserved => Value::constant(0),
        }
    }

    /// A register that holds a 32-bit value as it is, in each lane.
    pub fn in_vector(&mut self, value: Value) -> Vgpr {
        if value.is_scalar || value.source.flip[0] != 0 {
            self.copy(value)
        } else {
            value.source.vgpr()
        }
    }

    /// A temporary with a copy of a 32-bit value.
    pub fn copy(&mut self, value: Value) -> Vgpr {
        let copy = self.vector_temporary(1);
        let alu = Alu::moving(copy.0, &[value]);
        match value.is_scalar {
            true => self.vector_step::<Lanewise<v_mov_b32, 1, true>>(alu),
            false => self.vector_step::<Lanewise<v_mov_b32, { Alu::FLIPS }, false>>(alu),
        }
        copy
    }

    /// Emits vector arithmetic. Sources for which it has no code go through temporaries.
    pub fn vector(&mut self, mut alu: Alu) {
        let Arithmetic { signature, compile, exact, .. } = *alu.arithmetic;
        let handler = loop {
            let is_flipped =
                |index: &usize| alu.scalars & 1 << index == 0 && alu.sources[*index].flip != [0; 2];
            let flipped = (0..signature.source_count()).find(is_flipped);
            alu.scalars = alu.scalars & ((1 << signature.source_count()) - 1)
                | flipped.map_or(0, |_| Alu::FLIPS);
            if exact.is_some() && alu.rounding != Rounding::Nearest || self.has_failed() {
                self.surcharge += LANE_BY_LANE_SURCHARGE;
                break Handler::portable::<LaneByLane>();
            }
            if let Some(handler) = compile(self.simd, alu.scalars) {
                break handler;
            }
            let index = flipped.unwrap_or(alu.scalars.trailing_zeros() as usize);
            let value =
                Value { source: alu.sources[index], is_scalar: flipped.is_none(), high: false };
            for word in 0..signature.sources[index].registers() as usize {
                alu.sources[index].registers[word] = self.in_vector(value.word(word)).0;
            }
            alu.sources[index].flip = [0; 2];
            alu.scalars &= !(1 << index);
        };
        let (footprint, allows_ramps) = alu.footprint();
        let on_ramps =
            alu.arithmetic.on_ramps.filter(|_| allows_ramps).and_then(|compile| compile(self.simd));
        self.push(Work::Alu(handler, alu), footprint, on_ramps);
        self.wrote_vectors(Vgpr(alu.result), signature.result.registers());
        self.wrote_scalars(alu.carry_out, 1);
    }

    /// Emits scalar arithmetic.
    pub fn scalar(&mut self, arithmetic: &'static Arithmetic, result: Sgpr, values: &[Value]) {
        if let Some(handler) = (arithmetic.compile)(self.simd, 0) {
            self.push(
                Work::Alu(handler, Alu::new(arithmetic, result.0.into(), values)),
                Footprint::NONE,
                None,
            );
        }
        self.wrote_scalars(result, arithmetic.signature.result.registers());
    }

    /// Emits a step that writes one vector register.
    pub fn vector_step<S: Step<Operands = Alu>>(&mut self, alu: Alu) {
        let footprint = Footprint { reads: self.named, writes: Registers::of(Vgpr(alu.result), 1) };
        self.push(Work::Alu(self.simd.compile::<S>(), alu), footprint, None);
        self.wrote_vectors(Vgpr(alu.result), 1);
    }

    /// Emits a step that writes `count` scalar registers.
    pub fn scalar_step<S: Step<Operands = Alu>>(
        &mut self,
        result: Sgpr,
        count: u32,
        values: &[Value],
    ) {
        let reads =
            if values.iter().all(|value| value.is_scalar) { Registers::NONE } else { self.named };
        self.push(
            Work::Alu(self.simd.compile::<S>(), Alu::moving(result.0.into(), values)),
            Footprint::reading(reads),
            None,
        );
        self.wrote_scalars(result, count);
    }

    pub fn wrote_vectors(&mut self, first: Vgpr, count: u32) {
        self.planning.forget_vectors(first.0..first.plus(count).0);
    }

    pub fn wrote_scalars(&mut self, first: Sgpr, count: u32) {
        let written = u16::from(first.0)..u16::from(first.0) + count as u16;
        if written.contains(&Sgpr::EXEC.0.into()) || written.contains(&Sgpr::EXEC.plus(1).0.into())
        {
            self.row_exec_is_current = false;
            self.planning = Planning::default();
        }
        self.planning.forget_scalars(written);
    }

    /// The slot that holds each row's active lanes.
    pub fn exec(&mut self) -> Sgpr {
        if !self.is_wave64() {
            return Sgpr::EXEC;
        }
        if !self.row_exec_is_current {
            self.scalar_step::<SplitMask>(Sgpr::ROW_EXEC, 1, &[Value::scalar(Sgpr::EXEC)]);
            self.row_exec_is_current = true;
        }
        Sgpr::ROW_EXEC
    }

    /// A slot that holds each row's part of a lane mask.
    pub fn mask_source(&mut self, operand: Operand) -> Sgpr {
        match operand {
            Operand::Scalar(first) if !self.is_wave64() => Self::sgpr(first),
            _ => {
                let (value, part) = (self.value(operand, Type::U64), self.scalar_temporary());
                match self.site.wave_size {
                    WaveSize::Wave32 => {
                        self.scalar(crate::table::scalar::s_mov_b32::ARITHMETIC, part, &[value])
                    }
                    WaveSize::Wave64 => self.scalar_step::<SplitMask>(part, 1, &[value]),
                }
                part
            }
        }
    }

    /// Lets `emit` write each row's part of a lane mask to the slot that it is given.
    pub fn mask_result(&mut self, operand: Operand, emit: impl FnOnce(&mut Self, Sgpr)) {
        let result = Self::scalar_result(operand);
        if !self.is_wave64() || result == Sgpr::SINK {
            return emit(self, result);
        }
        let parts = self.scalar_temporary();
        emit(self, parts);
        self.scalar_step::<JoinMask>(result, 2, &[Value::scalar(parts)]);
    }
}

/// Roughly the nanoseconds that a row of a slow instruction takes, so that budgets bound time.
fn surcharge(action: Action) -> u32 {
    match action {
        Action::Matrix(_) => 200,
        Action::Atomic(_) => 30,
        Action::Transfer(Transfer::LoadFormat(..) | Transfer::StoreFormat(..)) => {
            LANE_BY_LANE_SURCHARGE
        }
        _ => 0,
    }
}

/// An inline float as an operand of this type reads it.
fn float_bits(value: f64, of: Type) -> u64 {
    match of {
        Type::F16 | Type::OrderedF16 | Type::F16Pair => to_half(value as f32).into(),
        Type::Bf16 | Type::Bf16Pair => ((value as f32).to_bits() >> 16).into(),
        Type::U64 | Type::I64 | Type::F64 => value.to_bits(),
        _ => (value as f32).to_bits().into(),
    }
}
