//! Machine code as text, by the software GPU's instruction table.

use std::{
    io::{self, Write},
    path::Path,
};

use aqueduct_core::{
    Text,
    loader::{CodeObject, Function},
};
use aqueduct_shader::{Instruction, WaveSize};

/// Writes the instructions of every function in `object`, in LLVM's syntax.
///
/// The table covers gfx11. For other code this writes the `llvm-objdump` command to run on `file`,
/// where the object has been saved, or first says how to save it.
pub fn disassemble(
    object: &CodeObject,
    file: Option<&Path>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let processor = object.target().processor;
    if !covers(object) {
        let (step, file) = match file {
            Some(path) => ("", shell_word(path)),
            None => ("save it with `aqueduct inspect --extract DIR`, then ", "FILE".into()),
        };
        let command = format!("llvm-objdump --disassemble --mcpu={processor} {file}");
        return writeln!(out, "// {processor} is not gfx11; {step}run: {}", Text::escape(&command));
    }
    for function in object.functions().map_err(io::Error::other)?.all() {
        // A function has no descriptor, but its callers all have its wave size.
        let kernel = object.kernels().get(function.kernel.unwrap_or(0));
        let is_wide = kernel.is_some_and(|kernel| kernel.wave_size() == 64);
        write_function(function, if is_wide { WaveSize::Wave64 } else { WaveSize::Wave32 }, out)?;
    }
    Ok(())
}

pub(crate) fn covers(object: &CodeObject) -> bool {
    object.target().processor.gfx().is_some_and(|gfx| gfx.major == 11)
}

fn write_function(function: &Function, wave_size: WaveSize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{:016x} <{}>:", function.address, Text::escape(function.name))?;
    let (mut address, mut code) = (function.address, function.code);
    while let Some(word) = code.first_chunk() {
        let (text, size) = match Instruction::decode(code, wave_size) {
            Ok(instruction) => (instruction.to_string(), instruction.size()),
            Err(_) => (format!(".long {:#010x}", u32::from_le_bytes(*word)), word.len()),
        };
        write!(out, "\t{text:58} // {address:012X}:")?;
        for word in code[..size].as_chunks().0 {
            write!(out, " {:08X}", u32::from_le_bytes(*word))?;
        }
        writeln!(out)?;
        (address, code) = (address + size as u64, &code[size..]);
    }
    Ok(())
}

/// `path` as one word that a shell takes literally, and that is no option.
fn shell_word(path: &Path) -> String {
    format!("'{}'", Path::new(".").join(path).to_string_lossy().replace('\'', r"'\''"))
}
