//! Buffer accesses that convert between a stored format and 32-bit or 16-bit components.

use core::fmt;

use super::Request;
use crate::FaultKind;
use crate::exec::{Context, Vgpr};
use crate::math::{Float, from_half, to_half, to_half_toward_zero};
use crate::simd::{Host, Step};
use crate::table::Part;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
}

/// The component widths from the lowest bit up, and how their bits are read.
#[derive(Clone, Copy)]
struct Format(&'static [u32], Number);

impl Format {
    /// Formats are numbered from 1, in this order.
    fn decode(code: u8) -> Option<Self> {
        use Number::*;
        const FIXED: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
        const ALL: &[Number] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
        const WHOLE: &[Number] = &[Uint, Sint, Float];
        const LAYOUTS: &[(&[u32], &[Number])] = &[
            (&[8], FIXED),
            (&[16], ALL),
            (&[8, 8], FIXED),
            (&[32], WHOLE),
            (&[16, 16], ALL),
            (&[11, 11, 10], &[Float]),
            (&[10, 11, 11], &[Float]),
            (&[2, 10, 10, 10], &[Unorm, Snorm, Uint, Sint]),
            (&[10, 10, 10, 2], FIXED),
            (&[8, 8, 8, 8], FIXED),
            (&[32, 32], WHOLE),
            (&[16, 16, 16, 16], ALL),
            (&[32, 32, 32], WHOLE),
            (&[32, 32, 32, 32], WHOLE),
        ];
        let formats = LAYOUTS
            .iter()
            .flat_map(|&(widths, numbers)| numbers.iter().map(move |&number| Self(widths, number)));
        formats.into_iter().nth(usize::from(code).checked_sub(1)?)
    }

    fn bytes(self) -> usize {
        self.0.iter().sum::<u32>() as usize / 8
    }

    fn is_integer(self) -> bool {
        matches!(self.1, Number::Uint | Number::Sint)
    }

    /// The position and width of each component.
    fn fields(self) -> impl Iterator<Item = (u32, u32)> {
        self.0.iter().scan(0, |at, &width| Some((core::mem::replace(at, *at + width), width)))
    }

    /// A stored component as 32 bits.
    fn widen(self, bits: u32, width: u32) -> u32 {
        let (max, signed) =
            (u32::MAX >> (32 - width), (bits << (32 - width)) as i32 >> (32 - width));
        match self.1 {
            Number::Uint => bits,
            Number::Sint => signed as u32,
            Number::Unorm => (bits as f32 / max as f32).to_bits(),
            Number::Snorm => (signed as f32 / (max / 2) as f32).max(-1.0).to_bits(),
            Number::Uscaled => (bits as f32).to_bits(),
            Number::Sscaled => (signed as f32).to_bits(),
            Number::Float if width == 32 => bits,
            // The 10-bit and 11-bit floats are halves without a sign and the last bits.
            Number::Float => from_half(bits << 15u32.saturating_sub(width)).to_bits(),
        }
    }

    /// The inverse of `widen`, saturating.
    fn narrow(self, bits: u32, width: u32) -> u32 {
        let (max, value) = (u32::MAX >> (32 - width), f32::from_bits(bits));
        let signed = |value: i32| value.clamp(!(max / 2) as i32, (max / 2) as i32) as u32 & max;
        match self.1 {
            Number::Uint => bits.min(max),
            Number::Sint => signed(bits as i32),
            Number::Unorm => ((value * max as f32).round_to_even() as u32).min(max),
            Number::Snorm => {
                signed((value.clamp(-1.0, 1.0) * (max / 2) as f32).round_to_even() as i32)
            }
            Number::Uscaled => (value as u32).min(max),
            Number::Sscaled => signed(value as i32),
            Number::Float if width == 32 => bits,
            Number::Float if width == 16 => to_half_toward_zero(value).into(),
            Number::Float if value < 0.0 => 0,
            Number::Float => u32::from(to_half_toward_zero(value.abs())) >> (15 - width),
        }
    }
}

/// A format's name in assembly, after `BUF_FMT_`.
pub fn format_name(code: u8) -> Option<impl fmt::Display> {
    const NUMBERS: [&str; 7] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "FLOAT"];
    let Format(widths, number) = Format::decode(code)?;
    Some(fmt::from_fn(move |f| {
        widths.iter().rev().try_for_each(|width| write!(f, "{width}_"))?;
        f.write_str(NUMBERS[number as usize])
    }))
}

/// The request's element counts components instead of bytes.
pub struct Formatted;

impl Formatted {
    fn lane(
        context: &mut Context<'_>,
        request: &Request,
        row: usize,
        lane: usize,
    ) -> Result<(), FaultKind> {
        let Some(buffer) = context.descriptor(request, row) else { return Ok(()) };
        let format = Format::decode(buffer.format()).unwrap_or(Format(&[], Number::Float));
        let (part, vectors) = (request.element.part, context.vectors);
        let first = if request.writes { request.data[0] } else { Vgpr(request.result) };
        // The register that holds a component, and the component's position and mask there.
        let slot = |index: u32| {
            let (register, shift, mask) = match part {
                Part::Whole => (index, 0, u32::MAX),
                Part::Low => (index / 2, index % 2 * 16, 0xffff),
                Part::High => (index, 16, 0xffff),
            };
            (vectors[usize::from(first.plus(register).0)].lane(row, lane), shift, mask)
        };
        let components = 0..u32::from(request.element.bytes);

        let mut stored = 0;
        for (index, (at, width)) in
            components.clone().zip(format.fields()).filter(|_| request.writes)
        {
            let (cell, shift, mask) = slot(index);
            let value = match (part, format.1, cell.get() >> shift & mask) {
                (Part::Whole, _, bits) | (_, Number::Uint, bits) => bits,
                (_, Number::Sint, bits) => bits as i16 as u32,
                (_, _, bits) => from_half(bits).to_bits(),
            };
            stored |= u128::from(format.narrow(value, width)) << at;
        }
        let mut bytes = stored.to_le_bytes();
        let in_range = context.copy(request, row, lane, 0, &mut bytes[..format.bytes()])?;
        let stored = u128::from_le_bytes(bytes);

        for index in components.filter(|_| !request.writes) {
            let selector = buffer.selector(index as usize) as usize;
            let value = match selector
                .checked_sub(4)
                .and_then(|component| format.fields().nth(component))
            {
                Some((at, width)) if in_range => {
                    format.widen((stored >> at) as u32 & u32::MAX >> (32 - width), width)
                }
                None if selector == 1 || selector == 7 && in_range => {
                    if format.is_integer() {
                        1
                    } else {
                        1f32.to_bits()
                    }
                }
                _ => 0,
            };
            let value = if part == Part::Whole || format.is_integer() {
                value
            } else {
                to_half(f32::from_bits(value)).into()
            };
            let (cell, shift, mask) = slot(index);
            cell.set(cell.get() & !(mask << shift) | (value & mask) << shift);
        }
        Ok(())
    }
}

impl Step for Formatted {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        for row in context.rows() {
            context
                .each_lane(request, row, |context, lane| Self::lane(context, request, row, lane));
        }
    }
}
