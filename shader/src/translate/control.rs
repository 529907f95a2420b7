//! Scalar arithmetic, branches, messages and hardware registers.

use super::builder::Builder;
use super::value::Value;
use super::{BlockId, Exit, Pause, Site};
use crate::exec::cross_lane::{AcquireFence, FullFence, ReadClock, ReadDoorbellId};
use crate::exec::ramp::Footprint;
use crate::exec::relative::MoveScalar;
use crate::exec::{Request, Sgpr, Vgpr};
use crate::isa::{Operand, Operands};
use crate::math::{choose, extract};
use crate::simd::Handler;
use crate::table::modifier::{keep_bits, rotate_bits, set_bits};
use crate::table::scalar::{s_mov_b32, s_mov_b64};
use crate::table::{Arithmetic, Condition, Control, Traits, Type};
use crate::{DecodeError, FaultKind, Instruction, OutOfMemory};

/// The trap that a debugger would stop at. Without one, the wave goes on.
const DEBUG_TRAP: u8 = 3;

mod message {
    pub const INTERRUPT: u16 = 1;
    pub const DEALLOCATE_VGPRS: u16 = 3;
    pub const GET_DOORBELL: u16 = 128;
    pub const GET_REALTIME: u16 = 131;
}

mod hardware_register {
    pub const MODE: u32 = 1;
    pub const SH_MEM_BASES: u32 = 15;
    pub const SHADER_CYCLES: u32 = 29;
}

/// The register, lowest bit and mask of the field that `s_getreg` or `s_setreg` names.
fn hardware_field(immediate: u16) -> (u32, u32, u32) {
    let [register, at, size] =
        [(0, 6), (6, 5), (11, 5)].map(|(at, width)| extract(immediate.into(), at, width));
    (register, at, u32::MAX >> (31 - size) << at)
}

