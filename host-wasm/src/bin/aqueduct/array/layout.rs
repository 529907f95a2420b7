//! The type and the shape of an array.

use std::fmt;

use anyhow::{Context, Result, ensure};

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// NumPy's letter for the kind: `b`, `i`, `u`, `f` or `c`.
    pub(super) kind: char,
    pub(super) bytes: usize,
}

impl Element {
    /// The names that [`Element::named`] knows.
    pub(super) const NAMES: &str = "i8 to i64, u8 to u64, f16, f32, f64 or bool";
    pub const BYTE: Self = Self { kind: 'u', bytes: 1 };

    /// The element type with a name such as `f32`.
    fn named(name: &str) -> Option<Self> {
        let (kind, bytes) = match name.split_at_checked(1)? {
            ("b", "ool") => ("b", 1),
            (kind @ ("i" | "u"), "8") => (kind, 1),
            (kind @ ("i" | "u" | "f"), "16") => (kind, 2),
            (kind @ ("i" | "u" | "f"), "32") => (kind, 4),
            (kind @ ("i" | "u" | "f"), "64") => (kind, 8),
            _ => return None,
        };
        Some(Self { kind: kind.chars().next()?, bytes })
    }

    /// The numbers that a pointer of an OpenCL type such as `float*` or `uint4*` leads to.
    pub fn behind(pointer: &str) -> Option<Self> {
        Self::named(
            match pointer.strip_suffix('*')?.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "char" => "i8",
                "uchar" => "u8",
                "short" => "i16",
                "ushort" => "u16",
                "int" => "i32",
                "uint" => "u32",
                "long" => "i64",
                "ulong" => "u64",
                "half" => "f16",
                "float" => "f32",
                "double" => "f64",
                _ => return None,
            },
        )
    }

    /// Whether a kernel that takes these for `other` sees the same numbers. As in C, the sign of an
    /// integer makes no difference.
    pub fn passes_for(self, other: Self) -> bool {
        let is_float = |element: Self| matches!(element.kind, 'f' | 'c');
        is_float(self) == is_float(other) && self.number_bytes() == other.number_bytes()
    }

    /// The size of one number. A complex element has two.
    pub(super) fn number_bytes(self) -> usize {
        if self.kind == 'c' { self.bytes / 2 } else { self.bytes }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            'b' => f.write_str("bool"),
            'c' => write!(f, "complex{}", 8 * self.bytes),
            kind => write!(f, "{kind}{}", 8 * self.bytes),
        }
    }
}

/// How the bytes of a buffer form an array. They are little-endian, with the last index fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    element: Element,
    shape: Vec<usize>,
    bytes: usize,
}

impl Layout {
    /// The layout of an array of this type and shape.
    pub(super) fn new(element: Element, shape: Vec<usize>) -> Result<Self> {
        ensure!(shape.len() <= 64, "an array has at most 64 dimensions");
        let bytes = shape.iter().try_fold(element.bytes, |bytes, &len| bytes.checked_mul(len));
        let bytes = bytes.with_context(|| format!("the shape {shape:?} is too large"))?;
        Ok(Self { element, shape, bytes })
    }

    /// The layout of plain bytes.
    pub fn raw(bytes: usize) -> Self {
        Self { element: Element::BYTE, shape: vec![bytes], bytes }
    }

    /// Parses a type and a shape, such as `f32` and `64x32`. An empty shape has no dimensions.
    pub fn parse(element: &str, shape: &str) -> Result<Self> {
        let element = Element::named(element)
            .with_context(|| format!("`{element}` is not a type; use {}", Element::NAMES))?;
        let lengths = shape.split('x').filter(|_| !shape.is_empty()).map(str::parse);
        let lengths = lengths.collect::<Result<_, _>>().ok();
        Self::new(element, lengths.with_context(|| format!("`{shape}` is not a shape like 64x32"))?)
    }

    /// The size of the array's data.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }
}
