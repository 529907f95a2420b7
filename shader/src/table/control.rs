//! Instructions that are more than a function of one lane: control, cross-lane and matrix work.

use super::Action::{self, Control as Do, Nothing, OutOfScope};
use super::Type::{I32, None, Registers, U64};
use super::{Opcode, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Branch,
    /// Branches if the condition is zero, or if it is not.
    BranchIf(Condition, bool),
    Call,
    GetPc,
    SetPc,
    SwapPc,
    End,
    Barrier,
    Sleep,
    Halt,
    Trap,
    Illegal,
    SendMessage,
    QueryMessage,
    GetRegister,
    SetRegister,
    RoundMode,
    DenormMode,
    /// Later accesses come after the loads before it.
    AcquireFence,
    /// Later accesses come after all those before it.
    FullFence,
    MoveRelative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Scc,
    Vcc,
    Exec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossLane {
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Permute16,
    PermuteAcross16,
    Permute64,
    Swap,
    MoveRelative,
    SwapRelative,
    SlidingDifferences,
    Swizzle,
    Push,
    Pull,
    Append,
    Consume,
}

/// The element types of a 16 by 16 by 16 matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    F32FromF16,
    F32FromBf16,
    F16,
    Bf16,
    I32From8,
    I32From4,
}

use Condition::*;
use Control::*;

const PRIVILEGED: Action = OutOfScope("only a trap handler may run it");
const SUBVECTOR: Action = OutOfScope("compilers do not emit sub-vector loops for gfx11");

pub const SOPP: &[Opcode] = instructions! {
    0 s_nop => Nothing;
    1 s_setkill => OutOfScope("it is for debuggers");
    2 s_sethalt => Do(Halt);
    3 s_sleep => Do(Sleep);
    4 s_set_inst_prefetch_distance => Nothing;
    5 s_clause => Nothing;
    7 s_delay_alu => Nothing;
    8 s_waitcnt_depctr => Nothing;
    9 s_waitcnt => Do(AcquireFence);
    10 s_wait_idle => Do(FullFence);
    11 s_wait_event => Nothing;
    16 s_trap => Do(Trap);
    17 s_round_mode => Do(RoundMode);
    18 s_denorm_mode => Do(DenormMode);
    31 s_code_end => OutOfScope("it marks the end of the code, and no wave may reach it");
    32 s_branch => Do(Branch);
    33 s_cbranch_scc0 => Do(BranchIf(Scc, false));
    34 s_cbranch_scc1 => Do(BranchIf(Scc, true));
    35 s_cbranch_vccz => Do(BranchIf(Vcc, false));
    36 s_cbranch_vccnz => Do(BranchIf(Vcc, true));
    37 s_cbranch_execz => Do(BranchIf(Exec, false));
    38 s_cbranch_execnz => Do(BranchIf(Exec, true));
    // These four are taken only under a debugger.
    39 s_cbranch_cdbgsys => Nothing;
    40 s_cbranch_cdbguser => Nothing;
    41 s_cbranch_cdbgsys_or_user => Nothing;
    42 s_cbranch_cdbgsys_and_user => Nothing;
    48 s_endpgm => Do(End);
    49 s_endpgm_saved => Do(End);
    50 s_endpgm_ordered_ps_done => Do(End);
    52 s_wakeup => Nothing;
    53 s_setprio => Nothing;
    54 s_sendmsg => Do(SendMessage);
    55 s_sendmsghalt => Do(Halt);
    56 s_incperflevel => Nothing;
    57 s_decperflevel => Nothing;
    58 s_ttracedata => Nothing;
    59 s_ttracedata_imm => Nothing;
    60 s_icache_inv => OutOfScope("code may change only between dispatches");
    61 s_barrier => Do(Barrier);
};

pub const SOPK: &[Opcode] = instructions! {
    1 s_version => Nothing;
    17 s_getreg_b32() -> I32 => Do(GetRegister);
    18 s_setreg_b32(I32) -> None => Do(SetRegister);
    19 s_setreg_imm32_b32(I32) -> None, [LITERAL_ADDEND] => Do(SetRegister);
    20 s_call_b64() -> U64 => Do(Call);
    22 s_subvector_loop_begin() -> I32 => SUBVECTOR;
    23 s_subvector_loop_end() -> I32 => SUBVECTOR;
    24 s_waitcnt_vscnt(I32) -> None => Do(FullFence);
    25 s_waitcnt_vmcnt(I32) -> None => Do(AcquireFence);
    26 s_waitcnt_expcnt(I32) -> None => Nothing;
    27 s_waitcnt_lgkmcnt(I32) -> None => Do(AcquireFence);
};

