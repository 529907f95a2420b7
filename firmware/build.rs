//! Links with the board's memory map and its start-up crate's script.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let (arch, out) = (env::var("CARGO_CFG_TARGET_ARCH")?, env::var("OUT_DIR")?);
    let scripts: &[&str] = match arch.as_str() {
        "aarch64" => &["memory.x", "image.ld"],
        "riscv64" => &["memory.x", "link.x"],
        "arm" => &["link.x"],
        _ => return Err(format!("there is no board for {arch}; use firmware/run").into()),
    };
    let map = format!("src/board/{arch}.ld");
    fs::copy(&map, format!("{out}/memory.x"))?;
    println!("cargo::rerun-if-changed={map}");
    println!("cargo::rustc-link-search={out}");
    scripts.iter().for_each(|script| println!("cargo::rustc-link-arg=-T{script}"));
    Ok(())
}
