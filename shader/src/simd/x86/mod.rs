//! AVX2 and AVX-512.
//!
//! The two [`Host`] types are private to their modules, and serve only inside the functions that enable their
//! instructions. That is what makes the intrinsics in their methods safe to call.

use super::{Handler, Step, Task};

/// A level that this host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Avx2,
    Avx512,
}

#[cfg(feature = "std")]
macro_rules! has {
    ($feature:tt) => {
        std::is_x86_feature_detected!($feature)
    };
}

#[cfg(not(feature = "std"))]
macro_rules! has {
    ($feature:tt) => {
        cfg!(target_feature = $feature)
    };
}

/// Defines a level's host type, and the only ways to use it.
macro_rules! level {
    ($host:ident: [$($feature:tt)*]) => {
        struct $host;

        pub fn is_available() -> bool {
            [$(has!($feature)),*].iter().all(|&has| has)
        }

        $(#[target_feature(enable = $feature)])*
        pub fn step<S: crate::simd::Step>(context: &mut crate::exec::Context<'_>, operands: &S::Operands) {
            S::run::<$host>(context, operands);
        }

        $(#[target_feature(enable = $feature)])*
        pub fn task<T: crate::simd::Task>(task: T) -> T::Output {
            task.run::<$host>()
        }
    };
}

/// Applies an expression to each vector of a row.
macro_rules! each {
    ($vectors:ty, $row:expr, [$($part:ident),*], |$vector:ident| $body:expr) => {{
        let [$($part),*] = transmute::<Row, $vectors>($row);
        transmute::<$vectors, Row>([$({ let $vector = $part; $body }),*])
    }};
}

mod avx2;
mod avx512;

#[inline(always)]
pub fn prefetch(address: *const u8) {
    use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: the build's target has SSE, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

impl Level {
    pub fn available() -> impl Iterator<Item = Self> {
        [avx2::is_available().then_some(Self::Avx2), avx512::is_available().then_some(Self::Avx512)]
            .into_iter()
            .flatten()
    }

    pub fn compile<S: Step>(self) -> Handler<S::Operands> {
        match self {
            Self::Avx2 => Handler(avx2::step::<S>),
            Self::Avx512 => Handler(avx512::step::<S>),
        }
    }

    pub fn run<T: Task>(self, task: T) -> T::Output {
        // SAFETY: this host has the level's instructions.
        unsafe {
            match self {
                Self::Avx2 => avx2::task(task),
                Self::Avx512 => avx512::task(task),
            }
        }
    }
}
