//! AVX2 and AVX-512.
//!
//! The two [`Host`] types are private, and serve only inside the functions that enable their
//! instructions. That is what makes the intrinsics in their methods safe to call.

use core::arch::x86_64::*;
use core::cell::Cell;
use core::mem::transmute;

use super::{Handler, Host, Step};
use crate::exec::{Context, Row};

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

macro_rules! levels {
    ($($level:ident: [$($feature:tt)*];)*) => {
        impl Level {
            pub fn available() -> impl Iterator<Item = Self> {
                [$([$(has!($feature)),*].iter().all(|&has| has).then_some(Self::$level)),*].into_iter().flatten()
            }

            pub fn compile<S: Step>(self) -> Handler<S::Operands> {
                match self {
                    $(Self::$level => Handler($level::run::<S>),)*
                }
            }
        }

        $(
            struct $level;

            impl $level {
                $(#[target_feature(enable = $feature)])*
                fn run<S: Step>(context: &mut Context<'_>, operands: &S::Operands) {
                    S::run::<Self>(context, operands);
                }
            }
        )*
    };
}

levels! {
    Avx2: ["avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt"];
    Avx512: ["avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "popcnt"];
}

/// Applies an expression to each vector of a row.
macro_rules! each {
    ($vectors:ty, $row:expr, [$($part:ident),*], |$vector:ident| $body:expr) => {{
        let [$($part),*] = transmute::<Row, $vectors>($row);
        transmute::<$vectors, Row>([$({ let $vector = $part; $body }),*])
    }};
}

impl Host for Avx2 {
    #[inline(always)]
    fn compress(row: Row) -> u32 {
        // SAFETY: see the module's comment.
        unsafe {
            let [a, b, c, d] = transmute::<Row, [__m256i; 4]>(row);
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let in_order =
                _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            _mm256_movemask_epi8(in_order) as u32
        }
    }

    #[inline(always)]
    fn widen(row: Row) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            each!([__m256i; 4], row, [a, b, c, d], |words| {
                let low = _mm256_and_si256(words, _mm256_set1_epi32(0xffff));
                let halves = _mm_packus_epi32(
                    _mm256_castsi256_si128(low),
                    _mm256_extracti128_si256::<1>(low),
                );
                _mm256_castps_si256(_mm256_cvtph_ps(halves))
            })
        }
    }

    #[inline(always)]
    fn narrow(row: Row) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            each!([__m256i; 4], row, [a, b, c, d], |words| {
                _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    _mm256_castsi256_ps(words),
                ))
            })
        }
    }
}

impl Host for Avx512 {
    #[inline(always)]
    fn expand(mask: u32) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            transmute([_mm512_movm_epi32(mask as u16), _mm512_movm_epi32((mask >> 16) as u16)])
        }
    }

    #[inline(always)]
    fn compress(row: Row) -> u32 {
        // SAFETY: see the module's comment.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(row);
            u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
        }
    }

    const BLENDS_FOR_FREE: bool = true;

    #[inline(always)]
    fn blend(register: &Cell<Row>, row: Row, mask: u32) {
        let bytes = register.as_ptr().cast::<u8>();
        // SAFETY: the cell has 128 bytes.
        unsafe { Self::store_halves([bytes, bytes.add(64)], row, mask) }
    }

    #[inline(always)]
    unsafe fn store_halves(halves: [*mut u8; 2], row: Row, mask: u32) {
        // SAFETY: see the module's comment. The caller vouches for the bytes.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(row);
            _mm512_mask_storeu_epi32(halves[0].cast(), mask as u16, low);
            _mm512_mask_storeu_epi32(halves[1].cast(), (mask >> 16) as u16, high);
        }
    }

    #[inline(always)]
    fn permute(row: Row, sources: Row) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(row);
            each!([__m512i; 2], sources, [a, b], |indices| _mm512_permutex2var_epi32(
                low, indices, high
            ))
        }
    }

    #[inline(always)]
    fn widen(row: Row) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            each!([__m512i; 2], row, [a, b], |words| {
                _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(words)))
            })
        }
    }

    #[inline(always)]
    fn narrow(row: Row) -> Row {
        // SAFETY: see the module's comment.
        unsafe {
            each!([__m512i; 2], row, [a, b], |words| {
                _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    _mm512_castsi512_ps(words),
                ))
            })
        }
    }
}
