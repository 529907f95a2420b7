//! The choice of a device, which every subcommand shares.

use anyhow::Result;
use aqueduct_linux::{Choice, Selection};

#[derive(clap::Args)]
pub struct DeviceOption {
    /// The GPU: auto, soft (the software GPU) or an index
    #[arg(long, global = true, env = Choice::VARIABLE, default_value_t, display_order = 100)]
    pub device: Choice,
}

impl DeviceOption {
    /// Opens the chosen device's machine, and says so if `auto` found no AMD GPU.
    pub fn select(&self) -> Result<Selection> {
        let selection = aqueduct_linux::select(self.device)?;
        if selection.fell_back {
            crate::tell("note: no AMD GPU was found, so this uses the software GPU");
        }
        Ok(selection)
    }
}
