//! What the loader refuses to exceed. Below these, time and memory are linear in the input.

use super::refusal;
use crate::Result;

/// The most bytes that one code object may occupy on a device, zeroed variables included.
pub const IMAGE_BYTES: u64 = 16 << 30;

/// The greatest alignment that a segment or section may ask for.
pub const ALIGNMENT: u64 = 2 << 20;

/// The most bytes of arguments that a kernel may take.
pub const KERNARG_BYTES: u32 = 1 << 20;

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

    /// Accounts for one more pass over `bytes`.
    pub fn spend<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        self.0 = self.0.checked_sub(bytes.len() as u64).ok_or_else(|| {
            refusal!(TooLarge, "the file's tables refer to its bytes more than {REUSE} times over")
        })?;
        Ok(bytes)
    }
}
