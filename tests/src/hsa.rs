//! Building C programs, and running them on the HSA library.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::command::{Expect, Scratch, binary, repository};

/// What a program runs on.
#[derive(Clone, Copy)]
pub enum On {
    /// The software GPU.
    Soft,
    /// The KFD back end, over the driver model with these settings.
    Model(&'static str),
}

/// Both back ends.
pub const BOTH: [On; 2] = [On::Soft, On::Model("gfx1100")];

/// The library, which Cargo has built beside this test.
pub fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libhsa_runtime64.so")
}

/// One of the tests' programs.
pub fn source(name: &str) -> PathBuf {
    repository("tests/tests/hsa/programs").join(name)
}

/// A path among the tools: `rocr`, `hip`, `device-libs`, or `debian` for unpacked packages.
pub fn tool(path: &str) -> PathBuf {
    static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
        Command::new(repository("tests/tests/hsa/install-tools")).succeeds().trim().into()
    });
    TOOLS.join(path)
}

/// `aqueduct exec`, whose arguments are yet to be added.
pub fn exec(scratch: &Scratch, on: On) -> Command {
    let mut command = match on {
        On::Soft => scratch.program(binary()),
        On::Model(settings) => {
            let mut command = scratch.program(repository("tests/with-kfd-model"));
            command.arg(binary()).env("KFD_MODEL", settings).env("AQUEDUCT_DEVICE", "auto");
            command
        }
    };
    command.arg("exec").env("AQUEDUCT_HSA_LIBRARY", library());
    // SAFETY: `alarm` is safe after a fork. It outlasts `exec`, and ends a program that hangs.
    unsafe { command.pre_exec(|| Ok(_ = libc::alarm(180))) };
    command
}

/// The linker's flag for a run path that even `LD_LIBRARY_PATH` cannot override.
pub fn run_path(folder: &Path) -> String {
    format!("-Wl,--disable-new-dtags,-rpath,{}", folder.display())
}

/// Builds a C program, linked with ROCR.
pub fn build_hsa(source: &Path, program: &Path) {
    let mut cc = Command::new("cc");
    cc.args([
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-deprecated-declarations",
        "-Wno-enum-conversion",
    ]);
    cc.arg("-isystem").arg(tool("rocr/include")).arg("-I").arg(repository("ffi/include"));
    cc.arg(source).arg(tool("rocr/lib/libhsa-runtime64.so.1"));
    cc.arg("-o").arg(program).arg(run_path(&tool("rocr/lib"))).succeeds();
}

/// Builds `kernels.cl` into a file that has the name of its target.
pub fn build_kernels(scratch: &Scratch, target: &str) {
    let flags = "-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -nogpulib -O2 -fvisibility=default \
                 -Wl,--unresolved-symbols=ignore-all -o";
    let mut clang = scratch.program("clang-19");
    clang.args(flags.split_whitespace()).arg(target).arg(format!("-mcpu={target}"));
    clang.arg(source("kernels.cl")).succeeds();
}

/// `flag` and `path` as one argument.
pub fn joined(flag: &str, path: impl AsRef<OsStr>) -> std::ffi::OsString {
    [flag.as_ref(), path.as_ref()].join(OsStr::new(""))
}
