//! `v_wmma`: a 16 by 16 matrix product, spread over a wave's registers.
//!
//! Among each 16 lanes, lane `i` holds row `i` of A and column `i` of B. Lane `j` of group `g`
//! holds column `j` of C and of the result, with row `r * groups + g` in register `r`.

use core::marker::PhantomData;

use super::alu::store_half;
use super::{Alu, Context, LANES, Row, Vgpr, lanes};
use crate::Simd;
use crate::isa::Operands;
use crate::math::{Float, choose, element, to_bfloat};
use crate::simd::{Handler, Host, Step};
use crate::table::Matrix;

/// The side of the matrices.
const SIDE: usize = 16;

const NEG_HI_SHIFT: u32 = 3;
const HIGH_HALF: u32 = 1 << 6;
const CLAMP: u32 = 1 << 7;

/// The modifiers, as [`Alu::variant`] carries them.
pub fn matrix_variant(operands: &Operands) -> u32 {
    let flags = choose(operands.op_sel & 4 != 0, HIGH_HALF, 0) | choose(operands.clamp, CLAMP, 0);
    operands.neg | operands.abs << NEG_HI_SHIFT | flags
}

pub fn matrix_handler(simd: Simd, matrix: Matrix) -> Handler<Alu> {
    match matrix {
        Matrix::F32FromF16 => simd.compile::<Product<Floats<false, false>>>(),
        Matrix::F32FromBf16 => simd.compile::<Product<Floats<true, false>>>(),
        Matrix::F16 => simd.compile::<Product<Floats<false, true>>>(),
        Matrix::Bf16 => simd.compile::<Product<Floats<true, true>>>(),
        Matrix::I32From8 => simd.compile::<Product<Integers<8>>>(),
        Matrix::I32From4 => simd.compile::<Product<Integers<4>>>(),
    }
}

/// How one kind of matrix is unpacked, multiplied and packed.
trait Elements {
    const PER_REGISTER: usize;
    const NARROW_RESULT: bool;

    /// Element `index` of each lane's register. `modifiers` has the source's `neg_lo` in bit 0.
    fn unpack<H: Host>(register: Row, index: usize, modifiers: u32) -> Row;
    /// The sum to start from.
    fn start<H: Host>(addend: Row, variant: u32) -> Row;
    fn accumulate(a: u32, b: u32, sum: u32) -> u32;
    fn finish<H: Host>(sum: Row, addend: Row, variant: u32) -> Row;
}

struct Floats<const BFLOAT: bool, const NARROW: bool>;

impl<const BFLOAT: bool, const NARROW: bool> Elements for Floats<BFLOAT, NARROW> {
    const PER_REGISTER: usize = 2;
    const NARROW_RESULT: bool = NARROW;

    #[inline(always)]
    fn unpack<H: Host>(register: Row, index: usize, modifiers: u32) -> Row {
        let sign = (modifiers >> (NEG_HI_SHIFT * index as u32) & 1) << 15;
        let halves = lanes(|lane| register[lane] >> (16 * index) ^ sign);
        if BFLOAT { lanes(|lane| halves[lane] << 16) } else { H::widen(halves) }
    }

    #[inline(always)]
    fn start<H: Host>(addend: Row, variant: u32) -> Row {
        let addend = if NARROW {
            Self::unpack::<H>(addend, usize::from(variant & HIGH_HALF != 0), 0)
        } else {
            addend
        };
        let (neg, abs) = (variant >> 2 << 31, variant >> (NEG_HI_SHIFT + 2) << 31);
        lanes(|lane| addend[lane] & !abs ^ neg)
    }

    #[inline(always)]
    fn accumulate(a: u32, b: u32, sum: u32) -> u32 {
        f32::from_bits(a).fused(f32::from_bits(b), f32::from_bits(sum)).to_bits()
    }

    #[inline(always)]
    fn finish<H: Host>(sum: Row, _: Row, _: u32) -> Row {
        match (NARROW, BFLOAT) {
            (false, _) => sum,
            (true, false) => H::narrow(sum),
            (true, true) => lanes(|lane| to_bfloat(f32::from_bits(sum[lane])).into()),
        }
    }
}

