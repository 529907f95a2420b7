//! Runs the table's arithmetic: on the lanes of each row, or across the rows.

use core::cell::Cell;
use core::marker::PhantomData;

use super::{
    Aligned, Bits, Column, Context, LANES, ROWS, Row, Sgpr, VectorRegister, Vgpr, column, lanes,
};
use crate::math::{Format, Rounding, choose, fused_exactly, join};
use crate::simd::{Host, Step};
use crate::table::{Arithmetic, Inputs, Operation, Outputs, Signature, Type};

/// Where the low and the high word of an operand are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub registers: [u16; 2],
    /// Bits to flip, which negates floats. On [`Sgpr::ZERO`] it makes a constant. Few steps heed it
    /// on a vector: see [`Alu::FLIPS`].
    pub flip: [u32; 2],
}

impl Source {
    pub const fn constant(value: u64) -> Self {
        Self { flip: [value as u32, (value >> 32) as u32], ..Self::scalar(Sgpr::ZERO) }
    }

    pub const fn scalar(register: Sgpr) -> Self {
        Self { registers: [register.0 as u16, register.plus(1).0 as u16], flip: [0; 2] }
    }

    pub const fn vector(register: Vgpr) -> Self {
        Self { registers: [register.0, register.0 + 1], flip: [0; 2] }
    }

    #[inline(always)]
    pub fn vgpr(&self) -> Vgpr {
        Vgpr(self.registers[0])
    }

    /// One word of a scalar source.
    #[inline(always)]
    pub fn column(&self, context: &Context<'_>, word: usize) -> Column {
        let register = context.scalars[Sgpr(self.registers[word] as u8)].get();
        column(|row| register[row] ^ self.flip[word])
    }

    /// One word of a scalar source, in one row.
    #[inline(always)]
    pub fn word(&self, context: &Context<'_>, word: usize, row: usize) -> u32 {
        context.scalars.at(Sgpr(self.registers[word] as u8), row).get() ^ self.flip[word]
    }
}

/// The operands of a step that touches registers only.
#[derive(Clone, Copy, Debug)]
pub struct Alu {
    pub arithmetic: &'static Arithmetic,
    pub sources: [Source; 3],
    /// A [`Vgpr`] or an [`Sgpr`], as the step has it.
    pub result: u16,
    /// A bit for each source that is scalar, and [`Alu::FLIPS`].
    pub scalars: u8,
    /// A bit for each 16-bit source that is in the high half. Bit 3 is the result's.
    pub halves: u8,
    /// The lanes to write.
    pub mask: Sgpr,
    pub carry_in: Sgpr,
    pub carry_out: Sgpr,
    pub rounding: Rounding,
    pub variant: u32,
}

impl Alu {
    /// Some vector source has bits to flip in its last word.
    pub const FLIPS: u8 = 8;
}

/// A source of a vector step, resolved once for all rows.
struct Reader<'a> {
    of: Type,
    shift: u32,
    flips: [u32; 2],
    vectors: [Option<&'a VectorRegister>; 2],
    /// They are indexed by row and so must be in memory. Kept apart, they take no field with them.
    columns: &'a Aligned<[Column; 2]>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn new(
        context: &Context<'a>,
        alu: &Alu,
        index: usize,
        of: Type,
        scalars: u8,
        columns: &'a mut Aligned<[Column; 2]>,
    ) -> Self {
        let (source, is_scalar) = (&alu.sources[index], scalars & 1 << index != 0);
        let (mut flips, mut vectors, mut word) = ([0; 2], [None; 2], 0);
        if scalars & Alu::FLIPS != 0 {
            let last = usize::from(of.registers() > 1);
            flips[last] = source.flip[last];
        }
        while word < of.registers().min(2) as usize {
            if is_scalar {
                columns.0[word] = source.column(context, word);
            } else {
                vectors[word] = Some(context.vector(Vgpr(source.registers[word])));
            }
            word += 1;
        }
        Self { of, shift: u32::from(alu.halves >> index & 1) * 16, flips, vectors, columns }
    }

    #[inline(always)]
    fn word(&self, word: usize, row: usize) -> Row {
        match self.vectors[word] {
            Some(register) => {
                let words = register[row].get();
                lanes(|lane| words[lane] ^ self.flips[word])
            }
            None => [self.columns.0[word][row]; LANES],
        }
    }

    #[inline(always)]
    fn read<H: Host>(&self, row: usize) -> [Row; 2] {
        let mut low = self.word(0, row);
        if self.of.is_16_bit() {
            low = lanes(|lane| low[lane] >> self.shift);
        }
        if matches!(self.of, Type::F16) {
            low = H::widen(low);
        }
        [low, if self.of.registers() > 1 { self.word(1, row) } else { [0; LANES] }]
    }
}

