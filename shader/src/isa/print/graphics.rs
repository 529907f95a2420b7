//! Image, export and interpolation instructions.

use core::fmt::{self, Display};

use super::{Line, joined, low_bits, scalars, typed, vectors};
use crate::isa::{Instruction, Operand};
use crate::table::Type;

/// Each kind of image, with its numbers of coordinates and of gradients in one direction.
const DIMENSIONS: [(&str, u32, u32); 8] = [
    ("1D", 1, 1),
    ("2D", 2, 2),
    ("3D", 3, 3),
    ("CUBE", 3, 2),
    ("1D_ARRAY", 2, 1),
    ("2D_ARRAY", 3, 2),
    ("2D_MSAA", 3, 2),
    ("2D_MSAA_ARRAY", 4, 2),
];

impl Instruction {
    /// Whether a word of the mnemonic is one of `words`. They tell an image instruction's operands.
    fn mentions(&self, words: &[&str]) -> bool {
        self.name().split('_').any(|word| words.contains(&word))
    }

    /// The addresses: consecutive registers, or a list of groups if there is a third word.
    fn image_addresses(&self, groups: [u32; 5]) -> impl Display {
        let firsts = [32, 64, 72, 80, 88].map(|at| self.field(at, 8));
        let is_list = self.flag(0);
        fmt::from_fn(move |f| {
            let list = firsts
                .into_iter()
                .zip(groups)
                .filter(|&(_, count)| count > 0)
                .map(|(first, count)| vectors(first, count));
            if is_list {
                write!(f, "[{}]", joined(list, ", "))
            } else {
                vectors(firsts[0], groups.iter().sum()).fmt(f)
            }
        })
    }

    pub(super) fn print_image(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let (is_narrow, resource) = (self.flag(16), self.field(48, 5) as u8 * 4);
        if self.mentions(&["ray"]) {
            let node = 1 + u32::from(self.mentions(&["bvh64"]));
            line.operand(vectors(self.field(40, 8), 4))?;
            line.operand(self.image_addresses([node, 1, 3, 3, if is_narrow { 0 } else { 3 }]))?;
            line.operand(scalars(resource, 4))?;
            return line.modifier(is_narrow, "a16");
        }

        let (kind, coordinates, gradients) = DIMENSIONS[self.field(2, 3) as usize];
        let packed =
            |count: u32, is_packed: bool| if is_packed { count.div_ceil(2) } else { count };
        let has = |words| u32::from(self.mentions(words));
        let coordinates =
            coordinates * (1 - has(&["resinfo"])) + has(&["mip", "l", "cl", "resinfo"]);
        let gradients = 2 * has(&["d"]) * packed(gradients, self.mentions(&["g16"]));
        let words =
            has(&["o"]) + has(&["b"]) + has(&["c"]) + gradients + packed(coordinates, is_narrow);
        let groups = [0, 1, 2, 3, 4]
            .map(|index| words.saturating_sub(index).min(if index < 4 { 1 } else { words }));

        let channels = if self.mentions(&["gather4", "gather4h", "msaa"]) {
            4
        } else {
            self.field(8, 4).count_ones().max(1)
        };
        line.operand(vectors(
            self.field(40, 8),
            packed(channels, self.flag(17)) + self.field(53, 1),
        ))?;
        line.operand(self.image_addresses(groups))?;
        line.operand(scalars(resource, 8))?;
        if self.mentions(&["sample", "gather4", "gather4h", "lod"]) {
            line.operand(scalars(self.field(58, 5) as u8 * 4, 4))?;
        }
        line.modifier(self.field(8, 4) != 0, format_args!("dmask:{:#x}", self.field(8, 4)))?;
        write!(line.f, " dim:SQ_RSRC_IMG_{kind}")?;
        line.flags(
            self,
            &[(7, "unorm"), (14, "glc"), (12, "slc"), (13, "dlc"), (15, "r128"), (16, "a16")],
        )?;
        line.flags(self, &[(53, "tfe"), (54, "lwe"), (17, "d16")])
    }

    pub(super) fn print_export(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        match self.field(4, 6) {
            target @ 0..=7 => write!(line.f, " mrt{target}"),
            8 => line.f.write_str(" mrtz"),
            target @ 12..=16 => write!(line.f, " pos{}", target - 12),
            20 => line.f.write_str(" prim"),
            target @ 21..=22 => write!(line.f, " dual_src_blend{}", target - 21),
            target => write!(line.f, " invalid_target_{target}"),
        }?;
        for channel in 0..4 {
            let source = Operand::Vector(self.field(32 + 8 * channel, 8) as u8);
            line.operand(typed(
                if self.flag(channel) { source } else { Operand::Absent },
                Type::I32,
            ))?;
        }
        line.flags(self, &[(11, "done"), (13, "row_en")])
    }

    pub(super) fn print_interpolate(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        line.operand(vectors(self.field(0, 8), 1))?;
        for index in 0..3 {
            let sign = if self.flag(61 + index) { "-" } else { "" };
            line.operand(format_args!("{sign}{}", vectors(self.field(32 + 9 * index, 8), 1)))?;
        }
        line.modifier(self.flag(15), "clamp")?;
        line.bits("op_sel", low_bits(self.field(11, 4), 4), false)?;
        write!(line.f, " wait_exp:{}", self.field(8, 3))
    }

    pub(super) fn print_lds_direct(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        line.operand(vectors(self.field(0, 8), 1))?;
        if self.mentions(&["param"]) {
            line.operand(format_args!(
                "attr{}.{}",
                self.field(10, 6),
                ['x', 'y', 'z', 'w'][self.field(8, 2) as usize]
            ))?;
        }
        write!(line.f, " wait_vdst:{}", self.field(16, 4))
    }
}
