//! What the loader refuses to exceed. Below these, time and memory are linear in the input.

use super::refusal;
use crate::Result;

/// The most bytes that one code object may occupy on a device, zeroed variables included.
pub const IMAGE_BYTES: u64 = 16 << 30;

/// The greatest alignment that a segment or section may ask for.
pub const ALIGNMENT: u64 = 2 << 20;

/// The most bytes of arguments that a kernel may take.
pub const KERNARG_BYTES: u32 = 1 << 20;

/// The most bytes that one compressed bundle may expand to.
pub const EXPANDED_BYTES: u64 = 2 << 30;

/// All the compressed bundles of a file together may expand to the limit for one, plus this many
/// times the file's size.
pub const EXPANSION: u64 = 256;

/// How deep archives, host files and bundles may lie within each other.
pub const NESTING: u8 = 6;

/// How many times over a file's tables may refer to its own bytes.
pub const REUSE: u64 = 8;

/// Keeps work linear where a small file could name the same large range again and again.
#[derive(Debug)]
pub(super) struct Budget(u64);

impl Budget {
    /// The allowance for an input of `bytes` bytes.
    pub fn new(bytes: usize) -> Self {
        Self((bytes as u64).saturating_mul(REUSE))
    }

    /// The allowance for parts of `bytes` bytes that have no reason to overlap. Containers use it,
    /// because any slack would multiply as they nest.
    pub fn apart(bytes: usize) -> Self {
        Self(bytes as u64)
    }

    /// Accounts for one more pass over `bytes`.
    pub fn spend<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.0 = self.0.checked_sub(bytes.len() as u64).ok_or_else(|| {
            refusal!(TooLarge, "the file's tables refer to the same bytes too many times over")
        })?;
        Ok(bytes)
    }
}
