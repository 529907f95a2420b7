//! The checks that the fuzz targets share with the loader's mutation test.

#[path = "../../core/tests/loader/exercise.rs"]
mod exercise;

pub use exercise::{exercise, with_metadata};
use libfuzzer_sys::Corpus;

/// Exercises `file` if it has one of these starts, so that a target keeps to its own format.
pub fn exercise_if(file: &[u8], starts: &[&[u8]]) -> Corpus {
    if !starts.iter().any(|start| file.starts_with(start)) {
        return Corpus::Reject;
    }
    exercise(file);
    Corpus::Keep
}
