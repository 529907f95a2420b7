//! Vector conversions. Those to integers saturate, and take a NaN to zero.

use super::{Half, HalfPair, Ordered};
use crate::math::*;

arithmetic! { pub const VECTOR;
    warm 389 v_cvt_f32_i32(a: i32) -> f32 = a as f32, exact product(a, 1);
    warm 390 v_cvt_f32_u32(a: u32) -> f32 = a as f32, exact product(a, 1);
    warm 391 v_cvt_u32_f32(a: f32) -> u32 = to_u32(a);
    warm 392 v_cvt_i32_f32(a: f32) -> i32 = to_i32(a);
    cold 396 v_cvt_nearest_i32_f32(a: f32) -> i32 = (f64::from(a) + 0.5).round_down() as i32;
    warm 397 v_cvt_floor_i32_f32(a: f32) -> i32 = to_i32(a.round_down());
    cold 398 v_cvt_off_f32_i4(a: i32) -> f32 = extract_signed(a, 0, 4) as f32 / 16.0;
    warm 401 v_cvt_f32_ubyte0(a: u32) -> f32 = extract(a, 0, 8) as f32;
    warm 402 v_cvt_f32_ubyte1(a: u32) -> f32 = extract(a, 8, 8) as f32;
    warm 403 v_cvt_f32_ubyte2(a: u32) -> f32 = extract(a, 16, 8) as f32;
    warm 404 v_cvt_f32_ubyte3(a: u32) -> f32 = extract(a, 24, 8) as f32;

    warm 388 v_cvt_f64_i32(a: i32) -> f64 = a.into();
    warm 406 v_cvt_f64_u32(a: u32) -> f64 = a.into();
    warm 400 v_cvt_f64_f32(a: f32) -> f64 = a.into();
    warm 387 v_cvt_i32_f64(a: f64) -> i32 = a as i32;
    warm 405 v_cvt_u32_f64(a: f64) -> u32 = a as u32;
    warm 399 v_cvt_f32_f64(a: f64) -> f32 = a as f32, exact product(a, 1);

    warm 394 v_cvt_f16_f32(a: f32) -> Half = a, exact product(a, 1);
    warm 395 v_cvt_f32_f16(a: Half) -> f32 = a;
    warm 464 v_cvt_f16_u16(a: u16) -> Half = a.into(), exact product(a, 1);
    warm 465 v_cvt_f16_i16(a: i16) -> Half = a.into(), exact product(a, 1);
    cold 466 v_cvt_u16_f16(a: Half) -> u16 = a as u16;
    cold 467 v_cvt_i16_f16(a: Half) -> i16 = a as i16;
    cold 483 v_cvt_norm_i16_f16(a: Half) -> u16 = to_snorm(a);
    cold 484 v_cvt_norm_u16_f16(a: Half) -> u16 = to_unorm(a);
    warm 490 v_cvt_i32_i16(a: i16) -> i32 = a.into();
    warm 491 v_cvt_u32_u16(a: u16) -> u32 = a.into();

    warm 785 v_pack_b32_f16(a: Ordered, b: Ordered) -> u32 =
        embedded_half(a) | embedded_half(b) << 16;
    warm 303 v_cvt_pk_rtz_f16_f32(a: f32, b: f32) -> HalfPair =
        pack(to_half_toward_zero(a), to_half_toward_zero(b));
    cold 774 v_cvt_pk_i16_f32(a: f32, b: f32) -> u32 = pack(a as i16 as u16, b as i16 as u16);
    cold 775 v_cvt_pk_u16_f32(a: f32, b: f32) -> u32 = pack(a as u16, b as u16);
    cold 786 v_cvt_pk_norm_i16_f16(a: Half, b: Half) -> u32 = pack(to_snorm(a), to_snorm(b));
    cold 787 v_cvt_pk_norm_u16_f16(a: Half, b: Half) -> u32 = pack(to_unorm(a), to_unorm(b));
    cold 801 v_cvt_pk_norm_i16_f32(a: f32, b: f32) -> u32 = pack(to_snorm(a), to_snorm(b));
    cold 802 v_cvt_pk_norm_u16_f32(a: f32, b: f32) -> u32 = pack(to_unorm(a), to_unorm(b));
    cold 803 v_cvt_pk_u16_u32(a: u32, b: u32) -> u32 = pack(saturate_u16(a), saturate_u16(b));
    cold 804 v_cvt_pk_i16_i32(a: i32, b: i32) -> u32 =
        pack(saturate_i16(a) as u16, saturate_i16(b) as u16);
    cold 482 v_sat_pk_u8_i16(a: i32) -> u16 =
        ((a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8) as u16;
    cold 550 v_cvt_pk_u8_f32(a: f32, byte: u32, into: u32) -> u32 =
        into & !0xffu32.wrapping_shl(byte << 3) | u32::from(a.round_to_even() as u8).wrapping_shl(byte << 3);
}
