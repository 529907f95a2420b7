//! Vector loads and stores.

use core::cell::Cell;
use core::marker::PhantomData;

use super::Request;
use super::plan::{HALF, RowPlan, Shape};
use crate::Simd;
use crate::exec::alu::store_half;
use crate::exec::{Bits, Context, LANES, ROWS, Row, VectorRegister, Vgpr, lanes};
use crate::math::choose;
use crate::simd::{Handler, Host, Step};
use crate::table::Part;

pub fn transfer_handler(simd: Simd, request: &Request) -> Handler<Request> {
    fn of<W: Word, const N: usize>(simd: Simd, writes: bool) -> Handler<Request> {
        if writes { simd.compile::<Store<W, N>>() } else { simd.compile::<Load<W, N>>() }
    }
    match request.element.bytes {
        1 => of::<u8, 1>(simd, request.writes),
        2 => of::<u16, 1>(simd, request.writes),
        4 => of::<u32, 1>(simd, request.writes),
        8 => of::<u32, 2>(simd, request.writes),
        12 => of::<u32, 3>(simd, request.writes),
        _ => of::<u32, 4>(simd, request.writes),
    }
}

/// What one register of one lane moves. An element is `N` of them.
trait Word: Copy + Default + Into<u32> {
    fn truncate(value: u32) -> Self;
}

macro_rules! words {
    ($($type:ty)*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn truncate(value: u32) -> Self {
                value as Self
            }
        }
    )*};
}

words!(u8 u16 u32);

/// From a lane's scratch word to its next.
const SCRATCH_STEP: usize = 4 * LANES;

impl RowPlan {
    /// Reads each lane's element, `distance` bytes from its pointer.
    ///
    /// # Safety
    ///
    /// The element lies in the plan's extent, and is of the size that it was made for.
    #[inline(always)]
    unsafe fn read<W: Word, const N: usize>(&self, distance: usize) -> [Row; N] {
        #[inline(always)]
        fn transpose<W: Word, const N: usize>(halves: &[[[W; N]; HALF]; 2]) -> [Row; N] {
            let mut words = [[0; LANES]; N];
            for (index, word) in words.iter_mut().enumerate() {
                *word = lanes(|lane| halves[lane / HALF][lane % HALF][index].into());
            }
            words
        }
        let [first, second] = self.halves;
        // SAFETY: the plan vouches for each lane's pointer, and its shape says where they are.
        unsafe {
            match self.shape {
                Shape::Consecutive => {
                    let read = |half: *mut u8| {
                        half.add(distance).cast::<[[W; N]; HALF]>().read_unaligned()
                    };
                    transpose(&[read(first), read(second)])
                }
                Shape::Uniform => {
                    let read = |half: *mut u8| half.add(distance).cast::<[W; N]>().read_unaligned();
                    transpose(&[[read(first); HALF], [read(second); HALF]])
                }
                Shape::Scattered => {
                    let mut halves = [[[W::default(); N]; HALF]; 2];
                    let base = self.base.wrapping_add(distance);
                    for (element, &offset) in
                        halves.as_flattened_mut().iter_mut().zip(&self.offsets)
                    {
                        *element =
                            base.wrapping_add(offset as usize).cast::<[W; N]>().read_unaligned();
                    }
                    transpose(&halves)
                }
                Shape::Idle | Shape::Unknown => [[0; LANES]; N],
            }
        }
    }

    /// Writes the element of each lane in the mask, `distance` bytes from its pointer.
    ///
    /// # Safety
    ///
    /// As for [`RowPlan::read`], and the plan was made for writing.
    #[inline(always)]
    unsafe fn write<W: Word, const N: usize>(&self, distance: usize, words: &[Row; N]) {
        let mut halves = [[[W::default(); N]; HALF]; 2];
        for (lane, element) in halves.as_flattened_mut().iter_mut().enumerate() {
            for (index, word) in words.iter().enumerate() {
                element[index] = W::truncate(word[lane]);
            }
        }
        // SAFETY: the plan vouches for each lane's pointer, and its shape says where they are.
        unsafe {
            if self.shape == Shape::Consecutive && self.mask == !0 {
                self.halves[0].add(distance).cast::<[[W; N]; HALF]>().write_unaligned(halves[0]);
                self.halves[1].add(distance).cast::<[[W; N]; HALF]>().write_unaligned(halves[1]);
            } else if self.shape != Shape::Idle {
                for lane in Bits(self.mask) {
                    let element = halves.as_flattened()[lane % LANES];
                    self.pointer(lane, size_of::<[W; N]>())
                        .add(distance)
                        .cast::<[W; N]>()
                        .write_unaligned(element);
                }
            }
        }
    }

    /// One lane's pointer, for elements of `size` bytes.
    #[inline(always)]
    pub(super) fn pointer(&self, lane: usize, size: usize) -> *mut u8 {
        match self.shape {
            Shape::Scattered => self.base.wrapping_add(self.offsets[lane % LANES] as usize),
            Shape::Consecutive => self.halves[lane / HALF % 2].wrapping_add(lane % HALF * size),
            _ => self.halves[lane / HALF % 2],
        }
    }