pub const SOP1: &[Opcode] = instructions! {
    64 s_movrels_b32(I32) -> I32, [RELATIVE_SOURCE] => Do(MoveRelative);
    65 s_movrels_b64(U64) -> U64, [RELATIVE_SOURCE] => Do(MoveRelative);
    66 s_movreld_b32(I32) -> I32, [RELATIVE_RESULT] => Do(MoveRelative);
    67 s_movreld_b64(U64) -> U64, [RELATIVE_RESULT] => Do(MoveRelative);
    68 s_movrelsd_2_b32(I32) -> I32, [RELATIVE_SOURCE RELATIVE_RESULT SPLIT_OFFSETS] => Do(MoveRelative);
    71 s_getpc_b64() -> U64 => Do(GetPc);
    72 s_setpc_b64(U64) -> None => Do(SetPc);
    73 s_swappc_b64(U64) -> U64 => Do(SwapPc);
    74 s_rfe_b64(U64) -> None => PRIVILEGED;
    76 s_sendmsg_rtn_b32() -> I32 => Do(QueryMessage);
    77 s_sendmsg_rtn_b64() -> U64 => Do(QueryMessage);
};

pub const VECTOR: &[Opcode] = {
    use Action::CrossLane as Do;
    use CrossLane::{MoveRelative, *};
    instructions! {
        256 v_illegal, [SHORT_ONLY] => Action::Control(Illegal);
        384 v_nop => Nothing;
        411 v_pipeflush => Nothing;
        386 v_readfirstlane_b32(I32) -> I32, [SHORT_ONLY SCALAR_RESULT] => Do(ReadFirstLane);
        864 v_readlane_b32(I32, I32) -> I32, [SCALAR_RESULT] => Do(ReadLane);
        865 v_writelane_b32(I32, I32) -> I32 => Do(WriteLane);
        603 v_permlane16_b32(I32, I32, I32) -> I32 => Do(Permute16);
        604 v_permlanex16_b32(I32, I32, I32) -> I32 => Do(PermuteAcross16);
        487 v_permlane64_b32(I32) -> I32, [SHORT_ONLY] => Do(Permute64);
        485 v_swap_b32(I32) -> I32, [SHORT_ONLY] => Do(Swap);
        486 v_swap_b16(Type::I16) -> Type::I16, [SHORT_ONLY] => Do(Swap);
        450 v_movreld_b32(I32) -> I32, [RELATIVE_RESULT] => Do(MoveRelative);
        451 v_movrels_b32(I32) -> I32, [RELATIVE_SOURCE] => Do(MoveRelative);
        452 v_movrelsd_b32(I32) -> I32, [RELATIVE_SOURCE RELATIVE_RESULT] => Do(MoveRelative);
        456 v_movrelsd_2_b32(I32) -> I32, [RELATIVE_SOURCE RELATIVE_RESULT SPLIT_OFFSETS] => Do(MoveRelative);
        488 v_swaprel_b32(I32) -> I32, [SHORT_ONLY RELATIVE_SOURCE RELATIVE_RESULT SPLIT_OFFSETS] => Do(SwapRelative);
        573 v_mqsad_u32_u8(U64, I32, Registers(4)) -> Registers(4) => Do(SlidingDifferences);
    }
};

/// In wave64 the addend and the result take half as many registers.
pub const MATRIX: &[Opcode] = {
    use Action::Matrix as Do;
    const fn v(count: u8) -> Type {
        Registers(count)
    }
    instructions! {
        64 v_wmma_f32_16x16x16_f16(v(8), v(8), v(8)) -> v(8) => Do(Matrix::F32FromF16);
        65 v_wmma_f32_16x16x16_bf16(v(8), v(8), v(8)) -> v(8) => Do(Matrix::F32FromBf16);
        66 v_wmma_f16_16x16x16_f16(v(8), v(8), v(8)) -> v(8) => Do(Matrix::F16);
        67 v_wmma_bf16_16x16x16_bf16(v(8), v(8), v(8)) -> v(8) => Do(Matrix::Bf16);
        68 v_wmma_i32_16x16x16_iu8(v(4), v(4), v(8)) -> v(8) => Do(Matrix::I32From8);
        69 v_wmma_i32_16x16x16_iu4(v(2), v(2), v(8)) -> v(8) => Do(Matrix::I32From4);
    }
};
