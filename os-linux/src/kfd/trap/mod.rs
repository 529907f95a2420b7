//! The trap handler. Without one a GPU steps over `s_trap`, and silently halts a wave that meets
//! any other exception.

mod words;

use aqueduct_core::platform::Gfx;

/// The machine code for `gfx`. Having it is what makes a target supported.
pub fn handler(gfx: Gfx) -> Option<&'static [u32]> {
    match (gfx.major, gfx.minor) {
        (9, 0) => Some(words::GFX9),
        (9, 4 | 5) => Some(words::GFX9_4),
        (10, 3) => Some(words::GFX10_3),
        (11, _) => Some(words::GFX11),
        (12, 0) => Some(words::GFX12),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// LLVM 19 does not know gfx950, whose scalar instructions are gfx942's.
    #[test]
    #[ignore = "needs LLVM 19; run tests/tool-suite"]
    fn the_words_are_what_llvm_assembles() {
        const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/kfd/trap/handler.s");
        const ASSEMBLE: &str = r#"set -o pipefail
            llvm-mc-19 -triple amdgcn-amd-amdhsa -mcpu="$0" -filetype=obj "$1" |
            llvm-objcopy-19 -O binary -j .text - -"#;
        let targets = [
            (9, 0, 6),
            (9, 0, 8),
            (9, 0, 10),
            (9, 4, 2),
            (10, 3, 0),
            (10, 3, 6),
            (11, 0, 0),
            (11, 0, 3),
            (11, 5, 1),
            (12, 0, 0),
            (12, 0, 1),
        ];
        for gfx in targets.map(|(major, minor, stepping)| Gfx::new(major, minor, stepping)) {
            let mut command = Command::new("bash");
            let output = command.args(["-c", ASSEMBLE, &gfx.to_string(), SOURCE]).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            let words = output.stdout.as_chunks().0.iter().copied().map(u32::from_le_bytes);
            let words: Vec<u32> = words.collect();
            assert!(handler(gfx) == Some(&words), "{gfx} should be {words:#010x?}");
        }
    }
}
