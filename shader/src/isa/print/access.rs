//! Memory instructions.

use core::fmt::{self, Display, Formatter};

use super::{Line, joined, scalars, signed_hex, typed, vectors};
use crate::exec::memory::format_name;
use crate::isa::{Format, Instruction, Operand};
use crate::math::extract;
use crate::table::{Action, CrossLane, Opcode, Traits, Type};

impl Opcode {
    /// How many registers an access returns, and how many each of its data operands has.
    fn access_registers(&self) -> (u32, [u32; 2]) {
        match self.action {
            Action::Transfer(transfer) if transfer.is_store() => (0, [transfer.registers(), 0]),
            Action::Transfer(transfer) => (transfer.registers(), [0; 2]),
            _ => (
                self.signature.result.registers(),
                [0, 1].map(|index| self.signature.sources[index].registers()),
            ),
        }
    }

    fn is_atomic(&self) -> bool {
        matches!(self.action, Action::Atomic(_))
    }
}

impl Line<'_, '_> {
    fn vectors_if_any(&mut self, first: u8, count: u32) -> fmt::Result {
        if count == 0 { Ok(()) } else { self.operand(vectors(first, count)) }
    }

    fn offset(&mut self, name: &str, offset: i32) -> fmt::Result {
        self.modifier(offset != 0, format_args!("{name}:{offset}"))
    }
}

impl Instruction {
    pub(super) fn print_smem(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let fields = self.smem_fields();
        match self.opcode.action {
            Action::Transfer(transfer) => {
                line.operand(scalars(fields.data, transfer.registers()))?
            }
            Action::Nothing => {
                line.operand(typed(Operand::Literal(fields.data.into()), Type::I32))?
            }
            _ => return Ok(()),
        }
        line.operand(scalars(
            fields.base,
            if self.opcode.has(Traits::DESCRIPTOR) { 4 } else { 2 },
        ))?;
        if fields.scalar_offset == Operand::NULL && fields.offset != 0 {
            line.operand(signed_hex(fields.offset))?;
        } else {
            line.operand(typed(fields.scalar_offset, Type::I32))?;
            line.modifier(
                fields.offset != 0,
                format_args!("offset:{}", signed_hex(fields.offset)),
            )?;
        }
        line.flags(self, &[(14, "glc"), (13, "dlc")])
    }

    pub(super) fn print_ds(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let (opcode, fields) = (self.opcode, self.ds_fields());
        let (mut result, mut data) = opcode.access_registers();
        if opcode.is_atomic() && !opcode.has(Traits::RETURNS) {
            result = 0;
        }
        if opcode.has(Traits::TWO_ADDRESSES) {
            (result, data[1]) = (2 * result, data[0]);
        }
        line.vectors_if_any(fields.result, result)?;
        line.vectors_if_any(fields.address, (!opcode.has(Traits::NO_ADDRESS)).into())?;
        fields
            .data
            .into_iter()
            .zip(data)
            .try_for_each(|(first, count)| line.vectors_if_any(first, count))?;
        if opcode.has(Traits::TWO_ADDRESSES) {
            line.offset("offset0", (fields.offset & 0xff).into())?;
            line.offset("offset1", (fields.offset >> 8).into())?;
        } else if matches!(opcode.action, Action::CrossLane(CrossLane::Swizzle)) {
            line.modifier(
                fields.offset != 0,
                format_args!("offset:{}", fmt::from_fn(|f| swizzle(f, fields.offset.into()))),
            )?;
        } else {
            line.offset("offset", fields.offset.into())?;
        }
        line.modifier(fields.gds, "gds")
    }

    pub(super) fn print_flat(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let (opcode, fields) = (self.opcode, self.flat_fields());
        let (result, data) = opcode.access_registers();
        let width = if self.format == Format::Scratch { 1 } else { 2 };
        line.vectors_if_any(
            fields.result,
            if opcode.is_atomic() && !fields.glc { 0 } else { result },
        )?;
        if !opcode.has(Traits::LANE_ADDRESS) {
            let address = fields.address.map_or(Operand::Absent, Operand::Vector);
            line.operand(typed(
                address,
                Type::Registers(if fields.base.is_some() { 1 } else { width }),
            ))?;
        }
        line.vectors_if_any(fields.data, data[0] + data[1])?;
        if self.format != Format::Flat {
            line.operand(typed(
                fields.base.map_or(Operand::Absent, Operand::Scalar),
                Type::Registers(width),
            ))?;
        }
        line.offset("offset", fields.offset)?;
        line.flags(self, &[(14, "glc"), (15, "slc"), (13, "dlc")])
    }

    pub(super) fn print_buffer(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        /// What a typed instruction has if the assembly names no format.
        const DEFAULT_FORMAT: u8 = 1;
        if matches!(self.opcode.action, Action::Control(_)) {
            return Ok(());
        }
        let (fields, (result, data)) = (self.buffer_fields(), self.opcode.access_registers());
        line.vectors_if_any(fields.data, result.max(data[0] + data[1]) + u32::from(fields.tfe))?;
        let address =
            fields.index.or(fields.vector_offset).map_or(Operand::Absent, Operand::Vector);
        line.operand(typed(
            address,
            if fields.index.and(fields.vector_offset).is_some() { Type::U64 } else { Type::I32 },
        ))?;
        line.operand(scalars(fields.descriptor, 4))?;
        line.operand(typed(fields.scalar_offset, Type::I32))?;
        match fields.format.map(|code| (code, format_name(code))) {
            None | Some((DEFAULT_FORMAT, _)) => Ok(()),
            Some((0, _)) => line.f.write_str(" format:[BUF_FMT_INVALID]"),
            Some((_, Some(name))) => write!(line.f, " format:[BUF_FMT_{name}]"),
            Some((code, None)) => write!(line.f, " format:{code}"),
        }?;
        line.flags(self, &[(55, "idxen"), (54, "offen")])?;
        line.offset("offset", fields.offset)?;
        line.flags(self, &[(14, "glc"), (12, "slc"), (13, "dlc"), (53, "tfe")])
    }
}

fn swizzle(f: &mut Formatter<'_>, pattern: u32) -> fmt::Result {
    let [and, or, xor] = [0, 5, 10].map(|at| extract(pattern, at, 5));
    let only_xor = and == 31 && or == 0 && xor != 0;
    match pattern {
        0x8100.. => pattern.fmt(f),
        0x8000.. => write!(
            f,
            "swizzle(QUAD_PERM,{})",
            joined((0..4).map(|lane| extract(pattern, 2 * lane, 2)), ",")
        ),
        _ if only_xor && xor.is_power_of_two() => write!(f, "swizzle(SWAP,{xor})"),
        _ if only_xor && (xor + 1).is_power_of_two() => write!(f, "swizzle(REVERSE,{})", xor + 1),
        _ if and < 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
            write!(f, "swizzle(BROADCAST,{},{or})", 32 - and)
        }
        _ => {
            // What each bit of the lane's number becomes: 0, preserved, inverted or 1.
            let effect = |bit: u32| {
                ['0', 'p', 'i', '1']
                    [(((or ^ xor) >> bit & 1) << 1 | ((and | or) ^ xor) >> bit & 1) as usize]
            };
            write!(f, "swizzle(BITMASK_PERM,\"{}\")", joined((0..5).rev().map(effect), ""))
        }
    }
}
