//! Compressed offload bundles ("Compression and Decompression" in Clang's offload bundler
//! documentation).

use alloc::vec::Vec;

use miniz_oxide::inflate::{
    TINFLStatus,
    core::{DecompressorOxide, decompress, inflate_flags},
};
use object::ReadRef;
use ruzstd::{
    decoding::{BlockDecodingStrategy, FrameDecoder},
    io::Read,
};

use crate::{
    Result,
    heap::{self, TryVec},
    loader::{
        error::{Reading, damaged},
        refusal,
    },
};

const DATA: &str = "a compressed bundle's data";

/// Expands the bundle at the start of `bytes`, and says how many of them it took.
///
/// Memory is filled as data arrives, so a header's claim alone touches none.
pub(super) fn expand(bytes: &[u8], limit: u64) -> Result<(Vec<u8>, usize)> {
    let mut cursor = super::COMPRESSED_MAGIC.len() as u64;
    let mut field = |size: u64| {
        let field = bytes.read_bytes(&mut cursor, size).reading("a compressed bundle's header")?;
        Result::<_>::Ok(field.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    };
    let (version, method) = (field(2)?, field(2)?);
    let (total, size) = match version {
        1 => (None, field(4)?),
        2 => (Some(field(4)?), field(4)?),
        3 => (Some(field(8)?), field(8)?),
        _ => return Err(refusal!(Unsupported, "compressed bundle version {version} is unknown")),
    };
    let _cache_key = field(8)?;
    let size = usize::try_from(size).ok().filter(|_| size <= limit).ok_or_else(|| {
        refusal!(TooLarge, "a compressed bundle expands to {size} bytes; the limit is {limit}")
    })?;
    let whole = total.map_or(Ok(bytes), |total| bytes.read_bytes_at(0, total)).reading(DATA)?;
    let data = whole.get(cursor as usize..).reading(DATA)?;
    let (expanded, used) = match method {
        0 => zlib(data, size)?,
        1 => zstd(data, size)?,
        _ => return Err(refusal!(Unsupported, "bundle compression method {method} is unknown")),
    };
    if expanded.len() != size {
        return Err(damaged(DATA));
    }
    Ok((expanded, if total.is_some() { whole.len() } else { cursor as usize + used }))
}

fn zlib(data: &[u8], size: usize) -> Result<(Vec<u8>, usize)> {
    const FLAGS: u32 = inflate_flags::TINFL_FLAG_PARSE_ZLIB_HEADER
        | inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
    let mut state = heap::boxed(DecompressorOxide::new())?;
    let (mut output, mut read, mut written) = (Vec::new(), 0, 0_usize);
    loop {
        grow(&mut output, written.saturating_mul(2).max(1 << 16).min(size))?;
        let (status, taken, made) =
            decompress(&mut state, &data[read..], &mut output, written, FLAGS);
        (read, written) = (read + taken, written + made);
        match status {
            TINFLStatus::Done if written == output.len() => return Ok((output, read)),
            TINFLStatus::HasMoreOutput if written == output.len() && written < size => {}
            _ => return Err(damaged(DATA)),
        }
    }
}

/// ruzstd allocates with no way to fail: about 1 MiB of tables, and a window that grows with the
/// data to twice the size that the frame states. That size is held to the bundle's own, or to the
/// 8 MiB that every decoder should accept. A trial allocation of what a sound frame needs turns a
/// heap that is plainly too small into an error.
fn zstd(data: &[u8], size: usize) -> Result<(Vec<u8>, usize)> {
    core::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(size.saturating_mul(4))?;
    let (mut decoder, mut rest, mut output) = (FrameDecoder::new(), data, Vec::new());
    decoder.set_max_window_size((size as u64).next_power_of_two().max(8 << 20));
    decoder.init(&mut rest).reading(DATA)?;
    while !decoder.is_finished() {
        decoder
            .decode_blocks(&mut rest, BlockDecodingStrategy::UptoBytes(1 << 20))
            .reading(DATA)?;
        let written = output.len();
        let ready = written.checked_add(decoder.can_collect()).filter(|&ready| ready <= size);
        output.try_resize(ready.reading(DATA)?, 0)?;
        decoder.read_exact(&mut output[written..]).reading(DATA)?;
    }
    Ok((output, data.len() - rest.len()))
}

fn grow(output: &mut Vec<u8>, len: usize) -> Result<()> {
    output.try_reserve_exact(len - output.len())?;
    output.try_resize(len, 0)
}
