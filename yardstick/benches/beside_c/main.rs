//! The software GPU beside the same source built for the host by clang, and beside PoCL.
//!
//! Names on the command line choose rows, such as `saxpy`, `large` or `softmax/small`.

mod pocl;

use std::path::Path;

use anyhow::{Context, Result};
use aqueduct_yardstick::measure::{checked_time, on_cores, show, wanted};
use aqueduct_yardstick::workloads::{self, Kind, Workload};
use aqueduct_yardstick::{GpuCode, HostCode, Runner};

use self::pocl::Pocl;

/// How many times as fast the software GPU is on one core, and two cores are against one.
struct Speeds {
    kind: Kind,
    against_c: f64,
    against_pocl: Option<f64>,
    two_cores: f64,
}

fn measure(workload: &Workload, size: u32, host: &HostCode, pocl: &Pocl) -> Result<Speeds> {
    let (Workload { name, kind, .. }, job) = (workload, &workload.job(size));
    let want = &host.prepare(job)?.result()?;
    let on_gpu = || checked_time(job, want, GpuCode::load(workloads::CODE)?.prepare(job)?);
    let on_pocl = || checked_time(job, want, pocl.prepare(job)?).context("PoCL");
    let c = on_cores(1, || checked_time(job, want, host.prepare(job)?))?;
    let pocl = (*kind != Kind::Matrix).then(|| on_cores(1, on_pocl)).transpose()?;
    let (gpu, both) = (on_cores(1, on_gpu)?, on_cores(2, on_gpu)?);
    let (against_c, against_pocl, two_cores) = (c / gpu, pocl.map(|pocl| pocl / gpu), gpu / both);
    let [gpu, c, pocl] = [Some(gpu), Some(c), pocl].map(|time| time.map_or("-".into(), show));
    let [to_c, to_pocl, to_one] = [Some(against_c), against_pocl, Some(two_cores)].map(ratio);
    println!(
        "| {name} | {kind:?} | {size} | {gpu} | {c} | {pocl} | {to_c} | {to_pocl} | {to_one} |"
    );
    Ok(Speeds { kind: *kind, against_c, against_pocl, two_cores })
}

fn ratio(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.2}"))
}

fn main() -> Result<()> {
    // SAFETY: no other thread has been started.
    let pocl = on_cores(1, || unsafe { Pocl::start() })?;
    let host = workloads::on_host(Path::new(env!("CARGO_TARGET_TMPDIR")))?;
    println!(
        "| Kernel | Kind | Size | Software GPU | C | PoCL | Against C | Against PoCL | Two cores |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut speeds = [Vec::new(), Vec::new()];
    for (index, label) in ["small", "large"].into_iter().enumerate() {
        for workload in workloads::ALL.iter().filter(|w| wanted(&format!("{}/{label}", w.name))) {
            speeds[index].push(measure(workload, workload.sizes[index], &host, &pocl)?);
        }
    }

    println!("\n| Geometric mean of the speed | Small | Large | Target |\n|---|--:|--:|--:|");
    let summary = |title, target: f64, pick: fn(&Speeds) -> Option<f64>| {
        let [small, large] = speeds.each_ref().map(|rows| {
            let logs: Vec<_> = rows.iter().filter_map(pick).map(f64::ln).collect();
            ratio((!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp()))
        });
        println!("| {title} | {small} | {large} | {target} |");
    };
    summary("Arithmetic loops against C", 2.0, |row| {
        matches!(row.kind, Kind::Loop | Kind::Divergent).then_some(row.against_c)
    });
    summary("All that PoCL runs, against PoCL", 1.0, |row| row.against_pocl);
    summary("Two cores against one", 1.8, |row| Some(row.two_cores));
    println!();
    Ok(())
}
