//! Running the real `aqueduct` command.

use std::{
    env,
    ffi::OsStr,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use tempfile::TempDir;

/// A path from the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The `aqueduct` command, up to date. Cargo builds a binary only for its own package's tests.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--bin", "aqueduct"]).current_dir(repository(""));
        cargo.args((!cfg!(debug_assertions)).then_some("--release"));
        assert!(cargo.status().unwrap().success(), "the command does not build");
        env::current_exe().unwrap().ancestors().nth(2).unwrap().join("aqueduct")
    });
    &BINARY
}

/// The device under test: the software GPU, unless `AQUEDUCT_DEVICE` names another. Tests run
/// hostile kernels, so they never pick a card by themselves.
pub fn device() -> String {
    env::var("AQUEDUCT_DEVICE").unwrap_or_else(|_| "soft".into())
}

/// Runs this binary's tests again on the driver model's `machine`, with these arguments for the
/// harness, and checks that some ran and all passed.
#[track_caller]
pub fn rerun_on_model(machine: &str, harness_args: &[&str]) {
    let mut command = Command::new(repository("tests/with-kfd-model"));
    command.arg(env::current_exe().unwrap()).args(harness_args);
    let output = command.env("KFD_MODEL", machine).env("AQUEDUCT_DEVICE", "0").output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !report.contains("ok. 0 passed"), "{machine}: {report}");
}

/// An empty folder in which to run the command. `prebuilt` in it leads to `guests/prebuilt`.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(repository("guests/prebuilt"), folder.path().join("prebuilt"))
            .unwrap();
        Self(folder)
    }
}

impl Scratch {
    /// A path in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Creates a file.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Reads a file.
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names of the files that the test or the command made, sorted.
    pub fn files(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.to_string_lossy().into_owned()).collect();
        names.retain(|name| name != "prebuilt");
        names.sort();
        names
    }

    /// Any program, set to run here on the device under test, with a cache in the target folder.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null()).env("AQUEDUCT_DEVICE", device());
        command.env("XDG_CACHE_HOME", binary().with_file_name("test-cache"));
        command
    }

    /// A shell that runs `script` and stops at the first failure, with `$AQUEDUCT` set.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.program("bash");
        shell.args(["-euo", "pipefail", "-c", script]).env("AQUEDUCT", repository(""));
        shell
    }

    /// `aqueduct` with these arguments, which are split at spaces.
    pub fn aqueduct(&self, words: &str) -> Command {
        let mut command = self.program(binary());
        command.args(words.split_whitespace());
        command
    }
}

/// What a command is expected to do.
pub trait Expect {
    /// Exits with 0. Returns its stdout.
    fn succeeds(self) -> String;

    /// Exits with 1, and writes nothing but one line that holds all of `causes`.
    fn fails(self, causes: &[&str]);
}

impl Expect for Output {
    #[track_caller]
    fn succeeds(self) -> String {
        assert!(
            self.status.success(),
            "{}: {}",
            self.status,
            String::from_utf8_lossy(&self.stderr)
        );
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    fn fails(self, causes: &[&str]) {
        let message = String::from_utf8_lossy(&self.stderr);
        // A busy machine can make a compilation slow enough to be announced.
        let message = message.trim_start_matches("note: compiling the guest\n");
        assert_eq!(self.status.code(), Some(1), "{message}");
        assert!(message.starts_with("error: ") && message.lines().count() == 1, "{message}");
        assert!(causes.iter().all(|cause| message.contains(cause)), "{causes:?} in {message}");
        assert_eq!(String::from_utf8_lossy(&self.stdout), "");
    }
}

impl Expect for &mut Command {
    #[track_caller]
    fn succeeds(self) -> String {
        self.output().unwrap().succeeds()
    }

    #[track_caller]
    fn fails(self, causes: &[&str]) {
        self.output().unwrap().fails(causes);
    }
}

/// Little-endian bytes of `words`.
pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A `.npy` file as the format's specification lays it out.
pub fn npy(version: u8, descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let fortran = if fortran { "True" } else { "False" };
    let text = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    let length_bytes = if version == 1 { 2 } else { 4 };
    let text = format!("{text:0$}\n", 128 - 9 - length_bytes);
    let length = &(text.len() as u32).to_le_bytes()[..length_bytes];
    [b"\x93NUMPY", &[version, 0][..], length, text.as_bytes(), data].concat()
}

/// The category, name and microseconds of each complete event in a Chrome trace.
pub fn trace_spans(file: &[u8]) -> Vec<(String, String, Range<f64>)> {
    let trace: serde_json::Value = serde_json::from_slice(file).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let span = |event: &serde_json::Value| {
        let text = |key| event[key].as_str().unwrap().to_owned();
        let (start, length) = (event["ts"].as_f64().unwrap(), event["dur"].as_f64().unwrap());
        assert!(event["pid"].is_u64() && event["tid"].is_u64());
        (text("cat"), text("name"), start..start + length)
    };
    events.filter(|event| event["ph"] == "X").map(span).collect()
}

/// Installs the compilers of guests in other languages, and returns the folder that links to them.
pub fn guest_tools() -> &'static Path {
    static TOOLS: LazyLock<PathBuf> =
        LazyLock::new(|| Command::new(repository("guests/install-tools")).succeeds().trim().into());
    &TOOLS
}
