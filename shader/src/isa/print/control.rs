//! Scalar instructions, many of whose immediates have a syntax of their own.

use core::fmt::{self, Display, Formatter};

use super::{Line, joined, typed};
use crate::isa::{Instruction, Operand};
use crate::math::extract;
use crate::table::{Action, Control, Traits, Type};

impl Instruction {
    pub(super) fn print_scalar(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let (opcode, operands) = (self.opcode, self.operands());
        let signature = opcode.signature;
        if signature.result != Type::None {
            line.operand(typed(operands.result, signature.result))?;
        }
        if matches!(opcode.action, Action::Control(Control::QueryMessage)) {
            return line.operand(message(self.field(0, 8)));
        }
        let implied = opcode.has(Traits::ACCUMULATES | Traits::SAVES_EXEC | Traits::COPIES_EXEC);
        let sources = operands
            .sources
            .into_iter()
            .zip(signature.sources)
            .skip(opcode.has(Traits::EXEC_FIRST).into());
        sources
            .take(signature.source_count() - usize::from(implied))
            .try_for_each(|(source, of)| line.operand(typed(source, of)))
    }

    pub(super) fn print_sopk(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let bits = u32::from(self.immediate());
        let register =
            typed(Operand::Scalar(self.field(16, 7) as u8), self.opcode.signature.result);
        match self.opcode.action {
            Action::Control(Control::GetRegister) => {
                line.operand(format_args!("{register}, {}", hardware_register(bits)))
            }
            Action::Control(Control::SetRegister) => line.operand(format_args!(
                "{}, {}",
                hardware_register(bits),
                typed(self.operands().sources[0], Type::I32)
            )),
            Action::Control(Control::Call) | Action::OutOfScope(_) => {
                line.operand(format_args!("{register}, {bits}"))
            }
            _ if self.name() == "s_version" => line.operand(fmt::from_fn(|f| version(f, bits))),
            _ => line.operand(format_args!("{register}, {bits:#x}")),
        }
    }

    pub(super) fn print_sopp(&self, line: &mut Line<'_, '_>) -> fmt::Result {
        let bits = u32::from(self.immediate());
        match self.name().trim_start_matches("s_") {
            "barrier"
            | "code_end"
            | "endpgm_saved"
            | "endpgm_ordered_ps_done"
            | "icache_inv"
            | "ttracedata"
            | "wait_idle"
            | "wakeup" => Ok(()),
            "endpgm" => line.modifier(bits != 0, bits),
            "clause"
            | "round_mode"
            | "set_inst_prefetch_distance"
            | "ttracedata_imm"
            | "wait_event" => line.operand(format_args!("{bits:#x}")),
            "sendmsg" | "sendmsghalt" => line.operand(message(bits)),
            "waitcnt" => {
                counters(line, bits, "", &[("vmcnt", 10, 6), ("expcnt", 0, 3), ("lgkmcnt", 4, 6)])
            }
            "waitcnt_depctr" if bits & 0x60 != 0 => line.operand(format_args!("{bits:#x}")),
            "waitcnt_depctr" => counters(line, bits, "depctr_", DEPENDENCY_COUNTERS),
            "delay_alu" => line.operand(fmt::from_fn(|f| delay(f, bits))),
            name if name.contains("branch") => line.operand(bits),
            _ => line.operand(number(bits)),
        }
    }
}

fn number(bits: u32) -> impl Display {
    typed(Operand::Literal(bits), Type::I32)
}

fn version(f: &mut Formatter<'_>, bits: u32) -> fmt::Result {
    if bits & 0x1f00 != 0 {
        return number(bits).fmt(f);
    }
    (1..(bits >> 13).count_ones()).try_for_each(|_| f.write_str("("))?;
    match bits & 0xff {
        0 => f.write_str("UC_VERSION_GFX7"),
        4 => f.write_str("UC_VERSION_GFX10"),
        6 => f.write_str("UC_VERSION_GFX11"),
        9 => f.write_str("UC_VERSION_GFX12"),
        other => other.fmt(f),
    }?;
    let flags =
        [(13, "|UC_VERSION_W64_BIT"), (14, "|UC_VERSION_W32_BIT"), (15, "|UC_VERSION_MDP_BIT")];
    joined(flags.into_iter().filter(|(at, _)| bits >> at & 1 != 0).map(|(_, name)| name), ")")
        .fmt(f)
}

