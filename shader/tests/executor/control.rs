//! Starting, scheduling, suspending and ending waves.

use std::sync::atomic::Ordering::SeqCst;

use aqueduct_shader::WaveSize::{Wave32, Wave64};
use aqueduct_shader::{
    CodeCache, ComputeUnit, DecodeError, FaultKind, Launch, LaunchError, Simd, Stop,
};

use crate::support::assembler::assemble;
use crate::support::gpu::{CLOCK, CODE, Gpu, launch};

fn gpu(launch: Launch, source: &str, words: u32) -> Gpu {
    Gpu::new(launch, &assemble(source), &vec![0; 4 * words as usize])
}

fn run(launch: Launch, source: &str, words: u32) -> Vec<u32> {
    let gpu = gpu(launch, source, words);
    gpu.run(Simd::best()).unwrap();
    gpu.words()
}

#[test]
fn each_work_item_of_a_ragged_grid_runs_once() {
    let source = "v_and_b32 v1, 0x3ff, v0; v_bfe_u32 v2, v0, 10, 10; v_bfe_u32 v3, v0, 20, 10; s_load_b128 s[8:11], s[2:3], 0x0
        v_mad_u32_u24 v1, s4, s8, v1; v_mad_u32_u24 v2, s5, s9, v2; v_mad_u32_u24 v3, s6, s10, v3
        v_mad_u32_u24 v2, v3, 11, v2; v_mad_u32_u24 v1, v2, 37, v1; v_lshlrev_b32 v1, 2, v1; v_mov_b32 v2, 1
        global_atomic_add_u32 v1, v2, s[2:3] offset:16; s_endpgm";
    for (workgroup, wave_size) in [
        ([1, 1, 1], Wave32),
        ([5, 3, 2], Wave64),
        ([16, 6, 1], Wave32),
        ([32, 8, 4], Wave32),
        ([20, 10, 5], Wave64),
    ] {
        let gpu = gpu(
            Launch { grid: [37, 11, 7], workgroup, ..launch(1, wave_size) },
            source,
            4 + 37 * 11 * 7,
        );
        (0..3).for_each(|axis| gpu.data.word(axis).store(workgroup[axis], SeqCst));
        gpu.run(Simd::best()).unwrap();
        assert!(gpu.words()[4..].iter().all(|&count| count == 1), "{workgroup:?}");
    }
}

/// Each wave loops for another length of time, and then reads what the mirror-image item wrote.
const EXCHANGE: &str = "v_readfirstlane_b32 s8, v0; s_load_b32 s9, s[2:3], 0x0
    wait:; s_sub_u32 s8, s8, 7; s_cbranch_scc0 @wait
    v_lshlrev_b32 v1, 2, v0; v_mad_u32_u24 v2, s4, s9, v0; ds_store_b32 v1, v2; s_barrier
    s_lshl_b32 s9, s9, 2; v_sub_nc_u32 v1, s9, v1; v_add_nc_u32 v1, -4, v1; ds_load_b32 v3, v1
    v_lshlrev_b32 v2, 2, v2; global_store_b32 v2, v3, s[2:3] offset:4; s_endpgm";

#[test]
fn barriers_hold_however_the_run_is_cut_up() {
    for (size, wave_size, step) in [
        (96, Wave32, 1),
        (64, Wave32, 100),
        (1024, Wave32, 3),
        (320, Wave64, 1),
        (1024, Wave64, u64::MAX),
    ] {
        let gpu = gpu(
            Launch { grid: [5 * size, 1, 1], lds_bytes: 4 * size, ..launch(size, wave_size) },
            EXCHANGE,
            1 + 5 * size,
        );
        gpu.data.word(0).store(size, SeqCst);
        let (mut unit, mut caches) = (gpu.start(), [CodeCache::new(), CodeCache::new()]);
        for round in 0.. {
            if round % 101 == 0 {
                caches[0].clear();
            }
            match unit.run(&mut caches[round % 2], &gpu, &mut { step }) {
                Stop::Finished => break,
                stop => assert_eq!(stop, Stop::OutOfBudget),
            }
        }
        let expected: Vec<u32> =
            (0..5 * size).map(|item| item / size * size + size - 1 - item % size).collect();
        assert_eq!(gpu.words()[1..], expected, "{size} items");
    }
}

