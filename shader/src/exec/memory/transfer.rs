//! Vector loads and stores.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::transmute_copy;

use super::Request;
use super::plan::{RowPlan, Shape, Words};
use crate::Simd;
use crate::exec::alu::store_half;
use crate::exec::{Bits, Context, HALF, LANES, Row, VectorRegister, Vgpr, lanes};
use crate::math::choose;
use crate::simd::{Handler, Host, Portable, Step};
use crate::table::{Element, Part};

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

/// An element of two words. GPU code relies on a 64-bit access being one indivisible move, and a
/// volatile access is one that the compiler will not split.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Double(u64);

/// # Safety
///
/// The element is readable.
#[inline(always)]
unsafe fn read_element<W: Word, const N: usize>(pointer: *mut u8) -> [W; N] {
    // SAFETY: the caller vouches for the bytes, and any bytes are words.
    unsafe {
        if size_of::<[W; N]>() == size_of::<Double>() {
            return transmute_copy(&pointer.cast::<Double>().read_volatile());
        }
        pointer.cast::<[W; N]>().read_unaligned()
    }
}

/// # Safety
///
/// The element is writable.
#[inline(always)]
unsafe fn write_element<W: Word, const N: usize>(pointer: *mut u8, element: [W; N]) {
    // SAFETY: the caller vouches for the bytes, and any bytes are a `Double`.
    unsafe {
        if size_of::<[W; N]>() == size_of::<Double>() {
            return pointer.cast::<Double>().write_volatile(transmute_copy(&element));
        }
        pointer.cast::<[W; N]>().write_unaligned(element);
    }
}

impl RowPlan<'_> {
    /// Loads each lane's element. Lanes that are dropped get zero.
    ///
    /// # Safety
    ///
    /// The element lies in the plan's extent, and is of the size that it was made for.
    #[inline(always)]
    unsafe fn load<H: Host, W: Word, const N: usize>(&self, into: [&Cell<Row>; N]) {
        #[inline(always)]
        fn deliver<H: Host, W: Word, const N: usize>(
            halves: [[[W; N]; HALF]; 2],
            into: [&Cell<Row>; N],
            mask: u32,
        ) {
            for (index, register) in into.into_iter().enumerate() {
                H::store(
                    register,
                    lanes(|lane| halves[lane / HALF][lane % HALF][index].into()),
                    mask,
                );
            }
        }
        let [first, second] = self.halves;
        // SAFETY: the plan vouches for the pointers, and its shape says where they are.
        unsafe {
            if self.shape == Shape::Consecutive {
                let read = |half: *mut u8| half.cast::<[[W; N]; HALF]>().read_unaligned();
                deliver::<H, W, N>([read(first), read(second)], into, self.mask);
            } else if self.shape == Shape::Uniform {
                deliver::<H, W, N>(
                    [[read_element(first); HALF], [read_element(second); HALF]],
                    into,
                    self.mask,
                );
            } else if N > 1 && self.shape == Shape::Scattered && self.mask == !0 {
                // Whole elements and a transposition take fewer moves than single words.
                let mut halves = [[[W::default(); N]; HALF]; 2];
                for (lane, element) in halves.as_flattened_mut().iter_mut().enumerate() {
                    *element = read_element(
                        self.halves[lane / HALF].wrapping_add(self.offsets[lane] as usize),
                    );
                }
                deliver::<H, W, N>(halves, into, !0);
            } else {
                self.each_pointer(
                    size_of::<[W; N]>(),
                    #[inline(always)]
                    |lane, pointer| {
                        let element = read_element::<W, N>(pointer);
                        for (register, word) in into.iter().zip(element) {
                            register.as_array_of_cells()[lane].set(word.into());
                        }
                    },
                );
            }
        }
        if self.dropped != 0 {
            for register in into {
                H::store(register, [0; LANES], self.dropped);
            }
        }
    }

    /// Stores the element of each lane in the mask.
    ///
    /// # Safety
    ///
    /// As for [`RowPlan::load`], and the plan was made for writing.
    #[inline(always)]
    unsafe fn store<H: Host, W: Word, const N: usize>(&self, from: [&Cell<Row>; N]) {
        let element = |lane: usize| {
            let mut element = [W::default(); N];
            for (word, register) in element.iter_mut().zip(from) {
                *word = W::truncate(register.as_array_of_cells()[lane].get());
            }
            element
        };
        let is_consecutive = self.shape == Shape::Consecutive;
        // SAFETY: the plan vouches for the pointers, and its shape says where they are.
        unsafe {
            if is_consecutive && size_of::<[W; N]>() == 4 {
                H::store_halves(self.halves, from[0].get(), self.mask);
            } else if is_consecutive && self.mask == !0 {
                let mut halves = [[[W::default(); N]; HALF]; 2];
                for (lane, slot) in halves.as_flattened_mut().iter_mut().enumerate() {
                    *slot = element(lane);
                }
                self.halves[0].cast::<[[W; N]; HALF]>().write_unaligned(halves[0]);
                self.halves[1].cast::<[[W; N]; HALF]>().write_unaligned(halves[1]);
            } else {
                self.each_pointer(
                    size_of::<[W; N]>(),
                    #[inline(always)]
                    |lane, pointer| {
                        write_element(pointer, element(lane));
                    },
                );
            }
        }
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

#[inline(always)]
fn cells<'a, const N: usize>(
    registers: &[&'a VectorRegister; N],
    row: usize,
) -> [&'a Cell<Row>; N] {
    let mut cells = [&registers[0][row]; N];
    for (cell, register) in cells.iter_mut().zip(registers) {
        *cell = &register[row];
    }
    cells
}

struct Load<W, const N: usize>(PhantomData<W>);

impl<W: Word, const N: usize> Load<W, N> {
    /// Extends a byte or a short that was loaded, and puts it into its part of a register.
    #[inline(always)]
    fn extend<H: Host>(element: Element, loaded: Row, register: &Cell<Row>, mask: u32) {
        let sign = u32::from(element.signed) << (8 * size_of::<W>() - 1);
        let word = lanes(|lane| (loaded[lane] ^ sign).wrapping_sub(sign));
        match element.part {
            Part::Whole => H::store(register, word, mask),
            part => store_half::<H>(register, word, choose(part == Part::High, 16, 0), mask),
        }
    }

    #[cold]
    fn checked(context: &mut Context<'_>, request: &Request, rows: Bits) {
        for row in rows {
            let words = [const { Cell::new([0; LANES]) }; N];
            context.transfer_checked(request, row, &words);
            let mask = context.scalars.at(request.mask, row).get();
            for (register, word) in registers::<N>(context, Vgpr(request.result)).iter().zip(words)
            {
                Self::extend::<Portable>(request.element, word.get(), &register[row], mask);
            }
        }
    }
}

impl<W: Word, const N: usize> Step for Load<W, N> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let results = registers::<N>(context, Vgpr(request.result));
        let element = request.element;
        let left_over = context.planned_rows(
            request,
            size_of::<[W; N]>(),
            #[inline(always)]
            |row, plan| {
                let into = cells(&results, row);
                // SAFETY: the plan covers the request. Its shape is for words where they are apart.
                unsafe {
                    if size_of::<W>() < 4 {
                        let loaded = Cell::new([0; LANES]);
                        RowPlan { dropped: 0, ..plan }.load::<H, W, 1>([&loaded]);
                        Self::extend::<H>(element, loaded.get(), into[0], plan.mask | plan.dropped);
                    } else if plan.words != Words::Together && N > 1 {
                        for (index, register) in into.into_iter().enumerate() {
                            plan.word(index).load::<H, W, 1>([register]);
                        }
                    } else {
                        plan.load::<H, W, N>(into);
                    }
                }
                true
            },
        );
        if left_over.0 != 0 {
            Self::checked(context, request, left_over);
        }
    }
}

