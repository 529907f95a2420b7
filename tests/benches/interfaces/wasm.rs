//! The jobs in the sandbox, which `guests/stopwatch` does. Each thread has a guest of its own.

use std::{fs, sync::LazyLock};

use aqueduct_tests::{command::repository, puppet::Puppet};
use aqueduct_wasm::{Access, Capture, Grants, Guest, Quotas};

use crate::{Lap, PERIOD, Task};

pub const COMPONENT: &str = "guests/prebuilt/tests/stopwatch.wasm";

static GUEST: LazyLock<Guest> = LazyLock::new(|| {
    Puppet::shared().host.compile(&fs::read(repository(COMPONENT)).unwrap()).unwrap()
});

pub fn laps(task: Task, threads: usize) -> Option<Vec<Lap>> {
    let (Puppet { host, device, .. }, code) = (Puppet::shared(), fs::read(task.code()).unwrap());
    let quotas = Quotas {
        handles: 1 << 16,
        queues: 128,
        packets_in_flight: task.slots(),
        recorded_launches: 1 << 16,
        guest_code_bytes: u64::MAX,
        ..Quotas::default()
    };
    let mut grants = Grants::new().quotas(quotas).device(*device).timestamps();
    grants = match task.job {
        "load" => grants.guest_code().input("code", code.clone(), Access::ReadOnly),
        "trace" => grants.trace(),
        _ => grants,
    };
    let grants = grants.code("kernels", code);
    let run = |warm_until: u128, period: u128| {
        let (printed, errors) = (Capture::new(1 << 10), Capture::new(1 << 10));
        let numbers = [task.size as u128, warm_until, period].map(|number| number.to_string());
        let grants = grants.clone().args(["stopwatch", task.job]).args(numbers);
        let grants = grants.capture_stdio(Vec::new(), &printed, &errors);
        let status = host.run(&GUEST, grants).map(|outcome| outcome.status);
        let text = |capture: Capture| String::from_utf8_lossy(&capture.contents()).into_owned();
        assert!(matches!(status, Ok(0)), "{status:?}: {}", text(errors));
        text(printed)
    };
    Lap::of_each(threads, || match task.job {
        "start" => Some(Lap::time(task, || drop(run(0, 0)))),
        _ => run(task.warm_until, PERIOD.as_nanos()).lines().next().map(Lap::parse),
    })
}
