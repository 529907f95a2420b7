//! The shape of a row of the table, and the macros that write rows.

use super::{Control, CrossLane, Inputs, Matrix, Outputs, Signature, Span, Transfer};
use crate::Simd;
use crate::exec::{Alu, AtomicHandler, Op};
use crate::simd::Handler;

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    pub number: u16,
    pub name: &'static str,
    pub signature: Signature,
    pub traits: Traits,
    pub action: Action,
}

impl Opcode {
    /// An instruction whose encoding alone says what its operands are.
    pub const fn new(number: u16, name: &'static str, action: Action) -> Self {
        Self { number, name, signature: Signature::NONE, traits: Traits::empty(), action }
    }

    pub const fn with(self, traits: Traits) -> Self {
        Self { traits, ..self }
    }

    pub const fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }
}

bitflags::bitflags! {
    /// What is unusual about an instruction's operands.
    #[derive(Clone, Copy, Debug)]
    pub struct Traits: u32 {
        /// The destination is also the last source.
        const ACCUMULATES = 1 << 0;
        /// The last source is the lane's number.
        const LANE_ID = 1 << 1;
        /// The second source is always a literal.
        const LITERAL_FACTOR = 1 << 2;
        /// The third source is always a literal.
        const LITERAL_ADDEND = 1 << 3;
        /// It has no 64-bit encoding.
        const SHORT_ONLY = 1 << 4;
        /// The result goes to `EXEC`.
        const WRITES_EXEC = 1 << 5;
        /// The result goes to a scalar register.
        const SCALAR_RESULT = 1 << 6;
        /// It works on both 16-bit halves of its operands.
        const PACKED = 1 << 7;
        /// Each source is single or half precision, as `op_sel_hi` says.
        const MIXED = 1 << 8;
        /// The result goes to the high half of the register.
        const HIGH_RESULT = 1 << 9;
        /// The `neg` bits say which sources are signed.
        const SIGNS = 1 << 10;
        /// It sees denormals in every mode.
        const KEEPS_DENORMALS = 1 << 11;
        /// Outside IEEE mode it takes signalling NaNs for quiet ones.
        const SELECTS = 1 << 12;
        /// The other source is `EXEC`, which gets the result. The destination gets the old value.
        const SAVES_EXEC = 1 << 13;
        /// Like `SAVES_EXEC`, but the destination gets the new value.
        const COPIES_EXEC = 1 << 14;
        /// `EXEC` is the first source rather than the second.
        const EXEC_FIRST = 1 << 15;
        /// A source register's number is relative to `m0`.
        const RELATIVE_SOURCE = 1 << 16;
        /// The destination register's number is relative to `m0`.
        const RELATIVE_RESULT = 1 << 17;
        /// `m0` holds separate offsets for the two.
        const SPLIT_OFFSETS = 1 << 18;
        /// An LDS atomic that returns the old value.
        const RETURNS = 1 << 19;
        /// It accesses two LDS addresses.
        const TWO_ADDRESSES = 1 << 20;
        /// Their offsets count 64 elements.
        const STRIDE_64 = 1 << 21;
        /// Its address comes from the lane's number.
        const LANE_ADDRESS = 1 << 22;
        /// An LDS instruction with no address operand.
        const NO_ADDRESS = 1 << 23;
        /// A scalar load through a buffer descriptor.
        const DESCRIPTOR = 1 << 24;
        /// Its 16-bit immediate is unsigned.
        const UNSIGNED = 1 << 25;
        /// It may add the low words of two 64-bit values.
        const ADDS_LOW = 1 << 26;
        /// It may add their high words, and the carry.
        const ADDS_HIGH = 1 << 27;
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Each lane, or each wave of a scalar instruction, computes a function of its operands.
    Compute(&'static Arithmetic),
    Control(Control),
    CrossLane(CrossLane),
    Matrix(Matrix),
    Transfer(Transfer),
    /// Memory gets a function of its old value and the operands.
    Atomic(AtomicHandler),
    /// A hint or a wait, with no effect where every instruction completes at once.
    Nothing,
    /// It is not executed, for this reason.
    OutOfScope(&'static str),
}

type CompileForRamps = fn(Simd) -> Option<Handler<Op>>;

/// A function of one lane's operands.
#[derive(Debug)]
pub struct Arithmetic {
    pub signature: Signature,
    pub apply: fn(Inputs) -> Outputs,
    /// The host code for it, if there is some for that choice of scalar sources (a bit for each).
    pub compile: fn(Simd, u8) -> Option<Handler<Alu>>,
    /// The host code for sources that are ramps, if it can keep them so.
    pub on_ramps: Option<CompileForRamps>,
    /// What it does when an integer result is clamped.
    pub saturating: Option<&'static Arithmetic>,
    /// The result before rounding, as the terms of `a * b + c`, if the rounding mode matters.
    pub exact: Option<fn(Inputs) -> [f64; 3]>,
}

/// [`Arithmetic`] as a type, so that host code can be generated for it.
pub trait Operation {
    const SIGNATURE: Signature;

    fn apply(inputs: Inputs) -> Outputs;

    /// The same for usual inputs, in a form that is cheap to compute on all lanes.
    #[inline(always)]
    fn shortcut(inputs: Inputs) -> Outputs {
        Self::apply(inputs)
    }

    /// Whether sources like these give a ramp: see [`Span`].
    #[inline(always)]
    fn keeps_ramps(_: [Span; 3]) -> bool {
        false
    }
}

/// Binds a row's named operands, and evaluates an expression of them.
macro_rules! with_operands {
    ($inputs:ident, ($($operand:ident: $type:ty),*), $body:expr) => {{
        let mut inputs = $inputs;
        $(
            #[allow(unused_variables)]
            let $operand = <$type as $crate::table::Input>::take(&mut inputs);
        )*
        $body
    }};
}

/// Like [`with_operands`], but the names stand for [`Span`]s.
macro_rules! with_spans {
    ($spans:ident, ($($operand:ident: $type:ty),*), $body:expr) => {{
        #[allow(unused_variables)]
        let [$($operand,)* ..] = $spans;
        $body
    }};
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

macro_rules! traits {
    ($($name:ident)*) => { $crate::table::Traits::empty()$(.union($crate::table::Traits::$name))* };
}

macro_rules! signature {
    (($($operand:ident: $type:ty),*) -> $result:ty) => {
        $crate::table::Signature::new(
            <$result as $crate::table::Output>::TYPE,
            &[$(<$type as $crate::table::Input>::TYPE),*],
            <$result as $crate::table::Output>::CARRIES,
        )
    };
}

/// Defines a type that implements [`Operation`], and its `ARITHMETIC`.
macro_rules! operation {
    ($tier:ident $name:ident $operands:tt -> $result:ty = $body:expr
        $(, ramp $ramp:expr)?
        $(, usually $usual:expr => $shortcut:expr)?
        $(, saturating $saturating:expr)?
        $(, exact $exact:expr)?
    ) => {
        pub struct $name;

        impl $crate::table::Operation for $name {
            const SIGNATURE: $crate::table::Signature = $crate::table::Signature {
                has_shortcut: !stringify!($($usual)?).is_empty(),
                ..signature!($operands -> $result)
            };

            #[inline(always)]
            fn apply(inputs: $crate::table::Inputs) -> $crate::table::Outputs {
                with_operands!(inputs, $operands, <$result as $crate::table::Output>::give($body))
            }

            $(
                #[inline(always)]
                fn shortcut(inputs: $crate::table::Inputs) -> $crate::table::Outputs {
                    with_operands!(inputs, $operands, $crate::table::Outputs {
                        unusual: !$usual,
                        ..<$result as $crate::table::Output>::give($shortcut)
                    })
                }
            )?

            $(
                #[inline(always)]
                fn keeps_ramps(spans: [$crate::table::Span; 3]) -> bool {
                    with_spans!(spans, $operands, $ramp)
                }
            )?
        }

        impl $name {
            pub const ARITHMETIC: &'static $crate::table::Arithmetic = &$crate::table::Arithmetic {
                signature: <Self as $crate::table::Operation>::SIGNATURE,
                apply: <Self as $crate::table::Operation>::apply,
                compile: $crate::table::tier::$tier::<Self>,
                on_ramps: optional!($({
                    let _ = stringify!($ramp);
                    $crate::table::tier::on_ramps::<Self>
                })?),
                saturating: optional!($({
                    operation!(cold Saturating $operands -> $result = $saturating);
                    Saturating::ARITHMETIC
                })?),
                exact: optional!($(|inputs| with_operands!(inputs, $operands, $exact))?),
            };
        }
    };
}

/// The row of an instruction that computes `$arithmetic`.
macro_rules! computes {
    ($number:expr, $name:expr, $arithmetic:expr, $traits:expr) => {
        $crate::table::Opcode {
            number: $number,
            name: $name,
            signature: $arithmetic.signature,
            traits: $traits,
            action: $crate::table::Action::Compute($arithmetic),
        }
    };
}

/// A table of arithmetic: first the rows with a meaning of their own, then the aliases.
macro_rules! arithmetic {
    (pub const $table:ident;
        $($tier:ident $number:literal $name:ident $operands:tt -> $result:ty $([$($trait:ident)*])?
            = $body:expr
            $(, ramp $ramp:expr)?
            $(, usually $usual:expr => $shortcut:expr)?
            $(, saturating $saturating:expr)?
            $(, exact $exact:expr)?;
        )*
        $(= $alias_number:literal $alias:ident $([$($alias_trait:ident)*])? is $original:ty;)*
    ) => {
        $(operation!($tier $name $operands -> $result = $body
            $(, ramp $ramp)? $(, usually $usual => $shortcut)?
            $(, saturating $saturating)? $(, exact $exact)?);
        )*
        pub const $table: &[$crate::table::Opcode] = &[
            $(computes!($number, stringify!($name), $name::ARITHMETIC, traits!($($($trait)*)?)),)*
            $(computes!(
                $alias_number, stringify!($alias), <$original>::ARITHMETIC, traits!($($($alias_trait)*)?)
            ),)*
        ];
    };
}

/// A table of instructions that have code of their own. Operand types follow the name.
macro_rules! instructions {
    ($($number:literal $name:ident $(($($source:expr),*) -> $result:expr)? $(, [$($trait:ident)*])? => $action:expr;)*) => {
        &[$($crate::table::Opcode {
            $(signature: $crate::table::Signature::new($result, &[$($source),*], false),)?
            traits: traits!($($($trait)*)?),
            ..$crate::table::Opcode::new($number, stringify!($name), $action)
        },)*]
    };
}
