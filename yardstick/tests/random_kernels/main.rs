//! Random C kernels must give the same bits on the software GPU as on the host.
//!
//! `AQUEDUCT_SEEDS=0..5000` chooses the kernels. Sources and compiled files stay in Cargo's
//! folder for tests, so a failure can be studied and a second run needs no compiler.

mod expression;
mod forms;
mod program;
mod types;

use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use aqueduct_yardstick::tools::Clang;
use aqueduct_yardstick::{GpuCode, HostCode, Runner};

use self::program::{PRELUDE, Program};

/// Kernels in one file, since a compiler takes longer to start than to compile one.
const BATCH: u64 = 10;
/// Enough batches for every level with each compiler.
const DEFAULT_SEEDS: Range<u64> = 0..5 * BATCH;
const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];
const WAVES: [&str; 2] = ["-mno-wavefrontsize64", "-mwavefrontsize64"];
/// What gives every operation in `forms` one result.
const EXACT: [&str; 4] = ["-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-w"];
/// The host would otherwise keep a chain of f16 operations in f32.
const HOST: [&str; 1] = ["-fexcess-precision=16"];
const GFX1100: [&str; 3] = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"];
/// The seeds for which clang 19.1.7 and clang 22.1.8 emit wrong GPU code, so that build is left out.
/// A change to the generator makes these lists void. `docs/testing.md` has the evidence.
const MISCOMPILED: [&[u64]; 2] = [
    &[467, 965, 1513, 3549, 4597],
    &[
        195, 354, 421, 546, 665, 666, 740, 750, 965, 1199, 1228, 1424, 1562, 1847, 1856, 1872,
        1958, 2034, 2090, 2191, 2488, 2509, 2542, 2652, 3064, 3227, 3449, 3502, 3560, 3604, 3787,
        3864, 4126, 4127, 4597, 4664, 4709,
    ],
];

fn seeds() -> Result<Range<u64>> {
    let Ok(text) = env::var("AQUEDUCT_SEEDS") else { return Ok(DEFAULT_SEEDS) };
    let (start, end) = text.split_once("..").context("AQUEDUCT_SEEDS is not FIRST..END")?;
    Ok(start.parse()?..end.parse()?)
}

fn compare(program: &Program, got: Result<Vec<u32>>, want: &[u32]) -> Result<()> {
    let got = got?;
    match (0..want.len()).find(|word| got[*word] != want[*word]) {
        Some(word) => bail!("{} is {:#x}, not {:#x}", program.locate(word), got[word], want[word]),
        None => Ok(()),
    }
}

/// Runs a file's programs in four builds. Prints and counts the results that differ from the first's.
fn failures(source: &Path, programs: &[Program], clangs: &[Clang; 2]) -> Result<usize> {
    let batch = (programs[0].seed / BATCH) as usize;
    let on_host =
        |level| HostCode::compile(&clangs[0], source, &[&EXACT[..], &HOST, &[level]].concat());
    let (plain, optimised) = (on_host("-O0")?, on_host(LEVELS[1 + batch % 4])?);
    let for_gpu = |n: usize| {
        let variant = [LEVELS[(batch + 2 * n) % LEVELS.len()], WAVES[(batch + n) % WAVES.len()]];
        let file = clangs[n].compile(source, &[&EXACT[..], &GFX1100, &variant].concat())?;
        anyhow::Ok((format!("{} {variant:?}, {}", clangs[n], file.display()), fs::read(file)?))
    };
    let gpu_builds = [for_gpu(0)?, for_gpu(1)?];

    let mut failures = 0;
    for program @ Program { job, seed, .. } in programs {
        let want = plain.prepare(job)?.result()?;
        let mut check = |build: &str, got| {
            if let Err(error) = compare(program, got, &want) {
                eprintln!("{} of {}: {error} ({build})", job.kernel, source.display());
                failures += 1;
            }
        };
        check("the optimised host build", optimised.prepare(job)?.result());
        for ((build, code), miscompiled) in gpu_builds.iter().zip(MISCOMPILED) {
            if !miscompiled.contains(seed) {
                check(build, GpuCode::load(code)?.prepare(job)?.result());
            }
        }
    }
    Ok(failures)
}

#[test]
#[ignore = "needs clang 19 and 22; run tests/tool-suite"]
fn random_kernels_agree_with_the_host() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let clangs = [Clang::debian(folder)?, Clang::conda(folder)?];
    let (seeds, mut failed) = (seeds()?, 0);
    assert!(!seeds.is_empty(), "no kernel was chosen");
    for first in seeds.clone().step_by(BATCH as usize) {
        let programs: Vec<_> =
            (first..seeds.end.min(first + BATCH)).map(program::generate).collect();
        let text = programs.iter().fold(PRELUDE.to_owned(), |all, each| all + &each.source);
        let source = folder.join(format!("random_{first}.c"));
        fs::write(&source, text)?;
        failed += failures(&source, &programs, &clangs)?;
    }
    assert_eq!(failed, 0, "results differ among the kernels {seeds:?}");
    Ok(())
}
