//! `aqueduct inspect`: what a file of GPU code holds.

mod json;

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, anyhow};
use aqueduct_linux::{
    Error, Text, disassemble,
    loader::{CodeObject, Found, Selection, Target, unpack},
};

use crate::{files, outputs::Outputs};

/// List the targets, segments, kernels, arguments and variables in a file of GPU code
#[derive(clap::Args)]
pub struct Inspect {
    /// A code object, an object file, an archive, an offload bundle, or a host library or program
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Take only what a device would load, such as gfx1100 or gfx90a:sramecc+:xnack-
    #[arg(long, value_name = "ID", value_parser = parse_target)]
    target: Option<Target>,
    /// Save each code object in this folder, as NUMBER-TARGET.hsaco
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    /// Print the instructions too
    #[arg(long, conflicts_with = "json")]
    disassemble: bool,
}

fn parse_target(id: &str) -> Result<Target> {
    Target::parse(id).context("expected a target ID such as gfx1100 or gfx90a:xnack+")
}

/// One code object of the file.
struct Listed<'a> {
    number: usize,
    found: &'a Found<'a>,
    object: &'a CodeObject<'a>,
    /// Where it was extracted to.
    saved: Option<&'a Path>,
}

impl Inspect {
    pub fn run(self) -> Result<ExitCode> {
        let input = files::Code::open(&self.file)?;
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let (mut count, mut shown) = (0, Ok(()));
        let selection = Selection { device: self.target, ..Selection::default() };
        let read = unpack(input.bytes(), selection, &mut |found| {
            shown = self.show(count, &found, &CodeObject::parse(&found.bytes)?, &mut out);
            count += 1;
            input.release();
            // Any error ends the walk; the real one is reported below.
            shown.as_ref().map(drop).map_err(|_| Error::Timeout)
        });
        // Only a listing may be cut short in silence.
        shown.map_err(|error| match self.extract {
            Some(_) => anyhow!("stopped extracting at code object {}: {error:#}", count - 1),
            None => error,
        })?;
        read.with_context(|| format!("cannot inspect {}", self.file.display()))?;
        if self.json {
            json::end(&mut out)?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    fn show(
        &self,
        number: usize,
        found: &Found,
        object: &CodeObject,
        out: &mut impl Write,
    ) -> Result<()> {
        let saved =
            self.extract.as_deref().map(|folder| save(folder, number, object)).transpose()?;
        let listed = Listed { number, found, object, saved: saved.as_deref() };
        if self.json {
            return Ok(json::write(&listed, out)?);
        }
        write_text(&listed, out)?;
        if self.disassemble {
            disassemble(object, listed.saved, out)?;
        }
        Ok(())
    }
}

fn write_text(listed: &Listed, out: &mut impl Write) -> io::Result<()> {
    let Listed { number, found, object, saved } = listed;
    let (target, version, size) = (object.target(), object.version(), found.bytes.len());
    write!(out, "code object {number}: {target}, version {version}, {size} bytes")?;
    if let Some(offset) = found.offset.filter(|&offset| offset > 0) {
        write!(out, " at offset {offset:#x}")?;
    }
    if !found.label.is_empty() {
        write!(out, " ({})", Text::escape(found.label))?;
    }
    if let Some(path) = saved {
        write!(out, "\n  saved as {}", Text::new(path.display()))?;
    }
    write!(out, "\n{object}")
}

/// The name is made of a number and a target from our own table, so the file has no say in it.
fn save(folder: &Path, number: usize, object: &CodeObject) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let path = folder.join(format!("{number}-{}.hsaco", object.target()).replace(':', "_"));
    let mut outputs = Outputs::default();
    outputs.stage(&path, |file| file.write_all(object.bytes()))?;
    outputs.commit()?;
    Ok(path)
}
