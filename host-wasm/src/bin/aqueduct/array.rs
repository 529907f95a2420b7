//! Arrays in files: `.npy` by that extension, and raw bytes by any other.

use std::{io::Write, path::Path};

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::files;

/// NumPy's own limit, plus the bytes before the header.
const MAX_HEADER_BYTES: usize = 10_012;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// NumPy's letter for the kind: `b`, `i`, `u`, `f` or `c`.
    kind: char,
    bytes: usize,
}

impl Element {
    /// The names that [`Element::named`] knows.
    pub const NAMES: &str = "i8 to i64, u8 to u64, f16, f32, f64 or bool";
    const BYTE: Self = Self { kind: 'u', bytes: 1 };

    /// The element type with a name such as `f32`.
    pub fn named(name: &str) -> Option<Self> {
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
    pub fn new(element: Element, shape: Vec<usize>) -> Result<Self> {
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

    /// Whether the elements are of the type with this name, or are bytes or pairs of it.
    pub fn may_hold(&self, name: &str) -> bool {
        let Element { kind, bytes } = self.element;
        let part = if kind == 'c' { Element { kind: 'f', bytes: bytes / 2 } } else { self.element };
        part == Element::BYTE || Element::named(name) == Some(part)
    }

    fn npy_header(&self) -> Vec<u8> {
        let Element { kind, bytes } = self.element;
        let order = if bytes == 1 { '|' } else { '<' };
        let shape = Vec::from_iter(self.shape.iter().map(usize::to_string)).join(", ");
        let shape = if self.shape.len() == 1 { shape + "," } else { shape };
        let text = format!(
            "{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': ({shape}), }}"
        );
        // Ten bytes come first, a newline last, and the data starts at a multiple of 64.
        let width = (text.len() + 11).next_multiple_of(64) - 11;
        let length = (width as u16 + 1).to_le_bytes();
        [b"\x93NUMPY\x01\x00", &length[..], format!("{text:width$}\n").as_bytes()].concat()
    }
}

/// An array in memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Array {
    /// Its type and shape.
    pub layout: Layout,
    /// Its elements.
    pub data: Vec<u8>,
}

impl Array {
    /// Reads the file at `path`, which may hold at most `limit` bytes of data.
    pub fn read(path: &Path, limit: u64) -> Result<Self> {
        if !is_npy(path) {
            let data = files::read(path, limit)?;
            return Ok(Self { layout: Layout::raw(data.len()), data });
        }
        let file = files::read(path, limit.saturating_add(MAX_HEADER_BYTES as u64))?;
        Self::from_npy(file).with_context(|| format!("cannot read {} as .npy", path.display()))
    }

    /// Writes the array in the form that `path` asks for.
    pub fn write(&self, path: &Path, file: &mut dyn Write) -> std::io::Result<()> {
        if is_npy(path) {
            file.write_all(&self.layout.npy_header())?;
        }
        file.write_all(&self.data)
    }

