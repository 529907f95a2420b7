//! Borrowed ranges of buffers.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use zerocopy::IntoBytes;

use super::{Buffer, Element, Handle, staging};
use crate::{Error, Result, heap};

/// A range of a [`Buffer`] that may be read.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(crate) handle: &'a Handle,
    /// In bytes.
    pub(crate) offset: usize,
    len: usize,
    pub(crate) read_only: bool,
    element: PhantomData<fn() -> T>,
}

/// A range of a [`Buffer`] that may be written.
///
/// A view of it borrows it, so nothing can read the range while it is written:
///
/// ```compile_fail,E0502
/// # fn race(buffer: &mut aqueduct_core::Buffer<u8>) {
/// let mut range = buffer.as_view_mut();
/// let reader = range.as_view();
/// range.write(&[1]);
/// reader.to_vec();
/// # }
/// ```
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

impl<'a, T: Element> View<'a, T> {
    #[inline]
    pub(super) fn whole(handle: &'a Handle, len: usize, read_only: bool) -> Self {
        // An empty buffer starts past the one byte that it holds, so that any access to it faults.
        let offset = usize::from(len == 0 || size_of::<T>() == 0);
        Self { handle, offset, len, read_only, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The GPU address of the first element.
    #[inline]
    pub fn address(&self) -> u64 {
        self.handle.allocation().address() + self.offset as u64
    }

    /// The same range, as bytes.
    #[inline]
    pub fn bytes(&self) -> View<'a, u8> {
        let Self { handle, offset, len, read_only, .. } = *self;
        View { handle, offset, len: len * size_of::<T>(), read_only, element: PhantomData }
    }

    /// A range of these elements.
    #[inline]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::invalid(format_args!(
                "the range {start}..{end} is outside a buffer of {} elements",
                self.len
            )));
        }
        let offset = self.offset + start * size_of::<T>();
        Ok(Self { offset, len: end - start, ..*self })
    }

    /// Waits for the work that uses the buffer, then copies the range into `out`.
    pub fn read(&self, out: &mut [T]) -> Result<()> {
        self.check_len(out.len())?;
        self.handle.wait_idle()?;
        staging::read(self.bytes(), out.as_mut_bytes())
    }

    /// Waits for the work that uses the buffer, then copies the range into a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut out = heap::filled(T::new_zeroed(), self.len)?;
        self.read(&mut out)?;
        Ok(out)
    }

    pub(crate) fn check_len(&self, other: usize) -> Result<()> {
        if other != self.len {
            return Err(Error::invalid(format_args!(
                "cannot copy between {} elements and {other}; take a view of the longer side",
                self.len
            )));
        }
        Ok(())
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// Waits for the work that uses the buffer, then overwrites the range with `data`.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.0.check_len(data.len())?;
        self.0.handle.wait_idle()?;
        staging::write(self.0.bytes(), data.as_bytes())
    }

    /// The same range, to read.
    #[inline]
    pub fn as_view(&self) -> View<'_, T> {
        self.0
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.view(..middle)?), Self(self.0.view(middle..)?)))
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.as_view()
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.as_view_mut()
    }
}

impl<'a, T> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.0
    }
}
