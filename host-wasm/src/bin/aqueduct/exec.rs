//! `aqueduct exec`: runs a HIP, OpenMP or other HSA program on our library.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, bail};
use aqueduct_linux::{Choice, chrome_trace};

use crate::{device::DeviceOption, trace::TraceOption};

/// Where the library is, from the command's folder: in a build, and in an installation.
const PLACES: [&str; 2] = ["libhsa_runtime64.so", "../lib/aqueduct/libhsa-runtime64.so.1"];

/// Run a HIP, OpenMP or other HSA program on Aqueduct in place of ROCR
#[derive(clap::Args)]
pub struct Exec {
    /// Aqueduct's HSA library, if it is not beside this command
    #[arg(long, value_name = "FILE", env = "AQUEDUCT_HSA_LIBRARY")]
    library: Option<PathBuf>,
    #[command(flatten)]
    trace: TraceOption,
    /// The program
    #[arg(value_hint = clap::ValueHint::CommandName)]
    program: OsString,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Exec {
    /// Becomes the program, so it returns only to fail.
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        // As an auditor, the library has the dynamic loader give it every request for ROCR, which
        // no search path or preloading can promise.
        let others = env::var_os("LD_AUDIT").filter(|list| !list.is_empty());
        let auditors =
            [self.library()?].into_iter().chain(others.iter().flat_map(env::split_paths));
        let auditors = env::join_paths(auditors).context("the library's path has a colon")?;

        let mut command = Command::new(&self.program);
        command.args(&self.args).env("LD_AUDIT", auditors);
        command.env(Choice::VARIABLE, device.choice()?.to_string());
        if let Some(path) = self.trace.path() {
            let path = std::path::absolute(path)?;
            let folder = path.parent().unwrap_or(&path);
            tempfile::tempfile_in(folder)
                .with_context(|| format!("cannot write {}", path.display()))?;
            command.env(chrome_trace::VARIABLE, path);
        }
        Err(command.exec()).with_context(|| format!("cannot run {}", self.program.display()))
    }

    fn library(&self) -> Result<PathBuf> {
        if let Some(path) = &self.library {
            return fs::canonicalize(path)
                .with_context(|| format!("cannot find {}", path.display()));
        }
        let command = env::current_exe()?;
        let folder = command.parent().unwrap_or(Path::new("/"));
        match PLACES.iter().find_map(|place| fs::canonicalize(folder.join(place)).ok()) {
            Some(path) => Ok(path),
            None => bail!(
                "{} has no {}, which `cargo install` leaves out. Install the release archive or \
                 the .deb; or run `cargo build --release` in Aqueduct's source, and copy it there \
                 from target/release or name it with --library",
                folder.display(),
                PLACES[0],
            ),
        }
    }
}
