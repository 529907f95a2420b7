//! The benchmarks' kernels, prebuilt and freshly built, agree with the same source on the host.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use aqueduct_yardstick::{GpuCode, Runner, tools, workloads};

#[test]
#[ignore = "needs clang 19; run tests/tool-suite"]
fn the_workloads_agree_with_the_host() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    tools::run(Command::new(tools::path("kernels/rebuild")).arg(folder))?;
    let rebuilt = fs::read(folder.join("benchmarks.hsaco"))?;
    let host = workloads::on_host(folder)?;
    for workload in &workloads::ALL {
        for job in workload.sizes.map(|size| workload.job(size)) {
            let want = host.prepare(&job)?.result()?;
            for code in [workloads::CODE, &rebuilt] {
                job.check(&GpuCode::load(code)?.prepare(&job)?.result()?, &want)?;
            }
        }
    }
    Ok(())
}
