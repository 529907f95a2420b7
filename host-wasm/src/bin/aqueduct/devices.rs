//! `aqueduct devices`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use aqueduct_linux::{
    Clocks,
    loader::Target,
    platform::{DeviceInfo, Link, LinkKind, Node},
};
use bytesize::ByteSize;
use serde_json::{Value, json};

use crate::device::DeviceOption;

/// List the GPUs, with their memory, links and clocks
#[derive(clap::Args)]
pub struct Devices {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        let machine = device.select()?.machine;
        let mut out = io::stdout().lock();
        let mut all = Vec::new();
        for (index, info) in machine.devices().iter().enumerate() {
            let clocks = machine.clocks(index)?;
            match self.json {
                true => all.push(to_json(index, info, &clocks)),
                false => describe(&mut out, index, info, &clocks)?,
            }
        }
        if self.json {
            writeln!(out, "{:#}", json!({ "devices": all }))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn describe(
    out: &mut dyn Write,
    index: usize,
    info: &DeviceInfo,
    clocks: &Clocks,
) -> io::Result<()> {
    let choice = if info.software { "soft".to_owned() } else { index.to_string() };
    let visible = if info.memory_is_visible { ", visible to the CPU" } else { "" };
    writeln!(out, "{choice}: {}", info.name)?;
    writeln!(out, "  target   {}", Target::of(info))?;
    writeln!(out, "  compute  {} units of {} waves", info.compute_units, info.waves_per_cu)?;
    writeln!(out, "  memory   {}{visible}", ByteSize(info.memory_bytes))?;
    writeln!(out, "  LDS      {} for a workgroup", ByteSize(info.lds_bytes.into()))?;
    writeln!(out, "  clock    {} MHz", clocks.gpu_hz as f64 / 1e6)?;
    for link in &info.links {
        let to = match link.to {
            Node::Host => "host memory".to_owned(),
            Node::Device(peer) if peer == index => "own memory".to_owned(),
            Node::Device(peer) => format!("GPU {peer}"),
        };
        let facts = [
            Some(kind(link).to_owned()),
            (link.hops > 1).then(|| format!("{} hops", link.hops)),
            (link.bandwidth_mb_s > 0).then(|| format!("{} MB/s", link.bandwidth_mb_s)),
            link.atomics.then(|| "atomics".to_owned()),
            link.coherent.then(|| "coherent".to_owned()),
        ];
        writeln!(
            out,
            "  link     {to}: {}",
            Vec::from_iter(facts.into_iter().flatten()).join(", ")
        )?;
    }
    Ok(())
}

fn to_json(index: usize, info: &DeviceInfo, clocks: &Clocks) -> Value {
    let links = info.links.iter().map(|link| {
        json!({
            "to": match link.to { Node::Host => json!("host"), Node::Device(peer) => json!(peer) },
            "kind": kind(link),
            "hops": link.hops,
            "atomics": link.atomics,
            "coherent": link.coherent,
            "bandwidth_mb_s": link.bandwidth_mb_s,
        })
    });
    json!({
        "index": index,
        "name": info.name.as_str(),
        "software": info.software,
        "target": Target::of(info).to_string(),
        "compute_units": info.compute_units,
        "waves_per_cu": info.waves_per_cu,
        "lds_bytes": info.lds_bytes,
        "memory_bytes": info.memory_bytes,
        "memory_is_visible": info.memory_is_visible,
        "links": Value::from_iter(links),
        "clocks": {
            "gpu_ticks": clocks.gpu_ticks,
            "gpu_hz": clocks.gpu_hz,
            "cpu_ns": clocks.cpu_ns,
            "system_ns": clocks.system_ns,
        },
    })
}

fn kind(link: &Link) -> &'static str {
    match link.kind {
        LinkKind::Local => "local",
        LinkKind::Pcie => "pcie",
        LinkKind::Xgmi => "xgmi",
        LinkKind::Other => "other",
    }
}
