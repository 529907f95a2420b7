//! Vector instructions.

use core::fmt::{self, Display};

use super::{Line, joined, low_bits, typed};
use crate::isa::{Dpp, FIRST_LONG_ONLY, Format, Instruction, Operand, Operands};
use crate::math::extract;
use crate::table::{Action, CrossLane, Traits, Type};

impl Instruction {
    pub(super) fn print_vector(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let (opcode, operands) = (self.opcode, self.operands());
        let is_long = matches!(self.format, Format::Vop3 | Format::Vop3p);
        let has_both_forms = opcode.number < FIRST_LONG_ONLY
            && !opcode.has(Traits::SHORT_ONLY)
            && !matches!(self.format, Format::Vop3p | Format::Vopd)
            && !matches!(opcode.action, Action::Nothing);
        line.f.write_str(match (is_long, operands.dpp) {
            (true, Some(_)) => "_e64_dpp",
            (false, Some(_)) if self.format == Format::Vopc => "",
            (false, Some(_)) => "_dpp",
            (true, None) if has_both_forms => "_e64",
            (false, None) if has_both_forms => "_e32",
            _ => "",
        })?;
        self.print_operands(line, &operands)?;
        if let Some(second) = self.second_operands() {
            write!(line.f, " :: {}", second.opcode.name)?;
            line.separator = " ";
            return self.print_operands(line, &second);
        }

        let count = opcode.signature.source_count();
        // An accumulator takes the result's half, whatever its own bit says.
        let written_op_sel =
            if opcode.has(Traits::ACCUMULATES) { self.field(11, 3) } else { operands.op_sel };
        match self.format {
            Format::Vop3p => {
                line.bits("op_sel", low_bits(operands.op_sel, count), false)?;
                line.bits(
                    "op_sel_hi",
                    low_bits(operands.op_sel_hi, count),
                    !opcode.has(Traits::MIXED),
                )?;
                if !opcode.has(Traits::MIXED) {
                    line.bits("neg_lo", low_bits(operands.neg, count), false)?;
                    line.bits("neg_hi", low_bits(operands.abs, count), false)?;
                }
            }
            Format::Vop3
                if matches!(
                    opcode.action,
                    Action::CrossLane(CrossLane::Permute16 | CrossLane::PermuteAcross16)
                ) =>
            {
                line.bits("op_sel", low_bits(operands.op_sel, 2), false)?;
            }
            Format::Vop3 => line.bits(
                "op_sel",
                low_bits(written_op_sel, count).chain([operands.op_sel & 8 != 0]),
                false,
            )?,
            _ => {}
        }
        line.modifier(operands.clamp, "clamp")?;
        line.modifier(
            operands.omod != 0,
            ["", "mul:2", "mul:4", "div:2"][operands.omod as usize & 3],
        )?;
        operands.dpp.map_or(Ok(()), |dpp| dpp.print(line))
    }

    fn print_operands(&self, line: &mut Line<'_, '_>, operands: &Operands) -> fmt::Result {
        let (opcode, signature) = (operands.opcode, operands.opcode.signature);
        let mask = Type::Registers(self.wave_size.rows() as u8);
        let accumulator = match opcode.action {
            Action::Matrix(_) => Some(Type::Registers(8 / self.wave_size.rows() as u8)),
            _ => None,
        };
        if signature.result != Type::None {
            line.operand(self.with_half(
                operands,
                3,
                operands.result,
                accumulator.unwrap_or(signature.result),
            ))?;
        }
        if signature.carry_out && !opcode.has(Traits::WRITES_EXEC) {
            line.operand(typed(operands.carry_out, mask))?;
        }
        let count = signature.source_count()
            - usize::from(opcode.has(Traits::ACCUMULATES | Traits::LANE_ID));
        for (index, (&source, of)) in
            operands.sources.iter().zip(signature.sources).enumerate().take(count)
        {
            let value = self.with_half(
                operands,
                index,
                source,
                accumulator.filter(|_| index == 2).unwrap_or(of),
            );
            if let Operand::Literal(bits) = source
                && opcode
                    .has([Traits::empty(), Traits::LITERAL_FACTOR, Traits::LITERAL_ADDEND][index])
            {
                line.operand(format_args!("{bits:#x}"))?;
                continue;
            }
            let has_signs = self.format != Format::Vop3p || opcode.has(Traits::MIXED);
            // LLVM takes the operands of a selection, and a half's exponent in the long form, for floats.
            let is_integer = matches!(of, Type::I16 | Type::I32 | Type::U64 | Type::I64)
                && !signature.carry_in
                && (signature.sources[0] != Type::F16 || self.format != Format::Vop3);
            let is_constant =
                matches!(source, Operand::Integer(_) | Operand::Float(_) | Operand::Literal(_));
            match [operands.neg, operands.abs].map(|bits| has_signs && bits >> index & 1 != 0) {
                [false, false] => line.operand(value),
                [true, _] if is_integer => line.operand(format_args!("sext({value})")),
                [true, false] if is_constant => line.operand(format_args!("neg({value})")),
                [true, false] => line.operand(format_args!("-{value}")),
                [false, true] => line.operand(format_args!("|{value}|")),
                [true, true] => line.operand(format_args!("-|{value}|")),
            }?;
        }
        if signature.carry_in && count == 2 && self.format != Format::Vopd {
            line.operand(typed(operands.carry_in, mask))?;
        }
        Ok(())
    }

    /// A 32-bit encoding that uses a high half names the half of each 16-bit register.
    fn with_half(
        &self,
        operands: &Operands,
        bit: usize,
        operand: Operand,
        of: Type,
    ) -> impl Display {
        let is_short = matches!(self.format, Format::Vop1 | Format::Vop2 | Format::Vopc);
        let names_halves = is_short && (operands.op_sel != 0 || self.name() == "v_mov_b16");
        let half = match operand {
            Operand::Vector(_) if names_halves && of.is_16_bit() => {
                [".l", ".h"][operands.op_sel as usize >> bit & 1]
            }
            _ => "",
        };
        fmt::from_fn(move |f| write!(f, "{}{half}", typed(operand, of)))
    }
}

impl Dpp {
    fn print(self, line: &mut Line<'_, '_>) -> fmt::Result {
        let list = |bits, width, count| {
            joined((0..count).map(move |index| extract(bits, index * width, width)), ",")
        };
        match self {
            Self::Eight { selectors, fetch_inactive } => {
                write!(line.f, " dpp8:[{}]", list(selectors, 3, 8))?;
                line.modifier(fetch_inactive, "fi:1")
            }
            Self::Sixteen { control, row_mask, bank_mask, zero_fill, fetch_inactive } => {
                const ROW_PATTERNS: [&str; 8] = ["shl", "shr", "ror", "", "", "share", "xmask", ""];
                match control {
                    0..=0xff => write!(line.f, " quad_perm:[{}]", list(control, 2, 4)),
                    0x140 => line.f.write_str(" row_mirror"),
                    0x141 => line.f.write_str(" row_half_mirror"),
                    _ => write!(
                        line.f,
                        " row_{}:{}",
                        ROW_PATTERNS[control as usize >> 4 & 7],
                        control & 15
                    ),
                }?;
                write!(line.f, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
                line.modifier(zero_fill, "bound_ctrl:1")?;
                line.modifier(fetch_inactive, "fi:1")
            }
        }
    }
}
