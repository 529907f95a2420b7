//! Bringing an array from NumPy's other orders into the GPU's.

use super::{Element, Layout};

/// Calls a function with the size of its items as a constant, which makes it many times faster.
macro_rules! sized {
    ($bytes:expr, $function:ident $arguments:tt) => {
        match $bytes {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

/// Reverses the bytes of each number.
pub fn swap_bytes(data: &mut [u8], element: Element) {
    fn swap<const N: usize>(data: &mut [u8]) {
        data.as_chunks_mut::<N>().0.iter_mut().for_each(|number| number.reverse());
    }
    sized!(element.number_bytes(), swap(data));
}

/// Copies elements whose first index is fastest to where their last is.
pub fn to_row_major(source: &[u8], target: &mut [u8], layout: &Layout) {
    let shape = Vec::from_iter(layout.shape().iter().copied().filter(|&len| len != 1));
    sized!(layout.element().bytes, transpose(source, target, &shape));
}

fn transpose<const N: usize>(source: &[u8], target: &mut [u8], shape: &[usize]) {
    /// Rows that are neighbours in the source are filled together, so that each cache line there is
    /// fetched once.
    const BAND: usize = 16;
    let (source, target) = (source.as_chunks::<N>().0, target.as_chunks_mut::<N>().0);
    let Some((&rows, row_shape)) = shape.split_first().filter(|_| !source.is_empty()) else {
        return target.copy_from_slice(source);
    };
    let row_len = source.len() / rows;
    for (first, band) in (0..).step_by(BAND).zip(target.chunks_mut(BAND * row_len)) {
        let (height, mut column) = (BAND.min(rows - first), 0);
        visit(first, rows, row_shape, &mut |at| {
            for (row, element) in source[at..at + height].iter().enumerate() {
                band[row * row_len + column] = *element;
            }
            column += 1;
        });
    }
}

/// Calls `each` with the positions of a column-major array's elements, in row-major order.
fn visit(start: usize, stride: usize, shape: &[usize], each: &mut impl FnMut(usize)) {
    match *shape {
        [] => each(start),
        [len] => (0..len).for_each(|i| each(start + i * stride)),
        [len, ref inner @ ..] => {
            (0..len).for_each(|i| visit(start + i * stride, stride * len, inner, each));
        }
    }
}
