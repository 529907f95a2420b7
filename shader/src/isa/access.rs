//! The fields of memory instructions.

use super::{Format, Instruction, Operand};
use crate::math::extract_signed;

pub struct SmemFields {
    pub data: u8,
    pub base: u8,
    pub offset: i32,
    pub scalar_offset: Operand,
}

pub struct DsFields {
    /// One 16-bit offset, or two of 8 bits.
    pub offset: u16,
    pub gds: bool,
    pub address: u8,
    pub data: [u8; 2],
    pub result: u8,
}

pub struct FlatFields {
    pub offset: i32,
    /// For an atomic, whether it returns the old value.
    pub glc: bool,
    pub address: Option<u8>,
    pub base: Option<u8>,
    pub data: u8,
    pub result: u8,
}

pub struct BufferFields {
    pub offset: i32,
    /// For an atomic, whether it returns the old value.
    pub glc: bool,
    /// Whether a status word follows the data that is loaded.
    pub tfe: bool,
    pub index: Option<u8>,
    pub vector_offset: Option<u8>,
    pub scalar_offset: Operand,
    pub descriptor: u8,
    pub data: u8,
    /// The format that a typed instruction puts in place of the descriptor's.
    pub format: Option<u8>,
}

impl Instruction {
    fn register(&self, at: u32) -> u8 {
        self.field(at, 8) as u8
    }

    pub(crate) fn smem_fields(&self) -> SmemFields {
        SmemFields {
            data: self.field(6, 7) as u8,
            base: self.field(0, 6) as u8 * 2,
            offset: extract_signed(self.words[1] as i32, 0, 21),
            scalar_offset: Operand::Scalar(self.field(57, 7) as u8),
        }
    }

    pub(crate) fn ds_fields(&self) -> DsFields {
        DsFields {
            offset: self.immediate(),
            gds: self.flag(17),
            address: self.register(32),
            data: [self.register(40), self.register(48)],
            result: self.register(56),
        }
    }

    pub(crate) fn flat_fields(&self) -> FlatFields {
        let base = self.field(48, 7) as u8;
        let has_base = self.format != Format::Flat && Operand::Scalar(base) != Operand::NULL;
        FlatFields {
            offset: match self.format {
                Format::Flat => self.field(0, 12) as i32,
                _ => extract_signed(self.words[0] as i32, 0, 13),
            },
            glc: self.flag(14),
            address: (self.format != Format::Scratch || self.flag(55)).then(|| self.register(32)),
            base: has_base.then_some(base),
            data: self.register(40),
            result: self.register(56),
        }
    }

    pub(crate) fn buffer_fields(&self) -> BufferFields {
        let (address, has_index) = (self.register(32), self.flag(55));
        BufferFields {
            offset: self.field(0, 12) as i32,
            glc: self.flag(14),
            tfe: self.flag(53),
            index: has_index.then_some(address),
            vector_offset: self.flag(54).then(|| address.wrapping_add(has_index.into())),
            scalar_offset: Operand::decode(self.field(56, 8), 0),
            descriptor: self.field(48, 5) as u8 * 4,
            data: self.register(40),
            format: (self.format == Format::TypedBuffer).then(|| self.field(19, 7) as u8),
        }
    }
}
