//! Counting the kernels of a real GPU library, with `aqueduct inspect` and with LLVM's tools.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::command::{Expect, binary};

/// What a listing found, and what it took.
#[derive(Debug, Default)]
pub struct Listing {
    /// The number of kernels under each bundle entry ID.
    pub kernels: BTreeMap<String, usize>,
    /// The time that the tools ran.
    pub time: Duration,
}

/// Lists `library` with our command. Also returns its peak resident memory in bytes.
pub fn list_with_aqueduct(library: &Path) -> (Listing, u64) {
    let (mut command, mut listing, mut id) = (Command::new(binary()), Listing::default(), None);
    let start = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it, and tells its memory")]
    let mut child = command.arg("inspect").arg(library).stdout(Stdio::piped()).spawn().unwrap();
    for_each_line(child.stdout.take().unwrap(), |line| {
        if line.starts_with("code object") {
            id = line.trim_end().rsplit_once('(').map(|(_, id)| id.replace(')', ""));
        } else if line.starts_with("  kernel ") {
            *listing.kernels.entry(id.clone().unwrap()).or_default() += 1;
        }
    });
    // SAFETY: zeros are a valid `rusage`, both pointers are to locals, and the child is ours.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "inspect failed");
    listing.time = start.elapsed();
    (listing, usage.ru_maxrss as u64 * 1024)
}

/// Lists `library` with `clang-offload-bundler` and `llvm-readelf`. The bundler reads only one
/// bundle, so the library is first cut where they start, which is not timed.
pub fn list_with_llvm(library: &Path) -> Listing {
    const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
    let (scratch, bytes) = (tempfile::tempdir().unwrap(), fs::read(library).unwrap());
    let tool = |name: &str| {
        let mut command = Command::new(format!("{name}-19"));
        command.current_dir(&scratch);
        command
    };
    let starts = (0..bytes.len()).step_by(4096).filter(|&at| bytes[at..].starts_with(MAGIC));
    let bounds: Vec<_> = starts.chain([bytes.len()]).collect();

    let mut listing = Listing::default();
    for &[from, to] in bounds.array_windows() {
        fs::write(scratch.path().join("bundle"), &bytes[from..to]).unwrap();
        let (start, input) = (Instant::now(), ["--type=o", "--input=bundle"]);
        let ids = tool("clang-offload-bundler").args(input).arg("--list").succeeds();
        let ids: Vec<_> = ids.lines().filter(|id| id.contains("amdgcn")).collect();
        let outputs = ids.iter().map(|id| format!("--output={id}"));
        let targets = format!("--targets={}", ids.join(","));
        tool("clang-offload-bundler")
            .args(input)
            .args(["--unbundle", &targets])
            .args(outputs)
            .succeeds();
        for id in ids {
            let notes = File::create(scratch.path().join("notes")).unwrap();
            tool("llvm-readelf").args(["--notes", id]).stdout(notes).succeeds();
            for_each_line(File::open(scratch.path().join("notes")).unwrap(), |line| {
                if line.starts_with("    .symbol:") {
                    *listing.kernels.entry(id.into()).or_default() += 1;
                }
            });
        }
        listing.time += start.elapsed();
    }
    listing
}

fn for_each_line(source: impl Read, mut visit: impl FnMut(&str)) {
    let (mut source, mut line) = (BufReader::with_capacity(1 << 16, source), String::new());
    while source.read_line(&mut line).unwrap() > 0 {
        visit(&line);
        line.clear();
    }
}
