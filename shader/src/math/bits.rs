//! Bit fields, bytes and counts.

/// `width` bits of `value`, from bit `offset` up. Both are taken modulo 32.
#[inline(always)]
pub fn extract(value: u32, offset: u32, width: u32) -> u32 {
    value.wrapping_shr(offset) & (1u32.wrapping_shl(width) - 1)
}

/// Like [`extract`], but the field is signed.
#[inline(always)]
pub fn extract_signed(value: i32, offset: u32, width: u32) -> i32 {
    let unused = width.wrapping_neg();
    let field = value.wrapping_shr(offset).wrapping_shl(unused).wrapping_shr(unused);
    if width & 31 == 0 { 0 } else { field }
}

/// The field of the scalar `bfe` instructions, whose width may exceed the value's.
#[inline(always)]
pub fn scalar_field(value: u64, offset: u32, control: u32, signed: bool) -> u64 {
    let unused = 64 - extract(control, 16, 7).min(64);
    match (unused, signed) {
        (64, _) => 0,
        (_, true) => ((value as i64) >> offset << unused >> unused) as u64,
        (_, false) => value >> offset << unused >> unused,
    }
}

/// The low word of `high:low` shifted right by `shift` modulo 32.
#[inline(always)]
pub fn funnel(high: u32, low: u32, shift: u32) -> u32 {
    low.wrapping_shr(shift) | (high << 1).wrapping_shl(!shift)
}

/// A count of bits, or all ones where the search found nothing.
#[inline(always)]
pub fn position(count: u32, bits: u32) -> u32 {
    if count == bits { u32::MAX } else { count }
}

#[inline(always)]
pub fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
pub fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// A result and whether it is not zero, which is what most scalar instructions leave in `SCC`.
#[inline(always)]
pub fn tested<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

#[inline(always)]
pub fn add_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, (sum < a) | carry & (sum == a))
}

#[inline(always)]
pub fn sub_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | borrow & (a == b))
}

