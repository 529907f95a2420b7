//! Host allocation that can fail. Clippy bans the aborting forms in every `no_std` crate.

use alloc::{boxed::Box, vec::Vec};
use core::alloc::Layout;

use crate::{Error, Result};

/// A reference-counted pointer. Make one with [`shared`].
pub use triomphe::Arc as Shared;

/// Moves `value` behind a reference count.
pub fn shared<T>(value: T) -> Result<Shared<T>> {
    Shared::try_new(value).map_err(|_| Error::OutOfHeap)
}

/// Moves `value` to the heap.
pub fn boxed<T>(value: T) -> Result<Box<T>> {
    let layout = Layout::new::<T>();
    let memory = match layout.size() {
        0 => core::ptr::dangling_mut(),
        // SAFETY: the layout is not empty.
        _ => unsafe { alloc::alloc::alloc(layout) }.cast::<T>(),
    };
    if memory.is_null() {
        return Err(Error::OutOfHeap);
    }
    // SAFETY: the memory is fresh, has `T`'s layout and comes from the allocator that `Box` uses.
    unsafe {
        memory.write(value);
        Ok(Box::from_raw(memory))
    }
}

/// Collects `items`, stopping at the first error.
pub fn collect<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut all = Vec::new();
    all.try_reserve_exact(items.size_hint().0)?;
    for item in items {
        all.try_push(item?)?;
    }
    Ok(all)
}

/// A vector of `len` copies of `value`.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_resize(len, value)?;
    Ok(all)
}

/// A vector with a copy of `values`.
pub fn copied<T: Clone>(values: &[T]) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_extend_from_slice(values)?;
    Ok(all)
}

/// The ways to grow a [`Vec`] that report failure.
pub trait TryVec<T> {
    /// Appends `value`.
    fn try_push(&mut self, value: T) -> Result<()>;

    /// Puts `value` before the element at `index`.
    fn try_insert(&mut self, index: usize, value: T) -> Result<()>;

    /// Appends a copy of `values`.
    fn try_extend_from_slice(&mut self, values: &[T]) -> Result<()>
    where
        T: Clone;

    /// Truncates to `len`, or grows to it with copies of `value`.
    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone;
}

#[expect(clippy::disallowed_methods, reason = "each call follows its reservation")]
impl<T> TryVec<T> for Vec<T> {
    fn try_push(&mut self, value: T) -> Result<()> {
        self.try_reserve(1)?;
        self.push(value);
        Ok(())
    }

    fn try_insert(&mut self, index: usize, value: T) -> Result<()> {
        self.try_reserve(1)?;
        self.insert(index, value);
        Ok(())
    }

    fn try_extend_from_slice(&mut self, values: &[T]) -> Result<()>
    where
        T: Clone,
    {
        self.try_reserve(values.len())?;
        self.extend_from_slice(values);
        Ok(())
    }

    fn try_resize(&mut self, len: usize, value: T) -> Result<()>
    where
        T: Clone,
    {
        self.try_reserve(len.saturating_sub(self.len()))?;
        self.resize(len, value);
        Ok(())
    }
}
