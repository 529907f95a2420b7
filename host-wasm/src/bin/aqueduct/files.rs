//! Reading files, pipes and devices within a limit.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use memmap2::{Mmap, MmapMut, UncheckedAdvice};

/// The largest file of GPU code that is read.
pub const MAX_CODE_BYTES: u64 = 4 << 30;

/// Opens a file and tells its length, unless that is more than `limit`.
pub fn open(path: &Path, limit: u64) -> Result<(Box<dyn Read>, usize)> {
    let open = || -> Result<(Box<dyn Read>, usize)> {
        let too_large = || format!("it is larger than the limit of {}", ByteSize(limit));
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        ensure!(size <= limit, too_large());
        if size > 1 << 16 {
            return Ok((Box::new(file), size as usize));
        }
        // Only reading tells the length of a pipe, a device or one of the kernel's files.
        let mut bytes = Vec::new();
        let len = file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        ensure!(len as u64 <= limit, too_large());
        Ok((Box::new(Cursor::new(bytes)), len))
    };
    open().with_context(|| cannot_read(path))
}

/// Reads a file, unless it holds more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Bytes> {
    let (mut file, len) = open(path, limit)?;
    filled(len, |bytes| Ok(file.read_exact(bytes)?)).with_context(|| cannot_read(path))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// New memory that `fill` has written. Unlike a vector of zeros, it gives an error if there is none.
pub fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
    let mut memory = MmapMut::map_anon(len)?;
    fill(&mut memory)?;
    Ok(Bytes::from_owner(memory))
}

/// A file of GPU code. A library can be gigabytes, of which little is needed, so it is mapped.
pub enum Code {
    Mapped(Mmap),
    Piped(Bytes),
}

impl Code {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return read(path, MAX_CODE_BYTES).map(Self::Piped);
        }
        // SAFETY: as with every tool that maps its input, the file must not change meanwhile. This
        // process replaces files only by renaming, which leaves a mapping as it was.
        let mapped = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        mapped.map(Self::Mapped).with_context(|| cannot_read(path))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(mapping) => mapping,
            Self::Piped(bytes) => bytes,
        }
    }

    /// Gives back the pages that have been read, so that they do not pile up.
    pub fn release(&self) {
        if let Self::Mapped(mapping) = self {
            // SAFETY: the mapping is shared and read-only, so a page comes back with the same bytes.
            let _only_advice = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_file_stops_at_the_limit() {
        let error = read(Path::new("/dev/zero"), 1024).unwrap_err();
        assert!(format!("{error:#}").contains("limit of 1.0 KiB"), "{error:#}");
    }
}
