//! Saving a trace to the file that `AQUEDUCT_TRACE` names.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use aqueduct_linux::{Context, Error, Result, Trace, chrome_trace};

use super::{current, lock, tell};

pub struct TraceFile(Mutex<Option<(Trace, PathBuf)>>);

impl TraceFile {
    pub fn from_env(context: &Context) -> Result<Self> {
        let Some(path) = std::env::var_os(chrome_trace::VARIABLE).filter(|it| !it.is_empty())
        else {
            return Ok(Self(Mutex::new(None)));
        };
        // Most programs never shut the runtime down.
        static AT_EXIT: Once = Once::new();
        // SAFETY: the handler never unwinds, and the library is never unloaded.
        AT_EXIT.call_once(|| unsafe {
            libc::atexit(save_current);
        });
        // The program may change its directory.
        let path = std::path::absolute(path).map_err(Error::invalid)?;
        Ok(Self(Mutex::new(Some((context.trace()?, path)))))
    }

    /// Ends the trace and writes it, the first time.
    pub fn save(&self) {
        if let Some((trace, path)) = lock(&self.0).take()
            && let Err(error) = write(trace, &path)
        {
            tell(format_args!("cannot save the trace to {}: {error}", path.display()));
        }
    }
}

fn write(trace: Trace, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let recording = trace.finish()?;
    if let Some(note) = chrome_trace::shortfall(&recording) {
        tell(note);
    }
    let mut file = BufWriter::new(File::create(path)?);
    chrome_trace::write(recording, &mut file)?;
    Ok(file.flush()?)
}

extern "C" fn save_current() {
    current().inspect(|rt| rt.trace.save());
}
