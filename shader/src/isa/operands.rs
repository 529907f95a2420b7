//! The operands of arithmetic and control instructions, in one form for all their encodings.

use core::f64::consts::FRAC_1_PI;

use super::{Format, Instruction};
use crate::math::extract;
use crate::table::{Opcode, Traits, Type};

/// The floats that have an operand code of their own. The last is 1/2π, rounded down.
pub const INLINE_FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, (FRAC_1_PI / 2.0).next_down()];

/// Where a value comes from or goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Absent,
    /// A scalar register, or one of the special ones that are numbered after them.
    Scalar(u8),
    Vector(u8),
    Integer(i32),
    /// An index into [`INLINE_FLOATS`].
    Float(u8),
    Literal(u32),
    /// The base or limit of the LDS or scratch aperture, in that order.
    Aperture(u8),
    Scc,
    Reserved,
}

impl Operand {
    pub const VCC: Self = Self::Scalar(106);
    pub const NULL: Self = Self::Scalar(124);
    pub const M0: Self = Self::Scalar(125);
    pub const EXEC: Self = Self::Scalar(126);

    pub(super) fn decode(code: u32, literal: u32) -> Self {
        match code {
            0..=127 => Self::Scalar(code as u8),
            128..=192 => Self::Integer(code as i32 - 128),
            193..=208 => Self::Integer(192 - code as i32),
            235..=238 => Self::Aperture(code as u8 - 235),
            240..=248 => Self::Float(code as u8 - 240),
            253 => Self::Scc,
            255 => Self::Literal(literal),
            256.. => Self::Vector(code as u8),
            _ => Self::Reserved,
        }
    }
}

/// A permutation of lanes that is applied to the first source.
#[derive(Clone, Copy, Debug)]
pub enum Dpp {
    /// A pattern within each 16 lanes. The masks say which groups of 16 and of 4 are written.
    Sixteen { control: u32, row_mask: u32, bank_mask: u32, zero_fill: bool, fetch_inactive: bool },
    /// Three bits for each of 8 lanes.
    Eight { selectors: u32, fetch_inactive: bool },
}

/// An instruction's operands and modifiers. Those that it only implies are filled in too.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    pub opcode: &'static Opcode,
    pub result: Operand,
    pub sources: [Operand; 3],
    pub carry_in: Operand,
    pub carry_out: Operand,
    /// A bit for each source, as are the next three. In packed math it negates the low half.
    pub neg: u32,
    /// In packed math it negates the high half.
    pub abs: u32,
    /// Selects the high 16 bits. Bit 3 is the result's.
    pub op_sel: u32,
    pub op_sel_hi: u32,
    pub clamp: bool,
    pub omod: u32,
    pub dpp: Option<Dpp>,
}

impl Operands {
    fn new(opcode: &'static Opcode, result: Operand, sources: [Operand; 3]) -> Self {
        Self {
            opcode,
            result,
            sources,
            carry_in: Operand::VCC,
            carry_out: Operand::VCC,
            neg: 0,
            abs: 0,
            op_sel: 0,
            op_sel_hi: 0b111,
            clamp: false,
            omod: 0,
            dpp: None,
        }
    }

    /// Adds the operands that the opcode implies, and drops the fields that it does not use.
    fn completed(mut self, literal: u32) -> Self {
        let (opcode, signature) = (self.opcode, self.opcode.signature);
        let last = signature.source_count().saturating_sub(1);
        let [first, second, _] = self.sources;
        if opcode.has(Traits::LITERAL_FACTOR) {
            self.sources = [first, Operand::Literal(literal), second];
        } else if opcode.has(Traits::LITERAL_ADDEND) {
            self.sources[last] = Operand::Literal(literal);
        } else if opcode.has(Traits::ACCUMULATES) {
            self.sources[last] = self.result;
            self.op_sel = self.op_sel & !0b100 | self.op_sel >> 3 << 2;
        } else if opcode.has(Traits::LANE_ID) {
            self.sources[last] = Operand::Absent;
        } else if opcode.has(Traits::EXEC_FIRST) {
            self.sources = [Operand::EXEC, first, Operand::Absent];
        } else if opcode.has(Traits::SAVES_EXEC | Traits::COPIES_EXEC) {
            self.sources[1] = Operand::EXEC;
        }
        self.sources[signature.source_count()..].fill(Operand::Absent);
        if opcode.has(Traits::WRITES_EXEC) {
            self.carry_out = Operand::EXEC;
        }
        self.result = match self.result {
            _ if signature.result == Type::None => Operand::Absent,
            Operand::Vector(code) if opcode.has(Traits::SCALAR_RESULT) => Operand::Scalar(code),
            result => result,
        };
        self
    }

    /// In 32-bit encodings, the top bit of a 16-bit operand's register number selects a half.
    fn with_halves(mut self) -> Self {
        let signature = self.opcode.signature;
        let types = signature.sources.into_iter().chain([signature.result]);
        for (bit, (operand, of)) in
            self.sources.iter_mut().chain([&mut self.result]).zip(types).enumerate()
        {
            if let Operand::Vector(code @ 128..) = *operand
                && of.is_16_bit()
                && !self.opcode.has(Traits::PACKED)
            {
                *operand = Operand::Vector(code - 128);
                self.op_sel |= 1 << bit;
            }
        }
        self
    }