/// Writes 16 bits of each lane, and keeps the other half.
#[inline(always)]
pub fn store_half<H: Host>(register: &Cell<Row>, row: Row, shift: u32, mask: u32) {
    let old = register.get();
    let merged = lanes(|lane| old[lane] & !(0xffff << shift) | (row[lane] & 0xffff) << shift);
    H::store(register, merged, mask);
}

#[inline(always)]
fn write<H: Host>(register: &Cell<Row>, row: Row, mask: u32, blends: bool) {
    if blends { H::blend(register, row, mask) } else { register.set(row) }
}

/// Computes `rows`, except for those with an unusual lane, which it returns. Unless it `blends`,
/// it writes whole rows.
#[inline(always)]
fn compute<H: Host>(
    context: &Context<'_>,
    alu: &Alu,
    signature: Signature,
    scalars: u8,
    rows: impl Iterator<Item = usize>,
    blends: bool,
    apply: impl Fn(Inputs) -> Outputs,
) -> Bits {
    let columns = Aligned([[0; ROWS]; 2]);
    let (mut for_a, mut for_b, mut for_c) = (columns, columns, columns);
    let a = Reader::new(context, alu, 0, signature.sources[0], scalars, &mut for_a);
    let b = Reader::new(context, alu, 1, signature.sources[1], scalars, &mut for_b);
    let c = Reader::new(context, alu, 2, signature.sources[2], scalars, &mut for_c);
    let last_word = signature.result.registers().saturating_sub(1);
    let results =
        [context.vector(Vgpr(alu.result)), context.vector(Vgpr(alu.result).plus(last_word))];
    let Alu { mask, carry_in, carry_out, variant, halves, .. } = *alu;
    let file = context.scalars;
    let mut left_over = 0;

    for row in rows {
        let row = row % ROWS;
        let mask = file.at(mask, row).get();
        let (a, b, c) = (a.read::<H>(row), b.read::<H>(row), c.read::<H>(row));
        let carries =
            if signature.carry_in { H::expand(file.at(carry_in, row).get()) } else { [0; LANES] };
        let [mut low, mut high, mut carried, mut unusual] = [[0; LANES]; 4];
        let mut lane = 0;
        while lane < LANES {
            let sources = [
                join(a[0][lane], a[1][lane]),
                join(b[0][lane], b[1][lane]),
                join(c[0][lane], c[1][lane]),
            ];
            let outputs = apply(Inputs { sources, carry: carries[lane] != 0, variant });
            low[lane] = outputs.value as u32;
            high[lane] = (outputs.value >> 32) as u32;
            carried[lane] = choose(outputs.carry, !0, 0);
            unusual[lane] = choose(outputs.unusual, !0, 0);
            lane += 1;
        }
        if signature.has_shortcut && H::compress(unusual) & mask != 0 {
            left_over |= 1 << row;
            continue;
        }

        if matches!(signature.result, Type::F16) {
            low = H::narrow(low);
        }
        if signature.result.is_16_bit() {
            store_half::<H>(&results[0][row], low, u32::from(halves >> 3 & 1) * 16, mask);
        } else if signature.result.registers() > 0 {
            write::<H>(&results[0][row], low, mask, blends);
        }
        if signature.result.registers() > 1 {
            write::<H>(&results[1][row], high, mask, blends);
        }
        if signature.carry_out && carry_out != Sgpr::SINK {
            file.at(carry_out, row).set(H::compress(carried) & mask);
        }
    }
    Bits(left_over)
}

