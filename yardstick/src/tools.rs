//! The outside programs, each installed on first use.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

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

/// A C compiler that keeps its outputs, and makes none twice.
pub struct Clang {
    program: PathBuf,
    version: u32,
    outputs: PathBuf,
}

impl Clang {
    /// Debian's clang 19, which writes into the folder `outputs`.
    pub fn debian(outputs: &Path) -> Result<Self> {
        install(&["apt", "clang-19", "lld-19"])?;
        Ok(Self { program: "clang-19".into(), version: 19, outputs: outputs.into() })
    }

    /// conda-forge's clang 22, which writes into the folder `outputs`.
    pub fn conda(outputs: &Path) -> Result<Self> {
        let program = install(&["conda", "llvm-22", "clang=22", "lld=22"])?.join("bin/clang");
        Ok(Self { program, version: 22, outputs: outputs.into() })
    }

    /// Compiles and links `source`, which includes no other file, and returns the result's path.
    pub fn compile(&self, source: &Path, flags: &[&str]) -> Result<PathBuf> {
        let recipe = (self.version, flags, fs::read(source)?);
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(recipe);
        let output = self.outputs.join(format!("{hash:016x}.so"));
        if !output.exists() {
            let partial = output.with_extension("partial");
            run(Command::new(&self.program).arg(source).args(flags).arg("-o").arg(&partial))?;
            fs::rename(partial, &output)?;
        }
        Ok(output)
    }
}

impl fmt::Display for Clang {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "clang {}", self.version)
    }
}
