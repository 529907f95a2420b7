//! The machine code that the tests run.

use std::process::Command;

pub const CODE: &[u8] = include_bytes!("kernels.bin");

/// The kernels of `kernels.s`, in its order.
#[derive(Clone, Copy)]
pub enum Kernel {
    Empty,
    Count,
    StoreBytes,
    Endless,
    Rendezvous,
    Leftovers,
    ThroughScratch,
    Trap,
    Halve,
    CallHost,
}

#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn the_binary_is_built_from_the_source() {
    let build = "llvm-mc-19 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj kernels.s \
        | llvm-objcopy-19 -O binary -j .text - -";
    let here = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/device");
    let output = Command::new("sh").args(["-c", build]).current_dir(here).output().unwrap();
    assert!(output.stdout == CODE, "rebuild kernels.bin with: {build}");
}
