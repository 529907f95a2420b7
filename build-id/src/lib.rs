//! Stamps every binary that links it, so that `strings FILE | grep 'AQUEDUCT BUILD ID'` tells what
//! it was built from.
//!
//! It is a crate of its own so that a new commit rebuilds only the front ends.

#![no_std]

/// The value of `AQUEDUCT_BUILD_ID` at build time. Without that, the commit, the date of the build
/// (or `SOURCE_DATE_EPOCH`) and whether any tracked file had changed.
pub const BUILD_ID: &str = env!("BUILD_ID");

/// The version and [`BUILD_ID`], as `--version` prints them.
pub static VERSION: &str = STAMP.split_at(STAMP.len() - 1).0;

/// The newline and the zero keep the ID apart from its neighbours in the output of `strings`.
#[used]
static STAMP: &str =
    concat!(env!("CARGO_PKG_VERSION"), "\nAQUEDUCT BUILD ID: ", env!("BUILD_ID"), "\0");
