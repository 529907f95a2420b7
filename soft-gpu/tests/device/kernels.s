// The tests' kernels, 256 bytes apart. Each finds an array of words at s[0:1], and its
// workgroup's number in s2. `kernels.rs` names them and says how `kernels.bin` is built.

.macro kernel name
  .p2align 8
\name:
.endm

kernel empty
  s_endpgm

// Each work-item adds 1 to its workgroup's word.
kernel count
  s_lshl_b32 s2, s2, 2
  v_mov_b32 v1, s2
  v_mov_b32 v2, 1
  global_atomic_add_u32 v1, v2, s[0:1]
  s_endpgm

// Each work-item stores the byte with its own number.
kernel store_bytes
  global_store_b8 v0, v0, s[0:1]
  s_endpgm

// Adds 1 to the first word for ever.
kernel endless
  v_mov_b32 v1, 0
  v_mov_b32 v2, 1
1:
  global_atomic_add_u32 v1, v2, s[0:1]
  s_branch 1b

// Each work-item adds 1 to the first word, and spins until that has reached the second.
kernel rendezvous
  v_mov_b32 v1, 0
  v_mov_b32 v2, 1
  global_atomic_add_u32 v1, v2, s[0:1]
1:
  global_load_b64 v[2:3], v1, s[0:1] glc
  s_waitcnt vmcnt(0)
  v_cmp_lt_u32 vcc_lo, v2, v3
  s_cbranch_vccnz 1b
  s_endpgm

// Reports what LDS and v5 hold in the second and third words, and leaves the first in both.
kernel leftovers
  v_mov_b32 v1, 0
  ds_load_b32 v4, v1
  global_load_b32 v2, v1, s[0:1]
  s_waitcnt 0
  global_store_b64 v1, v[4:5], s[0:1] offset:4
  ds_store_b32 v1, v2
  v_mov_b32 v5, v2
  s_endpgm

// Keeps the workgroup's number in scratch while others run, and then stores it in its word.
kernel through_scratch
  v_mov_b32 v1, s2
  v_mov_b32 v2, 0
  scratch_store_b32 v2, v1, off
  s_sleep 1
  scratch_load_b32 v3, v2, off
  s_waitcnt 0
  v_lshlrev_b32 v1, 2, v1
  global_store_b32 v1, v3, s[0:1]
  s_endpgm

kernel trap
  s_trap 2
  s_endpgm

// Halves the first word as a float.
kernel halve
  v_mov_b32 v1, 0
  global_load_b32 v2, v1, s[0:1]
  s_waitcnt 0
  v_mul_f32 v2, 0.5, v2
  global_store_b32 v1, v2, s[0:1]
  s_endpgm

// Raises event 5, and then polls until the first word is set, as a call to the host does.
kernel call_host
  s_mov_b32 m0, 5
  s_sendmsg sendmsg(MSG_INTERRUPT)
1:
  s_sleep 1
  s_load_b32 s3, s[0:1], 0 glc
  s_waitcnt 0
  s_cmp_eq_u32 s3, 0
  s_cbranch_scc1 1b
  s_endpgm
