//! Clang offload bundles ("Bundled Binary File Layout" in Clang's documentation).

use alloc::vec::Vec;

use object::{LittleEndian as Le, ReadRef, U64};

use super::{Contents, Entry};
use crate::{Result, heap::TryVec, loader::error::Reading};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Whether an ID, which is `KIND-TRIPLE[-TARGET]`, is that of code for AMD GPUs.
pub(super) fn is_amdgpu(id: &str) -> bool {
    id.split('-').nth(1) == Some("amdgcn")
}

/// Reads the bundle at the start of `bytes`.
pub(super) fn read(bytes: &[u8]) -> Result<Contents<'_>> {
    const TABLE: &str = "an offload bundle's table";
    let mut cursor = MAGIC.len() as u64;
    let count = bytes.read::<U64<Le>>(&mut cursor).reading(TABLE)?.get(Le);
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..count {
        let fields = bytes.read::<[U64<Le>; 3]>(&mut cursor).reading(TABLE)?;
        let [offset, size, id_size] = fields.map(|field| field.get(Le));
        let id = str::from_utf8(bytes.read_bytes(&mut cursor, id_size).reading(TABLE)?);
        let id = id.reading(TABLE)?;
        if size > 0 {
            let entry = bytes.read_bytes_at(offset, size).reading("an offload bundle's entry")?;
            end = end.max(offset + size);
            if is_amdgpu(id) {
                entries.try_push(Entry { id, bytes: entry })?;
            }
        }
    }
    Ok((entries, end.max(cursor) as usize))
}