const DEPENDENCY_COUNTERS: &[(&str, u32, u32)] = &[
    ("hold_cnt", 7, 1),
    ("sa_sdst", 0, 1),
    ("va_vdst", 12, 4),
    ("va_sdst", 9, 3),
    ("va_ssrc", 8, 1),
    ("va_vcc", 1, 1),
    ("vm_vsrc", 2, 3),
];

/// The counters that are waited for, or all of them if none is.
fn counters(
    line: &mut Line<'_, '_>,
    bits: u32,
    prefix: &str,
    fields: &[(&str, u32, u32)],
) -> fmt::Result {
    let waits = |&(_, at, width): &(&str, u32, u32)| extract(!bits, at, width) != 0;
    let none = !fields.iter().any(waits);
    fields.iter().try_for_each(|field @ &(name, at, width)| {
        line.modifier(
            none || waits(field),
            format_args!("{prefix}{name}({})", extract(bits, at, width)),
        )
    })
}

fn delay(f: &mut Formatter<'_>, bits: u32) -> fmt::Result {
    const CAUSES: &[&str] = &[
        "",
        "VALU_DEP_1",
        "VALU_DEP_2",
        "VALU_DEP_3",
        "VALU_DEP_4",
        "TRANS32_DEP_1",
        "TRANS32_DEP_2",
        "TRANS32_DEP_3",
        "FMA_ACCUM_CYCLE_1",
        "SALU_CYCLE_1",
        "SALU_CYCLE_2",
        "SALU_CYCLE_3",
    ];
    const SKIPS: &[&str] = &["", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
    let parts = [("instid0", CAUSES, 0, 4), ("instskip", SKIPS, 4, 3), ("instid1", CAUSES, 7, 4)]
        .map(|(field, names, at, width)| (field, names.get(extract(bits, at, width) as usize)));
    if bits == 0 || bits >> 11 != 0 || parts.iter().any(|(_, name)| name.is_none()) {
        return number(bits).fmt(f);
    }
    let named = parts.into_iter().filter_map(|(field, name)| {
        name.filter(|name| !name.is_empty())
            .map(|name| fmt::from_fn(move |f| write!(f, "{field}({name})")))
    });
    joined(named, " | ").fmt(f)
}

fn message(bits: u32) -> impl Display {
    let name = match bits {
        1 => "INTERRUPT",
        2 => "HS_TESSFACTOR",
        3 => "DEALLOC_VGPRS",
        5 => "STALL_WAVE_GEN",
        6 => "HALT_WAVES",
        9 => "GS_ALLOC_REQ",

        128 => "RTN_GET_DOORBELL",
        129 => "RTN_GET_DDID",
        130 => "RTN_GET_TMA",
        131 => "RTN_GET_REALTIME",
        132 => "RTN_SAVE_WAVE",
        133 => "RTN_GET_TBA",
        134 => "RTN_GET_TBA_TO_PC",
        _ => "",
    };
    fmt::from_fn(move |f| match (name, bits) {
        ("", 256..) => bits.fmt(f),
        ("", _) => write!(f, "sendmsg({bits}, 0, 0)"),
        _ => write!(f, "sendmsg(MSG_{name})"),
    })
}

fn hardware_register(bits: u32) -> impl Display {
    let (id, at, size) = (extract(bits, 0, 6), extract(bits, 6, 5), extract(bits, 11, 5) + 1);
    let name = match id {
        1 => "MODE",
        2 => "STATUS",
        3 => "TRAPSTS",
        5 => "GPR_ALLOC",
        6 => "LDS_ALLOC",
        7 => "IB_STS",
        15 => "SH_MEM_BASES",
        18 => "PERF_SNAPSHOT_PC_LO",
        19 => "PERF_SNAPSHOT_PC_HI",
        20 => "FLAT_SCR_LO",
        21 => "FLAT_SCR_HI",
        23 => "HW_ID1",
        24 => "HW_ID2",
        27 => "PERF_SNAPSHOT_DATA",
        29 => "SHADER_CYCLES",
        _ => "",
    };
    fmt::from_fn(move |f| {
        if name.is_empty() { write!(f, "hwreg({id}") } else { write!(f, "hwreg(HW_REG_{name}") }?;
        if (at, size) == (0, 32) { f.write_str(")") } else { write!(f, ", {at}, {size})") }
    })
}