#[inline(always)]
pub fn shift_add(a: u32, shift: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

#[inline(always)]
pub fn low_u24(value: u32) -> u64 {
    u64::from(value & 0xff_ffff)
}

#[inline(always)]
pub fn low_i24(value: i32) -> i64 {
    i64::from(value << 8 >> 8)
}

#[inline(always)]
pub fn saturate_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
pub fn saturate_u32(value: u64) -> u32 {
    value.min(u32::MAX.into()) as u32
}

#[inline(always)]
pub fn saturate_i16(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

#[inline(always)]
pub fn saturate_u16(value: u32) -> u16 {
    value.min(u16::MAX.into()) as u16
}

/// One bit for each group of four bits: whether any of them is set.
#[inline]
pub fn quad_mask(mask: u64) -> u64 {
    (0..16).fold(0, |all, quad| all | u64::from(mask >> (4 * quad) & 15 != 0) << quad)
}

/// Fills each group of four bits in which any is set.
#[inline]
pub fn whole_quads(mask: u64) -> u64 {
    ((mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111) * 15
}

#[inline]
pub fn double_each_bit(value: u32) -> u64 {
    (0..32).fold(0, |all, bit| all | (u64::from(value >> bit & 1) * 3) << (2 * bit))
}

/// Each byte of `selectors` picks a byte of `high:low`, the sign of one, or a constant.
#[inline(always)]
pub fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    #[inline(always)]
    fn pick(high: u32, low: u32, selector: u32) -> u32 {
        let byte = (if selector & 4 == 0 { low } else { high }) >> (8 * (selector & 3));
        let sign = (if selector & 2 == 0 { low } else { high }) >> (15 + 16 * (selector & 1)) & 1;
        let fill = if selector < 12 { sign } else { u32::from(selector > 12) };
        (if selector < 8 { byte } else { fill.wrapping_neg() }) & 0xff
    }
    pick(high, low, selectors & 0xff)
        | pick(high, low, selectors >> 8 & 0xff) << 8
        | pick(high, low, selectors >> 16 & 0xff) << 16
        | pick(high, low, selectors >> 24) << 24
}

/// The mean of each pair of bytes, rounded up where that byte of `round` is odd.
pub fn average_bytes(a: u32, b: u32, round: u32) -> u32 {
    let mean = |at| (extract(a, at, 8) + extract(b, at, 8) + extract(round, at, 1)) >> 1 << at;
    mean(0) | mean(8) | mean(16) | mean(24)
}

/// The sum of the absolute differences of the `width`-bit fields. If `masked`, fields that are
/// zero in `reference` do not count.
pub fn differences(value: u32, reference: u32, width: u32, masked: bool) -> u32 {
    (0..32 / width)
        .map(|field| [value, reference].map(|word| extract(word, field * width, width)))
        .map(|[a, b]| if masked && b == 0 { 0 } else { a.abs_diff(b) })
        .sum()
}

/// Four 16-bit sums of byte differences, for `window` at each of four byte offsets.
pub fn sliding_differences(window: u64, reference: u32, sums: u64, masked: bool) -> u64 {
    (0..4).fold(0, |all, step| {
        let sum = differences((window >> (8 * step)) as u32, reference, 8, masked) as u16;
        all | u64::from(sum.wrapping_add((sums >> (16 * step)) as u16)) << (16 * step)
    })
}

/// Field `index` of a word of `WIDTH`-bit integers.
#[inline(always)]
pub fn element<const WIDTH: u32>(word: u32, index: u32, signed: bool) -> i32 {
    let sign = u32::from(signed) << (WIDTH - 1);
    (extract(word, index * WIDTH, WIDTH) ^ sign) as i32 - sign as i32
}

/// The dot product of two words of `WIDTH`-bit integers. Bits 0 and 1 of `signs` make them signed.
#[inline(always)]
pub fn dot<const WIDTH: u32>(a: u32, b: u32, signs: u32) -> i32 {
    let mut sum = 0;
    for index in 0..32 / WIDTH {
        sum +=
            element::<WIDTH>(a, index, signs & 1 != 0) * element::<WIDTH>(b, index, signs & 2 != 0);
    }
    sum
}

/// A result that stops at `limit` where it carried.
pub fn capped<T>((value, carry): (T, bool), limit: T) -> (T, bool) {
    (if carry { limit } else { value }, carry)
}

// The two words of a 64-bit value are in separate registers. Working on them apart spares the
// shuffles that would pair them up.

#[inline(always)]
pub fn shift_left(value: u64, by: u32) -> u64 {
    let (low, high) = (value as u32, (value >> 32) as u32);
    let (low, high) = (low.wrapping_shl(by), high.wrapping_shl(by) | (low >> 1).wrapping_shr(!by));
    let far = by & 32 != 0;
    join(if far { 0 } else { low }, if far { low } else { high })
}

#[inline(always)]
pub fn shift_right(value: u64, by: u32, signed: bool) -> u64 {
    let (low, high) = (value as u32, (value >> 32) as u32);
    let fill = if signed { (high as i32 >> 31) as u32 } else { 0 };
    let (low, high) = (funnel(high, low, by), (high ^ fill).wrapping_shr(by) ^ fill);
    let far = by & 32 != 0;
    join(if far { high } else { low }, if far { fill } else { high })
}

#[inline(always)]
pub fn add_words(a: u64, b: u64) -> (u64, bool) {
    let (low, carry) = add_carry(a as u32, b as u32, false);
    let (high, carry) = add_carry((a >> 32) as u32, (b >> 32) as u32, carry);
    (join(low, high), carry)
}

#[inline(always)]
pub fn multiply_add(a: u32, b: u32, c: u64) -> (u64, bool) {
    let high = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    add_words(join(a.wrapping_mul(b), high), c)
}

/// The sum, and the sign that it would have with 65 bits.
#[inline(always)]
pub fn signed_multiply_add(a: i32, b: i32, c: i64) -> (i64, bool) {
    let product = i64::from(a) * i64::from(b);
    (product.wrapping_add(c), c < -product)
}
