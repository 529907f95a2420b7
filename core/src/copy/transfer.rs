//! Copies and fills, checked against their buffers.

use crate::memory::Handle;
use crate::{Element, Error, Result, View, ViewMut};

/// What the copy engine is to do, by address.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    Copy {
        source: u64,
        target: u64,
        rows: Rows,
    },
    /// Each byte gets the byte of `pattern` that its address, modulo 4, picks.
    Fill {
        target: u64,
        bytes: u64,
        pattern: u32,
    },
}

/// The shape of a [strided copy](Transfer::strided), in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The number of rows.
    pub count: u64,
    /// The length of each.
    pub len: u64,
    /// From the start of one row to the next, in the source.
    pub source_stride: u64,
    /// The same in the target, where rows must not overlap.
    pub target_stride: u64,
}

/// A checked copy or fill, ready for a [`Queue`](crate::Queue) or a [`CopyQueue`](super::CopyQueue).
pub struct Transfer<'a> {
    pub(super) operation: Operation,
    pub(super) source: Option<&'a Handle>,
    pub(super) target: &'a Handle,
}

impl<'a> Transfer<'a> {
    /// Copies `source` to `target`, which has the same length.
    pub fn copy<T: Element>(
        source: impl Into<View<'a, T>>,
        target: impl Into<ViewMut<'a, T>>,
    ) -> Result<Self> {
        let (source, target) = (source.into(), target.into());
        source.check_len(target.0.len())?;
        let len = source.len() as u64;
        Self::strided(
            source,
            target,
            Rows { count: 1, len, source_stride: len, target_stride: len },
        )
    }

    /// Copies `rows` from the start of `source` to the start of `target`.
    pub fn strided<T: Element>(
        source: impl Into<View<'a, T>>,
        target: impl Into<ViewMut<'a, T>>,
        rows: Rows,
    ) -> Result<Self> {
        let (source, target) = (source.into(), writable(target.into())?);
        let Rows { count, len, source_stride, target_stride } = rows;
        if count > 1 && target_stride < len {
            return Err(Error::invalid(format_args!(
                "rows of {len} overlap at a stride of {target_stride}"
            )));
        }
        let count = if len == 0 || size_of::<T>() == 0 { 0 } else { count };
        let span = |side: &str, view: &View<T>, stride: u64| {
            let end = count
                .checked_sub(1)
                .map_or(0, |last| u128::from(last) * u128::from(stride) + u128::from(len));
            if end > view.len() as u128 {
                return Err(Error::invalid(format_args!(
                    "{count} rows of {len} at a stride of {stride} pass the end of a {side} of {} elements",
                    view.len()
                )));
            }
            Ok(view.address()..view.address() + end as u64 * size_of::<T>() as u64)
        };
        let (from, to) =
            (span("source", &source, source_stride)?, span("target", &target, target_stride)?);
        if from.start < to.end && to.start < from.end {
            return Err(Error::invalid("the source and the target of a copy overlap"));
        }
        let in_bytes = |elements: u64| elements.saturating_mul(size_of::<T>() as u64);
        let rows = if source_stride == len && target_stride == len {
            Rows {
                count: count.min(1),
                len: from.end - from.start,
                source_stride: 0,
                target_stride: 0,
            }
        } else {
            let (source_stride, target_stride) = (in_bytes(source_stride), in_bytes(target_stride));
            Rows { count, len: in_bytes(len), source_stride, target_stride }
        };
        let operation = Operation::Copy { source: from.start, target: to.start, rows };
        Ok(Self { operation, source: Some(source.handle), target: target.handle })
    }

    /// Sets each element of `target` to `value`. The engine repeats at most four bytes, so a wider
    /// value must itself be a repetition of them, as 0 and all ones are.
    pub fn fill<T: Element>(target: impl Into<ViewMut<'a, T>>, value: T) -> Result<Self> {
        let target = writable(target.into())?.bytes();
        let value = value.as_bytes();
        let nth = |n: usize| value.get(n % value.len().max(1)).copied().unwrap_or(0);
        if !(0..value.len() * 4).all(|n| nth(n) == nth(n % 4)) {
            return Err(Error::unsupported("a fill's value must repeat every four bytes"));
        }
        let phase = (target.address() % 4) as u32;
        let pattern = u32::from_le_bytes(core::array::from_fn(nth)).rotate_left(8 * phase);
        let operation =
            Operation::Fill { target: target.address(), bytes: target.len() as u64, pattern };
        Ok(Self { operation, source: None, target: target.handle })
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = &'a Handle> + Clone + use<'a> {
        self.source.into_iter().chain([self.target])
    }
}

fn writable<T>(target: ViewMut<'_, T>) -> Result<View<'_, T>> {
    if target.0.read_only {
        return Err(Error::invalid("a device cannot write to a read-only buffer"));
    }
    Ok(target.into())
}
