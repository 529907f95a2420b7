//! Arithmetic in any rounding mode. Rust code may not change the host's, so this uses integers.

use super::{Float, choose};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    pub fn from_bits(bits: u32) -> Self {
        [Self::Nearest, Self::Up, Self::Down, Self::TowardZero][bits as usize & 3]
    }
}

/// A binary floating-point format.
#[derive(Clone, Copy)]
pub struct Format {
    digits: i32,
    max_exponent: i32,
}

impl Format {
    pub const HALF: Self = Self { digits: 11, max_exponent: 15 };

    pub fn of<F: Float>() -> Self {
        Self { digits: F::PRECISION, max_exponent: F::BIAS }
    }

    fn largest(self) -> f64 {
        (2.0 - f64::two_to(1 - self.digits)) * f64::two_to(self.max_exponent)
    }
}

/// `digits * 2^power`.
#[derive(Clone, Copy)]
struct Term {
    digits: i128,
    power: i32,
}

impl Term {
    fn of(x: f64) -> Self {
        let (mantissa, exponent) = libm::frexp(x);
        Self { digits: (mantissa * f64::two_to(53)) as i128, power: exponent - 53 }
    }

    /// The power of two just above the magnitude.
    fn top(self) -> Option<i32> {
        Some(self.digits.unsigned_abs().checked_ilog2()? as i32 + 1 + self.power)
    }

    /// The value in units of `2^power`. Bits shifted out leave a trace in the lowest one.
    fn in_units(self, power: i32) -> i128 {
        let shift = (self.power - power).clamp(-127, 127);
        if shift >= 0 {
            return self.digits << shift;
        }
        let kept = self.digits >> -shift;
        kept | i128::from(kept << -shift != self.digits)
    }
}

/// The terms of a plain product: adding a zero of the product's own sign changes nothing.
pub fn product(a: impl Into<f64>, b: impl Into<f64>) -> [f64; 3] {
    let (a, b): (f64, f64) = (a.into(), b.into());
    [a, b, 0.0.with_sign(a.sign_bit() != b.sign_bit())]
}

pub fn terms<F: Float>(a: F, b: F, c: F) -> [f64; 3] {
    [a.into(), b.into(), c.into()]
}

/// `(a * b + c) * 2^scale`, rounded once to `format`.
pub fn fused_exactly([a, b, c]: [f64; 3], scale: i32, format: Format, rounding: Rounding) -> f64 {
    if !(a.is_finite() && b.is_finite() && c.is_finite()) {
        return a.fused(b, c);
    }
    let (left, right, addend) = (Term::of(a), Term::of(b), Term::of(c));
    let product = Term { digits: left.digits * right.digits, power: left.power + right.power };
    let unit = product.top().max(addend.top()).unwrap_or(0) - 125;
    let sum = Term { digits: product.in_units(unit) + addend.in_units(unit), power: unit + scale };
    let Some(top) = sum.top() else {
        let signs_agree = (a.sign_bit() != b.sign_bit()) == c.sign_bit();
        return 0.0.with_sign(choose(signs_agree, c.sign_bit(), rounding == Rounding::Down));
    };

    let negative = sum.digits < 0;
    let outward = rounding == choose(negative, Rounding::Down, Rounding::Up);
    let last_place = top.max(2 - format.max_exponent) - format.digits;
    let quarters = Term { digits: sum.digits.abs(), ..sum }.in_units(last_place - 2);
    let bias = match rounding {
        Rounding::Nearest => 1 + (quarters >> 2 & 1),
        _ => choose(outward, 3, 0),
    };
    let size = libm::scalbn(((quarters + bias) >> 2) as f64, last_place);
    let limit = choose(outward || rounding == Rounding::Nearest, f64::INFINITY, format.largest());
    choose(size > format.largest(), limit, size).with_sign(negative)
}