struct Integers<const WIDTH: u32>;

impl<const WIDTH: u32> Elements for Integers<WIDTH> {
    const PER_REGISTER: usize = 32 / WIDTH as usize;
    const NARROW_RESULT: bool = false;

    #[inline(always)]
    fn unpack<H: Host>(register: Row, index: usize, modifiers: u32) -> Row {
        lanes(|lane| element::<WIDTH>(register[lane], index as u32, modifiers & 1 != 0) as u32)
    }

    #[inline(always)]
    fn start<H: Host>(_: Row, _: u32) -> Row {
        [0; LANES]
    }

    #[inline(always)]
    fn accumulate(a: u32, b: u32, sum: u32) -> u32 {
        a.wrapping_mul(b).wrapping_add(sum)
    }

    #[inline(always)]
    fn finish<H: Host>(sum: Row, addend: Row, variant: u32) -> Row {
        lanes(|lane| {
            let (sum, addend) = (sum[lane] as i32, addend[lane] as i32);
            choose(variant & CLAMP != 0, sum.saturating_add(addend), sum.wrapping_add(addend))
                as u32
        })
    }
}

struct Product<E>(PhantomData<E>);

/// One unpacked factor: for each `k`, the lanes' elements.
#[repr(align(64))]
struct Factor([Row; SIDE]);

impl Factor {
    #[inline(always)]
    fn unpack<H: Host, E: Elements>(
        &mut self,
        context: &Context<'_>,
        alu: &Alu,
        source: usize,
        row: usize,
    ) {
        for (register, elements) in self.0.chunks_exact_mut(E::PER_REGISTER).enumerate() {
            let packed =
                context.vector(alu.sources[source].vgpr().plus(register as u32))[row].get();
            for (index, unpacked) in elements.iter_mut().enumerate() {
                *unpacked = E::unpack::<H>(packed, index, alu.variant >> source);
            }
        }
    }
}

impl<E: Elements> Step for Product<E> {
    type Operands = Alu;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, alu: &Alu) {
        /// Registers whose sums are kept apart, so that their additions overlap.
        const BATCH: usize = 4;
        let groups = context.launch.wave_size.lanes() as usize / SIDE;
        let (mut a, mut b) = (Factor([[0; LANES]; SIDE]), Factor([[0; LANES]; SIDE]));
        for row in context.rows() {
            a.unpack::<H, E>(context, alu, 0, row);
            b.unpack::<H, E>(context, alu, 1, row);
            for first in (0..SIDE / groups).step_by(BATCH) {
                let [mut addends, mut sums] = [[[0; LANES]; BATCH]; 2];
                for index in 0..BATCH {
                    addends[index] = match alu.scalars {
                        0 => context.vector(alu.sources[2].vgpr().plus((first + index) as u32))
                            [row]
                            .get(),
                        _ => [alu.sources[2].word(context, 0, row); LANES],
                    };
                    sums[index] = E::start::<H>(addends[index], alu.variant);
                }
                for (a, b) in a.0.iter().zip(&b.0) {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        let line = ((first + index) * groups + 2 * context.half(row)) & (SIDE - 2);
                        let (even, odd) = (a[line], a[SIDE + line + 1]);
                        *sum = lanes(|lane| {
                            E::accumulate(choose(lane < SIDE, even, odd), b[lane], sum[lane])
                        });
                    }
                }
                for index in 0..BATCH {
                    let value = E::finish::<H>(sums[index], addends[index], alu.variant);
                    let result =
                        &context.vector(Vgpr(alu.result).plus((first + index) as u32))[row];
                    if E::NARROW_RESULT {
                        store_half::<H>(
                            result,
                            value,
                            choose(alu.variant & HIGH_HALF != 0, 16, 0),
                            !0,
                        );
                    } else {
                        result.set(value);
                    }
                }
            }
        }
    }
}
