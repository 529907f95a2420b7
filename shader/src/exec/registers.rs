//! A gang's registers, and the extra ones that translated code uses.

use alloc::vec::Vec;
use core::cell::Cell;
use core::ops::Index;

use super::ramp::{Ends, Ramps};
use crate::simd::Host;

pub const LANES: usize = 32;
/// Patterns are looked for in each half of a row, which suits workgroups that are 16 wide.
pub const HALF: usize = LANES / 2;
/// Enough rows to hide the cost of a step. A scalar register then fills one AVX-512 vector.
pub const ROWS: usize = 16;

/// A vector register of one row.
pub type Row = [u32; LANES];
/// A scalar register of all rows.
pub type Column = [u32; ROWS];

/// Like `array::from_fn`, but sure to be inlined into code for the host's vector instructions.
#[inline(always)]
fn words<const N: usize>(mut word: impl FnMut(usize) -> u32) -> [u32; N] {
    let (mut words, mut index) = ([0; N], 0);
    while index < N {
        words[index] = word(index);
        index += 1;
    }
    words
}

#[inline(always)]
pub fn lanes(lane: impl FnMut(usize) -> u32) -> Row {
    words(lane)
}

#[inline(always)]
pub fn column(row: impl FnMut(usize) -> u32) -> Column {
    words(row)
}

/// A set of rows or lanes. It iterates over their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits(pub u32);

impl Bits {
    /// The numbers below `count`.
    pub fn below(count: u32) -> Self {
        Self(!u32::MAX.unbounded_shl(count))
    }
}

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// A slot of the scalar file. The first 128 are numbered as in instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sgpr(pub u8);

impl Sgpr {
    pub const M0: Self = Self(125);
    pub const EXEC: Self = Self(126);
    // The longest load into the last register ends below 144.
    /// Sixteen slots that are always zero.
    pub const ZERO: Self = Self(144);
    /// Sixteen slots for results that nothing reads.
    pub const SINK: Self = Self(160);
    /// All ones.
    pub const ALL_LANES: Self = Self(176);
    /// 0 or 1.
    pub const SCC: Self = Self(177);
    /// In wave64, each row's half of `EXEC`.
    pub const ROW_EXEC: Self = Self(178);
    /// The row's number in the whole unit.
    pub const ROW: Self = Self(179);
    /// Where the LDS of the row's workgroup begins in the unit's.
    pub const LDS_BASE: Self = Self(180);
    /// The address and the mode with which a computed jump goes on.
    pub const NEXT_PC: Self = Self(181);
    pub const NEXT_MODE: Self = Self(183);
    /// Four 64-bit values: see `Operand::Aperture`.
    pub const APERTURES: Self = Self(184);
    /// The slots from here up hold values within one instruction.
    pub const TEMPORARY: Self = Self(192);

    #[inline(always)]
    pub const fn plus(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count as u8))
    }
}

/// A slot of the vector file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vgpr(pub u16);

impl Vgpr {
    pub const ZERO: Self = Self(0);
    /// Each lane's number in its wave.
    pub const LANE_ID: Self = Self(1);
    /// The slots from here to `V0` hold values within one instruction.
    pub const TEMPORARY: Self = Self(2);
    pub const V0: Self = Self(24);

    #[inline(always)]
    pub const fn plus(self, count: u32) -> Self {
        Self(self.0 + count as u16)
    }
}

/// Registers are cells, since the operands of one instruction may overlap.
#[derive(Default)]
#[repr(C, align(64))]
pub struct VectorRegister {
    rows: [Cell<Row>; ROWS],
    /// Valid while the register is a ramp.
    pub ends: Cell<Ends>,
}

impl Index<usize> for VectorRegister {
    type Output = Cell<Row>;

    #[inline(always)]
    fn index(&self, row: usize) -> &Cell<Row> {
        &self.rows[row % ROWS]
    }
}

impl VectorRegister {
    /// One of the [`Ends`] of a row's first half.
    #[inline(always)]
    pub fn end(&self, end: usize, row: usize) -> u32 {
        self.ends.as_array_of_cells()[0].as_array_of_cells()[end].as_array_of_cells()[row % ROWS]
            .get()
    }

    #[inline(always)]
    pub fn lane(&self, row: usize, lane: usize) -> &Cell<u32> {
        &self[row].as_array_of_cells()[lane % LANES]
    }
}

#[repr(align(64))]
pub struct ScalarFile([Cell<Column>; 256]);

impl Default for ScalarFile {
    fn default() -> Self {
        Self([const { Cell::new([0; ROWS]) }; 256])
    }
}

impl Index<Sgpr> for ScalarFile {
    type Output = Cell<Column>;

    #[inline(always)]
    fn index(&self, register: Sgpr) -> &Cell<Column> {
        &self.0[usize::from(register.0)]
    }
}

impl ScalarFile {
    #[inline(always)]
    pub fn at(&self, register: Sgpr, row: usize) -> &Cell<u32> {
        &self[register].as_array_of_cells()[row % ROWS]
    }

    /// The 64-bit value in a register and the next.
    #[inline(always)]
    pub fn pair(&self, register: Sgpr, row: usize) -> u64 {
        crate::math::join(self.at(register, row).get(), self.at(register.plus(1), row).get())
    }

    /// The rows in which either register is not zero.
    #[inline(always)]
    pub fn either_is_set<H: Host>(&self, [first, second]: [Sgpr; 2]) -> Bits {
        let (first, second) = (self[first].get(), self[second].get());
        Bits(H::compress(lanes(
            |row| if row < ROWS && first[row] | second[row] != 0 { !0 } else { 0 },
        )))
    }
}

/// Keeps a column on the stack from straddling cache lines, which would stall the loads from it.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Aligned<T>(pub T);

#[derive(Default)]
pub struct Gang {
    pub scalars: ScalarFile,
    pub vectors: Vec<VectorRegister>,
    pub ramps: Ramps,
}

/// The unit in which LDS is allocated.
#[derive(Default)]
#[repr(align(64))]
pub struct LdsBlock(#[allow(dead_code, reason = "it is accessed by address")] Cell<[u32; 16]>);
