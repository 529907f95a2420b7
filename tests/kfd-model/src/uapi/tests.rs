//! Has a C compiler compare the model's ABI with the system's headers.

use std::fmt::Write;
use std::process::Command;

use super::*;

/// The minor version that added a struct, a field or a constant which older headers lack.
fn since(c_name: &str, field: &str) -> u32 {
    match (c_name, field) {
        ("kfd_ioctl_export_dmabuf_args", _) => 12,
        ("kfd_ioctl_runtime_enable_args", _) => 13,
        ("kfd_ioctl_create_queue_args", "sdma_engine_id" | "pad" | "size") => 17,
        ("KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID", _) => 17,
        _ => 0,
    }
}

fn assertions() -> String {
    let mut source = "#include <stddef.h>\n#include <linux/kfd_ioctl.h>\n".to_owned();
    source += "#include <drm/amdgpu_drm.h>\n";
    let mut assert = |since: u32, condition: String| {
        let guard = format!("#if KFD_IOCTL_MINOR_VERSION >= {since}");
        writeln!(source, "{guard}\n_Static_assert({condition}, \"{condition}\");\n#endif").unwrap();
    };
    for Layout { c_name, bytes, fields } in LAYOUTS {
        assert(since(c_name, "size"), format!("sizeof(struct {c_name}) == {bytes}"));
        // Later kernels give padding a meaning and a name.
        for &(name, offset, size) in fields.iter().filter(|f| !f.0.starts_with('_') && f.0 != "pad")
        {
            let field = if name == "error_type" { "ErrorType" } else { name };
            let since = since(c_name, field);
            assert(since, format!("offsetof(struct {c_name}, {field}) == {offset}"));
            assert(since, format!("sizeof(((struct {c_name} *)0)->{field}) == {size}"));
        }
    }
    for Ioctl { name, family, number, direction, since: added, layout, .. } in IOCTLS {
        let name = format!("{}{name}", if *family == KFD { "AMDKFD_IOC_" } else { "DRM_IOCTL_" });
        let unsized_request = direction << 30 | family << 8 | number;
        assert(*added, format!("({name} & ~IOCSIZE_MASK) == {unsized_request}u"));
        let sized_since = since(layout.c_name, "size").max(*added);
        assert(sized_since, format!("_IOC_SIZE({name}) == {}", layout.bytes));
    }
    for (name, value) in CONSTANTS {
        assert(since(name, ""), format!("(unsigned)({name}) == {value}u"));
    }
    for (field, word) in crate::drm::DEVICE_INFO_WORDS {
        assert(0, format!("offsetof(struct drm_amdgpu_info_device, {field}) == {word} * 4"));
    }
    source
}

fn compiles(source: &str) -> bool {
    // Debian 12's kernel headers lack `drm/`, so that comes from the libdrm that ROCR brings.
    let libdrm = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/rocr/include/libdrm");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(libdrm, folder.path().join("drm")).unwrap();
    let file = folder.path().join("layouts.c");
    std::fs::write(&file, source).unwrap();
    let mut cc = Command::new("cc");
    cc.arg("-fsyntax-only").arg("-I").arg(folder.path()).arg(file).status().expect("cc").success()
}

#[test]
#[ignore = "needs a C compiler and the Linux and DRM headers; run tests/tool-suite"]
fn the_abi_matches_the_system_headers() {
    assert!(compiles(&assertions()));
}