    /// Whether the plan serves an access `distance` bytes from its pointers.
    #[inline(always)]
    fn serves(&self, distance: usize) -> bool {
        self.shape != Shape::Unknown && (!self.interleaved || distance.is_multiple_of(4))
    }
}

#[inline(always)]
fn registers<'a, const N: usize>(context: &Context<'a>, first: Vgpr) -> [&'a VectorRegister; N] {
    let mut registers = [context.vector(first); N];
    for (index, register) in registers.iter_mut().enumerate() {
        *register = context.vector(first.plus(index as u32));
    }
    registers
}

/// Serves the rows that the plan covers, and returns the others.
#[inline(always)]
fn planned_rows(
    context: &Context<'_>,
    request: &Request,
    mut serve: impl FnMut(usize, &RowPlan, usize),
) -> Bits {
    let Some((plan, distance)) = context.plan_for(request) else { return context.rows };
    let mut left_over = 0;
    for row in context.rows() {
        if plan.rows[row].serves(distance) {
            serve(row, &plan.rows[row], distance);
        } else {
            left_over |= 1 << row;
        }
    }
    Bits(left_over)
}

struct Load<W, const N: usize>(PhantomData<W>);

impl<W: Word, const N: usize> Load<W, N> {
    /// Puts what was loaded into its register.
    #[inline(always)]
    fn deliver<H: Host>(request: &Request, register: &Cell<Row>, word: Row, mask: u32) {
        if size_of::<W>() == 4 {
            return H::store(register, word, mask);
        }
        let sign = u32::from(request.element.signed) << (8 * size_of::<W>() - 1);
        let word = lanes(|lane| (word[lane] ^ sign).wrapping_sub(sign));
        match request.element.part {
            Part::Whole => H::store(register, word, mask),
            part => store_half::<H>(register, word, choose(part == Part::High, 16, 0), mask),
        }
    }

    #[cold]
    fn checked<H: Host>(context: &mut Context<'_>, request: &Request, rows: Bits) {
        for row in rows {
            let words = [const { Cell::new([0; LANES]) }; N];
            context.transfer_checked(request, row % ROWS, &words);
            for (register, word) in registers::<N>(context, Vgpr(request.result)).iter().zip(words)
            {
                Self::deliver::<H>(
                    request,
                    &register[row],
                    word.get(),
                    context.scalars.at(request.mask, row).get(),
                );
            }
        }
    }
}

impl<W: Word, const N: usize> Step for Load<W, N> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let (results, file) = (registers::<N>(context, Vgpr(request.result)), context.scalars);
        let left_over = planned_rows(
            context,
            request,
            #[inline(always)]
            |row, plan, distance| {
                let mut words = [[0; LANES]; N];
                if plan.interleaved {
                    for (index, word) in words.iter_mut().enumerate() {
                        // SAFETY: the plan covers the request, of which this is one word.
                        [*word] =
                            unsafe { plan.read::<W, 1>(distance * LANES + index * SCRATCH_STEP) };
                    }
                } else {
                    // SAFETY: the plan covers the request.
                    words = unsafe { plan.read::<W, N>(distance) };
                }
                let active = file.at(request.mask, row).get();
                for (register, mut word) in results.iter().zip(words) {
                    if plan.mask != active {
                        let in_range = H::expand(plan.mask);
                        word = lanes(|lane| word[lane] & in_range[lane]);
                    }
                    Self::deliver::<H>(request, &register[row], word, active);
                }
            },
        );
        if left_over.0 != 0 {
            Self::checked::<crate::simd::Portable>(context, request, left_over);
        }
    }
}

struct Store<W, const N: usize>(PhantomData<W>);

impl<W: Word, const N: usize> Store<W, N> {
    #[inline(always)]
    fn data(request: &Request, registers: &[&VectorRegister; N], row: usize) -> [Row; N] {
        let shift = choose(size_of::<W>() < 4 && request.element.part == Part::High, 16, 0);
        let mut words = [[0; LANES]; N];
        for (word, register) in words.iter_mut().zip(registers) {
            let whole = register[row].get();
            *word = lanes(|lane| whole[lane] >> shift);
        }
        words
    }

    #[cold]
    fn checked(context: &mut Context<'_>, request: &Request, rows: Bits) {
        for row in rows {
            let words =
                Self::data(request, &registers(context, request.data[0]), row).map(Cell::new);
            context.transfer_checked(request, row % ROWS, &words);
        }
    }
}

impl<W: Word, const N: usize> Step for Store<W, N> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let sources = registers::<N>(context, request.data[0]);
        let left_over = planned_rows(
            context,
            request,
            #[inline(always)]
            |row, plan, distance| {
                let words = Self::data(request, &sources, row);
                if plan.interleaved {
                    for (index, word) in words.into_iter().enumerate() {
                        // SAFETY: the plan covers the request, of which this is one word.
                        unsafe {
                            plan.write::<W, 1>(distance * LANES + index * SCRATCH_STEP, &[word])
                        };
                    }
                } else {
                    // SAFETY: the plan covers the request.
                    unsafe { plan.write::<W, N>(distance, &words) };
                }
            },
        );
        if left_over.0 != 0 {
            Self::checked(context, request, left_over);
        }
    }
}
