//! gfx11's encodings: which instruction some bytes are, and what its fields say.

mod access;
mod operands;
mod print;

use core::fmt;

pub use access::DsFields;
pub use operands::{Dpp, INLINE_FLOATS, Operand, Operands};

use crate::WaveSize;
use crate::table::{Opcode, Traits};

/// Why some bytes are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    /// No instruction has this encoding. The value is its first word.
    #[error("{0:#010x} is not a gfx11 instruction")]
    Unknown(u32),
}

/// A layout of an instruction's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    Ds,
    Flat,
    Scratch,
    Global,
    Buffer,
    TypedBuffer,
    Image,
    Export,
    Interpolate,
    LdsDirect,
}

/// How to recognise a format by its first word, and where its opcode number is.
struct Layout {
    mask: u32,
    pattern: u32,
    format: Format,
    words: u8,
    /// The lowest bit, the width, and what to add.
    number: (u32, u32, u32),
}

macro_rules! layouts {
    ($($mask:literal $pattern:literal $format:ident $words:literal $number:expr;)*) => {
        &[$(Layout {
            mask: $mask,
            pattern: $pattern,
            format: Format::$format,
            words: $words,
            number: $number,
        },)*]
    };
}

/// The first that matches counts.
const LAYOUTS: &[Layout] = layouts! {
    0xfe00_0000 0x7e00_0000 Vop1 1 (9, 8, 384);
    0xfe00_0000 0x7c00_0000 Vopc 1 (17, 8, 0);
    0x8000_0000 0x0000_0000 Vop2 1 (25, 6, 256);
    0xff80_0000 0xbe80_0000 Sop1 1 (8, 8, 0);
    0xff80_0000 0xbf00_0000 Sopc 1 (16, 7, 0);
    0xff80_0000 0xbf80_0000 Sopp 1 (16, 7, 0);
    0xf000_0000 0xb000_0000 Sopk 1 (23, 5, 0);
    0xc000_0000 0x8000_0000 Sop2 1 (23, 7, 0);
    0xfc00_0000 0xd400_0000 Vop3 2 (16, 10, 0);
    0xfc00_0000 0xc800_0000 Vopd 2 (22, 4, 0);
    0xff00_0000 0xcc00_0000 Vop3p 2 (16, 7, 0);
    0xfc00_0000 0xf400_0000 Smem 2 (18, 8, 0);
    0xfc00_0000 0xd800_0000 Ds 2 (18, 8, 0);
    0xfc03_0000 0xdc00_0000 Flat 2 (18, 7, 0);
    0xfc03_0000 0xdc01_0000 Scratch 2 (18, 7, 0);
    0xfc03_0000 0xdc02_0000 Global 2 (18, 7, 0);
    0xfc00_0000 0xe000_0000 Buffer 2 (18, 8, 0);
    0xfc00_0000 0xe800_0000 TypedBuffer 2 (15, 4, 0);
    0xfc00_0001 0xf000_0000 Image 2 (18, 8, 0);
    0xfc00_0001 0xf000_0001 Image 3 (18, 8, 0);
    0xfc00_0000 0xf800_0000 Export 2 (0, 0, 0);
    0xff00_0000 0xcd00_0000 Interpolate 2 (16, 7, 0);
    0xff00_0000 0xce00_0000 LdsDirect 1 (20, 2, 0);
};

/// The first number of the vector instructions that only the 64-bit encoding can express.
const FIRST_LONG_ONLY: u16 = 512;

/// One decoded instruction. It prints as LLVM's disassembler prints it.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) opcode: &'static Opcode,
    pub(crate) format: Format,
    pub(crate) wave_size: WaveSize,
    words: [u32; 3],
    word_count: u8,
}

impl Instruction {
    /// The size of the longest instruction in bytes.
    pub const MAX_SIZE: usize = 12;

    /// Decodes the instruction at the start of `code`. The wave size is that of its lane masks.
    pub fn decode(code: &[u8], wave_size: WaveSize) -> Result<Self, DecodeError> {
        let (available, _) = code.as_chunks();
        let words =
            core::array::from_fn(|at| available.get(at).copied().map_or(0, u32::from_le_bytes));
        let mut instruction =
            Self::identify(words, wave_size).ok_or(DecodeError::Unknown(words[0]));
        if let Ok(instruction) = &mut instruction {
            instruction
                .words
                .iter_mut()
                .skip(instruction.word_count.into())
                .for_each(|word| *word = 0);
        }
        match instruction.map_or(4, |instruction| instruction.size()) {
            size if size > code.len() => Err(DecodeError::Truncated),
            _ => instruction,
        }
    }

    fn identify(words: [u32; 3], wave_size: WaveSize) -> Option<Self> {
        let layout = LAYOUTS.iter().find(|layout| words[0] & layout.mask == layout.pattern)?;
        let (at, width, first) = layout.number;
        let opcode = layout.format.find(first + crate::math::extract(words[0], at, width))?;
        let format = layout.format;
        let mut instruction = Self { opcode, format, wave_size, words, word_count: layout.words };
        let exists = match format {
            Format::Vop1 => opcode.number < FIRST_LONG_ONLY,
            Format::Vop3 => !opcode.has(Traits::SHORT_ONLY),
            Format::Vopd => instruction.second_operands().is_some(),
            _ => true,
        };
        let halves = [Some(instruction.operands()), instruction.second_operands()];
        let halves = || halves.iter().flatten();
        instruction.word_count += u8::from(halves().any(Operands::need_another_word));
        (exists && halves().all(Operands::are_valid)).then_some(instruction)
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        4 * usize::from(self.word_count)
    }

    /// Its mnemonic, without the suffix that names an encoding.
    pub fn name(&self) -> &'static str {
        self.opcode.name
    }

    /// `width` bits from bit `at`, counted over all the words.
    fn field(&self, at: u32, width: u32) -> u32 {
        let word = self.words.get(at as usize / 32).copied().unwrap_or(0);
        crate::math::extract(word, at, width)
    }

    fn flag(&self, at: u32) -> bool {
        self.field(at, 1) != 0
    }

    /// The 16-bit immediate of the `Sopp` and `Sopk` formats.
    pub(crate) fn immediate(&self) -> u16 {
        self.words[0] as u16
    }
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        (self.words, self.wave_size) == (other.words, other.wave_size)
    }
}

impl Eq for Instruction {}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}
