//! The record of what the driver and the hardware saw: one JSON object a line.

use std::fs::File;
use std::io::Write;

use serde_json::Value;

use crate::give_up;

pub struct Log(Option<std::path::PathBuf>);

impl Log {
    pub fn from_environment() -> Self {
        Self(std::env::var_os("KFD_MODEL_LOG").map(Into::into))
    }

    /// The file is opened for each line, so that the program's own descriptors can be counted.
    pub fn record(&self, entry: impl FnOnce() -> Value) {
        let Some(path) = &self.0 else { return };
        let line = format!("{}\n", entry());
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            give_up(format_args!("cannot write to {}: {error}", path.display()));
        }
    }
}
