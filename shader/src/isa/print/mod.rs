//! Prints instructions in the assembly syntax of LLVM.

mod access;
mod alu;
mod control;
mod graphics;

use core::fmt::{self, Display, Formatter};

use super::{Format, Instruction, Operand};
use crate::table::Type;

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        let line = &mut Line { f, separator: " " };
        match self.format {
            Format::Sopp => self.print_sopp(line),
            Format::Sopk => self.print_sopk(line),
            Format::Sop1 | Format::Sop2 | Format::Sopc => self.print_scalar(line),
            Format::Vop1
            | Format::Vop2
            | Format::Vopc
            | Format::Vop3
            | Format::Vop3p
            | Format::Vopd => self.print_vector(line),
            Format::Smem => self.print_smem(line),
            Format::Ds => self.print_ds(line),
            Format::Flat | Format::Scratch | Format::Global => self.print_flat(line),
            Format::Buffer | Format::TypedBuffer => self.print_buffer(line),
            Format::Image => self.print_image(line),
            Format::Export => self.print_export(line),
            Format::Interpolate => self.print_interpolate(line),
            Format::LdsDirect => self.print_lds_direct(line),
        }
    }
}

/// What follows a mnemonic: operands with commas between them, then modifiers with spaces.
struct Line<'a, 'f> {
    f: &'a mut Formatter<'f>,
    separator: &'static str,
}

impl Line<'_, '_> {
    fn operand(&mut self, operand: impl Display) -> fmt::Result {
        write!(self.f, "{}{operand}", core::mem::replace(&mut self.separator, ", "))
    }

    fn modifier(&mut self, present: bool, modifier: impl Display) -> fmt::Result {
        if present { write!(self.f, " {modifier}") } else { Ok(()) }
    }

    /// `name:[1,0,1]`, unless the bits are all `usual`.
    fn bits(
        &mut self,
        name: &str,
        bits: impl Iterator<Item = bool> + Clone,
        usual: bool,
    ) -> fmt::Result {
        let is_unusual = bits.clone().any(|bit| bit != usual);
        self.modifier(is_unusual, format_args!("{name}:[{}]", joined(bits.map(u8::from), ",")))
    }

    /// The names of those bits of an instruction that are set.
    fn flags(&mut self, instruction: &Instruction, flags: &[(u32, &str)]) -> fmt::Result {
        flags.iter().try_for_each(|&(at, name)| self.modifier(instruction.flag(at), name))
    }
}

fn joined(items: impl Iterator<Item: Display> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        items.clone().enumerate().try_for_each(|(index, item)| {
            write!(f, "{}{item}", if index == 0 { "" } else { separator })
        })
    })
}

/// The low `count` bits of a value.
fn low_bits(bits: u32, count: usize) -> impl Iterator<Item = bool> + Clone {
    (0..count).map(move |at| bits >> at & 1 != 0)
}

fn registers(file: &str, first: u32, count: u32) -> impl Display {
    fmt::from_fn(move |f| match count {
        0 | 1 => write!(f, "{file}{first}"),
        _ => write!(f, "{file}[{first}:{}]", first + count - 1),
    })
}

fn vectors(first: impl Into<u32>, count: u32) -> impl Display {
    registers("v", first.into(), count)
}

fn scalars(first: u8, count: u32) -> impl Display {
    typed(Operand::Scalar(first), Type::Registers(count as u8))
}

fn signed_hex(value: i32) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
    })
}

fn typed(operand: Operand, of: Type) -> impl Display {
    const APERTURES: [&str; 4] = ["shared_base", "shared_limit", "private_base", "private_limit"];
    const FLOATS: [&str; 9] =
        ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
    let count = of.registers();
    fmt::from_fn(move |f| match operand {
        Operand::VCC if count > 1 => f.write_str("vcc"),
        Operand::EXEC if count > 1 => f.write_str("exec"),
        Operand::VCC => f.write_str("vcc_lo"),
        Operand::Scalar(107) => f.write_str("vcc_hi"),
        Operand::EXEC => f.write_str("exec_lo"),
        Operand::Scalar(127) => f.write_str("exec_hi"),
        Operand::NULL => f.write_str("null"),
        Operand::M0 => f.write_str("m0"),
        Operand::Scalar(first @ 108..) => registers("ttmp", u32::from(first) - 108, count).fmt(f),
        Operand::Scalar(first) => registers("s", first.into(), count).fmt(f),
        Operand::Vector(first) => vectors(first, count).fmt(f),
        Operand::Integer(value) => value.fmt(f),
        Operand::Float(8) if count == 2 => f.write_str("0.15915494309189532"),
        Operand::Float(index) => f.write_str(FLOATS[usize::from(index)]),
        Operand::Literal(bits) if (-16..=64).contains(&(bits as i32)) && count == 1 => {
            (bits as i32).fmt(f)
        }
        Operand::Literal(bits) => write!(f, "{bits:#x}"),
        Operand::Aperture(index) => write!(f, "src_{}", APERTURES[usize::from(index)]),
        Operand::Scc => f.write_str("src_scc"),
        Operand::Absent | Operand::Reserved => f.write_str("off"),
    })
}
