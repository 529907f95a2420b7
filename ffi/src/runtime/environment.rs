//! The GPUs that the environment chooses.

use aqueduct_linux::platform::Gfx;
use aqueduct_linux::{Choice, Error, Machine, Result, Selection};

use super::tell;
use crate::topology::uuid;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The machine, and the indices of the GPUs that the program is to see, in its order.
pub fn machine() -> Result<(Machine, Vec<usize>)> {
    let choice = Choice::from_env()?;
    let Selection { mut machine, device, fell_back } = aqueduct_linux::select(choice)?;
    if fell_back {
        static NOTE: std::sync::Once = std::sync::Once::new();
        NOTE.call_once(|| tell("no AMD GPU was found, so this program uses the software GPU"));
    }
    let mut visible = match choice {
        Choice::Gpu(_) => vec![device],
        _ => (0..machine.devices().len()).collect(),
    };
    if let Some(list) = variable("ROCR_VISIBLE_DEVICES") {
        visible = filter(&machine, &visible, &list);
    }
    if let Some(version) = variable(OVERRIDE).filter(|version| !version.is_empty()) {
        let posing = parse_version(&version).and_then(|gfx| machine.posing_as(gfx, &visible));
        machine = posing.map_err(|error| Error::invalid(format_args!("{OVERRIDE}: {error}")))?;
    }
    Ok((machine, visible))
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// Each entry of `list` is a place among `devices`, or the start of one's UUID. As with ROCR, the
/// list ends at the first that names none, several, or one a second time.
fn filter(machine: &Machine, devices: &[usize], list: &str) -> Vec<usize> {
    let mut chosen = Vec::new();
    for entry in list.split(',').map(|entry| entry.trim().to_lowercase()) {
        let has_uuid = |device: &&usize| {
            let details = machine.device_details(**device);
            details
                .is_ok_and(|it| it.unique_id != 0 && uuid(&it).to_lowercase().starts_with(&entry))
        };
        let named: Vec<&usize> = match entry.parse::<usize>() {
            Ok(place) => devices.get(place).into_iter().collect(),
            Err(_) if entry.len() > "gpu-".len() => devices.iter().filter(has_uuid).collect(),
            Err(_) => Vec::new(),
        };
        match named[..] {
            [device] if !chosen.contains(device) => chosen.push(*device),
            _ => break,
        }
    }
    chosen
}

fn parse_version(text: &str) -> Result<Gfx> {
    match text.split('.').map(str::parse).collect::<Result<Vec<u8>, _>>().as_deref() {
        Ok(&[major, minor, stepping]) => Ok(Gfx::new(major, minor, stepping)),
        _ => Err(Error::invalid(format_args!("`{text}` is not a version such as 10.3.0"))),
    }
}
