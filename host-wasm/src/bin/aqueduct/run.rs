//! `aqueduct run`.

use std::{
    collections::BTreeSet,
    env,
    ffi::{OsStr, OsString},
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use aqueduct_linux::Machine;
use aqueduct_wasm::{Access, Error, Grants, Guest, Host, Quotas};
use bytes::Bytes;
use bytesize::ByteSize;
use clap::{
    builder::{OsStringValueParser, TypedValueParser},
    error::ErrorKind,
};

use crate::{
    argument::{split_layout, splits},
    array::{self, Array, Layout},
    device::DeviceOption,
    files,
    outputs::Outputs,
    progress,
    trace::TraceOption,
};

/// Run a WebAssembly guest in the sandbox
///
/// The guest gets one GPU, stdio, and only what the options below grant. The exit status is the
/// guest's own.
#[derive(clap::Args)]
pub struct Run {
    /// A WebAssembly component
    guest: PathBuf,
    /// Grant a file of GPU code, which the guest loads by NAME
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file())]
    code: Vec<(String, PathBuf)>,
    /// Let the guest load GPU code of its own
    #[arg(long)]
    allow_guest_code: bool,
    /// Allow that on a card which keeps other programs' data in LDS and registers
    #[arg(long, requires = "allow_guest_code")]
    accept_lds_leak: bool,
    /// Let the guest read the GPU's clock and time its launches
    #[arg(long)]
    allow_timestamps: bool,
    /// Grant a read-only buffer filled from a file: .npy, or else raw bytes
    #[arg(long = "in", value_name = "NAME=FILE", value_parser = named_file())]
    inputs: Vec<(String, PathBuf)>,
    /// Save a buffer that the guest hands back. For a typed array, append as in y=y.npy:f32:64x32
    #[arg(long = "out", value_name = "NAME=FILE", value_parser = named_file().try_map(Output::new))]
    outputs: Vec<Output>,
    /// Grant a folder to read
    #[arg(long, value_name = "DIR")]
    dir: Vec<PathBuf>,
    /// Grant a folder to read and write, and create it if it is missing
    #[arg(long, value_name = "DIR")]
    out_dir: Vec<PathBuf>,
    /// The most WebAssembly memory, and the most GPU memory, that the guest may hold
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize(Quotas::default().gpu_memory))]
    memory_limit: ByteSize,
    /// End the guest after this long, waits included
    #[arg(long, value_name = "DURATION", default_value_t = Quotas::default().time.into())]
    timeout: humantime::Duration,
    /// Give up on compiling the guest after this long
    #[arg(long, value_name = "DURATION", default_value_t = Duration::from_secs(120).into())]
    compile_timeout: humantime::Duration,
    #[command(flatten)]
    trace: TraceOption,
    /// Arguments for the guest
    #[arg(last = true)]
    guest_args: Vec<String>,
}

#[derive(Clone)]
struct Output {
    name: String,
    path: PathBuf,
    layout: Option<Layout>,
}

impl Output {
    /// A file's name may hold colons, so only `.npy:` starts a type and a shape.
    fn new((name, path): (String, PathBuf)) -> Result<Self> {
        if !path
            .file_name()
            .is_some_and(|file| file.to_string_lossy().to_lowercase().contains(".npy:"))
        {
            return Ok(Self { name, path, layout: None });
        }
        let (path, layout) = split_layout(path.as_os_str())?;
        Ok(Self { name, path, layout: Some(layout) })
    }
}

fn named_file() -> impl TypedValueParser<Value = (String, PathBuf)> {
    OsStringValueParser::new().try_map(|word: OsString| {
        let halves = splits(&word, b'=').next().filter(|(a, b)| !a.is_empty() && !b.is_empty());
        let (name, path) = halves.context("it needs a name and a file, as in NAME=FILE")?;
        anyhow::Ok((name.to_str().context("the name is not UTF-8")?.to_owned(), path.into()))
    })
}

impl Run {
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        self.check_names().unwrap_or_else(|error| crate::exit_with_usage(&error));
        let component = files::read(&self.guest, Guest::MAX_BYTES)?;
        let grants = self.grants()?;
        let mut files = Outputs::plan(
            self.outputs.iter().map(|output| output.path.as_path()).chain(self.trace.path()),
        )?;

        let selection = device.select()?;
        let (host, guest) = self
            .compile(host(selection.machine)?, component)
            .with_context(|| format!("cannot run {}", self.guest.display()))?;
        let mut outcome = host.run(&guest, grants.device(selection.device)).map_err(with_cure)?;

