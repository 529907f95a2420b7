//! The images that `clang-offload-packager` writes ("Offload Binary Format" in Clang's
//! documentation).

use alloc::vec::Vec;

use object::ReadRef;
use zerocopy::FromBytes;

use super::{Contents, Entry};
use crate::{
    Result,
    heap::TryVec,
    loader::{error::Reading, limits::Budget, refusal},
};

pub(super) const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];

const PART: &str = "an offload package";

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: u32,
    version: u32,
    size: u64,
    images_offset: u64,
    /// In version 1, which has one image, the size of its record.
    image_count: u64,
}

#[derive(FromBytes)]
#[repr(C)]
struct Image {
    _kinds_and_flags: u64,
    strings_offset: u64,
    string_count: u64,
    offset: u64,
    size: u64,
}

/// Reads all the packages that follow each other at the start of `bytes`. Each has one target, so
/// together they are what a bundle is.
pub(super) fn read_run(bytes: &[u8]) -> Result<Contents<'_>> {
    let (mut entries, mut rest) = (Vec::new(), bytes);
    while rest.starts_with(MAGIC) {
        rest = &rest[read(rest, &mut entries)?..];
        rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
    }
    Ok((entries, bytes.len() - rest.len()))
}

fn read<'a>(bytes: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Result<usize> {
    let header: Header = record(bytes, 0, 0)?;
    let count = match header.version {
        1 => 1,
        2 => header.image_count,
        other => return Err(refusal!(Unsupported, "offload package version {other} is unknown")),
    };
    let package = bytes.read_bytes_at(0, header.size).ok();
    let package = package.filter(|it| it.len() >= size_of::<Header>()).reading(PART)?;
    let mut budget = Budget::new(package.len());
    for index in 0..count {
        let image: Image = record(package, header.images_offset, index)?;
        let (mut triple, mut id) = (&b""[..], &b""[..]);
        for index in 0..image.string_count {
            let offsets: [u64; 2] = record(package, image.strings_offset, index)?;
            budget.spend(&[0; 4])?;
            let [key, value] = offsets.map(|start| {
                let text = package.read_bytes_at_until(start..header.size, 0).reading(PART)?;
                budget.spend(text)
            });
            match (key?, value?) {
                (b"triple", value) => triple = value,
                (b"arch", value) => id = value,
                _ => {}
            }
        }
        if triple.starts_with(b"amdgcn-") {
            let bytes = package.read_bytes_at(image.offset, image.size).reading(PART)?;
            entries.try_push(Entry { id: str::from_utf8(id).reading(PART)?, bytes })?;
        }
    }
    Ok(package.len())
}

/// Element `index` of the array at `offset`.
fn record<T: FromBytes>(bytes: &[u8], offset: u64, index: u64) -> Result<T> {
    let size = size_of::<T>() as u64;
    let bytes = bytes.read_bytes_at(offset.saturating_add(index * size), size).reading(PART)?;
    T::read_from_bytes(bytes).reading(PART)
}
