//! `aqueduct events`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Result, bail};
use aqueduct_linux::{
    Choice,
    smi::{Monitor, Record},
};

use crate::device::DeviceOption;

/// Follow the driver's events: faults, resets, throttling, evictions and page migrations
///
/// It follows every GPU unless --device names one. The driver shows the events of other processes
/// only to root.
#[derive(clap::Args)]
pub struct Events {
    /// Stop after this many events
    #[arg(long)]
    count: Option<usize>,
}

impl Events {
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        let mut monitor = Monitor::open(match device.choice()? {
            Choice::Auto => None,
            Choice::Gpu(index) => Some(index),
            Choice::Soft => bail!("the software GPU has no driver, and so no events"),
        })?;
        crate::tell("note: waiting for events; only root sees those of other processes");
        let mut out = io::stdout().lock();
        let records = std::iter::from_fn(|| monitor.next(None).transpose());
        for record in records.take(self.count.unwrap_or(usize::MAX)) {
            let Record { device, event } = record?;
            writeln!(out, "GPU {device}: {event}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