    /// Reads the extra word if `code`, the first source's, announces a lane permutation.
    fn with_dpp(mut self, code: u32, word: u32, has_modifiers: bool) -> Self {
        let bit = |at| extract(word, at, 1);
        self.dpp = match code {
            233 | 234 => Some(Dpp::Eight { selectors: word >> 8, fetch_inactive: code == 234 }),
            250 => Some(Dpp::Sixteen {
                control: extract(word, 8, 9),
                row_mask: word >> 28,
                bank_mask: extract(word, 24, 4),
                zero_fill: bit(19) != 0,
                fetch_inactive: bit(18) != 0,
            }),
            _ => return self,
        };
        self.sources[0] = Operand::Vector(word as u8);
        if code == 250 && !has_modifiers {
            (self.neg, self.abs) = (bit(20) | bit(22) << 1, bit(21) | bit(23) << 1);
        }
        self
    }

    pub(super) fn need_another_word(&self) -> bool {
        self.dpp.is_some()
            || self.sources.iter().any(|source| matches!(source, Operand::Literal(_)))
    }

    pub(super) fn are_valid(&self) -> bool {
        let known_pattern = match self.dpp {
            Some(Dpp::Sixteen { control, .. }) => {
                matches!(control, 0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 | 0x150..=0x16f)
            }
            _ => true,
        };
        let exists =
            |operand: &Operand| !matches!(operand, Operand::Reserved | Operand::Scalar(128..));
        known_pattern
            && self
                .sources
                .iter()
                .chain([&self.result, &self.carry_in, &self.carry_out])
                .all(exists)
    }
}

impl Instruction {
    /// The operands, of which memory and graphics instructions have none in this form.
    pub(crate) fn operands(&self) -> Operands {
        use Operand::Absent;
        let is_long = matches!(self.format, Format::Vop3 | Format::Vop3p | Format::Vopd);
        let extra = self.words[1 + usize::from(is_long)];
        let source = |at, width| Operand::decode(self.field(at, width), extra);
        let vector = |at| Operand::Vector(self.field(at, 8) as u8);
        let new = |result, sources| Operands::new(self.opcode, result, sources);
        let operands = match self.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc => {
                new(source(16, 7), [source(0, 8), source(8, 8), Absent])
            }
            Format::Sopk => {
                let (register, bits) = (source(16, 7), self.immediate());
                let is_unsigned = self.opcode.has(Traits::UNSIGNED);
                let constant =
                    Operand::Integer(if is_unsigned { bits.into() } else { (bits as i16).into() });
                let has_result = self.opcode.signature.result != Type::None;
                new(register, [if has_result { constant } else { register }, constant, Absent])
            }
            Format::Vop1 | Format::Vop2 | Format::Vopc => {
                let operands = new(vector(17), [source(0, 9), vector(9), Absent]);
                return operands
                    .with_dpp(self.field(0, 9), extra, false)
                    .completed(extra)
                    .with_halves();
            }
            Format::Vop3 | Format::Vop3p => {
                let operands = new(vector(0), [source(32, 9), source(41, 9), source(50, 9)]);
                self.with_modifiers(operands).with_dpp(self.field(32, 9), extra, true)
            }
            Format::Vopd => new(vector(56), [source(0, 9), vector(9), Absent]),
            _ => return new(Absent, [Absent; 3]),
        };
        operands.completed(extra)
    }

    fn with_modifiers(&self, operands: Operands) -> Operands {
        let signature = self.opcode.signature;
        let mut operands = Operands {
            abs: self.field(8, 3),
            op_sel: self.field(11, 4),
            clamp: self.flag(15),
            neg: self.field(61, 3),
            ..operands
        };
        if self.format == Format::Vop3p {
            let op_sel_hi = self.field(59, 2) | self.field(14, 1) << 2;
            return Operands { op_sel: self.field(11, 3), op_sel_hi, ..operands };
        }
        operands.omod = self.field(59, 2);
        if signature.carry_in && signature.source_count() == 2 {
            operands.carry_in = operands.sources[2];
        }
        if signature.carry_out && signature.result == Type::None {
            operands.carry_out = Operand::Scalar(self.field(0, 8) as u8);
        } else if signature.carry_out {
            (operands.carry_out, operands.abs, operands.op_sel) =
                (Operand::Scalar(self.field(8, 7) as u8), 0, 0);
        }
        operands
    }

    /// The second half of a dual-issue instruction.
    pub(crate) fn second_operands(&self) -> Option<Operands> {
        let opcode =
            (self.format == Format::Vopd).then(|| Format::Vopd.find(self.field(17, 5)))??;
        let result = Operand::Vector((self.field(49, 7) << 1 | self.field(56, 1) ^ 1) as u8);
        let first = Operand::decode(self.field(32, 9), self.words[2]);
        let sources = [first, Operand::Vector(self.field(41, 8) as u8), Operand::Absent];
        Some(Operands::new(opcode, result, sources).completed(self.words[2]))
    }
}
