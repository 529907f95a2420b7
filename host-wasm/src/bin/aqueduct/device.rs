//! The choice of a device, which every subcommand shares.

use anyhow::Result;
use aqueduct_linux::{Choice, Selection};

#[derive(clap::Args)]
pub struct DeviceOption {
    /// The GPU: auto, soft (the software GPU) or an index [default: $AQUEDUCT_DEVICE, or auto]
    #[arg(long, global = true, display_order = 100)]
    device: Option<Choice>,
}

impl DeviceOption {
    pub fn choice(&self) -> Result<Choice> {
        Ok(self.device.map_or_else(Choice::from_env, Ok)?)
    }

    /// Opens the chosen device's machine, and says so if `auto` found no AMD GPU.
    pub fn select(&self) -> Result<Selection> {
        let selection = aqueduct_linux::select(self.choice()?)?;
        if selection.fell_back {
            crate::tell("note: no AMD GPU was found, so this uses the software GPU");
        }
        Ok(selection)
    }
}
