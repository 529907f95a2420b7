//! Decodes and checks SDMA packets.

use core::cmp::Ordering;

use aqueduct_core::abi::sdma::{Atomic, CacheRequest, Copy, Fence, Fill, Poll, Timestamp, Trap};
use aqueduct_core::platform::Gfx;
use zerocopy::{FromBytes, IntoBytes};

use super::transfer::{Side, Source, Transfer};
use crate::device::driver::{Fault, Outcome, require};
use crate::device::view::check_alignment;

/// The copy of a box within two pitched arrays, which ROCR sends. It is the longest packet.
const COPY_BOX: u32 = 1 | 4 << 8;
pub const MAX_WORDS: usize = 13;

type Words = [u32; MAX_WORDS];

#[derive(Default)]
pub enum Command {
    #[default]
    Nothing,
    Transfer(Transfer),
    Poll {
        address: u64,
        mask: u32,
        value: u32,
        holds: fn(Ordering) -> bool,
    },
    Fence {
        address: u64,
        value: u32,
    },
    Add {
        address: u64,
        value: u64,
    },
    Timestamp {
        address: u64,
    },
    Interrupt {
        event_id: u32,
    },
}

pub fn is_nop(header: u32) -> bool {
    header & 0xffff == 0
}

/// The words in the packet that starts with `header`.
pub fn length(header: u32) -> Outcome<usize> {
    let bytes = match header & 0xffff {
        0 => return Ok(1 + bits(header, 16, 14) as usize),
        COPY_BOX => return Ok(MAX_WORDS),
        Copy::OPCODE => size_of::<Copy>(),
        Fence::OPCODE => size_of::<Fence>(),
        Trap::OPCODE => size_of::<Trap>(),
        Poll::OPCODE => size_of::<Poll>(),
        Atomic::OPCODE => size_of::<Atomic>(),
        Fill::OPCODE => size_of::<Fill>(),
        Timestamp::OPCODE => size_of::<Timestamp>(),
        CacheRequest::OPCODE => size_of::<CacheRequest>(),
        _ => return Err(unknown(header)),
    };
    Ok(bytes / 4)
}

fn unknown(header: u32) -> Fault {
    Fault::malformed(format_args!("{header:#010x} starts no SDMA packet that this GPU runs"))
}

fn bits(word: u32, first: u32, count: u32) -> u64 {
    u64::from(word >> first) & ((1 << count) - 1)
}

#[inline(always)]
fn parse<T: FromBytes>(words: &Words) -> Outcome<T> {
    T::read_from_prefix(words.as_bytes()).map(|(packet, _)| packet).map_err(|_| unknown(words[0]))
}

impl Command {
    /// Becomes what `words` say. Returning a command would cost more in copies than running it.
    pub fn decode(&mut self, words: &Words, gfx: Gfx) -> Outcome {
        let header = words[0];
        *self = match header & 0xffff {
            Copy::OPCODE => Self::Transfer(copy(parse(words)?, gfx)?),
            COPY_BOX => Self::Transfer(copy_box(words, gfx)?),
            Fill::OPCODE => Self::Transfer(fill(parse(words)?)?),
            Poll::OPCODE => poll(parse(words)?)?,
            Fence::OPCODE => {
                let Fence { address, value, .. } = parse(words)?;
                Self::Fence { address, value }
            }
            Atomic::OPCODE if header == Atomic::OPCODE | Atomic::ADD_64 => {
                let Atomic { address, value, .. } = parse(words)?;
                Self::Add { address, value }
            }
            Timestamp::OPCODE => Self::Timestamp { address: parse::<Timestamp>(words)?.address },
            Trap::OPCODE => {
                Self::Interrupt { event_id: parse::<Trap>(words)?.event_id & 0xfff_ffff }
            }
            // Memory is coherent here.
            CacheRequest::OPCODE if gfx.major >= 10 => Self::Nothing,
            _ => return Err(unknown(header)),
        };
        Ok(())
    }
}

