//! The header of NumPy's `.npy` format.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Element, Layout};

/// NumPy's own limit, plus the bytes before the header.
pub const MAX_HEADER_BYTES: usize = 10_012;

const STRUCTURED: &str = "it holds records; save each field as an array of its own";

/// An array, and how its file differs from what a GPU takes.
pub struct Header {
    pub layout: Layout,
    pub big_endian: bool,
    pub column_major: bool,
}

impl Header {
    /// Parses the start of a file, and leaves what follows the header in `rest`.
    pub fn parse(rest: &mut &[u8]) -> Result<Self> {
        let (start, length) = match **rest {
            [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => (10, [a, b, 0, 0]),
            [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => (12, [a, b, c, d]),
            _ => bail!("it does not start as one does; give raw bytes another extension"),
        };
        let (magic, header) =
            (&rest[..8], rest.split_off(..start + u32::from_le_bytes(length) as usize));
        let text =
            &header.context("its header is cut short, or longer than NumPy allows")?[start..];
        // A plain array's header has two brackets, and the parser takes exponential time in more.
        ensure!(text.iter().filter(|byte| b"([{".contains(byte)).count() <= 3, STRUCTURED);
        let text = respell(text);
        let header = [magic, &(text.len() as u32).to_le_bytes()[..start - 8], &text].concat();
        let header = NpyHeader::from_reader(&header[..]).context("its header is malformed")?;

        let DType::Plain(dtype) = header.dtype() else { bail!(STRUCTURED) };
        let kind = match (dtype.type_char(), dtype.size_field()) {
            (TypeChar::Bool, 1) => 'b',
            (TypeChar::Int, 1 | 2 | 4 | 8) => 'i',
            (TypeChar::Uint, 1 | 2 | 4 | 8) => 'u',
            (TypeChar::Float, 2 | 4 | 8) => 'f',
            (TypeChar::Complex, 8 | 16) => 'c',
            _ => bail!("a GPU has no type like its '{dtype}'; convert it to {}", Element::NAMES),
        };
        let element = Element { kind, bytes: dtype.size_field() as usize };
        Ok(Self {
            layout: Layout::new(element, header.shape().iter().map(|&n| n as usize).collect())?,
            big_endian: dtype.endianness() == Endianness::Big,
            column_major: header.order() == Order::Fortran,
        })
    }
}

/// Replaces what NumPy reads but the parser does not: Python 2's `3L`, line ends, and `=` or nothing
/// for the native byte order.
fn respell(text: &[u8]) -> Vec<u8> {
    let mut respelt = Vec::new();
    for (at, &byte) in text.iter().enumerate() {
        match (respelt.last(), byte, text.get(at + 1)) {
            (Some(b'0'..=b'9'), b'L', _) | (_, b'\r' | b'\n', _) => respelt.push(b' '),
            (_, b'=', _) => respelt.push(b'<'),
            (Some(b'\'' | b'"'), b'A'..=b'Z' | b'a'..=b'z', Some(b'0'..=b'9')) => {
                respelt.extend([b'<', byte])
            }
            _ => respelt.push(byte),
        }
    }
    respelt
}

/// The header that NumPy would write.
pub fn header(layout: &Layout) -> Vec<u8> {
    let Element { kind, bytes } = layout.element();
    let order = if bytes == 1 { '|' } else { '<' };
    let shape = Vec::from_iter(layout.shape().iter().map(usize::to_string)).join(", ");
    let shape = if layout.shape().len() == 1 { shape + "," } else { shape };
    let text = format!(
        "{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': ({shape}), }}"
    );
    // Ten bytes come first, a newline last, and the data starts at a multiple of 64.
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    let length = (width as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], format!("{text:width$}\n").as_bytes()].concat()
}
