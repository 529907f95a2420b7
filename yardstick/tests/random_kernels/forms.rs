//! The operations that expressions are made of. Each has one defined result for any operands,
//! given `-fwrapv` and `-ffp-contract=off`.
//!
//! | Hole | Filled with |
//! |---|---|
//! | `$x`, `$k` | An expression or a constant of the form's type |
//! | `$u` | An expression of the unsigned type of the same size |
//! | `$e`, `$i`, `$c` | An expression of the element type, a `u32`, or a condition |
//! | `$n`, `$m` | A literal from 1 to the width less one, or below 256 |
//! | `$T`, `$U`, `$L`, `$W` | The type's name, its unsigned and its doubled twin's, and its width |

use crate::types::Type;

const ANY: &[&str] = &[
    "$x + $x",
    "$x - $x",
    "$x * $x",
    "$x * $x + $x",
    "$x * $k",
    "$x + $k",
    "-$x",
    "$c ? $x : $x",
    "$c ? $k : $x",
];

/// What addresses and indices are made of.
pub const LINEAR: &[&str] = &[
    "$x + $x",
    "$x - $x",
    "$x + $k",
    "$x * $k",
    "$x * $x + $x",
    "($U)$x << $n",
    "($T)(($U)$x << $n) + $x",
    "($T)(($U)$x << $n) | $x",
    "$x >> $n",
    "$x & $k",
];

const INTEGER: &[&str] = &[
    "$x & $x",
    "$x | $x",
    "$x ^ $x",
    "~$x",
    "$x + $x + $x",
    "$x ^ $x ^ $x",
    "($x & $x) | $x",
    "($x ^ $x) + $x",
    "($U)$x << ($u & ($W - 1))",
    "$x >> ($T)($u & ($W - 1))",
    "($T)(($U)$x << $n) + $x",
    "($T)(($U)$x << $n) | $x",
    "($T)(($U)$x << $n) >> $n",
    "($x >> $n) & $k",
    "$x / (($T)$n + ($T)$n)",
    "$x % ($T)$n",
    "({ $T m = $x, p = $x, q = $x; (m & p) | (~m & q); })",
    "__builtin_elementwise_min($x, $x)",
    "__builtin_elementwise_max($x, $x)",
    "__builtin_elementwise_max(__builtin_elementwise_max($x, $x), $x)",
    "__builtin_elementwise_max(__builtin_elementwise_min($x, $x), $x)",
    "__builtin_elementwise_min(__builtin_elementwise_max($x, $k), $k)",
];

const INTEGER_SCALAR: &[&str] = &[
    "({ $T p = $x, q = $x; q == 0 || q == ($T)-1 ? p : p / q; })",
    "({ $T p = $x, q = $x; q == 0 || q == ($T)-1 ? p : p % q; })",
    "($L)$x * $x >> $W",
    "({ $T p = $x; p < 0 ? -p : p; })",
    "({ $T p = $x, q = $x; (p > q ? p - q : q - p) + $x; })",
    "({ $T p = $x, q = $x, r; __builtin_add_overflow(p, q, &r) ? ($T)-1 : r; })",
    "({ $T p = $x, q = $x, r; __builtin_sub_overflow(p, q, &r) ? 0 : r; })",
    "({ $T p = $x, q = $x, r; int carry = __builtin_add_overflow(p, q, &r); r + carry; })",
    "({ $T p = $x, q = $x, r; int lost = __builtin_mul_overflow(p, q, &r); r ^ lost; })",
    "($x >> 8) * ($x >> 8) + $x",
    "(($L)$x + $x + 1) >> 1",
    "$x & ((1ul << ($i & ($W - 1))) - 1)",
    "$x + $c",
    "$x - $c",
    "__builtin_rotateleft$W($x, $x)",
    "__builtin_rotateright$W($x, $n)",
    "__builtin_bitreverse$W($x)",
    // Not the 64-bit one, of which clang 22 at -O0 copies only the low half of each word.
    "__builtin_bswap32($x) + __builtin_bswap16($x)",
    "__builtin_popcountg($u) + $x",
    "__builtin_clzg($u, $W)",
    "__builtin_ctzg($u, -1)",
];

const INTEGER_VECTOR: &[&str] = &[
    "__builtin_elementwise_add_sat($x, $x)",
    "__builtin_elementwise_sub_sat($x, $x)",
    "$x < $x",
    "__builtin_reduce_add($x)",
];

