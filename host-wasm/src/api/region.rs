//! What a guest calls a buffer.

use std::ops::Range;

use aqueduct_linux::{Buffer, Variable, View, ViewMut};

use super::{Failure, Result};

/// A range of memory, which it keeps alive. Clones and parts share the memory; that is sound
/// because regions stay in their guest's sandbox, which one thread uses at a time.
#[derive(Clone)]
pub(crate) struct Region {
    memory: Memory,
    range: Range<usize>,
}

enum Memory {
    Buffer(Buffer<u8>),
    Variable(Variable),
}

impl Clone for Memory {
    fn clone(&self) -> Self {
        match self {
            // SAFETY: see `Region`.
            Self::Buffer(buffer) => Self::Buffer(unsafe { buffer.alias() }),
            Self::Variable(variable) => Self::Variable(variable.clone()),
        }
    }
}

impl From<Buffer<u8>> for Region {
    fn from(buffer: Buffer<u8>) -> Self {
        Self { range: 0..buffer.len(), memory: Memory::Buffer(buffer) }
    }
}

impl From<Variable> for Region {
    fn from(variable: Variable) -> Self {
        Self { range: 0..variable.info().size as usize, memory: Memory::Variable(variable) }
    }
}

impl Region {
    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn is_read_only(&self) -> bool {
        match &self.memory {
            Memory::Buffer(buffer) => buffer.is_read_only(),
            Memory::Variable(variable) => !variable.info().writable,
        }
    }

    /// A variable keeps the name of its code.
    pub fn set_label(&self, label: &str) {
        if let Memory::Buffer(buffer) = &self.memory {
            buffer.set_label(label);
        }
    }

    pub fn part(&self, offset: u64, size: u64) -> Result<Self> {
        let len = self.len() as u64;
        if offset.checked_add(size).is_none_or(|end| end > len) {
            return Err(Failure::invalid(format_args!(
                "{size} bytes at offset {offset} lie outside a buffer of {len}"
            )));
        }
        let start = self.range.start + offset as usize;
        Ok(Self { range: start..start + size as usize, memory: self.memory.clone() })
    }

    /// The buffer, if this is all of one. Most are, and a launch is quicker without [`Self::view`].
    #[inline]
    pub fn whole_buffer(&self) -> Option<&Buffer<u8>> {
        match &self.memory {
            Memory::Buffer(buffer) if buffer.len() == self.len() => Some(buffer),
            _ => None,
        }
    }

    pub fn view(&self) -> aqueduct_linux::Result<View<'_, u8>> {
        match &self.memory {
            Memory::Buffer(buffer) => buffer.view(self.range.clone()),
            Memory::Variable(variable) => {
                // SAFETY: see `Region`.
                View::from(unsafe { variable.view() }?).view(self.range.clone())
            }
        }
    }

    /// The core lets the host write to read-only memory, but a guest must not.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, u8>> {
        if self.is_read_only() {
            return Err(Failure::denied("the buffer is read-only"));
        }
        let whole = match &mut self.memory {
            Memory::Buffer(buffer) => buffer.as_view_mut(),
            // SAFETY: see `Region`.
            Memory::Variable(variable) => unsafe { variable.view() }?,
        };
        Ok(whole.split_at(self.range.end)?.0.split_at(self.range.start)?.1)
    }
}
