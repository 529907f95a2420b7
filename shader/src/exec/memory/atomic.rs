//! Atomics. Those on global memory are the host's own, so that they hold between threads.

use core::marker::PhantomData;

use portable_atomic::Ordering::{Relaxed, SeqCst};
use portable_atomic::{AtomicU32, AtomicU64};

use super::checked::Place;
use super::plan::Shape;
use super::{Addressing, Request, interleave};
use crate::FaultKind;
use crate::exec::{Bits, Context, LANES, Row, Sgpr, Vgpr, lanes};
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
    /// `size` bytes at `host`, 4 or 8, stay writable while the target lives.
    #[inline(always)]
    unsafe fn new(host: *mut u8, size: usize) -> Option<Self> {
        // SAFETY: the caller vouches for the bytes, and their alignment is checked here.
        host.addr().is_multiple_of(size).then(|| unsafe {
            match size {
                4 => Self::Word(AtomicU32::from_ptr(host.cast())),
                _ => Self::Double(AtomicU64::from_ptr(host.cast())),
            }
        })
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

impl<'a> Context<'a> {
    /// A lane's target, unless it is out of a buffer's range.
    fn target(
        &mut self,
        request: &Request,
        row: usize,
        lane: usize,
    ) -> Result<Option<Target<'a>>, FaultKind> {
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
            Place::Nowhere => return Ok(None),
        };
        // SAFETY: `place` has checked the bytes, and an aligned scratch word is in one piece.
        let target = unsafe { Target::new(host, size as usize) };
        target.map(Some).ok_or(FaultKind::Misaligned { address, size })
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

    /// Serves a row as its plan says, if there is one and all its addresses are aligned.
    #[inline(always)]
    fn planned(
        context: &Context<'_>,
        request: &Request,
        row: usize,
        operands: impl Fn(usize) -> [u64; 2],
        old: &mut [u64; LANES],
    ) -> Option<()> {
        let (plan, distance) = context.plan_for(request)?;
        let (plan, private) = (&plan.rows[row], request.address.addressing == Addressing::Lds);
        match plan.shape {
            Shape::Idle => return Some(()),
            Shape::Unknown => return None,
            _ if plan.interleaved || usize::from(request.element.bytes) != Self::SIZE => {
                return None;
            }
            Shape::Scattered
                if !plan
                    .offsets
                    .iter()
                    .all(|offset| (offset ^ plan.offsets[0]).is_multiple_of(Self::SIZE as u32)) =>
            {
                return None;
            }
            _ => {}
        }
        // SAFETY: the plan covers the request, which writes.
        let target =
            |host: *mut u8| unsafe { Target::new(host.wrapping_add(distance), Self::SIZE) };
        let [first, _] = [target(plan.halves[0])?, target(plan.halves[1])?];

        if plan.shape == Shape::Uniform && plan.halves[0] == plan.halves[1] {
            // One host atomic does the work of all lanes.
            first.update(private, |mut value| {
                for lane in Bits(plan.mask) {
                    old[lane % LANES] = value;
                    value = Self::apply(value, operands(lane));
                }
                value
            });
        } else {
            for lane in Bits(plan.mask) {
                old[lane % LANES] =
                    Self::update(target(plan.pointer(lane, Self::SIZE))?, private, operands(lane));
            }
        }
        Some(())
    }
}

impl<A: Atomic> Step for Update<A> {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let data = request
            .data
            .map(|first| [first, first.plus(Self::WORDS - 1)].map(|word| context.vector(word)));
        for row in context.rows() {
            let operands = |lane| {
                data.map(|[low, high]| join(low.lane(row, lane).get(), high.lane(row, lane).get()))
            };
            let mut old = [0; LANES];
            if Self::planned(context, request, row, operands, &mut old).is_none() {
                context.each_lane(request, row, |context, lane| {
                    if let Some(target) = context.target(request, row, lane)? {
                        old[lane] = Self::update(target, false, operands(lane));
                    }
                    Ok(())
                });
            }
            // An atomic that returns nothing names the zero register as its result.
            if Vgpr(request.result) != Vgpr::ZERO {
                for word in 0..Self::WORDS {
                    let returned: Row = lanes(|lane| (old[lane] >> (32 * word)) as u32);
                    let mask = context.scalars.at(request.mask, row).get();
                    H::store(&context.vector(Vgpr(request.result).plus(word))[row], returned, mask);
                }
            }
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
                match context.target(request, row, 0) {
                    Ok(target) => {
                        old = target
                            .map_or(0, |target| target.update(true, |old| old + u64::from(change)))
                    }
                    Err(kind) => return context.fail(kind, row, None),
                }
            }
            let mask = context.scalars.at(request.mask, row).get();
            H::store(&context.vector(Vgpr(request.result))[row], [old as u32; LANES], mask);
        }
    }
}
