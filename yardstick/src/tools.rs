//! The outside programs, each installed on first use.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// A path below this package's folder.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Runs a command that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Calls `tools/install`, and returns the folder that it names.
pub fn install(what: &[&str]) -> Result<PathBuf> {
    Ok(run(Command::new(path("../tools/install")).args(what))?.trim_end().into())
}

/// Debian's clang.
pub fn clang_19() -> Result<PathBuf> {
    install(&["apt", "clang-19", "lld-19"]).map(|_| "clang-19".into())
}

/// conda-forge's clang.
pub fn clang_22() -> Result<PathBuf> {
    Ok(install(&["conda", "llvm-22", "clang=22", "lld=22"])?.join("bin/clang"))
}
