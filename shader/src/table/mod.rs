//! Every gfx11 instruction, described once. Decoding, printing and execution all read this.
//!
//! A row of arithmetic has a tier, the opcode number, the name, typed operands, and what one
//! lane computes:
//!
//! ```text
//! hot 259 v_add_f32(a: f32, b: f32) -> f32 = a + b, exact terms(a, 1.0, b);
//! ```
//!
//! The tier says how much host code the row earns (see [`tier`]). Vector instructions go by their
//! numbers in the 64-bit encoding, from which the shorter encodings' follow. An instruction that
//! means the same as another is an alias of it, and shares its host code; so would the renumbered
//! instructions of another GPU generation.

#![allow(non_camel_case_types, reason = "rows are named after their instructions")]

#[macro_use]
mod row;

pub mod atomic;
pub mod compare;
pub mod control;
pub mod convert;
pub mod float;
pub mod graphics;
pub mod integer;
mod lane;
pub mod memory;
pub mod modifier;
pub mod scalar;
mod span;
mod tier;

pub use control::{Condition, Control, CrossLane, Matrix};
pub use lane::*;
pub use memory::{Element, Part, Transfer};
pub use row::*;
pub use span::*;

use crate::isa::Format;

impl Format {
    /// The instructions that are numbered together with this format's.
    fn tables(self) -> &'static [&'static [Opcode]] {
        match self {
            Self::Sop1 => &[scalar::SOP1, control::SOP1],
            Self::Sop2 => &[scalar::SOP2],
            Self::Sopc => &[scalar::SOPC],
            Self::Sopk => &[scalar::SOPK, control::SOPK],
            Self::Sopp => &[control::SOPP],
            Self::Smem => &[memory::SMEM],
            Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 => &[
                integer::VECTOR,
                float::VECTOR,
                convert::VECTOR,
                control::VECTOR,
                compare::f16::ALL,
                compare::f32::ALL,
                compare::f64::ALL,
                compare::i16::ALL,
                compare::u16::ALL,
                compare::i32::ALL,
                compare::u32::ALL,
                compare::i64::ALL,
                compare::u64::ALL,
            ],
            Self::Vop3p => &[integer::PACKED, float::PACKED, control::MATRIX],
            Self::Vopd => &[float::DUAL],
            Self::Ds => &[memory::DS, memory::DS_ATOMICS],
            Self::Flat => memory::FLAT,
            Self::Scratch => memory::SCRATCH,
            Self::Global => memory::GLOBAL,
            Self::Buffer => memory::BUFFER,
            Self::TypedBuffer => &[memory::TYPED_BUFFER],
            Self::Image => &[graphics::IMAGE],
            Self::Export => &[graphics::EXPORT],
            Self::Interpolate => &[graphics::INTERPOLATE],
            Self::LdsDirect => &[graphics::LDS_DIRECT],
        }
    }

    pub fn find(self, number: u32) -> Option<&'static Opcode> {
        self.tables().iter().copied().flatten().find(|opcode| u32::from(opcode.number) == number)
    }
}
