//! Kernel arguments as the command line spells them.

use std::{
    cmp::Ordering,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use half::f16;

use crate::array::Layout;

/// One explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Bytes that are passed as they are.
    Value(Kind, Vec<u8>),
    /// A buffer filled from a file.
    In(PathBuf),
    /// A zeroed buffer that is saved afterwards.
    Out(PathBuf, Layout),
    /// A buffer filled from the first file and saved to the second.
    InOut(PathBuf, PathBuf),
}

/// What a value is, which the core checks against the parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Float,
    Bytes,
}

impl Argument {
    /// Parses `FORM:REST`. Paths may hold colons, and need not be UTF-8.
    pub fn parse(word: OsString) -> Result<Self> {
        let (form, rest) = splits(&word, b':').next().context(
            "an argument looks like u32:7, in:X.npy, out:Y.npy:f32:64x32 or inout:X.npy:Y.npy",
        )?;
        ensure!(!rest.is_empty(), "nothing follows the colon");
        Ok(match &*form.to_string_lossy() {
            "in" => Self::In(rest.into()),
            "out" => {
                let (path, layout) = split_layout(rest)?;
                Self::Out(path, layout)
            }
            "inout" => {
                let (source, destination) = split_paths(rest)?;
                ensure!(!destination.is_empty(), "the output has no file name");
                Self::InOut(source.into(), destination.into())
            }
            form => parse_value(form, &rest.to_string_lossy())?,
        })
    }

    /// The file that the argument is saved to.
    pub fn destination(&self) -> Option<&Path> {
        match self {
            Self::Out(path, _) | Self::InOut(_, path) => Some(path),
            Self::Value(..) | Self::In(_) => None,
        }
    }
}

/// Every way to cut `word` in two at `separator`.
pub fn splits(word: &OsStr, separator: u8) -> impl DoubleEndedIterator<Item = (&OsStr, &OsStr)> {
    let bytes = word.as_bytes();
    (0..bytes.len())
        .filter(move |&at| bytes[at] == separator)
        .map(|at| (OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + 1..])))
}

/// Parses `PATH:TYPE:SHAPE`.
pub fn split_layout(word: &OsStr) -> Result<(PathBuf, Layout)> {
    let expected = "an output needs a type and a shape, as in Y.npy:f32:64x32";
    let (rest, shape) = splits(word, b':').next_back().context(expected)?;
    let (path, element) = splits(rest, b':').next_back().context(expected)?;
    ensure!(!path.is_empty(), "the output has no file name");
    Ok((path.into(), Layout::parse(&element.to_string_lossy(), &shape.to_string_lossy())?))
}

/// Cuts `X:Y` at the colon that leaves an existing file on its left.
fn split_paths(both: &OsStr) -> Result<(&OsStr, &OsStr)> {
    let is_file = |path: &OsStr| Path::new(path).metadata().is_ok_and(|found| !found.is_dir());
    let mut readings = splits(both, b':').filter(|(source, _)| is_file(source));
    match (readings.next(), readings.next()) {
        (Some(reading), None) => Ok(reading),
        (Some((one, _)), Some((other, _))) => bail!(
            "both {} and {} exist, so either could be the input; rename one",
            one.display(),
            other.display()
        ),
        // Reading the input will report that it is missing.
        _ => splits(both, b':').next().context("it needs two files, as in inout:X.npy:Y.npy"),
    }
}

