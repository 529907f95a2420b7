//! Gives the library ROCR's name and symbol version.

fn main() {
    let versions = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("versions.map");
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={}", versions.display());
    // The driver keeps a process's context until it exits, so our record of it must stay too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
