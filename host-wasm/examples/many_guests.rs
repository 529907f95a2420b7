//! A host that serves many guests at once, each on a thread and under grants of its own.
//!
//!     cargo run --release --example many_guests

use std::{error::Error, fs, path::Path, thread, time::Duration};

use aqueduct_linux::Choice;
use aqueduct_wasm::{Capture, Grants, Host, Quotas};
use bytes::Bytes;

const TENANTS: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    for (tenant, answer) in serve(Choice::from_env()?)?.iter().enumerate() {
        println!("tenant {tenant}: {}", answer.trim_end().escape_debug());
    }
    Ok(())
}

fn serve(choice: Choice) -> Result<Vec<String>, Box<dyn Error>> {
    let prebuilt = Path::new(env!("CARGO_MANIFEST_DIR")).join("prebuilt");
    let code = Bytes::from(fs::read(prebuilt.join("saxpy.hsaco"))?);
    let gpu = aqueduct_linux::select(choice)?;

    // Compiling is the slow step, so do it once. Every run is a fresh instance.
    let host = Host::new(gpu.machine)?;
    let guest = host.compile(&fs::read(prebuilt.join("saxpy.wasm"))?)?;
    let quotas =
        Quotas { wasm_memory: 32 << 20, time: Duration::from_secs(30), ..Quotas::default() };
    let plan = Grants::new().device(gpu.device).quotas(quotas);

    let answer = |tenant| {
        let grants = match tenant {
            // Two tenants lack something, and fail alone.
            3 => plan.clone(),
            5 => plan.clone().quotas(Quotas { wasm_memory: 1 << 20, ..quotas }),
            _ => plan.clone().kernels("saxpy", code.clone(), ["saxpy"]),
        };
        let printed = Capture::new(64 << 10);
        match host.run(&guest, grants.capture_stdio("", &printed, &printed)) {
            Ok(_) => String::from_utf8_lossy(&printed.contents()).into_owned(),
            Err(error) => format!("ended: {error}"),
        }
    };
    Ok(thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..TENANTS).map(|tenant| scope.spawn(move || answer(tenant))));
        threads.into_iter().map(|thread| thread.join().expect("the host never panics")).collect()
    }))
}

#[test]
fn only_the_tenants_that_lack_something_fail() {
    for (tenant, answer) in serve(Choice::Soft).unwrap().iter().enumerate() {
        let want = match tenant {
            3 => "not granted",
            5 => "limit of 1.0 MiB",
            _ => "results are right",
        };
        assert!(answer.contains(want), "{tenant}: {answer}");
    }
}
