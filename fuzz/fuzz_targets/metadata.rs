//! MessagePack metadata, inside a sound code object so that every input reaches its decoder.

#![no_main]

use aqueduct_fuzz::{exercise, with_metadata};

libfuzzer_sys::fuzz_target!(|metadata: &[u8]| exercise(&with_metadata(metadata)));