/// A vector instruction in the host's vector instructions. `SCALARS` is [`Alu::scalars`]. A `HOT`
/// one has a second loop, for rows in which all lanes are active.
pub struct Lanewise<O, const SCALARS: u8, const HOT: bool>(PhantomData<O>);

impl<O: Operation, const SCALARS: u8, const HOT: bool> Step for Lanewise<O, SCALARS, HOT> {
    type Operands = Alu;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, alu: &Alu) {
        macro_rules! compute {
            ($signature:expr, $rows:expr, $blends:expr, $function:ident) => {
                compute::<H>(
                    context,
                    alu,
                    $signature,
                    SCALARS,
                    $rows,
                    $blends,
                    #[inline(always)]
                    |inputs| O::$function(inputs),
                )
            };
        }
        // One choice for all rows is easier on the branch predictor than one for each.
        let blends = H::BLENDS_FOR_FREE || context.has_inactive_lanes(alu.mask);
        let unusual = if const { HOT && H::BLENDS_FOR_FREE && O::SIGNATURE.result.registers() > 0 }
            && let Some(rows) = context.full_rows(alu.mask)
        {
            compute!(O::SIGNATURE, rows, false, shortcut)
        } else {
            compute!(O::SIGNATURE, context.rows, blends, shortcut)
        };
        if const { O::SIGNATURE.has_shortcut } && unusual.0 != 0 {
            compute!(Signature { has_shortcut: false, ..O::SIGNATURE }, unusual, blends, apply);
        }
    }
}

/// Any vector instruction, in any rounding mode, with a call for each lane.
pub struct LaneByLane;

impl Step for LaneByLane {
    type Operands = Alu;

    fn run<H: Host>(context: &mut Context<'_>, alu: &Alu) {
        let Arithmetic { signature, apply, exact, .. } = *alu.arithmetic;
        let exact = exact.filter(|_| alu.rounding != Rounding::Nearest);
        compute::<H>(context, alu, signature, alu.scalars, context.rows, true, |inputs| {
            let Some(exact) = exact else { return apply(inputs) };
            let round = |format| fused_exactly(exact(inputs), 0, format, alu.rounding);
            let value = match signature.result {
                Type::F64 => round(Format::of::<f64>()).to_bits(),
                Type::F32 => (round(Format::of::<f32>()) as f32).to_bits().into(),
                _ => (round(Format::HALF) as f32).to_bits().into(),
            };
            Outputs { value, carry: false, unusual: false }
        });
    }
}

/// A scalar instruction, on all rows at once.
pub struct Wavewise<O>(PhantomData<O>);

impl<O: Operation> Step for Wavewise<O> {
    type Operands = Alu;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, alu: &Alu) {
        let [a, b, _] = &alu.sources;
        let (a, b) = (
            [a.column(context, 0), a.column(context, 1)],
            [b.column(context, 0), b.column(context, 1)],
        );
        let scc = context.scalars[Sgpr::SCC].get();
        let [mut low, mut high, mut carried] = [[0; ROWS]; 3];
        let mut row = 0;
        while row < ROWS {
            let sources = [join(a[0][row], a[1][row]), join(b[0][row], b[1][row]), 0];
            let outputs = O::apply(Inputs { sources, carry: scc[row] != 0, variant: 0 });
            low[row] = outputs.value as u32;
            high[row] = (outputs.value >> 32) as u32;
            carried[row] = outputs.carry.into();
            row += 1;
        }

        let result = Sgpr(alu.result as u8);
        if const { O::SIGNATURE.result.registers() > 0 } {
            context.set_scalar(result, low);
        }
        if const { O::SIGNATURE.result.registers() > 1 } {
            context.set_scalar(result.plus(1), high);
        }
        if O::SIGNATURE.carry_out {
            context.set_scalar(Sgpr::SCC, carried);
        }
    }
}
