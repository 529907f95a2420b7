use std::fs;

use aqueduct_core::loader::CodeObject;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    exercise::exercise,
    support::{fixture, fixtures, unpacked},
};

#[test]
fn a_truncated_file_is_refused() {
    for name in ["v5.hsaco", "globals.o", "bundle_plain.hipfb", "bundle_ccob_22.hipfb"] {
        let file = fixture(name);
        for len in (0..file.len()).rev().step_by(7) {
            let read =
                |all: Vec<Vec<u8>>| all.iter().try_for_each(|it| CodeObject::parse(it).map(drop));
            assert!(unpacked(&file[..len], None).and_then(read).is_err(), "{name} cut at {len}");
        }
    }
}

#[test]
fn a_mutated_file_breaks_no_promise() {
    let paths = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path());
    let is_binary = |extension: &std::ffi::OsStr| {
        !["md", "json", "zlib"].contains(&extension.to_str().unwrap())
    };
    let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(is_binary)).collect();
    paths.sort();
    let files: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();

    let extremes =
        select(vec![0, 1, 64, 0xff00, 1 << 31, u32::MAX.into(), 1 << 62, u64::MAX - 7, u64::MAX]);
    let edit = (any::<Index>(), select(vec![1, 2, 4, 8]), prop_oneof![extremes, any::<u64>()]);
    let config = Config {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome =
        TestRunner::new(config).run(&(0..files.len(), vec(edit, 1..6)), |(seed, edits)| {
            let mut file = files[seed].clone();
            for (place, size, value) in edits {
                let start = place.index(file.len() / size) * size;
                file[start..start + size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
            exercise(&file);
            Ok(())
        });
    outcome.unwrap();
}
