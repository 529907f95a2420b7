//! Atomics. Those on global memory are the host's own, so that they hold between threads.

use core::marker::PhantomData;

use portable_atomic::Ordering::{Relaxed, SeqCst};
use portable_atomic::{AtomicU32, AtomicU64};

use super::checked::Place;
use super::plan::{RowPlan, Shape, Words};
use super::{Addressing, Request, interleave};
use crate::FaultKind;
use crate::exec::{Bits, Context, LANES, Sgpr, VectorRegister, Vgpr, lanes};
use crate::math::join;
use crate::simd::{Handler, Host, Step};
use crate::table::{Inputs, Operation};

/// An operation that every host has as one instruction.
#[derive(Clone, Copy)]
pub enum Native {
    Add,
    Subtract,
}

/// An operation whose first operand is the old value in memory, and whose result replaces it.
pub trait Atomic: Operation {
    const NATIVE: Option<Native>;
}

#[derive(Clone, Copy, Debug)]
pub struct AtomicHandler(pub Handler<Request>);

impl AtomicHandler {
    pub const fn of<A: Atomic>() -> Self {
        Self(Handler::portable::<Update<A>>())
    }
}

/// An aligned, writable word or double word.
#[derive(Clone, Copy)]
enum Target<'a> {
    Word(&'a AtomicU32),
    Double(&'a AtomicU64),
}

macro_rules! either {
    ($target:expr, |$cell:ident| $body:expr) => {
        match $target {
            Target::Word($cell) => u64::from($body),
            Target::Double($cell) => $body,
        }
    };
}

impl Target<'_> {
    /// # Safety
    ///
    /// `size` bytes at `host`, 4 or 8, are aligned and stay writable while the target lives.
    #[inline(always)]
    unsafe fn new(host: *mut u8, size: usize) -> Self {
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            match size {
                4 => Self::Word(AtomicU32::from_ptr(host.cast())),
                _ => Self::Double(AtomicU64::from_ptr(host.cast())),
            }
        }
    }

    /// Replaces the value, and returns the old one. No other thread sees memory that is `private`.
    #[inline(always)]
    fn update(self, private: bool, mut new: impl FnMut(u64) -> u64) -> u64 {
        #[allow(clippy::useless_conversion, reason = "it serves both sizes")]
        {
            either!(self, |cell| {
                let mut old = cell.load(Relaxed);
                if private {
                    cell.store(new(old.into()) as _, Relaxed);
                } else {
                    while let Err(seen) =
                        cell.compare_exchange_weak(old, new(old.into()) as _, SeqCst, Relaxed)
                    {
                        old = seen;
                    }
                }
                old
            })
        }
    }
}

impl Context<'_> {
    /// Replaces a lane's value, and returns the old one.
    fn update_lane(
        &mut self,
        request: &Request,
        row: usize,
        lane: usize,
        new: impl Fn(u64) -> u64,
    ) -> Result<u64, FaultKind> {
        let size = u32::from(request.element.bytes);
        let (host, address) = match self.place(request, row, lane, 0, size)? {
            Place::Bytes { host, address } => (host, address),
            Place::Scratch { row, offset } if size == 4 => {
                (row.wrapping_add(interleave(offset, lane) as usize), offset.into())
            }
            Place::Scratch { .. } => {
                return Err(FaultKind::Unsupported {
                    name: "a 64-bit atomic on scratch",
                    reason: "hardware has none",
                });
            }
            Place::PartialWord { host, len, fault } => {
                let inside = u64::from(Bits::below(8 * len).0);
                let fits = |old| new(old & inside) & !inside == 0;
                // SAFETY: the word is aligned, and a memory vouches for the whole of its last one.
                let old = unsafe { Target::new(host, 4) }.update(false, |old| {
                    if fits(old) { old & !inside | new(old & inside) } else { old }
                });
                return if fits(old) { Ok(old & inside) } else { Err(fault) };
            }
            Place::Nowhere => return Ok(0),
        };
        if !host.addr().is_multiple_of(size as usize) {
            return Err(FaultKind::Misaligned { address, size });
        }
        // SAFETY: `place` has checked the bytes, and an aligned scratch word is in one piece.
        Ok(unsafe { Target::new(host, size as usize) }.update(false, new))
    }
}

struct Update<A>(PhantomData<A>);

impl<A: Atomic> Update<A> {
    const WORDS: u32 = A::SIGNATURE.result.registers();
    const SIZE: usize = 4 * Self::WORDS as usize;

    #[inline(always)]
    fn apply(old: u64, [data, second]: [u64; 2]) -> u64 {
        A::apply(Inputs { sources: [old, data, second], ..Inputs::default() }).value
    }

