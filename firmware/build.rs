//! Links with the board's memory map, and then its start-up crate's script.

use std::env;

fn main() -> Result<(), env::VarError> {
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let map = format!("{}/src/board/{arch}.ld", env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rerun-if-changed={map}");
    println!("cargo::rustc-link-arg=-T{map}");
    println!("cargo::rustc-link-arg=-T{}", if arch == "aarch64" { "image.ld" } else { "link.x" });
    Ok(())
}
