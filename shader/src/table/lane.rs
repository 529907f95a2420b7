//! The types of operands, and how one lane's values pass to and from a row of the table.

use crate::math::{embed_half, embedded_half};

/// What an operand holds. That fixes its width, its constants and which modifiers apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    None,
    /// One bit of a lane mask, or `SCC`.
    Bit,
    I16,
    /// See [`Half`].
    F16,
    /// See [`Ordered`].
    OrderedF16,
    Bf16,
    I32,
    F32,
    F16Pair,
    Bf16Pair,
    U64,
    /// Unlike `U64`, it extends the sign of a literal.
    I64,
    F64,
    /// Several registers, which only instructions with their own code read.
    Registers(u8),
}

impl Type {
    pub const fn registers(self) -> u32 {
        match self {
            Self::None | Self::Bit => 0,
            Self::U64 | Self::I64 | Self::F64 => 2,
            Self::Registers(count) => count as u32,
            _ => 1,
        }
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Self::I16 | Self::F16 | Self::OrderedF16 | Self::Bf16)
    }

    /// Whether it is one number in a format that the float modes govern.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::OrderedF16 | Self::F32 | Self::F64)
    }
}

/// The operands of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub result: Type,
    pub sources: [Type; 3],
    /// It reads a lane mask, or `SCC`.
    pub carry_in: bool,
    /// It writes a lane mask, or `SCC`.
    pub carry_out: bool,
    /// Some inputs may be [unusual](Outputs::unusual).
    pub has_shortcut: bool,
}

impl Signature {
    pub const NONE: Self = Self::new(Type::None, &[], false);

    pub const fn new(result: Type, inputs: &[Type], carry_out: bool) -> Self {
        let mut signature = Self {
            result,
            sources: [Type::None; 3],
            carry_in: false,
            carry_out,
            has_shortcut: false,
        };
        let mut index = 0;
        while index < inputs.len() {
            match inputs[index] {
                Type::Bit => signature.carry_in = true,
                Type::None => {}
                source => signature.sources[index] = source,
            }
            index += 1;
        }
        signature
    }

    pub const fn source_count(&self) -> usize {
        match self.sources {
            [Type::None, ..] => 0,
            [_, Type::None, _] => 1,
            [.., Type::None] => 2,
            _ => 3,
        }
    }
}

/// What one lane reads.
#[derive(Clone, Copy, Default)]
pub struct Inputs {
    pub sources: [u64; 3],
    pub carry: bool,
    /// Bits of the instruction that choose among variants of it.
    pub variant: u32,
}

impl Inputs {
    #[inline(always)]
    fn next(&mut self) -> u64 {
        let [first, second, third] = self.sources;
        self.sources = [second, third, 0];
        first
    }
}

/// What one lane writes.
#[derive(Clone, Copy)]
pub struct Outputs {
    pub value: u64,
    pub carry: bool,
    /// The lane's inputs were too unusual for the shortcut, and the other fields are wrong.
    pub unusual: bool,
}

/// A type that a row of the table can take.
pub trait Input {
    const TYPE: Type;
    type Value;
    fn take(inputs: &mut Inputs) -> Self::Value;
}

/// A type that a row of the table can give.
pub trait Output {
    const TYPE: Type;
    const CARRIES: bool = false;
    type Value;
    fn give(value: Self::Value) -> Outputs;
}

/// Half precision. A lane computes in `f32`; whole rows are widened before and narrowed after.
pub struct Half;
/// Half precision for instructions that only compare and select. See [`embed_half`].
pub struct Ordered;
/// The bits of a bfloat16 value.
pub struct Bfloat;
/// The bits of two half-precision values.
pub struct HalfPair;
/// The bits of two bfloat16 values.
pub struct BfloatPair;
/// [`Inputs::variant`].
pub struct Variant;

macro_rules! lane_types {
    ($($name:ty: $type:ident as $value:ty, |$bits:ident| $take:expr, |$x:ident| $give:expr;)*) => {$(
        impl Input for $name {
            const TYPE: Type = Type::$type;
            type Value = $value;
            #[inline(always)]
            fn take(inputs: &mut Inputs) -> $value {
                let $bits = inputs.next();
                $take
            }
        }

        impl Output for $name {
            const TYPE: Type = Type::$type;
            type Value = $value;
            #[inline(always)]
            fn give($x: $value) -> Outputs {
                Outputs { value: u64::from($give), carry: false, unusual: false }
            }
        }
    )*};
}

lane_types! {
    u16: I16 as u16, |bits| bits as u16, |x| x;
    i16: I16 as i16, |bits| bits as i16, |x| x as u16;
    u32: I32 as u32, |bits| bits as u32, |x| x;
    i32: I32 as i32, |bits| bits as i32, |x| x as u32;
    u64: U64 as u64, |bits| bits, |x| x;
    i64: I64 as i64, |bits| bits as i64, |x| x as u64;
    f32: F32 as f32, |bits| f32::from_bits(bits as u32), |x| x.to_bits();
    f64: F64 as f64, |bits| f64::from_bits(bits), |x| x.to_bits();
    Half: F16 as f32, |bits| f32::from_bits(bits as u32), |x| x.to_bits();
    Ordered: OrderedF16 as f32, |bits| embed_half(bits as u32), |x| embedded_half(x);
    Bfloat: Bf16 as u16, |bits| bits as u16, |x| x;
    HalfPair: F16Pair as u32, |bits| bits as u32, |x| x;
    BfloatPair: Bf16Pair as u32, |bits| bits as u32, |x| x;
}

impl Input for bool {
    const TYPE: Type = Type::Bit;
    type Value = bool;
    #[inline(always)]
    fn take(inputs: &mut Inputs) -> bool {
        inputs.carry
    }
}

impl Input for Variant {
    const TYPE: Type = Type::None;
    type Value = u32;
    #[inline(always)]
    fn take(inputs: &mut Inputs) -> u32 {
        inputs.variant
    }
}

impl Output for bool {
    const TYPE: Type = Type::None;
    const CARRIES: bool = true;
    type Value = bool;
    #[inline(always)]
    fn give(carry: bool) -> Outputs {
        Outputs { value: 0, carry, unusual: false }
    }
}

impl<T: Output> Output for (T, bool) {
    const TYPE: Type = T::TYPE;
    const CARRIES: bool = true;
    type Value = (T::Value, bool);
    #[inline(always)]
    fn give((value, carry): Self::Value) -> Outputs {
        Outputs { carry, ..T::give(value) }
    }
}
