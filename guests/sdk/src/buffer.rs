//! Typed GPU memory.

use std::{
    marker::PhantomData,
    ops::{Deref, Range},
};

use crate::{Error, ErrorKind, Pod, Result, raw};

/// Elements in GPU memory. Reads and writes wait for the queued work that uses them.
#[derive(Debug)]
pub struct Buffer<T> {
    raw: raw::Buffer,
    /// In bytes. Asking the host would cost a call.
    size: u64,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(raw: raw::Buffer, size: u64) -> Self {
        Self { raw, size, element: PhantomData }
    }

    /// The handle, which counts bytes.
    pub fn raw(&self) -> &raw::Buffer {
        &self.raw
    }
}

impl<T: Pod> Buffer<T> {
    /// The buffer that the host filled under this name, as `--in` does.
    pub fn input(name: &str) -> Result<Self> {
        Self::checked(raw::input(name)?, name)
    }

    pub(crate) fn checked(raw: raw::Buffer, name: &str) -> Result<Self> {
        let (size, element) = (raw.size(), bytes::<T>(1));
        if !size.is_multiple_of(element) {
            let message = format!("`{name}` has {size} bytes, which is no multiple of {element}");
            return Err(Error { kind: ErrorKind::Invalid, message });
        }
        Ok(Self::new(raw, size))
    }

    /// Hands the buffer back under a name that the host expects, as with `--out`.
    pub fn output(&self, name: &str) -> Result<()> {
        raw::output(name, &self.raw)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        (self.size / bytes::<T>(1)).try_into().unwrap_or(usize::MAX)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// A part of the same memory.
    pub fn view(&self, range: Range<usize>) -> Result<Self> {
        let size = bytes::<T>(range.len());
        Ok(Self::new(self.raw.view(bytes::<T>(range.start), size)?, size))
    }

    /// Copies the elements into the guest's memory.
    pub fn read(&self) -> Result<Contents<T>> {
        let bytes = self.raw.read(0, self.size)?;
        Ok(Contents(match bytemuck::try_cast_slice::<u8, T>(&bytes) {
            Ok(_) => Storage::Aligned(bytes),
            Err(_) => Storage::Copied(bytemuck::pod_collect_to_vec(&bytes)),
        }))
    }

    /// Overwrites the first elements with `elements`.
    pub fn write(&self, elements: &[T]) -> Result<()> {
        self.raw.write(0, bytemuck::cast_slice(elements))
    }

    /// Names the memory in fault reports.
    pub fn set_label(&self, label: &str) -> Result<()> {
        self.raw.set_label(label)
    }
}

pub(crate) fn bytes<T>(elements: usize) -> u64 {
    elements as u64 * size_of::<T>() as u64
}

/// The elements that [`Buffer::read`] returned, as a slice.
///
/// The host delivers bytes, and a `Vec<T>` cannot take over their allocation. This type lends
/// them in place, so a read is one copy.
pub struct Contents<T>(Storage<T>);

enum Storage<T> {
    Aligned(Vec<u8>),
    Copied(Vec<T>),
}

impl<T: Pod> Deref for Contents<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Aligned(bytes) => bytemuck::cast_slice(bytes),
            Storage::Copied(elements) => elements,
        }
    }
}
