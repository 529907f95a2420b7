//! Code objects with any number of kernels, for the benchmarks. They are built once, by LLVM 19.

use std::{fs, path::PathBuf, process::Command};

use crate::command::{Expect, binary, repository};

/// The work-items in a workgroup of these kernels, which read no hidden arguments.
pub const WORKGROUP: u32 = 64;

/// A relocatable object with `count` kernels. `kN(values, n)` adds `N + 1` to `n` words.
pub fn relocatable(count: usize) -> PathBuf {
    linked(count).with_extension("o")
}

/// The same, linked.
pub fn linked(count: usize) -> PathBuf {
    let [source, object, linked] =
        ["cl", "o", "hsaco"].map(|kind| binary().with_file_name(format!("kernels{count}.{kind}")));
    if !linked.exists() {
        let kernel = |number| {
            format!(
                "kernel void k{number}(global uint *values, uint n) {{
                    uint i = __builtin_amdgcn_workgroup_id_x() * {WORKGROUP}
                           + __builtin_amdgcn_workitem_id_x();
                    if (i < n) values[i] += {number} + 1;
                }}\n"
            )
        };
        fs::write(&source, (0..count).map(kernel).collect::<String>()).unwrap();
        Command::new(repository("tools/install")).args(["apt", "clang-19", "lld-19"]).succeeds();
        let flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O1", "-c", "-o"];
        Command::new("clang-19").args(flags).args([&object, &source]).succeeds();
        Command::new("ld.lld-19").args(["-shared", "-o"]).args([&linked, &object]).succeeds();
    }
    linked
}
