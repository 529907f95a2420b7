//! One job through AMD's runtime and through ours, on each card. All that the driver and the
//! hardware see must be the same, but for the listed differences.

mod differences;
mod facts;

use std::collections::BTreeSet;
use std::process::Command;

use aqueduct_linux::abi::ScratchFormat;
use aqueduct_linux::{BufferOptions, Device, Grid, Location, Result, Transfer};
use serde_json::{Value, json};

use self::differences::DIFFERENCES;
use self::facts::{Facts, Reader, SCRATCH_WORDS, wide};
use crate::{gpu, model};

const ROCR_JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kfd-model/rocr");
const COUNT: usize = 1 << 16;

/// What `job.c` does.
fn job(gpu: &Device, code: &[u8]) -> Result<()> {
    let (queue, copies, program) = (gpu.queue()?, gpu.copy_queue()?, gpu.load(code)?);
    let host = BufferOptions { location: Location::Host, ..BufferOptions::default() };
    let mut staged = gpu.buffer_with(&vec![3u32; COUNT], host)?;
    let (mut x, mut y) = (gpu.zeros::<u32>(COUNT)?, gpu.zeros::<u32>(COUNT)?);
    for target in [&mut x, &mut y] {
        copies.submit_timed(Transfer::copy(&staged, target)?)?.wait(None)?;
    }
    for name in ["scale_and_add", "look_up_in_scratch"] {
        let (kernel, grid) = (program.kernel(name)?, Grid::new([COUNT as u32], [64]));
        // SAFETY: both kernels touch one element of each buffer for each work-item.
        unsafe { queue.launch_timed(&kernel, grid, (&x, &mut y, 7u32)) }?.wait(None)?;
    }
    copies.submit(Transfer::copy(&y, &mut staged)?)?;
    copies.signal(&gpu.signal(1)?)?;
    copies.synchronize()?;
    gpu.clocks().map(drop)
}

fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Runs both jobs, and answers as [`explain`] does.
fn compare(card: &str) {
    let theirs = tempfile::NamedTempFile::new().unwrap();
    let tool = |program: &str| {
        let mut command = Command::new(program);
        command.env_remove("LD_PRELOAD").env_remove("KFD_MODEL");
        command.env(
            "KFD_MODEL_LIBRARY",
            std::env::current_exe().unwrap().with_file_name(model::LIBRARY),
        );
        command
    };
    output_of(tool(&format!("{ROCR_JOB}/run")).arg(card).env("KFD_MODEL_LOG", theirs.path()));
    let theirs = model::read_log(theirs.path());

    let flags = "-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -nogpulib -O2 -o -";
    // ROCR uploads code with a kernel. Where the model runs none, its descriptors stay blank, and
    // so ask for scratch for waves of 64.
    let waves =
        if card.starts_with("gfx11") { "-mno-wavefrontsize64" } else { "-mwavefrontsize64" };
    let more = [format!("-mcpu={card}"), waves.into(), format!("{ROCR_JOB}/kernels.cl")];
    let code = output_of(tool("clang-19").args(flags.split(' ')).args(more));
    let gpu = gpu();
    let format = ScratchFormat::of(gpu.info());
    job(&gpu, &code).unwrap();
    drop(gpu);

    scratch_is_encoded_alike(&format, &Reader::new(&theirs).state_with_scratch().1);
    let [theirs, ours] = [theirs, model::log()].map(|log| Reader::new(&log).facts());
    assert!(theirs.len() > 200);
    model::answer(json!(explain(card, &theirs, &ours)));
}

/// The two may choose different amounts of scratch, so we describe the amount that ROCR chose.
fn scratch_is_encoded_alike(format: &ScratchFormat, state: &[u32]) {
    let theirs = &state[SCRATCH_WORDS];
    let bytes: [u32; 10] = theirs.try_into().unwrap();
    let (wave_bytes, waves) = format.decode(&zerocopy::transmute!(bytes));
    let mut ours: [u32; 10] =
        zerocopy::transmute!(format.encode(wide(theirs, 5), wave_bytes, waves));
    // ROCR's sizes also count what it allocates beyond the last wave.
    for size in [3, 7] {
        assert!(ours[size] <= theirs[size] && ours[size] > theirs[size] / 10 * 9);
        ours[size] = theirs[size];
    }
    assert_eq!(ours, theirs);
}

/// The indices of the listed differences that show, and a line for each that is not listed.
fn explain(card: &str, theirs: &Facts, ours: &Facts) -> (BTreeSet<usize>, String) {
    let (mut shown, mut unexplained) = (BTreeSet::new(), String::new());
    for name in BTreeSet::from_iter(theirs.keys().chain(ours.keys())) {
        let [theirs, ours] =
            [theirs, ours].map(|facts| facts.get(name).map_or("-", String::as_str));
        if theirs == ours {
            continue;
        }
        match DIFFERENCES.iter().position(|known| known.covers(card, name, theirs, ours)) {
            Some(index) => _ = shown.insert(index),
            None => unexplained += &format!("\n{card}: {name}: ROCR has {theirs}, we have {ours}"),
        }
    }
    (shown, unexplained)
}

#[test]
#[ignore = "needs ROCR 6.3.3 and clang 19; run tests/tool-suite"]
fn the_hardware_sees_the_same_from_rocr_and_from_us() {
    if let Some(card) = model::case() {
        return compare(&card);
    }
    // ROCR 6.3.3 does not know gfx950, and the driver refuses its save area for gfx1151.
    let cards = model::CARDS.into_iter().filter(|card| !["gfx950", "gfx1151"].contains(card));
    let answers = Vec::from_iter(cards.map(|card| model::run(card, card)));
    let unexplained = String::from_iter(answers.iter().filter_map(|answer| answer[1].as_str()));
    assert!(unexplained.is_empty(), "{unexplained}");
    for (index, known) in DIFFERENCES.iter().enumerate() {
        let has_it = |answer: &Value| answer[0].as_array().unwrap().contains(&index.into());
        assert!(answers.iter().any(has_it), "no longer a difference: {}", known.facts);
    }
}