#[inline(always)]
fn copy(packet: Copy, gfx: Gfx) -> Outcome<Transfer> {
    let Copy { count, parameters, source, destination, .. } = packet;
    // SDMA 4.4 and 5.2 widened the count. Earlier engines would drop its high bits.
    let is_wide = gfx >= Gfx::new(10, 3, 0) || gfx.major == 9 && gfx >= Gfx::new(9, 0, 10);
    let bytes = u64::from(count) + 1;
    let most = if is_wide { 1 << 30 } else { 1 << 22 };
    require!(bytes <= most, PACKET_FORMAT, "one SDMA copy cannot move {bytes} bytes");
    require!(parameters & 0x0303_0000 == 0, PACKET_FORMAT, "SDMA byte swapping is not implemented");
    require!(
        source == destination || source.abs_diff(destination) >= bytes,
        PACKET_FORMAT,
        "an SDMA copy of {bytes} bytes from {source:#x} to {destination:#x} overlaps itself"
    );
    Ok(Transfer::new(Source::Memory(Side::flat(source)), Side::flat(destination), [bytes, 1, 1]))
}

fn copy_box(words: &Words, gfx: Gfx) -> Outcome<Transfer> {
    let element_shift = words[0] >> 29;
    require!(element_shift <= 4, PACKET_FORMAT, "an SDMA element has at most 16 bytes");
    let (xy_bits, z_bits, pitch_at, slice_bits) =
        if gfx.major >= 12 { (16, 14, 16, 32) } else { (14, 11, 13, 28) };
    let side = |words: &[u32]| -> Outcome<Side> {
        let base = u64::from(words[0]) | u64::from(words[1]) << 32;
        check_alignment(base, 4, "an array of a pitched SDMA copy")?;
        let pitch = (bits(words[3], pitch_at, 32 - pitch_at) + 1) << element_shift;
        let slice = (bits(words[4], 0, slice_bits) + 1) << element_shift;
        let offset = (bits(words[2], 0, xy_bits) << element_shift)
            + bits(words[2], 16, xy_bits) * pitch
            + bits(words[3], 0, z_bits) * slice;
        Ok(Side { address: base.wrapping_add(offset), pitch, slice })
    };
    let extent = [
        (bits(words[11], 0, xy_bits) + 1) << element_shift,
        bits(words[11], 16, xy_bits) + 1,
        bits(words[12], 0, z_bits) + 1,
    ];
    Ok(Transfer::new(Source::Memory(side(&words[1..6])?), side(&words[6..11])?, extent))
}

fn fill(packet: Fill) -> Outcome<Transfer> {
    let Fill { header, destination, value, count } = packet;
    require!(count < 1 << 22, PACKET_FORMAT, "one SDMA fill cannot reach offset {count}");
    let (word, bytes) = match header & !Fill::OPCODE {
        0 => (u32::from_le_bytes([value as u8; 4]), count + 1),
        Fill::WORDS => {
            check_alignment(destination, 4, "an SDMA fill with words")?;
            (value, (count & !3) + 4)
        }
        _ => return Err(unknown(header)),
    };
    Ok(Transfer::new(Source::Word(word), Side::flat(destination), [bytes.into(), 1, 1]))
}

#[inline(always)]
fn poll(packet: Poll) -> Outcome<Command> {
    let Poll { header, address, value, mask, timing } = packet;
    if packet == Poll::HDP_FLUSH {
        return Ok(Command::Nothing);
    }
    require!(header >> 31 == 1, PACKET_FORMAT, "a user's SDMA queue cannot poll registers");
    // A card would go on after its retries, whether or not the value had come.
    require!(bits(timing, 16, 12) == 0xfff, PACKET_FORMAT, "an SDMA poll must retry for ever");
    let holds = match bits(header, 28, 3) {
        0 => |_| true,
        1 => Ordering::is_lt,
        2 => Ordering::is_le,
        3 => Ordering::is_eq,
        4 => Ordering::is_ne,
        5 => Ordering::is_ge,
        6 => Ordering::is_gt,
        _ => return Err(unknown(header)),
    };
    Ok(Command::Poll { address, mask, value, holds })
}
