//! Assembles by looking each line up in a list of LLVM's encodings.
//!
//! Set `AQUEDUCT_ASSEMBLE=1` to let `llvm-mc-19` add the lines that the list lacks.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};

use aqueduct_shader::WaveSize;

const LIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/executor/fixtures/encodings.txt");

/// Bytes by line.
pub static ENCODINGS: LazyLock<Mutex<BTreeMap<String, Vec<u8>>>> = LazyLock::new(|| {
    let list = std::fs::read_to_string(LIST).unwrap();
    let entries = list.lines().map(|line| line.split_once('\t').unwrap());
    Mutex::new(entries.map(|(bytes, line)| (line.to_owned(), from_hex(bytes))).collect())
});

fn from_hex(digits: &str) -> Vec<u8> {
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

/// The instructions that `llvm-mc` finds in its input, with their encodings.
pub fn llvm_mc(input: &str, wave_size: WaveSize, options: &[&str]) -> Vec<(String, Vec<u8>)> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = Command::new("llvm-mc-19")
        .args(["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-show-encoding"])
        .arg(format!("-mattr=+wavefrontsize{}", wave_size.lanes()))
        .args(options)
        .stdin(file)
        .stderr(Stdio::null())
        .output()
        .expect("llvm-mc-19 is installed");
    assert!(output.status.code().is_some(), "llvm-mc crashed");
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = text.lines().filter_map(|line| line.split_once("; encoding: ["));
    lines
        .map(|(line, bytes)| {
            (line.trim().to_owned(), from_hex(&bytes.replace("0x", "").replace([',', ']'], "")))
        })
        .collect()
}

/// What LLVM makes of one line, in whichever wave size it is valid.
pub fn llvm_encoding(line: &str) -> Vec<u8> {
    let mut found =
        [WaveSize::Wave32, WaveSize::Wave64].into_iter().flat_map(|size| llvm_mc(line, size, &[]));
    found.next().unwrap_or_else(|| panic!("LLVM refuses `{line}`")).1
}

fn encode(line: &str) -> Vec<u8> {
    if let Some(word) = line.strip_prefix(".long 0x") {
        return u32::from_str_radix(word, 16).unwrap().to_le_bytes().to_vec();
    }
    let mut encodings = ENCODINGS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !encodings.contains_key(line) {
        assert!(
            std::env::var_os("AQUEDUCT_ASSEMBLE").is_some(),
            "`{line}` is new: set AQUEDUCT_ASSEMBLE=1"
        );
        encodings.insert(line.to_owned(), llvm_encoding(line));
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        std::fs::write(
            LIST,
            encodings
                .iter()
                .map(|(line, bytes)| format!("{}\t{line}\n", hex(bytes)))
                .collect::<String>(),
        )
        .unwrap();
    }
    encodings[line].clone()
}

/// Lines end at a newline or a semicolon. `name:` sets a label, and a branch may end in `@name`.
pub fn assemble(source: &str) -> Vec<u8> {
    let (mut code, mut labels, mut branches) = (Vec::new(), BTreeMap::new(), Vec::new());
    for line in source.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, code.len());
        } else if let Some((branch, label)) = line.split_once('@') {
            branches.push((code.len(), label));
            code.extend(encode(&format!("{branch}0")));
        } else {
            code.extend(encode(line));
        }
    }
    for (at, label) in branches {
        let words = (labels[label] as isize - at as isize - 4) / 4;
        code[at..at + 2].copy_from_slice(&(words as i16).to_le_bytes());
    }
    code
}
