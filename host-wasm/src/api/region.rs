//! What a guest calls a buffer.

use std::ops::Range;

use aqueduct_linux::{Buffer, View, ViewMut};

use super::{Failure, Result};

/// A range of a buffer, which it keeps alive. Clones and parts share the memory.
pub(crate) struct Region {
    buffer: Buffer<u8>,
    range: Range<usize>,
}

impl From<Buffer<u8>> for Region {
    fn from(buffer: Buffer<u8>) -> Self {
        Self { range: 0..buffer.len(), buffer }
    }
}

impl Clone for Region {
    fn clone(&self) -> Self {
        // SAFETY: regions stay in their guest's sandbox, which one thread uses at a time.
        Self { buffer: unsafe { self.buffer.alias() }, range: self.range.clone() }
    }
}

impl Region {
    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_read_only(&self) -> bool {
        self.buffer.is_read_only()
    }

    pub fn set_label(&self, label: &str) {
        self.buffer.set_label(label);
    }

    pub fn part(&self, offset: u64, size: u64) -> Result<Self> {
        let len = self.len() as u64;
        if offset.checked_add(size).is_none_or(|end| end > len) {
            return Err(Failure::invalid(format_args!(
                "{size} bytes at offset {offset} lie outside a buffer of {len}"
            )));
        }
        let start = self.range.start + offset as usize;
        Ok(Self { range: start..start + size as usize, ..self.clone() })
    }

    #[inline]
    pub fn view(&self) -> aqueduct_linux::Result<View<'_, u8>> {
        self.buffer.view(self.range.clone())
    }

    /// The core lets the host write to a read-only buffer, but a guest must not.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, u8>> {
        if self.is_read_only() {
            return Err(Failure::denied("the buffer is read-only"));
        }
        Ok(self.buffer.view_mut(self.range.clone())?)
    }
}
