//! Clients that nobody here wrote, unmodified and with their run paths to ROCR.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use aqueduct_tests::command::{Expect, Scratch, trace_spans};
use aqueduct_tests::hsa::{BOTH, On, exec, joined, library, run_path, source, tool};
use aqueduct_tests::manual::Section;

const BITCODE: &str = "device-libs/lib/amdgcn/bitcode";

fn build_hip(name: &str, flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    let mut clang = scratch.program("clang++-19");
    clang
        .args(["-x", "hip", "--offload-arch=gfx1100", "-O2", "-lamdhip64", "-o", name])
        .args(flags);
    clang.arg(joined("--rocm-path=", tool("debian/usr")));
    clang.arg(joined("--rocm-device-lib-path=", tool(BITCODE)));
    clang.arg("-I").arg(tool("debian/usr/include")).arg("-include").arg(source("old_headers.h"));
    clang.arg("-L").arg(tool("hip/lib")).arg(run_path(&tool("hip/lib")));
    clang.arg(source(&format!("{name}.hip"))).succeeds();
    scratch
}

#[test]
#[ignore = "needs rocminfo; run tests/tool-suite"]
fn rocminfo_lists_the_cpu_and_the_gpu() {
    // Before any HSA call, it asks `lsmod` whether the driver is loaded.
    let scratch = Scratch::default();
    scratch.write("lsmod", "#!/bin/sh\necho amdgpu\n");
    std::fs::set_permissions(scratch.path("lsmod"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH").unwrap());
    let mut command = exec(&scratch, On::Model("gfx1100"));
    let report = command.env("PATH", path).arg(tool("debian/usr/bin/rocminfo")).succeeds();
    let report = report.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in [
        "Device Type: CPU",
        "Device Type: GPU",
        "Compute Unit: 96",
        "Name: amdgcn-amd-amdhsa--gfx1100",
        "*** Done ***",
    ] {
        assert!(report.contains(fact), "no `{fact}` in {report}");
    }
}

#[test]
#[ignore = "needs HIP; run tests/tool-suite"]
fn hip_programs_give_right_results() {
    const PASSED: &str = "shared_memory\natomics\nscratch\nvariables\nstreams_and_events\n\
        memset_and_large_copies\ncopies_2d\nmanaged_memory\npinned_memory\ngraphs\n\
        thread 3 says hello 2.50\ndevice_printf\n";
    let scratch = build_hip("features", &[]);
    for on in BOTH.into_iter().chain([On::Model("gfx1100,bar=small"), On::Model("gfx1100,gpus=2")])
    {
        assert_eq!(exec(&scratch, on).arg("./features").succeeds(), PASSED);
    }

    for on in BOTH {
        let output = exec(&scratch, on).args(["./features", "assert"]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{message}");
        assert!(message.contains("assertion `number == 42' failed"), "{message}");
        assert!(output.stdout.is_empty());

        let traced = exec(&scratch, on).args(["--trace", "t.json", "./features"]).succeeds();
        assert_eq!(traced, PASSED);
        let spans = trace_spans(&scratch.read("t.json"));
        let count =
            |kind, name| spans.iter().filter(|it| it.0 == kind && it.1.contains(name)).count();
        // 21 on streams, 4 on managed and pinned memory, and 6 in graphs.
        assert_eq!((count("dispatch", "scale_add"), count("dispatch", "block_sums")), (31, 1));
        assert!(count("copy", "copy") > 0);
    }
}

#[test]
#[ignore = "needs HIP and rocPRIM; run tests/tool-suite"]
fn rocprim_agrees_with_the_standard_library() {
    // rocPRIM 5.3 is older than gfx11, which it must be told is like gfx10.
    let scratch = build_hip("primitives", &["-D__gfx1030__=__HIP_DEVICE_COMPILE__"]);
    for on in BOTH {
        assert_eq!(exec(&scratch, on).arg("./primitives").succeeds(), "reduce\nscan\nsort\n");
    }
}

#[test]
#[ignore = "needs LLVM's OpenMP; run tests/tool-suite"]
fn an_openmp_reduction_runs_on_the_gpu() {
    let (scratch, libraries) = (Scratch::default(), tool("debian/usr/lib/llvm-19/lib"));
    let mut clang = scratch.program("clang-19");
    clang.args(["-O2", "-fopenmp", "--offload-arch=gfx1100", "-o", "reduction"]);
    clang.arg("-I").arg(libraries.join("clang/19/include")).arg("-L").arg(&libraries);
    clang.arg(source("reduction.c")).env("HIP_DEVICE_LIB_PATH", tool(BITCODE)).succeeds();
    let search = std::env::join_paths([libraries, tool("rocr/lib")]).unwrap();
    for on in BOTH {
        let mut command = exec(&scratch, on);
        command.env("LD_LIBRARY_PATH", &search).env("OMP_TARGET_OFFLOAD", "mandatory");
        let sum: u64 = (0..100_000).map(|k| 3 * k).sum();
        assert_eq!(command.arg("./reduction").succeeds(), format!("1 {sum}\n"));
    }

    std::fs::rename(scratch.path("reduction"), scratch.path("program")).unwrap();
    Section::find("docs/hsa.md#running-a-program").follow(&scratch, |shell| {
        shell.env("LD_LIBRARY_PATH", &search).env("AQUEDUCT_HSA_LIBRARY", library());
    });
    assert!(trace_spans(&scratch.read("trace.json")).iter().any(|span| span.0 == "dispatch"));
}
