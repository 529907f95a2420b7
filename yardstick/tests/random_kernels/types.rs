//! The types that random kernels compute in, and their constants.

use std::fmt;

use fastrand::Rng;
use half::f16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

/// A scalar or a vector. It prints as its name in the prelude.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
}

impl Type {
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32, lanes: 1 };

    pub fn random_scalar(rng: &mut Rng) -> Self {
        let class = pick(rng, &[Class::Signed, Class::Unsigned, Class::Float]);
        let bits = pick(rng, &[8, 16, 32, 32, 64]);
        Self { class, bits: if class == Class::Float { bits.max(16) } else { bits }, lanes: 1 }
    }

    pub fn random(rng: &mut Rng) -> Self {
        Self { lanes: pick(rng, &[1, 1, 1, 1, 1, 1, 2, 2, 4]), ..Self::random_scalar(rng) }
    }

    pub fn element(self) -> Self {
        Self { lanes: 1, ..self }
    }

    pub fn with(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// Random bits for one element, leaning toward the values at which arithmetic goes wrong.
    pub fn interesting_bits(self, rng: &mut Rng) -> u64 {
        let power = 1u64 << rng.u32(..self.bits);
        let bits = match (self.is_float(), rng.u32(..8)) {
            (_, 0) => rng.u64(..),
            (false, 1) => rng.u64(..) & (power - 1),
            (false, 2 | 3) => power.wrapping_add_signed(rng.i64(-1..=1)),
            (false, 4) => (1u64 << (self.bits - 1)) - rng.u64(..=1),
            (false, _) => rng.i64(-20..70) as u64,
            // Denormals of either sign.
            (true, 1) => rng.u64(..1024) | rng.u64(..2) << (self.bits - 1),
            (true, 2) => self.float_bits(pick(rng, &[0.0, -0.0, f64::INFINITY, -65504.0, 3e38])),
            (true, 3 | 4) => self.float_bits(f64::from(rng.i32(-8..=8)) / 2.0),
            (true, _) => self.float_bits((rng.f64() - 0.5) * f64::from(1 << rng.u32(..12))),
        };
        bits & u64::MAX >> (64 - self.bits)
    }

    fn float_bits(self, value: f64) -> u64 {
        match self.bits {
            16 => f16::from_f64(value).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// C for the scalar that has the bits of an integer expression.
    pub fn with_bits(self, bits: impl fmt::Display) -> String {
        if self.is_float() { format!("{self}_from({bits})") } else { format!("({self})({bits})") }
    }

    /// C for a `u64` that depends on every bit of the variable `name`.
    pub fn digest(self, name: &str) -> String {
        let element = self.element();
        let bits = |value: String| match self.class {
            Class::Float => format!("(u64){element}_bits({value})"),
            _ => format!("(u64){value}"),
        };
        if self.lanes == 1 {
            return bits(name.into());
        }
        let lane =
            |n| format!("{} * {:#x}ul", bits(format!("{name}[{n}]")), (1u64 << (16 * n)) | 1);
        (0..self.lanes).map(lane).collect::<Vec<_>>().join(" + ")
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", ["i", "u", "f"][self.class as usize], self.bits)?;
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}