        self.trace.stage(outcome.trace, &mut files)?;
        for Output { name, path, layout } in self.outputs {
            let Some(data) = outcome.outputs.remove(&name) else { continue };
            let layout = layout.unwrap_or_else(|| Layout::raw(data.len()));
            let (got, want) = (data.len(), layout.bytes());
            ensure!(got == want, "the output `{name}` has {got} bytes, but its shape takes {want}");
            let header = array::header(&path, &layout);
            files.stage(&path, |file| {
                file.write_all(&header).and_then(|()| file.write_all(&data))
            })?;
        }
        files.commit()?;
        Ok(outcome.status.into())
    }

    fn check_names(&self) -> clap::error::Result<()> {
        distinct("--code", self.code.iter().map(|(name, _)| name))?;
        distinct("--in", self.inputs.iter().map(|(name, _)| name))?;
        distinct("--out", self.outputs.iter().map(|output| &output.name))
    }

    fn compile(&self, host: Host, component: Bytes) -> Result<(Host, Guest)> {
        let limit = self.compile_timeout;
        let compile = move || host.compile(&component).map(|guest| (host, guest));
        let compiled = progress::within(*limit, "compiling the guest", compile)?;
        Ok(compiled.with_context(|| {
            format!("compiling it timed out after {limit} (--compile-timeout allows more)")
        })??)
    }

    fn grants(&self) -> Result<Grants> {
        let memory = self.memory_limit.as_u64();
        let time = self.timeout.into();
        let program = self.guest.file_name().map_or("guest".into(), OsStr::to_string_lossy);
        let mut grants = Grants::new()
            .quotas(Quotas { wasm_memory: memory, gpu_memory: memory, time, ..Quotas::default() })
            .args([program])
            .args(&self.guest_args)
            .inherit_stdio();
        for (wanted, grant) in [
            (self.allow_guest_code, Grants::guest_code as fn(_) -> _),
            (self.accept_lds_leak, Grants::accept_lds_leak),
            (self.allow_timestamps, Grants::timestamps),
            (self.trace.path().is_some(), Grants::trace),
            (io::stdout().is_terminal(), describe_terminal),
        ] {
            grants = if wanted { grant(grants) } else { grants };
        }
        // These are read and not mapped, or a guest that can write to one could change its code.
        for (name, path) in &self.code {
            grants = grants.code(name, files::read(path, files::MAX_CODE_BYTES)?);
        }
        for (name, path) in &self.inputs {
            grants = grants.input(name, Array::open(path, memory)?.into_bytes()?, Access::ReadOnly);
        }
        for output in &self.outputs {
            grants = grants.output(&output.name);
        }
        // A folder that is granted both ways is writable.
        for path in self.dir.iter().filter(|path| !self.out_dir.contains(path)) {
            grants = grants.folder(path, guest_name(path), Access::ReadOnly);
        }
        for path in &self.out_dir {
            fs::create_dir_all(path)
                .with_context(|| format!("cannot create {}", path.display()))?;
            grants = grants.folder(path, guest_name(path), Access::Writable);
        }
        if let Some(first) = self.out_dir.first() {
            grants = grants.env("AQUEDUCT_OUT_DIR", guest_name(first));
        }
        Ok(grants)
    }
}

fn host(machine: Machine) -> Result<Host, Error> {
    let xdg = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    match xdg.or_else(|| Some(env::home_dir()?.join(".cache"))) {
        Some(caches) => Host::with_cache(machine, &caches.join("aqueduct")),
        None => Host::new(machine),
    }
}

fn distinct<'a>(
    option: &str,
    mut names: impl Iterator<Item = &'a String>,
) -> clap::error::Result<()> {
    let mut seen = BTreeSet::new();
    let Some(name) = names.find(|name| !seen.insert(*name)) else { return Ok(()) };
    Err(clap::Error::raw(
        ErrorKind::ArgumentConflict,
        format!("{option} gives the name `{name}` twice"),
    ))
}

/// The guest knows a folder by the path that the user typed, less any trailing slash.
fn guest_name(path: &Path) -> String {
    PathBuf::from_iter(path.components()).to_string_lossy().into_owned()
}

/// Tells the guest the terminal's size, and whether the user wants colour.
fn describe_terminal(mut grants: Grants) -> Grants {
    if let Some((columns, lines)) = terminal_size::terminal_size_of(io::stdout()) {
        grants = grants.env("COLUMNS", columns.0.to_string()).env("LINES", lines.0.to_string());
    }
    let no_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    if no_colour || dumb { grants.env("NO_COLOR", "1") } else { grants }
}

fn with_cure(error: Error) -> anyhow::Error {
    let cure = match error {
        Error::Timeout(_) => "--timeout allows more",
        Error::WasmMemory { .. } | Error::Gpu(aqueduct_linux::Error::MemoryLimit { .. }) => {
            "--memory-limit allows more"
        }
        Error::LdsLeak(_) => "or pass --accept-lds-leak",
        _ => return error.into(),
    };
    anyhow!("{error} ({cure})")
}
