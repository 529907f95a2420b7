//! Decoding and printing, against LLVM.

use std::collections::{BTreeMap, BTreeSet};

use aqueduct_shader::{DecodeError, Instruction, WaveSize};

use crate::support::Random;
use crate::support::assembler::{ENCODINGS, assemble, llvm_encoding, llvm_mc};
use crate::support::encodings::{ARITHMETIC, MEMORY, OTHERS};

#[test]
fn prints_what_llvm_assembled() {
    for line in [
        "s_waitcnt vmcnt(1) lgkmcnt(0)",
        "s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)",
        "s_load_b128 s[4:7], s[0:1], 0x8",
        "s_getreg_b32 s8, hwreg(HW_REG_MODE, 4, 4)",
        "v_add_co_ci_u32_e32 v2, vcc_lo, s5, v4, vcc_lo",
        "v_fma_f64 v[0:1], -|v[2:3]|, 0.5, s[8:9] clamp mul:2",
        "v_add_f32_dpp v0, -v1, v2 row_shr:1 row_mask:0xf bank_mask:0x3 bound_ctrl:1",
        "v_dual_mul_f32 v2, s5, v2 :: v_dual_add_f32 v3, 0xbf900000, v3",
        "v_pk_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0] neg_hi:[0,1,0]",
        "ds_load_2addr_b32 v[3:4], v10 offset0:32 offset1:48",
        "global_atomic_cmpswap_b64 v[0:1], v2, v[4:7], s[2:3] offset:-8 glc",
        "buffer_store_b32 v1, v[2:3], s[8:11], 0 idxen offen offset:4",
        "image_sample v[0:3], v[4:5], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_2D",
    ] {
        let code = assemble(line);
        let instruction = Instruction::decode(&code, WaveSize::Wave32).unwrap();
        assert_eq!((instruction.to_string().as_str(), instruction.size()), (line, code.len()));
        assert_eq!(
            Instruction::decode(&code[..code.len() - 1], WaveSize::Wave32),
            Err(DecodeError::Truncated)
        );
    }
}

#[test]
fn any_bytes_decode_and_print_without_a_panic() {
    let mut random = Random::new(1);
    let bytes: Vec<u8> = (0..100_000).flat_map(|_| random.word().to_le_bytes()).collect();
    let decoded =
        bytes.chunks(12).filter_map(|code| Instruction::decode(code, WaveSize::Wave64).ok());
    assert!(
        decoded
            .filter(|instruction| instruction.to_string().starts_with(instruction.name()))
            .count()
            > 10_000
    );
}

#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn the_list_of_encodings_is_llvms() {
    let encodings = ENCODINGS.lock().unwrap().clone();
    for (line, bytes) in encodings {
        assert_eq!(llvm_encoding(&line), bytes, "{line}");
    }
}

/// What LLVM prints for each sample, where its assembler takes that text back to the same bytes.
fn round_trips(samples: &[[u8; 12]], wave_size: WaveSize) -> BTreeMap<Vec<u8>, String> {
    let input: String = samples
        .iter()
        .map(|bytes| format!("[{}]\n", bytes.map(|byte| format!("{byte:#x}")).join(",")))
        .collect();
    let printed: BTreeMap<_, _> = llvm_mc(&input, wave_size, &["-disassemble"])
        .into_iter()
        .map(|(line, bytes)| (bytes, line))
        .collect();
    let given: BTreeSet<&[u8]> =
        samples.iter().flat_map(|bytes| [&bytes[..4], &bytes[..8], &bytes[..]]).collect();
    let printed: Vec<_> = printed
        .into_iter()
        .filter(|(bytes, line)| given.contains(&bytes[..]) && !line.contains("/*"))
        .collect();
    let text: String = printed.iter().map(|(_, line)| format!("{line}\n")).collect();
    let accepted: BTreeSet<_> =
        llvm_mc(&text, wave_size, &[]).into_iter().map(|(_, bytes)| bytes).collect();
    printed.into_iter().filter(|(bytes, _)| accepted.contains(bytes)).collect()
}

#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn every_opcode_prints_as_llvm_prints_it() {
    let mut random = Random::new(2);
    let (mut wrong, mut ours, mut theirs, mut compared) =
        (BTreeMap::new(), BTreeSet::new(), BTreeSet::new(), 0);
    for wave_size in [WaveSize::Wave32, WaveSize::Wave64] {
        let mut samples = Vec::new();
        for format in [ARITHMETIC, MEMORY, OTHERS].into_iter().flatten() {
            for opcode in format.opcodes() {
                samples.extend((0..90).map(|round| format.sample(opcode, round % 9, &mut random)));
            }
        }
        ours.extend(
            samples
                .iter()
                .filter_map(|bytes| Some(Instruction::decode(bytes, wave_size).ok()?.name())),
        );
        for (bytes, expected) in round_trips(&samples, wave_size) {
            // LLVM puts two spaces after some image mnemonics.
            let expected = expected.replace("  ", " ");
            let instruction = Instruction::decode(&bytes, wave_size);
            let printed =
                instruction.map(|instruction| (instruction.to_string(), instruction.size()));
            theirs.extend(instruction.map(|instruction| instruction.name()));
            compared += 1;
            if printed != Ok((expected.clone(), bytes.len())) {
                wrong.insert(
                    expected.split(' ').next().unwrap().to_owned(),
                    format!("{expected}\n    {printed:x?}\n"),
                );
            }
        }
    }
    println!("compared {compared} encodings of {} instructions", theirs.len());
    assert!(
        wrong.is_empty(),
        "{} mnemonics differ:\n{}",
        wrong.len(),
        wrong.into_values().collect::<String>()
    );
    // RDNA3 has these, but LLVM 19 does not know them.
    assert_eq!(
        ours.difference(&theirs).collect::<Vec<_>>(),
        [&"s_endpgm_ordered_ps_done", &"v_dual_dot2acc_f32_bf16", &"v_swap_b16"]
    );
}