#[test]
fn waves_that_spin_on_each_other_finish() {
    // The last wave goes first, and then passes the turn down.
    let source = "v_readfirstlane_b32 s8, v0; s_sub_u32 s8, 0x3e0, s8; v_mov_b32 v1, 0
        spin:; PAUSE; global_load_b32 v2, v1, s[2:3] glc; v_cmp_eq_u32 vcc_lo, s8, v2; s_cbranch_vccz @spin
        v_add_nc_u32 v2, 32, v2; global_store_b32 v1, v2, s[2:3]; s_barrier; s_endpgm";
    for pause in ["s_nop 0", "s_sleep 1"] {
        assert_eq!(run(launch(1024, Wave32), &source.replace("PAUSE", pause), 1), [1024]);
    }
}

#[test]
fn a_workgroup_passes_its_barrier_while_its_neighbour_waits_for_it() {
    let source = "v_mov_b32 v1, 0; spin:; global_load_b32 v2, v1, s[2:3] glc; v_cmp_eq_u32 vcc_lo, s4, v2; s_cbranch_vccz @spin
        s_barrier; v_add_nc_u32 v2, 1, v2; global_store_b32 v1, v2, s[2:3]; s_endpgm";
    assert_eq!(run(Launch { grid: [64 * 9, 1, 1], ..launch(64, Wave32) }, source, 1), [9]);
}

#[test]
fn a_wave_can_wait_for_the_host() {
    let source = "v_readfirstlane_b32 s8, v0; s_mov_b32 m0, s8; s_sendmsg sendmsg(MSG_INTERRUPT)
        poll:; s_sleep 1; s_load_b32 s8, s[2:3], 0x0 glc; s_cmp_eq_u32 s8, 0; s_cbranch_scc1 @poll; s_endpgm";
    let gpu = gpu(launch(128, Wave64), source, 1);
    let (mut unit, mut code) = (gpu.start(), CodeCache::new());
    let mut run = || unit.run(&mut code, &gpu, &mut 1_000_000);
    assert_eq!(
        [run(), run(), run(), run()],
        [
            Stop::Interrupt { payload: 0 },
            Stop::Interrupt { payload: 64 },
            Stop::Sleeping,
            Stop::Sleeping
        ]
    );
    gpu.data.word(0).store(1, SeqCst);
    assert_eq!(run(), Stop::Finished);
}

