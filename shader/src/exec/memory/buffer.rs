//! Buffer descriptors: their addressing, and their own range checks.

use crate::exec::{ScalarFile, Sgpr};
use crate::math::extract;

/// The four words that describe a buffer.
#[derive(Clone, Copy)]
pub struct Descriptor([u32; 4]);

/// The values of `OOB_SELECT`.
const INDEX_AND_OFFSET: u32 = 0;
const INDEX: u32 = 1;
const NOT_EMPTY: u32 = 2;

impl Descriptor {
    #[inline(always)]
    pub fn read(file: &ScalarFile, first: Sgpr, row: usize) -> Self {
        let word = |index| file.at(first.plus(index), row).get();
        Self([word(0), word(1), word(2), word(3)])
    }

    #[inline(always)]
    pub fn base(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1] & 0xffff) << 32
    }

    pub fn stride(self) -> u64 {
        extract(self.0[1], 16, 14).into()
    }

    /// The size of the pieces in which swizzled records are interleaved.
    fn swizzle(self) -> Option<u64> {
        Some(self.0[1] >> 30).filter(|&code| code != 0).map(|code| 2 << code)
    }

    pub fn records(self) -> u64 {
        self.0[2].into()
    }

    /// What goes to component `index` of a formatted load: 0, 1, or from 4 up a stored component.
    pub fn selector(self, index: usize) -> u32 {
        extract(self.0[3], 3 * index as u32, 3)
    }

    pub fn format(self) -> u8 {
        extract(self.0[3], 12, 6) as u8
    }

    /// The descriptor as a typed instruction sees it, with the components in their order.
    pub fn with_format(self, format: u8) -> Self {
        let [a, b, c, d] = self.0;
        Self([a, b, c, d >> 18 << 18 | u32::from(format & 63) << 12 | 0o7654])
    }

    fn adds_lane(self) -> bool {
        extract(self.0[3], 23, 1) != 0
    }

    fn range_check(self) -> u32 {
        extract(self.0[3], 28, 2)
    }

    /// For a buffer of plain bytes, the offset from which accesses are out of range.
    #[inline(always)]
    pub fn raw_limit(self, scalar_offset: u32) -> Option<u64> {
        match self.range_check() {
            _ if self.swizzle().is_some() || self.adds_lane() || self.format() == 0 => None,
            INDEX_AND_OFFSET | INDEX => None,
            NOT_EMPTY => Some(if self.records() == 0 { 0 } else { 1 << 32 }),
            _ => Some(self.records().saturating_sub(scalar_offset.into())),
        }
    }

    /// The address of `size` bytes of a record, unless they are out of range.
    pub fn address(
        self,
        lane: u32,
        index: u32,
        offset: u32,
        scalar_offset: u32,
        size: u32,
    ) -> Option<u64> {
        let index = u64::from(index.wrapping_add(if self.adds_lane() { lane } else { 0 }));
        let (offset, stride) = (u64::from(offset), self.stride());
        let end = offset + u64::from(size);
        let in_range = match self.range_check() {
            _ if self.format() == 0 && !self.adds_lane() => false,
            INDEX => index < self.records(),
            NOT_EMPTY => self.records() != 0,
            check if check == INDEX_AND_OFFSET || self.swizzle().is_some() && stride != 0 => {
                index < self.records() && end <= stride
            }
            _ => end + u64::from(scalar_offset) <= self.records(),
        };
        let position = match self.swizzle() {
            None => index * stride + offset,
            Some(piece) => {
                let group = 8 << extract(self.0[3], 21, 2);
                let outer = index / group * stride + offset / piece * piece;
                outer * group + index % group * piece + offset % piece
            }
        };
        in_range.then(|| self.base() + u64::from(scalar_offset) + position)
    }
}
