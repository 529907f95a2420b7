//! `--trace`: a recording in Chrome's trace format, which Perfetto opens.

use std::path::{Path, PathBuf};

use anyhow::Result;
use aqueduct_linux::{Recording, chrome_trace};

use crate::outputs::Outputs;

#[derive(clap::Args)]
pub struct TraceOption {
    /// Save a time line of calls, kernels and copies, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
}

impl TraceOption {
    pub fn path(&self) -> Option<&Path> {
        self.trace.as_deref()
    }

    /// Adds the trace to `outputs`, if there is one.
    pub fn stage(&self, recording: Option<Recording>, outputs: &mut Outputs) -> Result<()> {
        let Some((path, recording)) = self.path().zip(recording) else { return Ok(()) };
        if let Some(note) = chrome_trace::shortfall(&recording) {
            crate::tell(note);
        }
        outputs.stage(path, |file| chrome_trace::write(recording, file))
    }
}
