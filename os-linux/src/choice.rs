//! Choosing between a real GPU and the software one.

use std::{env, fmt, str::FromStr};

use aqueduct_core::{Device, Error, Machine, Result, Text};
use aqueduct_soft_gpu::{HostBoard, Options, SoftGpu};

use crate::Kfd;

/// Which GPU to use. As text it is `auto`, `soft` or an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The first AMD GPU, or the software GPU if there is no `/dev/kfd`.
    #[default]
    Auto,
    /// The software GPU.
    Soft,
    /// The AMD GPU with this index.
    Gpu(usize),
}

impl Choice {
    /// The environment variable that holds the user's choice.
    pub const VARIABLE: &str = "AQUEDUCT_DEVICE";

    /// The choice in [`Self::VARIABLE`]; `Auto` if that is unset or empty.
    pub fn from_env() -> Result<Self> {
        let Some(value) = env::var_os(Self::VARIABLE).filter(|value| !value.is_empty()) else {
            return Ok(Self::Auto);
        };
        let choice = value.to_string_lossy().parse();
        choice.map_err(|error| Error::invalid(format_args!("{}: {error}", Self::VARIABLE)))
    }
}

impl FromStr for Choice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "soft" => Ok(Self::Soft),
            _ => text.parse().map(Self::Gpu).map_err(|_| {
                Error::invalid(format_args!("`{text}` is not `auto`, `soft` or a GPU's index"))
            }),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Soft => f.write_str("soft"),
            Self::Gpu(index) => index.fmt(f),
        }
    }
}

/// A chosen GPU, on which contexts can be opened.
#[derive(Clone)]
pub struct Selection {
    /// The machine that it belongs to.
    pub machine: Machine,
    /// Its index there.
    pub device: usize,
    /// Whether [`Choice::Auto`] found no driver and took the software GPU.
    pub fell_back: bool,
}

/// Finds the chosen GPU. A driver that is present but cannot be used is an error, never a reason
/// to fall back to software.
pub fn select(choice: Choice) -> Result<Selection> {
    let (kfd, device) = match choice {
        Choice::Auto => (Kfd::open_if_present().map_err(suggest_software)?, 0),
        Choice::Soft => (None, 0),
        Choice::Gpu(index) => (Some(Kfd::open()?), index),
    };
    let fell_back = choice == Choice::Auto && kfd.is_none();
    let machine = match kfd {
        Some(kfd) => Machine::new(kfd)?,
        None => {
            let board = HostBoard::with_system_clock(crate::system_ns);
            Machine::new(SoftGpu::on_board(board, Options::default())?)?
        }
    };
    machine.device_info(device)?;
    crate::dump::Dump::from_env()?.map_or(Ok(()), |dump| machine.observe_loads(dump))?;
    Ok(Selection { machine, device, fell_back })
}

/// Opens the GPU that `AQUEDUCT_DEVICE` chooses, in a new context for the program's own code.
///
/// ```
/// let gpu = aqueduct_linux::open()?;
/// println!("running on {}", gpu.info().name);
/// # Ok::<(), aqueduct_linux::Error>(())
/// ```
pub fn open() -> Result<Device> {
    let Selection { machine, device, .. } = select(Choice::from_env()?)?;
    machine.open(device)
}

fn suggest_software(error: Error) -> Error {
    let variable = Choice::VARIABLE;
    Error::Device(Text::new(format_args!("{error}; or set {variable}=soft for the software GPU")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_are_read_from_text() {
        assert_eq!("auto".parse(), Ok(Choice::Auto));
        assert_eq!("soft".parse(), Ok(Choice::Soft));
        assert_eq!("7".parse(), Ok(Choice::Gpu(7)));
        let error = "-1".parse::<Choice>().unwrap_err();
        assert_eq!(error.to_string(), "`-1` is not `auto`, `soft` or a GPU's index");
    }

    #[test]
    fn the_software_gpu_can_be_asked_for() {
        let Selection { machine, device, fell_back } = select(Choice::Soft).unwrap();
        assert!(machine.devices()[device].software && !fell_back);
    }
}
