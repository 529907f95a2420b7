//! Saving loaded code to files, as ROCR's `LOADER_OPTIONS_APPEND` asks.

use std::{
    env,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use aqueduct_core::{Error, Executable, LoadObserver, Result};

use crate::disassemble;

const VARIABLE: &str = "LOADER_OPTIONS_APPEND";

/// What to save of each load, and where. File names hold only a number, never text from the code.
#[derive(Debug, Default)]
pub(crate) struct Dump {
    code: bool,
    isa: bool,
    executable: bool,
    folder: PathBuf,
    /// The next numbers to try for code objects and for executables.
    numbers: [AtomicU64; 2],
}

impl Dump {
    /// The dumps that the environment asks for, if any.
    pub fn from_env() -> Result<Option<Self>> {
        let invalid = |problem: &str| Error::invalid(format_args!("{VARIABLE} {problem}"));
        let options = env::var_os(VARIABLE).unwrap_or_default();
        let mut words = options.to_str().ok_or_else(|| invalid("is not UTF-8"))?.split_whitespace();
        let mut dump = Self::default();
        while let Some(word) = words.next() {
            match word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value))) {
                ("-dump-code", None) => dump.code = true,
                ("-dump-isa", None) => dump.isa = true,
                ("-dump-exec", None) => dump.executable = true,
                ("-dump-all", None) => (dump.code, dump.isa, dump.executable) = (true, true, true),
                ("-dump-dir", folder) => {
                    let folder = folder.or_else(|| words.next());
                    dump.folder =
                        folder.ok_or_else(|| invalid("has no folder after -dump-dir"))?.into();
                }
                _ => {
                    return Err(invalid(&format!(
                        "has `{word}`; it takes -dump-code, -dump-isa, -dump-exec, -dump-all and \
                         -dump-dir=DIR"
                    )));
                }
            }
        }
        Ok((dump.code || dump.isa || dump.executable).then_some(dump))
    }

    fn save(&self, executable: &Executable) -> io::Result<()> {
        let [code_number, executable_number] = &self.numbers;
        fs::create_dir_all(&self.folder)?;
        for object in executable.code_objects().map(|placed| placed.object()) {
            // Without a table for its target, the listing is a command that needs the file.
            let has_file = self.code || self.isa && !crate::disassembly::covers(object);
            let mut saved = None;
            if has_file {
                let (path, mut file) = self.create("amdcode", code_number, "hsaco")?;
                file.write_all(object.bytes())?;
                saved = Some(path);
            }
            if self.isa {
                let file = match &saved {
                    Some(path) => File::create_new(path.with_extension("isa"))?,
                    None => self.create("amdcode", code_number, "isa")?.1,
                };
                let mut out = BufWriter::new(file);
                disassemble(object, saved.as_deref(), &mut out)?;
                out.flush()?;
            }
        }
        if self.executable {
            let (_, mut file) = self.create("amdexec", executable_number, "exec")?;
            file.write_all(executable.to_string().as_bytes())?;
        }
        Ok(())
    }

    /// Creates a file under the next number that no earlier dump has, so nothing is overwritten.
    fn create(
        &self,
        stem: &str,
        number: &AtomicU64,
        extension: &str,
    ) -> io::Result<(PathBuf, File)> {
        loop {
            let path = self.folder.join(format!("{stem}{:03}", number.fetch_add(1, Relaxed)));
            if ["hsaco", "isa"].iter().any(|it| path.with_extension(it).symlink_metadata().is_ok())
            {
                continue;
            }
            let path = path.with_extension(extension);
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                outcome => return outcome.map(|file| (path, file)),
            }
        }
    }
}

impl LoadObserver for Dump {
    fn loaded(&self, executable: &Executable) -> Result<()> {
        self.save(executable).map_err(|error| {
            let folder = std::path::Path::new(".").join(&self.folder);
            Error::invalid(format_args!(
                "cannot dump to {}, as {VARIABLE} asks: {error}",
                folder.display()
            ))
        })
    }
}
