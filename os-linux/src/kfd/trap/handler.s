// The second-level trap handler, for every supported target.
//
// The driver's own handler jumps here on `s_trap` and on exceptions. We tell the driver the cause
// and the queue, and halt the wave for good. On entry:
//   ttmp0, ttmp1   the wave's PC, with the trap's id in the high bits of ttmp1
//   ttmp12         its STATUS register (STATE_PRIV on gfx12)
//   ttmp2..5       free

.set GFX, .amdgcn.gfx_generation_number

.if GFX >= 12
  .set TRAP_ID, 28 | (4 << 16)          // an s_bfe operand: offset and width
  .set MEMORY_VIOLATION_BIT, 4
  .set ILLEGAL_INSTRUCTION_BIT, 6
  .set HOST_TRAP_BIT, 7
  .set PAGE_FAULT_BIT, 12
  .set HALT_BIT, 14
.else
  .set TRAP_ID, 16 | (8 << 16)
  .set MEMORY_VIOLATION_BIT, 8
  .set ILLEGAL_INSTRUCTION_BIT, 11
  .set HOST_TRAP_BIT, 24
  .set PAGE_FAULT_BIT, 28
  .set HALT_BIT, 13
.endif

.set ID_ABORT, 2                        // llvm.trap
.set ID_DEBUG, 3                        // llvm.debugtrap

// The interrupt carries the doorbell's id, and above it one bit for each exception code.
.set DOORBELL_MASK, 0x3ff
.set REPORT_ABORT, 1 << 10
.set REPORT_TRAP, 1 << 11
.set REPORT_MATH, 1 << 12
.set REPORT_ILLEGAL_INSTRUCTION, 1 << 13
.set REPORT_PAGE_FAULT, 1 << 14
.set REPORT_APERTURE, 1 << 15

.macro wait_for_message
  .if GFX >= 12
    s_wait_kmcnt 0
  .else
    s_waitcnt lgkmcnt(0)
  .endif
.endm

// Find the cause: ttmp2 = trap id, ttmp3 = exception flags, ttmp4 = report or 0.
  s_bfe_u32 ttmp2, ttmp1, TRAP_ID
.if GFX >= 12
  s_getreg_b32 ttmp3, hwreg(HW_REG_EXCP_FLAG_PRIV)
.else
  s_getreg_b32 ttmp3, hwreg(HW_REG_TRAPSTS)
.endif
  s_bitcmp1_b32 ttmp3, MEMORY_VIOLATION_BIT
  s_cselect_b32 ttmp4, REPORT_APERTURE, 0
  s_bitcmp1_b32 ttmp3, PAGE_FAULT_BIT
  s_cselect_b32 ttmp4, REPORT_PAGE_FAULT, ttmp4
  s_bitcmp1_b32 ttmp3, ILLEGAL_INSTRUCTION_BIT
  s_cselect_b32 ttmp4, REPORT_ILLEGAL_INSTRUCTION, ttmp4
  s_cmp_lg_u32 ttmp4, 0
  s_cbranch_scc1 report

// A trap that the host sent, as a profiler does, is not the kernel's fault.
.if GFX >= 12
  s_bitcmp1_b32 ttmp3, HOST_TRAP_BIT
  s_setreg_imm32_b32 hwreg(HW_REG_EXCP_FLAG_PRIV, HOST_TRAP_BIT, 1), 0
.else
  s_bitcmp1_b32 ttmp1, HOST_TRAP_BIT
.endif
  s_cbranch_scc1 return

// With no trap id either, only an arithmetic exception that the kernel enabled is left.
  s_mov_b32 ttmp4, REPORT_TRAP
  s_cmp_eq_u32 ttmp2, 0
  s_cselect_b32 ttmp4, REPORT_MATH, ttmp4
  s_cmp_eq_u32 ttmp2, ID_ABORT
  s_cselect_b32 ttmp4, REPORT_ABORT, ttmp4
  s_cmp_lg_u32 ttmp2, ID_DEBUG
  s_cbranch_scc1 report

// Step over a breakpoint, since no debugger listens.
  s_add_u32 ttmp0, ttmp0, 4
  s_addc_u32 ttmp1, ttmp1, 0
  s_branch return

// The wave never runs again, so its exec and m0 are ours.
report:
.if GFX >= 11
  s_sendmsg_rtn_b32 ttmp2, sendmsg(MSG_RTN_GET_DOORBELL)
  wait_for_message
  s_and_b32 ttmp2, ttmp2, DOORBELL_MASK
.else
  // The answer arrives in exec_lo, and clears its top bit.
  s_mov_b32 exec_lo, 1 << 31
  s_sendmsg sendmsg(MSG_GET_DOORBELL)
await_doorbell:
  s_nop 7
  s_bitcmp1_b32 exec_lo, 31
  s_cbranch_scc1 await_doorbell
  s_and_b32 ttmp2, exec_lo, DOORBELL_MASK
.endif
  s_or_b32 m0, ttmp2, ttmp4
  s_nop 0                               // gfx9 needs a wait state between m0 and the message
  s_sendmsg sendmsg(MSG_INTERRUPT)
  wait_for_message

// A wave that halts in front of s_endpgm cannot be preempted, so move it to `parked`.
  s_bitset1_b32 ttmp12, HALT_BIT
  s_getpc_b64 ttmp[0:1]
here:
  s_add_u32 ttmp0, ttmp0, parked - here
  s_addc_u32 ttmp1, ttmp1, 0

return:
  s_and_b32 ttmp1, ttmp1, 0xffff
.if GFX == 9
  // The driver's handler moved IB_STS[20:15] to the top six bits of a register.
  .if .amdgcn.gfx_generation_minor >= 4
    s_lshr_b32 ttmp2, ttmp13, 26
  .else
    s_lshr_b32 ttmp2, ttmp11, 26
  .endif
  s_lshl_b32 ttmp2, ttmp2, 15
  s_setreg_b32 hwreg(HW_REG_IB_STS), ttmp2
.endif
  // EXECZ and VCCZ cannot be set, only recomputed.
  s_and_b64 exec, exec, exec
  s_and_b64 vcc, vcc, vcc
.if GFX >= 12
  // Only SCC up to HALT: the barrier's state below them may have changed meanwhile.
  s_lshr_b32 ttmp12, ttmp12, 9
  s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 9, 7), ttmp12
.else
  s_setreg_b32 hwreg(HW_REG_STATUS), ttmp12
.endif
  s_rfe_b64 ttmp[0:1]

parked:
  s_branch parked
