//! Random expressions. None has a side effect, so the order of evaluation does not matter.

use fastrand::Rng;

use crate::forms;
use crate::types::{Class, Type, pick};

/// The length of every array.
pub const ARRAY_LEN: u32 = 8;

/// How much a variable can vary, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Constant, and as a rule the same across a wave, which brings in the scalar instructions.
    Uniform,
    /// A work-item's coordinate.
    Linear,
    /// Starts with a value for each work-item, and may be assigned.
    Mutable,
    /// [`ARRAY_LEN`] elements.
    Array,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub role: Role,
}

/// Makes expressions over the variables that are in scope, of which one is always uniform.
pub struct Scope {
    pub rng: Rng,
    pub variables: Vec<Variable>,
    /// Whether the kernel's inputs are in scope.
    pub can_peek: bool,
    /// The most varying role that the current expression may use.
    limit: Role,
}

impl Scope {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            variables: Vec::new(),
            can_peek: false,
            limit: Role::Array,
        }
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// A random variable among those that are `wanted`.
    pub fn find(&mut self, wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let found: Vec<_> = self.variables.iter().filter(|each| wanted(each)).collect();
        (!found.is_empty()).then(|| pick(&mut self.rng, &found).clone())
    }

    /// An expression of type `ty` that can stand anywhere without more parentheses.
    pub fn value(&mut self, ty: Type, depth: u32) -> String {
        self.sometimes_limited(|this| {
            let text = if depth == 0 || this.one_in(8) {
                this.leaf(ty)
            } else if this.one_in(6) {
                let from = Type { lanes: ty.lanes, ..Type::random_scalar(&mut this.rng) };
                let value = this.value(from, depth - 1);
                this.convert(&value, from, ty)
            } else {
                let stays_linear = this.limit == Role::Linear && !ty.is_float() && !this.one_in(4);
                let forms = if stays_linear { forms::LINEAR.into() } else { forms::values(ty) };
                let form = pick(&mut this.rng, &forms);
                this.fill(form, ty, depth - 1)
            };
            format!("(({ty})({text}))")
        })
    }

    pub fn condition(&mut self, depth: u32) -> String {
        self.sometimes_limited(|this| {
            let ty = this.find(|_| true).map_or(Type::U32, |variable| variable.ty.element());
            let mut forms = forms::conditions(ty);
            forms.retain(|form| depth > 0 || !form.contains("$c"));
            let form = pick(&mut this.rng, &forms);
            format!("({})", this.fill(form, ty, depth.saturating_sub(1)))
        })
    }

    /// A scalar of type `ty`, or a vector with each element from `element`.
    pub fn gather(&mut self, ty: Type, mut element: impl FnMut(&mut Self) -> String) -> String {
        let elements: Vec<_> = (0..ty.lanes).map(|_| element(self)).collect();
        format!("(({ty}){{{}}})", elements.join(", "))
    }

    /// The variable, or one of its elements if it is an array.
    pub fn place(&mut self, Variable { name, role, .. }: &Variable) -> String {
        if *role != Role::Array {
            return name.clone();
        }
        let index = self.find(|each| each.role != Role::Array && each.ty == Type::U32);
        let index = index.map_or("0".into(), |index| index.name);
        format!("{name}[({index} + {}) % {ARRAY_LEN}]", self.rng.u32(..ARRAY_LEN))
    }

    /// Makes an expression from variables that vary no more than `limit`.
    pub fn limited_to(&mut self, limit: Role, make: impl FnOnce(&mut Self) -> String) -> String {
        let before = self.limit;
        self.limit = before.min(limit);
        let text = make(self);
        self.limit = before;
        text
    }

    fn sometimes_limited(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let limits = [Role::Uniform, Role::Linear];
        let limit = limits.get(self.rng.u32(..12) as usize).copied().unwrap_or(Role::Array);
        self.limited_to(limit, make)
    }

    /// A load from the first input, in a regular pattern or at an index that may be out of range.
    fn peek(&mut self, ty: Type) -> String {
        let (bits, skew) = (ty.bits, pick(&mut self.rng, &[0, 0, 0, 1, 4, 8]));
        if self.one_in(3) {
            let index = self.limited_to(Role::Linear, |this| this.value(Type::U32, 1));
            return ty.with_bits(format_args!(
                "({{ u32 i = {index}; i < ITEMS ? PEEK(u{bits}, i, {skew}) : 0; }})"
            ));
        }
        let column =
            pick(&mut self.rng, &["0", "x", "x", "x", "2 * x", "3 * x", "x / 2", "2 * WIDTH - x"]);
        let row = pick(&mut self.rng, &["0", "y", "group", "y * 2 * WIDTH"]);
        ty.with_bits(format_args!("PEEK(u{bits}, {column} + {row}, {skew})"))
    }

    fn constant(&mut self, ty: Type) -> String {
        let element = ty.element();
        self.gather(ty, |this| {
            element.with_bits(format_args!("{:#x}ul", element.interesting_bits(&mut this.rng)))
        })
    }

    fn leaf(&mut self, ty: Type) -> String {
        let limit = self.limit;
        if self.can_peek && limit == Role::Array && ty.lanes == 1 && self.one_in(8) {
            return self.peek(ty);
        }
        // Few variables are coordinates, so they need a better chance than the rest.
        let least = if limit == Role::Linear && self.one_in(2) { limit } else { Role::Uniform };
        let usable = |each: &Variable| (least..=limit).contains(&each.role);
        let same = self.find(|each| usable(each) && each.ty == ty).filter(|_| !self.one_in(4));
        let Some(variable) = same.or_else(|| self.find(usable)).filter(|_| !self.one_in(10)) else {
            return self.constant(ty);
        };
        let (place, from) = (self.place(&variable), variable.ty);
        if from.lanes == ty.lanes {
            self.convert(&place, from, ty)
        } else if ty.lanes == 1 {
            let lane = format!("{place}[{}]", self.rng.u32(..from.lanes));
            self.convert(&lane, from.element(), ty)
        } else {
            self.gather(ty, |this| this.leaf(ty.element()))
        }
    }

    /// Converts between types with the same number of lanes.
    fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        if !from.is_float() || to.is_float() {
            return match to.lanes {
                1 => format!("({to}){value}"),
                _ => format!("__builtin_convertvector({value}, {to})"),
            };
        }
        // A float that the integer cannot hold gives its bits instead.
        let (float, integer) = (from.element(), to.element());
        let (low, high) = match to.class {
            Class::Signed => (format!("-0x1p{}f", to.bits - 1), to.bits - 1),
            _ => ("-1".into(), to.bits),
        };
        let mut lanes = 0..;
        let converted = self.gather(to, |_| {
            let lane = lanes.next().filter(|_| to.lanes > 1);
            let f = lane.map_or("f".into(), |lane| format!("f[{lane}]"));
            format!(
                "{f} > {low} && {f} < 0x1p{high}f ? ({integer}){f} : ({integer}){float}_bits({f})"
            )
        });
        format!("({{ {from} f = {value}; {converted}; }})")
    }

    /// Fills the holes that [`forms`] describes.
    fn fill(&mut self, form: &str, ty: Type, depth: u32) -> String {
        let mut pieces = form.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            text += &match hole {
                "x" => self.value(ty, depth),
                "k" => self.constant(ty),
                "u" => self.value(ty.with(Class::Unsigned), depth),
                "e" => self.value(ty.element(), depth),
                "i" => self.value(Type::U32, depth),
                "c" => self.condition(depth),
                "n" => self.rng.u32(1..ty.bits).to_string(),
                "m" => self.rng.u8(..).to_string(),
                "T" => ty.to_string(),
                "U" => ty.with(Class::Unsigned).to_string(),
                "L" => Type { bits: 2 * ty.bits, ..ty }.to_string(),
                "W" => ty.bits.to_string(),
                _ => panic!("`{form}` has the unknown hole ${hole}"),
            };
            text += rest;
        }
        text
    }
}