/// C leaves open which zero is the smaller, so a minimum or maximum has zero added to it.
const FLOAT: &[&str] = &[
    "$x / $x",
    "$x * $x - $x",
    "__builtin_elementwise_abs($x)",
    "-__builtin_elementwise_abs($x) * $x",
    "__builtin_elementwise_sqrt(__builtin_elementwise_abs($x))",
    "__builtin_elementwise_floor($x)",
    "__builtin_elementwise_ceil($x)",
    "__builtin_elementwise_trunc($x)",
    "__builtin_elementwise_rint($x)",
    "__builtin_elementwise_round($x)",
    "__builtin_elementwise_min($x, $x) + ($T)0",
    "__builtin_elementwise_max($x, $x) + ($T)0",
    "__builtin_elementwise_min(__builtin_elementwise_min($x, $x), $x) + ($T)0",
    "__builtin_elementwise_max(__builtin_elementwise_min($x, $x), $x) + ($T)0",
    "__builtin_elementwise_min(__builtin_elementwise_max($x, ($T)0), ($T)1) + ($T)0",
    "__builtin_elementwise_min(__builtin_elementwise_max($x, ($T)-2), ($T)$n) + ($T)0",
];

const FLOAT_SCALAR: &[&str] = &[
    "({ $T p = $x, q = $x; q != q ? p : __builtin_elementwise_copysign(p, q); })",
    "({ $T p = $x, q = $x; p < q ? p : q; })",
    "({ $T p = $x; p - __builtin_elementwise_floor(p); })",
    "__builtin_ldexp($x, ($i & 63) - 32)",
    "__builtin_ldexpf($x, (i16)$i)",
    "({ f32 p = $x; int e; f32 m = __builtin_frexpf(p, &e); __builtin_isfinite(p) ? m + e : 0; })",
    "({ f64 p = $x; int e; f64 m = __builtin_frexp(p, &e); __builtin_isfinite(p) ? m + e : 0; })",
    "$T_from($u)",
];

const WIDE_FLOAT: &[&str] = &[
    "__builtin_elementwise_fma($x, $x, $x)",
    "__builtin_elementwise_fma($x, $k, $x)",
    "__builtin_elementwise_fma(-$x, $x, $k)",
];

const HALF_SCALAR: &[&str] = &["HALF_FMA($x, $x, $x)", "HALF_FMA($x, -$x, $k)"];

const VECTOR: &[&str] = &[
    "({ $T v = $x; v[$i % (sizeof v / sizeof v[0])] = $e; v; })",
    "({ $T v = $x; v.hi = $x.lo; v; })",
    "({ $T v = $x; v.even = $x.odd; v; })",
    "$e",
];

const CONDITION: &[&str] = &[
    "$x < $x",
    "$x <= $x",
    "$x > $x",
    "$x >= $k",
    "$x == $x",
    "$x != $k",
    "!($x < $k)",
    "$c && $c",
    "$c || $c",
    "$c != $c",
    "($i & $m) == 0",
    "$i & 1",
];

const FLOAT_CONDITION: &[&str] = &[
    "__builtin_isunordered($x, $x)",
    "__builtin_islessgreater($x, $x)",
    "__builtin_isfpclass($x, $m << 2)",
    "__builtin_isnormal($x)",
];

fn join(groups: &[(bool, &[&'static str])]) -> Vec<&'static str> {
    groups.iter().filter(|(applies, _)| *applies).flat_map(|(_, forms)| forms.to_vec()).collect()
}

/// The forms whose result can be cast to `ty`.
pub fn values(ty: Type) -> Vec<&'static str> {
    let (float, scalar) = (ty.is_float(), ty.lanes == 1);
    join(&[
        (true, ANY),
        (!float, INTEGER),
        (!float && scalar, INTEGER_SCALAR),
        (!float && !scalar, INTEGER_VECTOR),
        (float, FLOAT),
        (float && scalar, FLOAT_SCALAR),
        (float && ty.bits > 16, WIDE_FLOAT),
        (float && ty.bits == 16 && scalar, HALF_SCALAR),
        (!scalar, VECTOR),
    ])
}

/// The forms that test scalars of type `ty`.
pub fn conditions(ty: Type) -> Vec<&'static str> {
    join(&[(true, CONDITION), (ty.is_float(), FLOAT_CONDITION)])
}
