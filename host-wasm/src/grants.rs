//! What a guest is given.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::PathBuf,
    time::Instant,
};

use aqueduct_linux::Text;
use bytes::Bytes;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, p2::pipe::MemoryInputPipe};

use crate::{Capture, Error, Quotas, Result, cache::Cache, stdio::HostStream};

/// One call for random bytes cannot be interrupted, so it must be short.
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// Whether a guest may change a buffer or a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It may not. For a buffer, this holds against its kernels too.
    ReadOnly,
    /// It may.
    Writable,
}

/// All that one run of a guest may use.
///
/// A new one grants nothing: no device, code, buffer, folder, argument, environment variable or
/// GPU timestamp. Stdin is empty, output is discarded, and the [default quotas](Quotas) apply.
/// Every guest has WASI's clocks and random numbers, and none has the network.
#[derive(Clone, Default)]
#[must_use]
pub struct Grants {
    pub(crate) quotas: Quotas,
    pub(crate) devices: Vec<usize>,
    pub(crate) code: BTreeMap<String, Code>,
    pub(crate) guest_code: bool,
    pub(crate) lds_leak: bool,
    pub(crate) timestamps: bool,
    pub(crate) trace: bool,
    pub(crate) inputs: BTreeMap<String, (Bytes, Access)>,
    pub(crate) outputs: BTreeSet<String>,
    folders: Vec<(PathBuf, String, Access)>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    stdio: Stdio,
}

#[derive(Clone)]
pub(crate) struct Code {
    pub bytes: Bytes,
    /// `None` grants every kernel and variable.
    pub kernels: Option<BTreeSet<String>>,
}

#[derive(Clone, Default)]
enum Stdio {
    #[default]
    Closed,
    Inherited,
    Captured(Bytes, Capture, Capture),
}

impl Grants {
    /// Grants nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the quotas.
    pub fn quotas(self, quotas: Quotas) -> Self {
        Self { quotas, ..self }
    }

    /// Grants the host's device with this index. The guest counts its devices from 0.
    pub fn device(mut self, index: usize) -> Self {
        self.devices.push(index);
        self
    }

    /// Grants a file of GPU code under `name`, with all of its kernels and variables.
    pub fn code(mut self, name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        self.code.insert(name.into(), Code { bytes: bytes.into(), kernels: None });
        self
    }

    /// Grants only `kernels` of a file of GPU code, and none of its variables.
    pub fn kernels(
        mut self,
        name: impl Into<String>,
        bytes: impl Into<Bytes>,
        kernels: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let kernels = Some(kernels.into_iter().map(Into::into).collect());
        self.code.insert(name.into(), Code { bytes: bytes.into(), kernels });
        self
    }

    /// Lets the guest load GPU code of its own. On a card, hostile code can stall every user.
    pub fn guest_code(self) -> Self {
        Self { guest_code: true, ..self }
    }

    /// Allows [`guest_code`](Self::guest_code) on a card that does not clear LDS and registers,
    /// where it can read what other guests and programs left in them.
    pub fn accept_lds_leak(self) -> Self {
        Self { lds_leak: true, ..self }
    }

    /// Lets the guest read the device's clock and time its launches.
    pub fn timestamps(self) -> Self {
        Self { timestamps: true, ..self }
    }

    /// Records the guest's calls, launches and copies for [`Outcome::trace`](crate::Outcome::trace).
    /// The guest does not see the record.
    pub fn trace(self) -> Self {
        Self { trace: true, ..self }
    }

    /// Grants a buffer that holds `contents`, on the first device.
    pub fn input(
        mut self,
        name: impl Into<String>,
        contents: impl Into<Bytes>,
        access: Access,
    ) -> Self {
        self.inputs.insert(name.into(), (contents.into(), access));
        self
    }

    /// Expects a buffer back under `name`, for [`Outcome::outputs`](crate::Outcome::outputs).
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.insert(name.into());
        self
    }

    /// Grants the folder at `path`, which the guest sees as `name`. It cannot make symbolic links.
    pub fn folder(
        mut self,
        path: impl Into<PathBuf>,
        name: impl Into<String>,
        access: Access,
    ) -> Self {
        self.folders.push((path.into(), name.into(), access));
        self
    }

    /// Adds command-line arguments. By custom, the first is the program's name.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Lends the process's stdin, stdout and stderr. A terminal gets only text and colours.
    pub fn inherit_stdio(self) -> Self {
        Self { stdio: Stdio::Inherited, ..self }
    }

    /// Gives the guest `stdin` to read, and collects what it writes, unfiltered.
    pub fn capture_stdio(
        self,
        stdin: impl Into<Bytes>,
        stdout: &Capture,
        stderr: &Capture,
    ) -> Self {
        Self { stdio: Stdio::Captured(stdin.into(), stdout.clone(), stderr.clone()), ..self }
    }

    /// The guest's view of the system. No writable folder may expose the host's `cache`.
    pub(crate) fn wasi(&self, deadline: Instant, cache: Option<&Cache>) -> Result<WasiCtx> {
        let mut wasi = WasiCtxBuilder::new();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.max_random_size(MAX_RANDOM_BYTES).args(&self.args).envs(&Vec::from_iter(&self.env));
        match self.stdio.clone() {
            Stdio::Closed => &mut wasi,
            Stdio::Inherited => wasi
                .inherit_stdin()
                .stdout(HostStream::new(io::stdout(), deadline))
                .stderr(HostStream::new(io::stderr(), deadline)),
            Stdio::Captured(stdin, stdout, stderr) => {
                wasi.stdin(MemoryInputPipe::new(stdin)).stdout(stdout).stderr(stderr)
            }
        };
        for (path, name, access) in &self.folders {
            let refuse = |reason: &dyn std::fmt::Display| Error::Folder {
                path: path.clone(),
                reason: Text::new(reason),
            };
            let real = path.canonicalize().map_err(|error| refuse(&error))?;
            let rights = match access {
                Access::ReadOnly => FsPerms::ReadOnly,
                Access::Writable if cache.is_some_and(|cache| cache.is_exposed_by(&real)) => {
                    return Err(refuse(
                        &"it overlaps the cache of compiled guests, and writing \
                        there would let a guest out of the sandbox; grant a narrower one",
                    ));
                }
                Access::Writable => FsPerms::ReadWrite,
            };
            wasi.preopened_dir(&real, name, rights).map_err(|error| refuse(&error))?;
        }
        Ok(wasi.build())
    }
}
