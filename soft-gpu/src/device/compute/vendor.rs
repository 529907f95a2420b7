//! AMD's vendor packets: a buffer of PM4 commands, and a barrier on a signal's value.

use aqueduct_core::Access;
use aqueduct_core::abi::pm4::IndirectPacket;
use aqueduct_core::abi::{PACKET_BYTES, Packet, QueueStatus};
use zerocopy::{FromBytes, transmute};

use super::signal::Signal;
use crate::device::driver::{Fault, Outcome, Seen, require};
use crate::device::view::View;

/// `hsa_amd_barrier_value_packet_t`, which HIP sends.
#[derive(FromBytes)]
#[repr(C)]
struct BarrierValuePacket {
    _header: u64,
    signal: u64,
    value: i64,
    mask: i64,
    condition: u32,
    _reserved_and_completion: [u32; 7],
}
const _: () = assert!(size_of::<BarrierValuePacket>() == PACKET_BYTES);

const BARRIER_VALUE_FORMAT: u16 = 2;

const PM4_NOP: u32 = 0x10;
const PM4_ACQUIRE_MEM: u32 = 0x58;
/// A buffer runs within one turn, so its length is bounded.
const MAX_PM4_WORDS: u32 = 1024;

/// Returns whether the packet has finished.
pub fn execute(view: &View, packet: Packet) -> Outcome<bool> {
    match packet.setup {
        IndirectPacket::FORMAT => run_pm4(view, &transmute!(packet)).map(|()| true),
        BARRIER_VALUE_FORMAT => is_open(view, &transmute!(packet)),
        format => Err(refusal(format_args!("there is no vendor packet of format {format}"))),
    }
}

fn refusal(detail: core::fmt::Arguments) -> Fault {
    Fault::refused(QueueStatus::VENDOR_FORMAT, detail)
}

fn is_open(view: &View, packet: &BarrierValuePacket) -> Outcome<bool> {
    let Some(signal) = Signal::new(view, packet.signal, "a barrier's dependency")? else {
        return Ok(true);
    };
    let seen = signal.value()? & packet.mask;
    match packet.condition {
        0 => Ok(seen == packet.value),
        1 => Ok(seen != packet.value),
        2 => Ok(seen < packet.value),
        3 => Ok(seen >= packet.value),
        other => Err(refusal(format_args!("{other} is no signal condition"))),
    }
}

fn run_pm4(view: &View, packet: &IndirectPacket) -> Outcome {
    require!(
        packet.command == IndirectPacket::INDIRECT_BUFFER
            && packet.control & IndirectPacket::VALID != 0
            && packet.remaining_words == 10,
        VENDOR_FORMAT,
        "a PM4 packet holds no valid INDIRECT_BUFFER command"
    );
    let words = packet.control & 0xf_ffff;
    require!(words <= MAX_PM4_WORDS, VENDOR_FORMAT, "a PM4 buffer has over {MAX_PM4_WORDS} words");
    let word = |index: u32| {
        let address = packet.buffer.wrapping_add(u64::from(index) * 4);
        view.load32(address, Access::Execute, "a PM4 buffer")
    };

    let is_gfx9 = view.turn.setup().chip.gfx.major <= 9;
    let mut at = 0;
    while at < words {
        let header = word(at)?;
        let (opcode, length) = (header >> 8 & 0xff, (header >> 16 & 0x3fff) + 2);
        require!(
            header >> 30 == 3 && at + length <= words,
            VENDOR_FORMAT,
            "{header:#010x} starts no PM4 command that fits in its buffer"
        );
        match opcode {
            PM4_NOP => {}
            PM4_ACQUIRE_MEM => {
                let expected = if is_gfx9 { 7 } else { 8 };
                require!(
                    length == expected,
                    VENDOR_FORMAT,
                    "ACQUIRE_MEM has {expected} words here"
                );
                let mut command = [0; 8];
                for (index, slot) in (at..at + length).zip(&mut command) {
                    *slot = word(index)?;
                }
                view.turn.observe(Seen::Pm4(&command[..length as usize]));
                // SH_ICACHE_ACTION_ENA in COHER_CNTL, or GLI_INV in GCR_CNTL.
                if if is_gfx9 { command[1] & 1 << 29 } else { command[7] & 3 } != 0 {
                    view.turn.visit.invalidate_code();
                }
            }
            _ => return Err(refusal(format_args!("PM4 opcode {opcode:#x} is not implemented"))),
        }
        at += length;
    }
    Ok(())
}
