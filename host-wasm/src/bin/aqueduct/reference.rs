//! `aqueduct completions` and `aqueduct manual`, both made from the command line's definition.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Cli;

/// Print the script with which a shell completes this command
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "aqueduct", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Save the man pages of this command
#[derive(clap::Args)]
pub struct Manual {
    /// The folder for them, which is created if it is missing
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<ExitCode> {
        // A page's title has no room for the build ID.
        let command = Cli::command().version(env!("CARGO_PKG_VERSION"));
        fs::create_dir_all(&self.dir)
            .and_then(|()| clap_mangen::generate_to(command, &self.dir))
            .with_context(|| format!("cannot write to {}", self.dir.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}