fn parse_value(form: &str, text: &str) -> Result<Argument> {
    macro_rules! integer {
        ($type:ty) => {{
            let value = match text.split_once("0x") {
                Some((sign @ ("" | "-"), digits)) => {
                    // The zero keeps a sign out of the digits.
                    <$type>::from_str_radix(&format!("{sign}0{digits}"), 16)
                }
                _ => text.parse(),
            };
            let value = value.ok().filter(|_| !text.ends_with('x'));
            let range =
                || format!("{form} takes an integer from {} to {}", <$type>::MIN, <$type>::MAX);
            (Kind::Integer, value.with_context(range)?.to_le_bytes().to_vec())
        }};
    }
    macro_rules! float {
        ($type:ty, $value:expr) => {{
            let value: $type =
                $value.ok().with_context(|| format!("{form} takes a number like 2.5"))?;
            let overflowed = value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
            ensure!(!overflowed, "{text} is too large for {form}");
            (Kind::Float, value.to_le_bytes().to_vec())
        }};
    }
    let (kind, bytes) = match form {
        "i8" => integer!(i8),
        "i16" => integer!(i16),
        "i32" => integer!(i32),
        "i64" => integer!(i64),
        "u8" => integer!(u8),
        "u16" => integer!(u16),
        "u32" => integer!(u32),
        "u64" => integer!(u64),
        "f16" => float!(f16, text.parse().map(nearest_f16)),
        "f32" => float!(f32, text.parse()),
        "f64" => float!(f64, text.parse()),
        "bytes" => (
            Kind::Bytes,
            hex::decode(text).ok().context("bytes takes pairs of hexadecimal digits")?,
        ),
        _ => bail!("`{form}` is not i8 to i64, u8 to u64, f16, f32, f64, bytes, in, out or inout"),
    };
    Ok(Argument::Value(kind, bytes))
}

/// `f16::from_f64` can round twice. Rounding to odd first keeps a near tie from becoming one.
fn nearest_f16(value: f64) -> f16 {
    let single = value as f32;
    f16::from_f32(match f64::from(single).partial_cmp(&value) {
        Some(Ordering::Less) if single.to_bits().is_multiple_of(2) => single.next_up(),
        Some(Ordering::Greater) if single.to_bits().is_multiple_of(2) => single.next_down(),
        _ => single,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(word: &str) -> Result<Argument> {
        Argument::parse(word.into())
    }

    #[test]
    fn values_are_little_endian() {
        for (word, bytes) in [
            ("i8:-2", &[0xfe][..]),
            ("u32:0x1020304", &[4, 3, 2, 1]),
            ("i64:-1", &[0xff; 8]),
            ("i16:-0x10", &[0xf0, 0xff]),
            ("f16:2.5", &[0x00, 0x41]),
            // Just above and just below the tie at 1 + 2^-11.
            ("f16:1.0004883", &[0x01, 0x3c]),
            ("f16:-1.00048828", &[0x00, 0xbc]),
            ("f32:-inf", &[0, 0, 0x80, 0xff]),
            ("f64:1e0", &[0, 0, 0, 0, 0, 0, 0xf0, 0x3f]),
            ("bytes:00fF", &[0, 0xff]),
        ] {
            assert!(matches!(parse(word), Ok(Argument::Value(_, got)) if got == bytes), "{word}");
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        for word in ["7", "u8:256", "u32:-1", "u32:1.5", "f16:1e6", "f32:1e39", "bytes:0", "f8:1"] {
            assert!(parse(word).is_err(), "{word}");
        }
    }

    #[test]
    fn malformed_numbers_and_empty_names_are_refused() {
        for word in ["i32:0x-1", "u32:0x", "u32:10x1", "out::f32:4", "inout:x.npy:"] {
            assert!(parse(word).is_err(), "{word}");
        }
    }

    #[test]
    fn paths_may_hold_colons() {
        let layout = Layout::parse("f32", "2x3").unwrap();
        assert_eq!(parse("in:a:b").unwrap(), Argument::In("a:b".into()));
        assert_eq!(parse("out:a:b:f32:2x3").unwrap(), Argument::Out("a:b".into(), layout));

        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("a:b");
        let word = format!("inout:{}:c:d", source.display());
        std::fs::write(&source, "").unwrap();
        assert_eq!(parse(&word).unwrap(), Argument::InOut(source, "c:d".into()));
        std::fs::write(folder.path().join("a"), "").unwrap();
        assert!(parse(&word).unwrap_err().to_string().contains("either could be the input"));
    }
}
