//! What each atomic leaves in memory, given the `old` value there.

use super::{Action, Inputs, Opcode, Operation, Outputs, Signature};
use crate::exec::{Atomic, AtomicHandler, Native};
use crate::math::*;

macro_rules! atomics {
    ($($name:ident $operands:tt -> $result:ty = $body:expr $(, native $native:ident)?;)*) => {$(
        pub struct $name;

        impl Operation for $name {
            const SIGNATURE: Signature = signature!($operands -> $result);

            #[inline(always)]
            fn apply(inputs: Inputs) -> Outputs {
                with_operands!(inputs, $operands, <$result as super::Output>::give($body))
            }
        }

        impl Atomic for $name {
            const NATIVE: Option<Native> = optional!($(Native::$native)?);
        }
    )*};
}

/// The row of an atomic. Its signature lists the data operands, and not the old value.
pub const fn atomic<A: Atomic>(number: u16, name: &'static str) -> Opcode {
    let [_, data, second] = A::SIGNATURE.sources;
    let signature = Signature::new(A::SIGNATURE.result, &[data, second], false);
    Opcode { signature, ..Opcode::new(number, name, Action::Atomic(AtomicHandler::of::<A>())) }
}

atomics! {
    swap_b32(old: u32, a: u32) -> u32 = a;
    swap_b64(old: u64, a: u64) -> u64 = a;
    cmpswap_b32(old: u32, a: u32, expected: u32) -> u32 = choose(old == expected, a, old);
    cmpswap_b64(old: u64, a: u64, expected: u64) -> u64 = choose(old == expected, a, old);
    cmpswap_f32(old: f32, a: f32, expected: f32) -> f32 = choose(old == expected, a, old);
    cmpswap_f64(old: f64, a: f64, expected: f64) -> f64 = choose(old == expected, a, old);
    add_u32(old: u32, a: u32) -> u32 = old.wrapping_add(a), native Add;
    add_u64(old: u64, a: u64) -> u64 = old.wrapping_add(a), native Add;
    add_f32(old: f32, a: f32) -> f32 = old + a;
    sub_u32(old: u32, a: u32) -> u32 = old.wrapping_sub(a), native Subtract;
    sub_u64(old: u64, a: u64) -> u64 = old.wrapping_sub(a), native Subtract;
    rsub_u32(old: u32, a: u32) -> u32 = a.wrapping_sub(old);
    rsub_u64(old: u64, a: u64) -> u64 = a.wrapping_sub(old);
    csub_u32(old: u32, a: u32) -> u32 = old.saturating_sub(a);
    inc_u32(old: u32, limit: u32) -> u32 = if old >= limit { 0 } else { old + 1 };
    inc_u64(old: u64, limit: u64) -> u64 = if old >= limit { 0 } else { old + 1 };
    dec_u32(old: u32, limit: u32) -> u32 = old.wrapping_sub(1).min(limit);
    dec_u64(old: u64, limit: u64) -> u64 = old.wrapping_sub(1).min(limit);
    wrap_b32(old: u32, take: u32, give: u32) -> u32 = old.checked_sub(take).unwrap_or(old.wrapping_add(give));
    min_i32(old: i32, a: i32) -> i32 = old.min(a);
    min_i64(old: i64, a: i64) -> i64 = old.min(a);
    min_u32(old: u32, a: u32) -> u32 = old.min(a);
    min_u64(old: u64, a: u64) -> u64 = old.min(a);
    min_f32(old: f32, a: f32) -> f32 = min(old, a);
    min_f64(old: f64, a: f64) -> f64 = min(old, a);
    max_i32(old: i32, a: i32) -> i32 = old.max(a);
    max_i64(old: i64, a: i64) -> i64 = old.max(a);
    max_u32(old: u32, a: u32) -> u32 = old.max(a);
    max_u64(old: u64, a: u64) -> u64 = old.max(a);
    max_f32(old: f32, a: f32) -> f32 = max(old, a);
    max_f64(old: f64, a: f64) -> f64 = max(old, a);
    and_b32(old: u32, a: u32) -> u32 = old & a;
    and_b64(old: u64, a: u64) -> u64 = old & a;
    or_b32(old: u32, a: u32) -> u32 = old | a;
    or_b64(old: u64, a: u64) -> u64 = old | a;
    xor_b32(old: u32, a: u32) -> u32 = old ^ a;
    xor_b64(old: u64, a: u64) -> u64 = old ^ a;
    mskor_b32(old: u32, clear: u32, set: u32) -> u32 = old & !clear | set;
    mskor_b64(old: u64, clear: u64, set: u64) -> u64 = old & !clear | set;
    condxchg32_b64(old: u64, a: u64) -> u64 = {
        let chosen = (a >> 31 & 0x1_0000_0001) * 0xffff_ffff;
        old & !chosen | a & chosen & 0x7fff_ffff_7fff_ffff
    };
}