struct Store<W, const N: usize>(PhantomData<W>);

impl<W: Word, const N: usize> Store<W, N> {
    /// The part of a register that is stored, in the low bits.
    #[inline(always)]
    fn part(element: Element, register: &Cell<Row>) -> Cell<Row> {
        let (whole, shift) = (register.get(), choose(element.part == Part::High, 16, 0));
        Cell::new(lanes(|lane| whole[lane] >> shift))
    }

    #[cold]
    fn checked(context: &mut Context<'_>, request: &Request, rows: Bits) {
        for row in rows {
            let words = registers::<N>(context, request.data[0])
                .map(|register| Self::part(request.element, &register[row]));
            context.transfer_checked(request, row, &words);
        }
    }
}

impl<W: Word, const N: usize> Step for Store<W, N> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let (sources, element) = (registers::<N>(context, request.data[0]), request.element);
        let left_over = context.planned_rows(
            request,
            size_of::<[W; N]>(),
            #[inline(always)]
            |row, plan| {
                let from = cells(&sources, row);
                // SAFETY: the plan covers the request. Its shape is for words where they are apart.
                unsafe {
                    if size_of::<W>() < 4 {
                        plan.store::<H, W, 1>([&Self::part(element, from[0])]);
                    } else if plan.words != Words::Together && N > 1 {
                        for (index, register) in from.into_iter().enumerate() {
                            plan.word(index).store::<H, W, 1>([register]);
                        }
                    } else {
                        plan.store::<H, W, N>(from);
                    }
                }
                true
            },
        );
        if left_over.0 != 0 {
            Self::checked(context, request, left_over);
        }
    }
}