#[test]
fn functions_recurse_to_a_depth_of_their_own() {
    // The sum from 1 to the workgroup's id, with the return address on a stack in scratch.
    let source = "s_mov_b32 s32, 0; s_mov_b32 s8, s4; v_mov_b32 v1, 0; s_call_b64 s[30:31], @sum
        s_lshl_b32 s4, s4, 2; v_mov_b32 v0, s4; global_store_b32 v0, v1, s[2:3]; s_endpgm
        sum:; s_cmp_eq_u32 s8, 0; s_cbranch_scc1 @done
        v_mov_b32 v2, s30; v_mov_b32 v3, s8; scratch_store_b64 off, v[2:3], s32; s_add_u32 s32, s32, 8
        s_sub_u32 s8, s8, 1; s_call_b64 s[30:31], @sum
        s_sub_u32 s32, s32, 8; scratch_load_b64 v[2:3], off, s32; v_readfirstlane_b32 s30, v2; v_add_nc_u32 v1, v1, v3
        done:; s_setpc_b64 s[30:31]";
    let sums = run(
        Launch { grid: [32 * 20, 1, 1], private_bytes: 19 * 8, ..launch(32, Wave32) },
        source,
        20,
    );
    assert_eq!(sums, (0..20).map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
}

#[test]
fn clocks_and_the_doorbell_id_can_be_read() {
    let source = "s_sendmsg_rtn_b64 s[8:9], sendmsg(MSG_RTN_GET_REALTIME); s_getreg_b32 s10, hwreg(HW_REG_SHADER_CYCLES, 0, 20)
        s_sendmsg_rtn_b32 s11, sendmsg(MSG_RTN_GET_DOORBELL); s_trap 3
        v_mov_b32 v1, s8; v_mov_b32 v2, s9; v_mov_b32 v3, s10; v_mov_b32 v4, s11; global_store_b128 v0, v[1:4], s[2:3]; s_endpgm";
    assert_eq!(
        run(launch(1, Wave32), source, 4),
        [CLOCK as u32, (CLOCK >> 32) as u32, CLOCK as u32 & 0xf_ffff, 77]
    );
}

#[test]
fn a_fault_says_what_and_where() {
    let image = "image_load v0, v0, s[8:15] dmask:0x1 dim:SQ_RSRC_IMG_1D";
    for (line, kind) in [
        ("s_trap 2", FaultKind::Trap { id: 2 }),
        ("s_sethalt 5", FaultKind::Halted),
        (".long 0xffffffff", FaultKind::Illegal(DecodeError::Unknown(!0))),
        ("v_mov_b32 v128, 0", FaultKind::Register { register: 128, limit: 128 }),
        (
            image,
            FaultKind::Unsupported { name: "image_load", reason: "the software GPU has no images" },
        ),
    ] {
        // Only the third wave of the second workgroup gets there.
        let source = format!(
            "v_readfirstlane_b32 s8, v0; s_add_u32 s8, s8, s4; s_cmpk_eq_u32 s8, 0x41; s_cbranch_scc0 @end; s_nop 0; {line}; end:; s_endpgm"
        );
        let fault = gpu(Launch { grid: [300, 1, 1], ..launch(100, Wave32) }, &source, 0)
            .run(Simd::best())
            .unwrap_err();
        assert_eq!(
            (fault.kind, fault.pc, fault.workgroup, fault.wave, fault.lane),
            (kind, CODE + 20, [1, 0, 0], 2, None)
        );
    }
}

#[test]
fn launches_beyond_the_limits_are_refused() {
    let usual = launch(64, Wave32);
    for (launch, error) in [
        (Launch { workgroup: [0, 1, 1], ..usual }, LaunchError::WorkgroupSize),
        (Launch { workgroup: [!0, !0, 2], ..usual }, LaunchError::WorkgroupSize),
        (Launch { lds_bytes: 65537, ..usual }, LaunchError::LdsSize),
        (Launch { private_bytes: !0, ..usual }, LaunchError::PrivateSize),
    ] {
        assert_eq!(ComputeUnit::new().start(&launch, 0..1, 0), Err(error));
    }
}

#[test]
fn both_halves_of_a_wave64_see_one_value_of_a_word_that_is_changing() {
    // The two waves load from different addresses, and report the bits that differ from lane 0's.
    let source = "s_lshl_b32 s9, s4, 2; s_mov_b32 s10, 100000; v_mov_b32 v2, 0
        again:; s_load_b32 s8, s[2:3], s9; v_mov_b32 v1, s8; v_readfirstlane_b32 s11, v1
        v_xor_b32 v1, s11, v1; v_or_b32 v2, v1, v2; s_sub_u32 s10, s10, 1; s_cbranch_scc0 @again
        v_mov_b32 v1, 8; global_atomic_or_b32 v1, v2, s[2:3]; s_endpgm";
    let gpu = gpu(Launch { grid: [128, 1, 1], ..launch(64, Wave64) }, source, 3);
    std::thread::scope(|scope| {
        let kernel = scope.spawn(|| gpu.run(Simd::best()).unwrap());
        while !kernel.is_finished() {
            (0..2).for_each(|word| _ = gpu.data.word(word).fetch_add(1, SeqCst));
        }
    });
    assert_eq!(gpu.words()[2], 0);
}

#[test]
fn a_budget_buys_far_fewer_of_the_slow_instructions() {
    let rounds = |setup: &str, instruction: &str| {
        let source = format!(
            "v_mov_b32 v1, 0; {setup}
            again:; {instruction}; v_add_nc_u32 v2, 1, v2; global_store_b32 v1, v2, s[2:3]
            s_branch @again"
        );
        let gpu = gpu(launch(32, Wave32), &source, 5);
        let stop = gpu.start().run(&mut CodeCache::new(), &gpu, &mut 100_000);
        assert_eq!(stop, Stop::OutOfBudget, "{instruction}");
        gpu.words()[0]
    };
    let quick = rounds("", "v_add_f32 v0, v1, v2");
    for (setup, instruction) in [
        ("", "v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[16:23], v[24:31]"),
        ("", "global_atomic_add_u32 v1, v2, s[2:3] offset:16"),
        ("s_round_mode 0x1", "v_add_f32 v0, v1, v2"),
        ("", "buffer_load_format_x v0, v1, s[8:11], 0 offen"),
        ("", "tbuffer_store_format_x v0, v1, s[8:11], 0 format:[BUF_FMT_16_UNORM] offen"),
    ] {
        let slow = rounds(setup, instruction);
        assert!((1..quick / 5).contains(&slow), "{instruction}: {slow} rounds against {quick}");
    }
}
