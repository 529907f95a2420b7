//! Compiles each step once for each of the host's vector instruction sets.
//!
//! Steps are plain loops over a row of lanes, which the compiler vectorises. [`Host`] adds the few
//! operations that it would not find by itself.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

use core::cell::Cell;
use core::fmt;

use crate::exec::{Bits, Context, LANES, Row, lanes};
use crate::math::{choose, from_half, to_half};

/// One kind of step, written for any host.
pub trait Step {
    type Operands;

    /// Implementations are inlined, so that they are compiled with their caller's instructions.
    fn run<H: Host>(context: &mut Context<'_>, operands: &Self::Operands);
}

/// Any other work that gains from the host's vector instructions. It is inlined like a [`Step`].
pub trait Task {
    type Output;

    fn run<H: Host>(self) -> Self::Output;
}

/// Operations on a row of lanes. The default methods are the portable ones.
pub trait Host {
    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    fn expand(mask: u32) -> Row {
        lanes(|lane| choose(mask & 1 << lane != 0, !0, 0))
    }

    /// The inverse of [`Host::expand`].
    #[inline(always)]
    fn compress(row: Row) -> u32 {
        let mut mask = 0;
        for (lane, word) in row.iter().enumerate() {
            mask |= word & 1 << lane;
        }
        mask
    }

    /// Whether [`Host::blend`] is as fast as writing a whole row.
    const BLENDS_FOR_FREE: bool = false;

    /// Writes the lanes of `mask`, without a branch.
    #[inline(always)]
    fn blend(register: &Cell<Row>, row: Row, mask: u32) {
        let (old, chosen) = (register.get(), Self::expand(mask));
        register.set(lanes(|lane| row[lane] & chosen[lane] | old[lane] & !chosen[lane]));
    }

    /// Writes the lanes of `mask`.
    #[inline(always)]
    fn store(register: &Cell<Row>, row: Row, mask: u32) {
        if !Self::BLENDS_FOR_FREE && mask == !0 {
            register.set(row)
        } else {
            Self::blend(register, row, mask)
        }
    }

    /// Writes the lanes of `mask` to memory, 16 from each pointer, and touches no others.
    ///
    /// # Safety
    ///
    /// The 64 bytes at each pointer are writable.
    #[inline(always)]
    unsafe fn store_halves(halves: [*mut u8; 2], row: Row, mask: u32) {
        let (words, _) = row.as_chunks::<16>();
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            if mask == !0 {
                halves[0].cast::<[u32; 16]>().write_unaligned(words[0]);
                return halves[1].cast::<[u32; 16]>().write_unaligned(words[1]);
            }
            for lane in Bits(mask).map(|lane| lane % LANES) {
                halves[lane / 16].cast::<u32>().add(lane % 16).write_unaligned(row[lane]);
            }
        }
    }

    /// Each lane takes the lane that `sources` names, modulo 32.
    #[inline(always)]
    fn permute(row: Row, sources: Row) -> Row {
        lanes(|lane| row[sources[lane] as usize % LANES])
    }

    /// From half precision in the low 16 bits to single.
    #[inline(always)]
    fn widen(row: Row) -> Row {
        lanes(|lane| from_half(row[lane]).to_bits())
    }

    /// From single precision to half.
    #[inline(always)]
    fn narrow(row: Row) -> Row {
        lanes(|lane| to_half(f32::from_bits(row[lane])).into())
    }
}

/// Hints that the bytes at any address will be wanted soon.
#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    x86::prefetch(_address);
}

/// Whatever the build's target always has, such as NEON.
pub struct Portable;

impl Host for Portable {}

/// A step compiled for instructions that this host has.
pub struct Handler<T>(unsafe fn(&mut Context<'_>, &T));

impl<T> Handler<T> {
    pub const fn portable<S: Step<Operands = T>>() -> Self {
        Self(S::run::<Portable>)
    }

    #[inline(always)]
    pub fn call(self, context: &mut Context<'_>, operands: &T) {
        // SAFETY: only a `Simd` makes handlers that need more than the build's target has, and a
        // `Simd` exists only where its instructions do.
        unsafe { self.0(context, operands) }
    }
}

impl<T> Clone for Handler<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handler<T> {}

impl<T> fmt::Debug for Handler<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handler")
    }
}

/// A set of vector instructions that this host has. All sets give the same results, up to which
/// NaN an operation returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Portable,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    X86(x86::Level),
}

impl Simd {
    /// Every set that this host has, from the portable one to the fastest. Without the `std`
    /// feature, those are the sets that the build's target promises.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [Level::Portable].into_iter();
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        let levels = levels.chain(x86::Level::available().map(Level::X86));
        levels.map(Self)
    }

    /// The fastest set that this host has.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(Level::Portable))
    }

    pub(crate) fn compile<S: Step>(self) -> Handler<S::Operands> {
        match self.0 {
            Level::Portable => Handler::portable::<S>(),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Level::X86(level) => level.compile::<S>(),
        }
    }

    pub(crate) fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            Level::Portable => task.run::<Portable>(),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Level::X86(level) => level.run(task),
        }
    }

    /// Like `compile`, but spares the build a copy for a level that is only a last resort.
    pub(crate) fn compile_for_best<S: Step>(self) -> Option<Handler<S::Operands>> {
        match self.0 {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Level::X86(level) => Some(level.compile::<S>()),
            #[cfg(target_arch = "aarch64")]
            Level::Portable => Some(Handler::portable::<S>()),
            #[cfg(not(target_arch = "aarch64"))]
            Level::Portable => None,
        }
    }
}
