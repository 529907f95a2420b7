//! AMDGPU relocations ("Relocation Records" in LLVM's AMDGPU usage guide).

use super::refusal;
use crate::Result;

/// What a relocation computes and how it stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Relocation {
    pub formula: Formula,
    field: Field,
}

/// In the guide's letters: S is the symbol, A the addend, P the place, B the load offset and G the
/// symbol's slot in the global offset table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Formula {
    /// S + A
    Absolute,
    /// S + A - P
    FromPlace,
    /// G + A - P
    SlotFromPlace,
    /// B + A
    LoadOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Whole64,
    Whole32,
    Low32,
    High32,
    /// The operand of a branch: words from the next instruction.
    Branch16,
}

pub(super) const NONE: u32 = 0;
pub(super) const ABS64: u32 = 3;

impl Relocation {
    pub const RELATIVE64: Self = Self { formula: Formula::LoadOffset, field: Field::Whole64 };

    /// The relocation of type `number`, which is not [`NONE`].
    pub fn new(number: u32) -> Result<Self> {
        use {Field::*, Formula::*};
        let (formula, field) = match number {
            1 => (Absolute, Low32),
            2 => (Absolute, High32),
            ABS64 => (Absolute, Whole64),
            4 => (FromPlace, Whole32),
            5 => (FromPlace, Whole64),
            6 => (Absolute, Whole32),
            7 => (SlotFromPlace, Whole32),
            8 => (SlotFromPlace, Low32),
            9 => (SlotFromPlace, High32),
            10 => (FromPlace, Low32),
            11 => (FromPlace, High32),
            13 => (LoadOffset, Whole64),
            14 => (FromPlace, Branch16),
            _ => return Err(refusal!(Unsupported, "relocation type {number} is unknown")),
        };
        Ok(Self { formula, field })
    }

    /// The bytes that it writes.
    pub fn size(self) -> usize {
        match self.field {
            Field::Whole64 => 8,
            Field::Whole32 | Field::Low32 | Field::High32 => 4,
            Field::Branch16 => 2,
        }
    }

    /// The little-endian value to store at `place`, of which [`size`](Self::size) bytes count.
    /// `base` is the formula's S, G or B, and `symbol` is for messages.
    pub fn encode(self, base: u64, addend: i64, place: u64, symbol: &str) -> Result<[u8; 8]> {
        let relative = matches!(self.formula, Formula::FromPlace | Formula::SlotFromPlace);
        let value = base.wrapping_add_signed(addend).wrapping_sub(if relative { place } else { 0 });
        let field = match self.field {
            Field::Whole64 | Field::Low32 => Some(value),
            Field::High32 => Some(value >> 32),
            Field::Whole32 if relative => i32::try_from(value as i64).ok().map(|_| value),
            Field::Whole32 => u32::try_from(value).ok().map(u64::from),
            Field::Branch16 => {
                i16::try_from((value as i64).wrapping_sub(4) / 4).ok().map(|words| words as u64)
            }
        };
        let bits = 8 * self.size();
        field.map(u64::to_le_bytes).ok_or_else(|| {
            refusal!(Unsupported, "a {bits}-bit reference to `{symbol}` cannot reach it")
        })
    }
}