    #[inline(always)]
    fn update(target: Target<'_>, private: bool, operands: [u64; 2]) -> u64 {
        match A::NATIVE.filter(|_| !private) {
            Some(Native::Add) => either!(target, |cell| cell.fetch_add(operands[0] as _, SeqCst)),
            Some(Native::Subtract) => {
                either!(target, |cell| cell.fetch_sub(operands[0] as _, SeqCst))
            }
            None => target.update(private, |old| Self::apply(old, operands)),
        }
    }

    /// Serves a row as its plan says, if all its addresses are aligned.
    #[inline(always)]
    fn planned(
        plan: RowPlan<'_>,
        private: bool,
        operands: impl Fn(usize) -> [u64; 2],
        old: &mut [u64; LANES],
    ) -> bool {
        let [first, second] = plan.halves;
        let offsets = if plan.shape == Shape::Scattered {
            plan.offsets.iter().fold(0, |all, offset| all | offset)
        } else {
            0
        };
        if plan.words != Words::Together
            || !(first.addr() | second.addr() | offsets as usize).is_multiple_of(Self::SIZE)
        {
            return false;
        }
        // SAFETY: the plan covers the request, which writes, and each of its pointers is aligned.
        let target = |host: *mut u8| unsafe { Target::new(host, Self::SIZE) };
        if plan.shape == Shape::Uniform && first == second {
            // One host atomic does the work of all lanes.
            target(first).update(private, |mut value| {
                for lane in Bits(plan.mask) {
                    old[lane % LANES] = value;
                    value = Self::apply(value, operands(lane));
                }
                value
            });
        } else {
            plan.each_pointer(
                Self::SIZE,
                #[inline(always)]
                |lane, host| {
                    old[lane] = Self::update(target(host), private, operands(lane));
                },
            );
        }
        true
    }

    /// An atomic that returns nothing names the zero register as its result.
    #[inline(always)]
    fn give_back<H: Host>(
        context: &Context<'_>,
        request: &Request,
        row: usize,
        old: &[u64; LANES],
    ) {
        for word in (0..Self::WORDS).filter(|_| Vgpr(request.result) != Vgpr::ZERO) {
            let (returned, mask) = (
                lanes(|lane| (old[lane] >> (32 * word)) as u32),
                context.scalars.at(request.mask, row).get(),
            );
            H::store(&context.vector(Vgpr(request.result).plus(word))[row], returned, mask);
        }
    }
}

impl<A: Atomic> Step for Update<A> {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let data = request
            .data
            .map(|first| [first, first.plus(Self::WORDS - 1)].map(|word| context.vector(word)));
        let operand = |[low, high]: [&VectorRegister; 2], row, lane| {
            join(low.lane(row, lane).get(), high.lane(row, lane).get())
        };
        let operands = |row, lane| [operand(data[0], row, lane), operand(data[1], row, lane)];
        let left_over = context.planned_rows(request, Self::SIZE, |row, plan| {
            let (mut old, operands) = ([0; LANES], |lane| operands(row, lane));
            let served = match request.address.addressing {
                Addressing::Lds => Self::planned(plan, true, operands, &mut old),
                _ => Self::planned(plan, false, operands, &mut old),
            };
            if served {
                Self::give_back::<H>(context, request, row, &old);
            }
            served
        });
        for row in left_over {
            let mut old = [0; LANES];
            context.each_lane(request, row, |context, lane| {
                old[lane] = context
                    .update_lane(request, row, lane, |old| Self::apply(old, operands(row, lane)))?;
                Ok(())
            });
            Self::give_back::<H>(context, request, row, &old);
        }
    }
}

/// `ds_append` and `ds_consume`: a wave adds or subtracts its number of active lanes.
pub struct Count<const UP: bool>;

impl<const UP: bool> Step for Count<UP> {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let mut old = 0;
        for row in context.rows() {
            if context.half(row) == 0 {
                let active = context.scalars.pair(Sgpr::EXEC, row)
                    << (64 - context.launch.wave_size.lanes());
                let change =
                    if UP { active.count_ones() } else { active.count_ones().wrapping_neg() };
                match context
                    .update_lane(request, row, 0, |old| (old as u32).wrapping_add(change).into())
                {
                    Ok(value) => old = value,
                    Err(kind) => return context.fail(kind, row, None),
                }
            }
            let mask = context.scalars.at(request.mask, row).get();
            H::store(&context.vector(Vgpr(request.result))[row], [old as u32; LANES], mask);
        }
    }
}
