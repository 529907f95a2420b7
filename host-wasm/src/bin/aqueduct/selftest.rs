//! `aqueduct selftest`.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, ensure};
use aqueduct_linux::{BUILD_ID, conformance};

use crate::{device::DeviceOption, devices};

/// Run the platform conformance suite, and print a report to paste into a bug report
#[derive(clap::Args)]
pub struct Selftest {
    /// Leave out the checks that execute machine code
    #[arg(long)]
    without_kernels: bool,
    /// Run only the checks whose names contain this
    #[arg(default_value = "", hide_default_value = true)]
    filter: String,
}

impl Selftest {
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        let checks = Vec::from_iter(conformance::checks().filter(|check| {
            check.name.contains(&self.filter) && !(self.without_kernels && check.runs_kernels)
        }));
        ensure!(!checks.is_empty(), "no check's name contains `{}`", self.filter);

        let selection = device.select()?;
        let (machine, index) = (&selection.machine, selection.device);
        let system = nix::sys::utsname::uname()?;
        let mut out = io::stdout().lock();
        writeln!(out, "aqueduct {BUILD_ID}")?;
        writeln!(out, "Linux {} {}", system.release().display(), system.machine().display())?;
        devices::describe(&mut out, index, machine.device_info(index)?, &machine.clocks(index)?)?;

        let mut failed = 0;
        for check in &checks {
            // The name comes first, so that a check which takes the machine down is on record.
            write!(out, "{:<52}", check.name)?;
            out.flush()?;
            let start = Instant::now();
            match check.run(machine, index) {
                Ok(()) => writeln!(out, "ok {:>6} ms", start.elapsed().as_millis())?,
                Err(failure) => {
                    failed += 1;
                    writeln!(out, "FAILED: {failure}")?;
                }
            }
        }
        let left_out = conformance::checks().count() - checks.len();
        writeln!(out, "{} checks pass, {failed} fail, {left_out} left out", checks.len() - failed)?;
        ensure!(failed == 0, "{failed} of {} checks failed", checks.len());
        Ok(ExitCode::SUCCESS)
    }
}
