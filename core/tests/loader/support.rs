use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use aqueduct_core::loader::{CodeObject, Selection, Target, unpack};
use serde_json::{Map, Value};

pub fn fixtures() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/code-objects")
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(fixtures().join(name)).unwrap()
}

/// The code objects in `file`: all of them, or those for the device with this target ID.
pub fn unpacked(file: &[u8], device: Option<&str>) -> aqueduct_core::Result<Vec<Vec<u8>>> {
    let device = device.map(|id| Target::parse(id).unwrap());
    let mut all = Vec::new();
    unpack(file, Selection { device, ..Selection::default() }, &mut |found| {
        if let Some(offset) = found.offset {
            assert!(file[offset..].starts_with(&found.bytes));
        }
        all.push(found.bytes.into_owned());
        Ok(())
    })?;
    Ok(all)
}

/// An `ar` archive with no index.
pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        let name = format!("{name}/");
        file.extend(
            format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes(),
        );
        file.extend(*bytes);
        file.resize(file.len().next_multiple_of(2), b'\n');
    }
    file
}

/// Runs one of LLVM's tools in `folder`, and returns what it printed.
pub fn llvm(folder: &Path, tool: &str, args: &[&str]) -> String {
    let done = Command::new(format!("{tool}-19")).args(args).current_dir(folder).output();
    let done = done.unwrap_or_else(|error| panic!("{tool}-19: {error}"));
    assert!(done.status.success(), "{tool}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

/// `file` with the one occurrence of `old` overwritten by `new`.
pub fn replaced(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = file.windows(old.len()).position(|window| window == old).unwrap();
    patched(file, start, new)
}

pub fn patched(file: &[u8], offset: usize, new: &[u8]) -> Vec<u8> {
    let mut file = file.to_vec();
    file[offset..offset + new.len()].copy_from_slice(new);
    file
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
