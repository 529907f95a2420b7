//! Which function an instruction belongs to.

use alloc::vec::Vec;
use core::cmp::Reverse;

use object::{LittleEndian as Le, elf, read::elf::Sym as _};

use super::{CodeObject, limits::Budget};
use crate::{
    Result,
    heap::{self, TryVec},
};

/// A kernel, or a function that kernels call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    /// The name, mangled if the language mangles.
    pub name: &'a str,
    /// The address of the first instruction before loading.
    pub address: u64,
    /// The machine code, before relocation.
    pub code: &'a [u8],
    /// Its position in [`CodeObject::kernels`], if it is a kernel.
    pub kernel: Option<usize>,
}

/// The functions of a code object, by address and apart.
#[derive(Clone, Debug, Default)]
pub struct Functions<'a>(Vec<Function<'a>>);

impl<'a> Functions<'a> {
    /// All of them.
    pub fn all(&self) -> &[Function<'a>] {
        &self.0
    }

    /// The one that holds `address`.
    pub fn at(&self, address: u64) -> Option<&Function<'a>> {
        let function = self.0[..self.0.partition_point(|it| it.address <= address)].last()?;
        (address - function.address < function.code.len() as u64).then_some(function)
    }
}

impl<'a> CodeObject<'a> {
    /// Indexes the kernels and the function symbols. One whose size no symbol states runs up to
    /// the next.
    pub fn functions(&self) -> Result<Functions<'a>> {
        let kernels = self.kernels().iter().enumerate();
        let mut starts =
            heap::collect(kernels.map(|(at, it)| Ok((it.entry(), Some(at), 0, it.name))))?;
        let mut budget = Budget::new(self.bytes().len());
        for table in [self.file.section_symbols(elf::SHT_SYMTAB)?, self.dynamic_symbols] {
            let is_code =
                |it: &&super::elf::Symbol| it.st_type() == elf::STT_FUNC && !it.is_undefined(Le);
            for symbol in table.entries.iter().filter(is_code) {
                let name = table.name(symbol, &mut budget)?;
                starts.try_push((symbol.st_value(Le), None, symbol.st_size(Le), name))?;
            }
        }
        starts.sort_unstable_by_key(|&(address, kernel, ..)| (address, Reverse(kernel)));

        let mut functions = Vec::new();
        let mut aliases = starts.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(same @ &[(address, kernel, _, name), ..]) = aliases.next() {
            let Some(segment) = self.image().segment_at(address, 1) else { continue };
            let stated = same.iter().map(|&(_, _, size, _)| size).max().filter(|&size| size > 0);
            let next = aliases.peek().map_or(u64::MAX, |next| next[0].0);
            let end = next.min(segment.address + segment.bytes.len() as u64);
            let size = end.saturating_sub(address).min(stated.unwrap_or(u64::MAX));
            if let Some(code) = self.image().bytes_at(address, size) {
                functions.try_push(Function { name, address, code, kernel })?;
            }
        }
        Ok(Functions(functions))
    }
}
