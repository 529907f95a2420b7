//! Vector comparisons: each relation, for each type, as `v_cmp` and as `v_cmpx`.

use super::Ordered;
use crate::math::is_in_class;

macro_rules! comparisons {
    ($type:ident: $($tier:ident $number:expr, $relation:ident $operands:tt $([$trait:ident])? = $body:expr $(, ramp $ramp:expr)?;)*) => {
        #[allow(clippy::neg_cmp_op_on_partial_ord, reason = "the negations are true of NaNs")]
        pub mod $type {
            #[allow(unused_imports)]
            use super::{Ordered, is_in_class};

            $(operation!($tier $relation $operands -> bool = $body $(, ramp $ramp)?);)*

            pub const ALL: &[crate::table::Opcode] = &[$(
                computes!(
                    $number,
                    concat!("v_cmp_", stringify!($relation), "_", stringify!($type)),
                    $relation::ARITHMETIC,
                    traits!($($trait)?)
                ),
                computes!(
                    $number + 128,
                    concat!("v_cmpx_", stringify!($relation), "_", stringify!($type)),
                    $relation::ARITHMETIC,
                    traits!(WRITES_EXEC $($trait)?)
                ),
            )*];
        }
    };
}

macro_rules! float_comparisons {
    ($($tier:ident $first:literal $class:literal $name:ident($type:ty, $classes:ty);)*) => {$(
        comparisons! { $name:
            cold $first, f(a: $type, b: $type) = false;
            $tier $first + 1, lt(a: $type, b: $type) = a < b;
            $tier $first + 2, eq(a: $type, b: $type) = a == b;
            $tier $first + 3, le(a: $type, b: $type) = a <= b;
            $tier $first + 4, gt(a: $type, b: $type) = a > b;
            warm $first + 5, lg(a: $type, b: $type) = (a < b) | (a > b);
            $tier $first + 6, ge(a: $type, b: $type) = a >= b;
            warm $first + 7, o(a: $type, b: $type) = !a.is_nan() & !b.is_nan();
            warm $first + 8, u(a: $type, b: $type) = a.is_nan() | b.is_nan();
            warm $first + 9, nge(a: $type, b: $type) = !(a >= b);
            warm $first + 10, nlg(a: $type, b: $type) = !(a < b) & !(a > b);
            $tier $first + 11, ngt(a: $type, b: $type) = !(a > b);
            warm $first + 12, nle(a: $type, b: $type) = !(a <= b);
            $tier $first + 13, neq(a: $type, b: $type) = a != b;
            $tier $first + 14, nlt(a: $type, b: $type) = !(a < b);
            cold $first + 15, t(a: $type, b: $type) = true;
            warm $class, class(a: $type, classes: $classes) [KEEPS_DENORMALS] = is_in_class(a, classes as _);
        }
    )*};
}

macro_rules! integer_comparisons {
    ($($tier:ident $first:literal $type:ident $(and $never:ident $always:ident)?;)*) => {$(
        comparisons! { $type:
            $tier $first + 1, lt(a: $type, b: $type) = a < b, ramp true;
            $tier $first + 2, eq(a: $type, b: $type) = a == b, ramp a.is_apart_from(b);
            $tier $first + 3, le(a: $type, b: $type) = a <= b, ramp true;
            $tier $first + 4, gt(a: $type, b: $type) = a > b, ramp true;
            $tier $first + 5, ne(a: $type, b: $type) = a != b, ramp a.is_apart_from(b);
            $tier $first + 6, ge(a: $type, b: $type) = a >= b, ramp true;
            $(
                cold $first, $never(a: $type, b: $type) = false;
                cold $first + 7, $always(a: $type, b: $type) = true;
            )?
        }
    )*};
}

float_comparisons! {
    warm 0 125 f16(Ordered, u16);
    hot 16 126 f32(f32, u32);
    warm 32 127 f64(f64, u32);
}

integer_comparisons! {
    warm 48 i16;
    warm 56 u16;
    hot 64 i32 and f t;
    hot 72 u32 and f t;
    hot 80 i64 and f t;
    hot 88 u64 and f t;
}
