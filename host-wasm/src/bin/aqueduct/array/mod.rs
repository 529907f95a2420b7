//! Arrays in files: `.npy` by that extension, and raw bytes by any other.

mod layout;
mod npy;
mod reorder;

use std::{
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

pub use self::layout::{Element, Layout};
use crate::files;

/// An array that is read in pieces, so that a large one need not pass through memory whole.
pub struct Array {
    path: PathBuf,
    layout: Layout,
    /// The elements, in row-major order.
    data: Box<dyn Read>,
    big_endian: bool,
}

impl Array {
    /// Opens the file at `path`, which may hold at most `limit` bytes of data.
    pub fn open(path: &Path, limit: u64) -> Result<Self> {
        ensure!(
            !has_extension(path, "npz"),
            "{} is an archive of arrays; unzip it, and name one of its .npy files",
            path.display()
        );
        if !is_npy(path) {
            let (data, len) = files::open(path, limit)?;
            return Ok(Self {
                path: path.into(),
                layout: Layout::raw(len),
                data,
                big_endian: false,
            });
        }
        let (file, len) = files::open(path, limit.saturating_add(npy::MAX_HEADER_BYTES as u64))?;
        Self::from_npy(path, file, len)
            .with_context(|| format!("cannot read {} as .npy", path.display()))
    }

    fn from_npy(path: &Path, mut file: Box<dyn Read>, len: usize) -> Result<Self> {
        let mut start = vec![0; len.min(npy::MAX_HEADER_BYTES)];
        file.read_exact(&mut start)?;
        let mut rest = start.as_slice();
        let npy::Header { layout, big_endian, column_major } = npy::Header::parse(&mut rest)?;
        let (shape, bytes, left) = (layout.shape(), layout.bytes(), len - start.len() + rest.len());
        ensure!(
            left == bytes,
            "its shape {shape:?} takes {bytes} bytes, but {left} follow the header"
        );

        let mut data: Box<dyn Read> = Box::new(Cursor::new(rest.to_vec()).chain(file));
        if column_major {
            let columns = files::filled(bytes, |columns| Ok(data.read_exact(columns)?))?;
            let rows = files::filled(bytes, |rows| {
                reorder::to_row_major(&columns, rows, &layout);
                Ok(())
            })?;
            data = Box::new(Cursor::new(rows));
        }
        Ok(Self { path: path.into(), layout, data, big_endian })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Fills `piece` with the next elements. It must hold a whole number of them.
    pub fn read(&mut self, piece: &mut [u8]) -> Result<()> {
        self.data.read_exact(piece).with_context(|| files::cannot_read(&self.path))?;
        if self.big_endian {
            reorder::swap_bytes(piece, self.layout.element());
        }
        Ok(())
    }

    /// All of the elements.
    pub fn into_bytes(mut self) -> Result<Bytes> {
        files::filled(self.layout.bytes(), |all| self.read(all))
    }
}

/// What comes before the elements in a file with this name.
pub fn header(path: &Path, layout: &Layout) -> Vec<u8> {
    if is_npy(path) { npy::header(layout) } else { Vec::new() }
}

pub fn is_npy(path: &Path) -> bool {
    has_extension(path, "npy")
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npy(version: u8, descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let text = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        with_header(version, &text, data)
    }

    fn with_header(version: u8, text: &str, data: &[u8]) -> Vec<u8> {
        let length = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        [b"\x93NUMPY", &[version, 0][..], length, text.as_bytes(), data].concat()
    }

    fn read(file: Vec<u8>) -> Result<(Layout, Vec<u8>)> {
        let len = file.len();
        let array = Array::from_npy(Path::new("a.npy"), Box::new(Cursor::new(file)), len)?;
        Ok((array.layout.clone(), array.into_bytes()?.into()))
    }

    #[test]
    fn every_version_and_order_gives_the_same_array() {
        let want = (Layout::parse("u16", "2x3").unwrap(), vec![1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
        let big_by_columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6];
        for version in 1..=3 {
            let plain = npy(version, "'<u2'", "False", "(2, 3)", &want.1);
            let odd = npy(version, "'>u2'", "True", "(2, 3)", &big_by_columns);
            assert_eq!(read(plain).unwrap(), want);
            let old = npy(version, "'=u2'", "False", "(2L, 3L)", &want.1);
            assert_eq!(read(odd).unwrap(), want);
            assert_eq!(read(old).unwrap(), want);
        }
    }

    #[test]
    fn headers_from_other_writers_read_as_in_numpy() {
        for (descr, element) in
            [("'f4'", "f32"), ("\"i2\"", "i16"), ("'u1'", "u8"), ("'b1'", "bool")]
        {
            let layout = Layout::parse(element, "3").unwrap();
            let data = vec![1; layout.bytes()];
            for (version, ending) in [(1, "\n"), (1, " \r\n"), (2, "\r\n  \n"), (3, "")] {
                let text = format!(
                    "{{'descr': {descr},\r\n 'fortran_order': False, 'shape': (3,)}}{ending}"
                );
                let got = read(with_header(version, &text, &data)).unwrap();
                assert_eq!(got, (layout.clone(), data.clone()), "{text:?}");
            }
        }
    }

    #[test]
    fn column_major_arrays_of_any_shape_are_reordered() {
        for [a, b, c] in [[37, 5, 3], [1, 40, 33], [16, 1, 2], [2, 70, 1], [1, 1, 9], [3, 0, 2]] {
            // Each element holds its own place in row-major order.
            let place = |at: u16| (at % a * b + at / a % b) * c + at / (a * b);
            let columns = Vec::from_iter((0..a * b * c).map(place).flat_map(u16::to_le_bytes));
            let file = npy(1, "'<u2'", "True", &format!("({a}, {b}, {c})"), &columns);
            let want = Vec::from_iter((0..a * b * c).flat_map(u16::to_le_bytes));
            assert_eq!(read(file).unwrap().1, want, "{a} by {b} by {c}");
        }
    }

    #[test]
    fn the_halves_of_a_complex_number_keep_their_order() {
        let array = read(npy(1, "'>c8'", "False", "()", &[1, 2, 3, 4, 5, 6, 7, 8]));
        assert_eq!(array.unwrap().1, [4, 3, 2, 1, 8, 7, 6, 5]);
    }

    #[test]
    fn what_is_written_reads_back() {
        for (element, shape) in [("bool", "3"), ("f64", ""), ("i16", "2x0x3"), ("f16", "1x1x4")] {
            let layout = Layout::parse(element, shape).unwrap();
            let (header, data) = (header(Path::new("a.NPY"), &layout), vec![1; layout.bytes()]);
            assert_eq!(header.len() % 64, 0);
            assert_eq!(read([header, data.clone()].concat()).unwrap(), (layout, data));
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
            let message = format!("{:#}", read(file).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