    fn from_npy(mut data: Vec<u8>) -> Result<Self> {
        let start = &data[..data.len().min(MAX_HEADER_BYTES)];
        let mut rest = start;
        let header = parse_header(&mut rest)?;
        data.drain(..start.len() - rest.len());

        let DType::Plain(dtype) = header.dtype() else { bail!(STRUCTURED) };
        let (kind, parts) = match (dtype.type_char(), dtype.size_field()) {
            (TypeChar::Bool, 1) => ('b', 1),
            (TypeChar::Int, 1 | 2 | 4 | 8) => ('i', 1),
            (TypeChar::Uint, 1 | 2 | 4 | 8) => ('u', 1),
            (TypeChar::Float, 2 | 4 | 8) => ('f', 1),
            (TypeChar::Complex, 8 | 16) => ('c', 2),
            _ => bail!("a GPU has no type like its '{dtype}'; convert it to {}", Element::NAMES),
        };
        let element = Element { kind, bytes: dtype.size_field() as usize };
        let layout = Layout::new(element, header.shape().iter().map(|&n| n as usize).collect())?;
        ensure!(
            data.len() == layout.bytes,
            "its shape {:?} takes {} bytes, but {} follow the header",
            layout.shape,
            layout.bytes,
            data.len()
        );

        if dtype.endianness() == Endianness::Big {
            data.chunks_exact_mut(element.bytes / parts).for_each(<[u8]>::reverse);
        }
        if header.order() == Order::Fortran && layout.bytes > 0 {
            data = to_row_major(&data, &layout)?;
        }
        Ok(Self { layout, data })
    }
}

const STRUCTURED: &str = "it holds records; save each field as an array of its own";

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

fn parse_header(rest: &mut &[u8]) -> Result<NpyHeader> {
    let length = match **rest {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => [a, b, 0, 0],
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => [a, b, c, d],
        _ => bail!("it does not start as one does; give raw bytes another extension"),
    };
    let text = rest[10..].get(..u32::from_le_bytes(length) as usize);
    let text = text.context("its header is cut short, or longer than NumPy allows")?;
    // A plain array's header has two brackets, and the parser takes exponential time in more.
    ensure!(text.iter().filter(|byte| b"([{".contains(byte)).count() <= 3, STRUCTURED);
    NpyHeader::from_reader(rest).context("its header is malformed")
}

/// Reorders elements whose first index is fastest.
fn to_row_major(source: &[u8], layout: &Layout) -> Result<Vec<u8>> {
    fn gather(source: &[u8], shape: &[usize], stride: usize, element: usize, out: &mut Vec<u8>) {
        let Some((&len, inner)) = shape.split_first() else {
            return out.extend_from_slice(&source[..element]);
        };
        (0..len).for_each(|i| gather(&source[i * stride..], inner, stride * len, element, out));
    }
    let mut out = Vec::new();
    out.try_reserve_exact(source.len())?;
    gather(source, &layout.shape, layout.element.bytes, layout.element.bytes, &mut out);
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npy(version: u8, descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        let length = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        [b"\x93NUMPY", &[version, 0][..], length, text.as_bytes(), data].concat()
    }

    fn refusal(file: Vec<u8>) -> String {
        format!("{:#}", Array::from_npy(file).unwrap_err())
    }

    #[test]
    fn every_version_and_order_gives_the_same_array() {
        let want = Array {
            layout: Layout::parse("u16", "2x3").unwrap(),
            data: vec![1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0],
        };
        let big_by_columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6];
        for version in 1..=3 {
            let plain = npy(version, "'<u2'", "False", "(2, 3)", &want.data);
            let odd = npy(version, "'>u2'", "True", "(2, 3)", &big_by_columns);
            assert_eq!(Array::from_npy(plain).unwrap(), want);
            assert_eq!(Array::from_npy(odd).unwrap(), want);
        }
    }

    #[test]
    fn the_halves_of_a_complex_number_keep_their_order() {
        let array = Array::from_npy(npy(1, "'>c8'", "False", "()", &[1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(array.unwrap().data, [4, 3, 2, 1, 8, 7, 6, 5]);
    }

    #[test]
    fn what_is_written_reads_back() {
        for (element, shape) in [("bool", "3"), ("f64", ""), ("i16", "2x0x3"), ("f16", "1x1x4")] {
            let layout = Layout::parse(element, shape).unwrap();
            let array = Array { data: vec![1; layout.bytes], layout };
            let mut file = Vec::new();
            array.write(Path::new("a.NPY"), &mut file).unwrap();
            assert_eq!((file.len() - array.data.len()) % 64, 0);
            assert_eq!(Array::from_npy(file).unwrap(), array);
        }
    }

    #[test]
    fn bad_files_name_their_fault() {
        let nested = format!("{}{}", "(".repeat(2000), ")".repeat(2000));
        for (file, cause) in [
            (b"1,2,3\n".to_vec(), "does not start as one"),
            (npy(1, "'<f4'", "False", "(2,)", &[0; 7]), "takes 8 bytes, but 7"),
            (npy(1, "'<f4'", "False", "(2,)", &[0; 9]), "takes 8 bytes, but 9"),
            (npy(1, "'<f4'", "False", "(2,)", &[])[..30].to_vec(), "cut short"),
            (npy(1, "'<U3'", "False", "()", &[0; 12]), "'<U3'"),
            (npy(1, "'|O'", "False", "()", &[]), "'|O'"),
            (npy(1, "[('a', '<f4')]", "False", "()", &[0; 4]), "records"),
            (npy(1, "'<f4'", "False", &nested, &[]), "records"),
            (npy(1, "'<f4'", "False", "(4611686018427387904,)", &[]), "too large"),
            (npy(4, "'<f4'", "False", "()", &[0; 4]), "unsupported version"),
        ] {
            let message = refusal(file);
            assert!(message.contains(cause), "{message}");
        }
    }
}
