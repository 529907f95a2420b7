use std::{fs, path::PathBuf};

use aqueduct_core::loader::CodeObject;
use serde_json::{Map, Value};

pub fn fixture(name: &str) -> Vec<u8> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/code-objects");
    fs::read(folder.join(name)).unwrap()
}

/// What `llvm-readelf` says of each fixture.
pub fn expected() -> Map<String, Value> {
    serde_json::from_slice(&fixture("expected.json")).unwrap()
}

/// The memory that `object` fills when it is loaded at `base`.
pub fn loaded(
    object: &CodeObject,
    base: u64,
    resolve: &dyn Fn(&str) -> Option<u64>,
) -> aqueduct_core::Result<Vec<u8>> {
    let mut memory = vec![0; object.image().size() as usize];
    object.write_image(base, resolve, &mut |offset, bytes| {
        memory[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    })?;
    Ok(memory)
}

#[track_caller]
pub fn assert_mentions(error: impl ToString, words: &[&str]) {
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} not all in: {message}");
}
