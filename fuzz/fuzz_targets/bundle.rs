//! Offload bundles, plain and compressed, and offload packages.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus {
    aqueduct_fuzz::exercise_if(file, &[b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"\x10\xff\x10\xad"])
});
