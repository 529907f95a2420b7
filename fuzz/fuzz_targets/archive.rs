//! Archives, and so the linking of several objects.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|file: &[u8]| -> Corpus { aqueduct_fuzz::exercise_if(file, &[b"!<arch>\n"]) });