impl Builder<'_> {
    pub(super) fn scalar_instruction(
        &mut self,
        operands: &Operands,
        arithmetic: &'static Arithmetic,
    ) {
        let signature = arithmetic.signature;
        let mut values =
            [0, 1].map(|index| self.value(operands.sources[index], signature.sources[index]));
        let result = Self::scalar_result(operands.result);
        if operands.opcode.has(Traits::COPIES_EXEC) {
            self.scalar(arithmetic, Sgpr::EXEC, &values);
            self.move_scalar(result, Value::scalar(Sgpr::EXEC), signature.result);
        } else if operands.opcode.has(Traits::SAVES_EXEC) {
            for value in values.iter_mut().filter(|value| {
                value.source.registers[0].abs_diff(result.0.into())
                    < signature.result.registers() as u16
            }) {
                let copy = self.scalar_temporary();
                self.move_scalar(copy, *value, signature.result);
                *value = Value::scalar(copy);
            }
            self.move_scalar(result, Value::scalar(Sgpr::EXEC), signature.result);
            self.scalar(arithmetic, Sgpr::EXEC, &values);
        } else {
            self.scalar(arithmetic, result, &values);
        }
    }

    fn move_scalar(&mut self, result: Sgpr, value: Value, of: Type) {
        self.scalar(
            choose(of.registers() == 2, s_mov_b64::ARITHMETIC, s_mov_b32::ARITHMETIC),
            result,
            &[value],
        );
    }

    /// The block that begins `words` after the instruction in hand.
    fn successor(&mut self, words: i16) -> Result<BlockId, OutOfMemory> {
        self.cache
            .enter(Site { pc: self.site.pc.wrapping_add_signed(4 * i64::from(words)), ..self.site })
    }

    fn computed_jump(&mut self, pc: Value, mode: Value) -> Exit {
        self.move_scalar(Sgpr::NEXT_PC, pc, Type::U64);
        self.move_scalar(Sgpr::NEXT_MODE, mode, Type::I32);
        Exit::Computed
    }

    pub(super) fn control(
        &mut self,
        instruction: &Instruction,
        control: Control,
    ) -> Result<Option<Exit>, FaultKind> {
        let (operands, immediate) = (instruction.operands(), instruction.immediate());
        let signature = operands.opcode.signature;
        let (source, result) = (
            self.value(operands.sources[0], signature.sources[0]),
            Self::scalar_result(operands.result),
        );
        let (next_pc, mode) = (Value::constant(self.site.pc), self.site.mode);
        if matches!(control, Control::Call | Control::GetPc) {
            self.move_scalar(result, next_pc, Type::U64);
        }
        let exit = match control {
            Control::Branch | Control::Call => Exit::Jump(self.successor(immediate as i16)?),
            Control::BranchIf(condition, if_set) => {
                let low = match condition {
                    Condition::Scc => Sgpr::SCC,
                    Condition::Vcc => Self::scalar_result(Operand::VCC),
                    Condition::Exec => Sgpr::EXEC,
                };
                let high =
                    choose(self.is_wave64() && condition != Condition::Scc, low.plus(1), low);
                let (taken, skipped) = (self.successor(immediate as i16)?, self.successor(0)?);
                let (zero, other) = choose(if_set, (skipped, taken), (taken, skipped));
                Exit::Branch { test: [low, high], zero, other }
            }
            Control::SetPc | Control::SwapPc => {
                let exit = self.computed_jump(source, Value::constant(mode.bits().into()));
                self.move_scalar(result, next_pc, Type::U64);
                exit
            }
            Control::End => Exit::End,
            Control::Barrier => Exit::Pause(Pause::Barrier, self.successor(0)?),
            Control::Sleep => Exit::Pause(Pause::Sleep, self.successor(0)?),
            Control::SendMessage if immediate & 0xff == message::INTERRUPT => {
                Exit::Pause(Pause::Interrupt, self.successor(0)?)
            }
            Control::Trap if immediate as u8 != DEBUG_TRAP => {
                return Err(FaultKind::Trap { id: immediate as u8 });
            }
            Control::Illegal => return Err(DecodeError::Unknown(immediate.into()).into()),
            Control::Halt if immediate != 0 => return Err(FaultKind::Halted),
            Control::SetRegister if hardware_field(immediate).0 == hardware_register::MODE => {
                let ((_, at, mask), new) = (hardware_field(immediate), self.scalar_temporary());
                self.scalar(rotate_bits::ARITHMETIC, new, &[source, Value::constant(at.into())]);
                self.scalar(
                    keep_bits::ARITHMETIC,
                    new,
                    &[Value::scalar(new), Value::constant(mask.into())],
                );
                self.scalar(
                    set_bits::ARITHMETIC,
                    new,
                    &[Value::scalar(new), Value::constant((mode.bits() & !mask).into())],
                );
                self.computed_jump(next_pc, Value::scalar(new))
            }
            _ => {
                self.straight_control(&operands, control, immediate);
                return Ok(None);
            }
        };
        Ok(Some(exit))
    }

    /// The control instructions that do not end a block.
    fn straight_control(&mut self, operands: &Operands, control: Control, immediate: u16) {
        let (name, result) = (operands.opcode.name, Self::scalar_result(operands.result));
        match control {
            Control::RoundMode => self.site.mode = self.site.mode.with(0x0f, immediate.into()),
            Control::DenormMode => {
                self.site.mode = self.site.mode.with(0xf0, u32::from(immediate) << 4)
            }
            // On x86 every load acquires.
            Control::AcquireFence if !cfg!(any(target_arch = "x86", target_arch = "x86_64")) => {
                self.scalar_step::<AcquireFence>(Sgpr::SINK, 0, &[]);
            }
            Control::FullFence => self.scalar_step::<FullFence>(Sgpr::SINK, 0, &[]),
            Control::SendMessage if immediate & 0xff != message::DEALLOCATE_VGPRS => {
                self.refuse(name, "that message is for the graphics pipeline");
            }
            Control::QueryMessage => {
                let answer = self.scalar_temporary();
                self.move_scalar(answer, Value::constant(0), Type::U64);
                match immediate & 0xff {
                    message::GET_DOORBELL => self.scalar_step::<ReadDoorbellId>(answer, 1, &[]),
                    message::GET_REALTIME => self.scalar_step::<ReadClock>(answer, 2, &[]),
                    _ => self.refuse(name, "only the doorbell id and the time can be asked for"),
                }
                self.move_scalar(result, Value::scalar(answer), operands.opcode.signature.result);
            }
            Control::GetRegister => self.get_register(result, immediate),
            Control::SetRegister => {
                self.refuse(name, "only a trap handler may write registers other than MODE")
            }
            Control::MoveRelative => self.move_scalar_relative(operands, result),
            _ => {}
        }
    }

    /// Registers that describe the hardware's state and layout read as zero.
    fn get_register(&mut self, result: Sgpr, immediate: u16) {
        let ((register, at, mut mask), read) = (hardware_field(immediate), self.scalar_temporary());
        let value = match register {
            hardware_register::MODE => Value::constant(self.site.mode.bits().into()),
            hardware_register::SH_MEM_BASES => {
                // The top 16 bits of the LDS aperture, above those of the scratch aperture.
                let [shared, private] =
                    [1, 5].map(|word| Value::scalar(Sgpr::APERTURES.plus(word)));
                self.scalar(
                    crate::table::scalar::s_pack_hh_b32_b16::ARITHMETIC,
                    read,
                    &[private, shared],
                );
                Value::scalar(read)
            }
            hardware_register::SHADER_CYCLES => {
                self.scalar_step::<ReadClock>(read, 2, &[]);
                mask &= 0xf_ffff;
                Value::scalar(read)
            }
            _ => Value::constant(0),
        };
        self.scalar(keep_bits::ARITHMETIC, read, &[value, Value::constant(mask.into())]);
        self.scalar(
            rotate_bits::ARITHMETIC,
            result,
            &[Value::scalar(read), Value::constant((32 - at).into())],
        );
    }

    fn move_scalar_relative(&mut self, operands: &Operands, result: Sgpr) {
        let of = operands.opcode.signature.result;
        let source = match operands.sources[0] {
            Operand::Scalar(first) => Self::sgpr(first),
            other => {
                let (copy, value) = (self.scalar_temporary(), self.value(other, of));
                self.move_scalar(copy, value, of);
                copy
            }
        };
        for word in 0..of.registers() {
            let data = [source, result].map(|first| Vgpr(first.plus(word).0.into()));
            let request =
                Request { data, offset: operands.opcode.traits.bits() as i32, ..self.request() };
            self.push_request(Handler::portable::<MoveScalar>(), request, Footprint::NONE);
        }
        self.wrote_scalars(Sgpr(0), 128);
    }
}
