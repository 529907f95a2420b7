//! AVX-512: a row is two vectors, and a lane mask goes straight into mask registers.

use core::arch::x86_64::*;
use core::cell::Cell;
use core::mem::transmute;

use crate::exec::Row;
use crate::simd::Host;

level!(Avx512: ["avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "popcnt"]);

impl Host for Avx512 {
    #[inline(always)]
    fn expand(mask: u32) -> Row {
        // SAFETY: see the parent module.
        unsafe {
            transmute([_mm512_movm_epi32(mask as u16), _mm512_movm_epi32((mask >> 16) as u16)])
        }
    }

    #[inline(always)]
    fn compress(row: Row) -> u32 {
        // SAFETY: see the parent module.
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
        // SAFETY: see the parent module. The caller vouches for the bytes.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(row);
            _mm512_mask_storeu_epi32(halves[0].cast(), mask as u16, low);
            _mm512_mask_storeu_epi32(halves[1].cast(), (mask >> 16) as u16, high);
        }
    }

    #[inline(always)]
    fn permute(row: Row, sources: Row) -> Row {
        // SAFETY: see the parent module.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(row);
            each!([__m512i; 2], sources, [a, b], |indices| _mm512_permutex2var_epi32(
                low, indices, high
            ))
        }
    }

    #[inline(always)]
    fn widen(row: Row) -> Row {
        // SAFETY: see the parent module.
        unsafe {
            each!([__m512i; 2], row, [a, b], |words| {
                _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(words)))
            })
        }
    }

    #[inline(always)]
    fn narrow(row: Row) -> Row {
        // SAFETY: see the parent module.
        unsafe {
            each!([__m512i; 2], row, [a, b], |words| {
                _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    _mm512_castsi512_ps(words),
                ))
            })
        }
    }
}
