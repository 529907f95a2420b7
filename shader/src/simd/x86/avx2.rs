//! AVX2: a row is four vectors.

use core::arch::x86_64::*;
use core::mem::transmute;

use crate::exec::Row;
use crate::simd::Host;

level!(Avx2: ["avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt"]);

impl Host for Avx2 {
    #[inline(always)]
    fn compress(row: Row) -> u32 {
        // SAFETY: see the parent module.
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
        // SAFETY: see the parent module.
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
        // SAFETY: see the parent module.
        unsafe {
            each!([__m256i; 4], row, [a, b, c, d], |words| {
                _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(
                    _mm256_castsi256_ps(words),
                ))
            })
        }
    }
}
