//! Random encodings of every opcode number of every format, laid out as in the RDNA3 manual.

use super::Random;

#[derive(Clone, Copy)]
enum Field {
    /// Modifier bits, most of them clear.
    Bits(u32, u32),
    Vector(u32),
    Scalar(u32),
    /// A scalar register's number, divided by this.
    Aligned(u32, u32),
    /// A scalar register or a constant.
    Value(u32),
    /// Any source.
    Source(u32),
    /// Any source, or the mark of a lane permutation.
    First(u32),
}

use Field::*;

pub struct Format {
    pattern: u128,
    /// The opcode's lowest bit, and how many numbers there are.
    opcode: (u32, u32),
    words: u32,
    fields: &'static [Field],
}

const fn format(pattern: u128, opcode: (u32, u32), words: u32, fields: &'static [Field]) -> Format {
    Format { pattern, opcode, words, fields }
}

#[rustfmt::skip]
pub const ARITHMETIC: &[Format] = &[
    format(0x8000_0000, (23, 96), 1, &[Value(0), Value(8), Scalar(16)]),
    format(0xb000_0000, (23, 29), 1, &[Bits(0, 16), Scalar(16)]),
    format(0xbe80_0000, (8, 256), 1, &[Value(0), Scalar(16)]),
    format(0xbf00_0000, (16, 128), 1, &[Value(0), Value(8)]),
    format(0x0000_0000, (25, 62), 1, &[First(0), Vector(9), Vector(17)]),
    format(0x7c00_0000, (17, 256), 1, &[First(0), Vector(9)]),
    format(0x7e00_0000, (9, 256), 1, &[First(0), Vector(17)]),
    format(0xd400_0000, (16, 1024), 2, &[Vector(0), Bits(8, 3), Bits(11, 4), Bits(15, 1), First(32), Source(41), Source(50), Bits(59, 2), Bits(61, 3)]),
    format(0xcc00_0000, (16, 128), 2, &[Vector(0), Bits(8, 3), Bits(11, 3), Bits(14, 1), Bits(15, 1), First(32), Source(41), Source(50), Bits(59, 2), Bits(61, 3)]),
    // Packed and matrix instructions mostly have all of `op_sel_hi` set.
    format(0x1800_0000_cc00_4000, (16, 128), 2, &[Vector(0), Bits(8, 3), Bits(13, 1), Bits(15, 1), First(32), Source(41), Source(50), Bits(61, 3)]),
    format(0xc800_0000, (17, 512), 2, &[Source(0), Vector(9), Source(32), Vector(41), Bits(49, 4), Vector(56)]),
];

#[rustfmt::skip]
pub const MEMORY: &[Format] = &[
    format(0xf400_0000, (18, 256), 2, &[Aligned(0, 2), Scalar(6), Bits(13, 2), Bits(32, 21), Scalar(57)]),
    format(0xd800_0000, (18, 256), 2, &[Bits(0, 16), Bits(17, 1), Vector(32), Vector(40), Vector(48), Vector(56)]),
    format(0xdc00_0000, (16, 512), 2, &[Bits(0, 13), Bits(13, 3), Vector(32), Vector(40), Scalar(48), Bits(55, 1), Vector(56)]),
    format(0xe000_0000, (18, 256), 2, &[Bits(0, 12), Bits(12, 3), Vector(32), Vector(40), Aligned(48, 4), Bits(53, 3), Value(56)]),
    format(0xe800_0000, (15, 16), 2, &[Bits(0, 12), Bits(12, 3), Bits(19, 7), Vector(32), Vector(40), Aligned(48, 4), Bits(54, 2), Value(56)]),
];

#[rustfmt::skip]
pub const OTHERS: &[Format] = &[
    format(0xbf80_0000, (16, 128), 1, &[Bits(0, 4), Bits(4, 7), Bits(11, 5)]),
    format(0xf000_0000, (18, 256), 2, &[Bits(0, 1), Bits(2, 3), Bits(7, 5), Bits(12, 3), Bits(15, 1), Bits(16, 1), Bits(17, 1), Vector(32), Vector(40), Aligned(48, 4), Bits(53, 2), Aligned(58, 4)]),
    // Image atomics, gathers, multisample loads, rays and the global data share need some bits set.
    format(0xf000_4118, (18, 256), 2, &[Bits(9, 1), Vector(32), Vector(40), Aligned(48, 4)]),
    format(0xd802_0000, (18, 128), 2, &[Bits(0, 16), Vector(32), Vector(40), Vector(56)]),
    format(0xf000_8f80, (18, 32), 2, &[Bits(0, 1), Bits(16, 1), Vector(32), Vector(40), Aligned(48, 4)]),
    format(0xf800_0000, (4, 64), 2, &[Bits(0, 4), Bits(11, 3), Vector(32), Vector(40), Vector(48), Vector(56)]),
    format(0x0402_0100_cd00_0000, (16, 8), 2, &[Vector(0), Bits(8, 8), Vector(32), Vector(41), Vector(50), Bits(61, 3)]),
    format(0xce00_0000, (20, 4), 1, &[Vector(0), Bits(8, 8), Bits(16, 4)]),
];

/// A register that the test bench keeps, or a special one.
fn scalar(random: &mut Random) -> u32 {
    let choices =
        [8, 8, 16, 8 + 2 * random.below(7), 8 + random.below(15), 106, 124, 124, 125, 126];
    random.pick(&choices)
}

fn value(random: &mut Random) -> u32 {
    let choices = [
        scalar(random),
        scalar(random),
        scalar(random),
        128 + random.below(81),
        240 + random.below(9),
        255,
        235,
        253,
    ];
    random.pick(&choices)
}

impl Format {
    pub fn opcodes(&self) -> std::ops::Range<u32> {
        0..self.opcode.1
    }

    /// Twelve bytes that begin with this opcode. Fields are left zero with a chance of `blanks` in
    /// eight, since unused ones must be.
    pub fn sample(&self, opcode: u32, blanks: u32, random: &mut Random) -> [u8; 12] {
        let mut extra = random.word() >> random.pick(&[0, 0, 0, 16]);
        let mut bits = self.pattern | u128::from(opcode) << self.opcode.0;
        for &field in self.fields {
            let (at, content) = match field {
                _ if random.below(8) < blanks => continue,
                Bits(at, width) => {
                    (at, (random.word() >> (32 - width)) * u32::from(random.below(3) == 0))
                }
                Vector(at) => (at, random.below(24)),
                Scalar(at) => (at, scalar(random)),
                Aligned(at, by) => (at, (8 + 8 * random.below(2)) / by),
                Value(at) => (at, value(random)),
                First(at) if random.below(5) == 0 => {
                    extra = extra & 0xff0d_ff17
                        | random.word() & random.word() & 0x00f0_0000 & random.pick(&[0, !0]);
                    (at, random.pick(&[233, 234, 250, 250]))
                }
                Source(at) | First(at) if random.below(3) == 0 => (at, value(random)),
                Source(at) | First(at) => (at, 256 + random.below(24)),
            };
            bits |= u128::from(content) << at;
        }
        bits |= u128::from(extra) << (32 * self.words);
        *bits.to_le_bytes().first_chunk().unwrap()
    }
}
