//! One linked code object.

use object::{
    LittleEndian as Le, elf,
    read::elf::{FileHeader as _, Rela as _, RelrIterator, Sym as _},
};
use zerocopy::IntoBytes;

use super::{
    Binding, DESCRIPTOR_SUFFIX, Image, KernelInfo, NearNames, Target, VariableInfo,
    elf::{Elf, Header, Rela, Symbol, Symbols},
    error::{Reading, damaged},
    limits::Budget,
    refusal,
    relocation::{self, Formula, Relocation},
    symbols::Definitions,
};
use crate::{Error, Result};

/// A linked code object, checked and indexed. It borrows the file's bytes.
#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    pub(super) file: Elf<'a>,
    image: Image<'a>,
    pub(super) dynamic_symbols: Symbols<'a>,
    relocations: &'a [Rela],
    packed_relocations: &'a [elf::Relr64<Le>],
    definitions: Definitions<'a>,
}

impl<'a> CodeObject<'a> {
    /// Reads a linked code object of version 3 to 6. [`unpack`](super::unpack) finds and links
    /// those in any other form of file.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = Elf::parse(bytes)?;
        if file.header.e_type(Le) != elf::ET_DYN {
            return Err(refusal!(Unsupported, "the code object was not linked with -shared"));
        }
        let image = Image::read(&file)?;
        let dynamic_symbols = file.dynamic_symbols()?;
        let (relocations, packed_relocations) = file.dynamic_relocations()?;
        let definitions = Definitions::read(&file, &image, dynamic_symbols)?;
        Ok(Self { file, image, dynamic_symbols, relocations, packed_relocations, definitions })
    }

    /// The ELF file.
    pub fn bytes(&self) -> &'a [u8] {
        self.file.bytes
    }

    /// The code object version, 3 to 6.
    pub fn version(&self) -> u8 {
        self.file.version
    }

    /// What it was compiled for.
    pub fn target(&self) -> Target {
        self.file.target
    }

    /// What it puts in memory.
    pub fn image(&self) -> &Image<'a> {
        &self.image
    }

    /// Its kernels, constructors and destructors included.
    #[inline]
    pub fn kernels(&self) -> &[KernelInfo<'a>] {
        &self.definitions.kernels
    }

    /// The position in [`kernels`](Self::kernels) of the one with this name or descriptor symbol.
    #[inline]
    pub fn kernel_position(&self, name: &str) -> Option<usize> {
        let by_symbol = |name| self.definitions.kernel_position(name);
        name.strip_suffix(DESCRIPTOR_SUFFIX).and_then(by_symbol).or_else(|| by_symbol(name))
    }

    /// The position of the kernel called `name`, or an error that says why there is none.
    pub fn find_kernel(&self, name: &str) -> Result<usize> {
        self.kernel_position(name).ok_or_else(|| no_kernel(name, [self].into_iter()))
    }

    /// The kernels that the metadata lists although no symbol table has their descriptor, each
    /// with the name of the missing symbol.
    pub fn dropped_kernels(&self) -> &[(&'a str, &'a str)] {
        &self.definitions.dropped
    }

    /// Its variables.
    #[inline]
    pub fn variables(&self) -> &[VariableInfo<'a>] {
        &self.definitions.variables
    }

    /// The position in [`variables`](Self::variables) of the one called `name`.
    #[inline]
    pub fn variable_position(&self, name: &str) -> Option<usize> {
        self.definitions.variable_position(name)
    }

    /// The symbols that the host or another code object must define.
    pub fn imports(&self) -> impl Iterator<Item = Result<&'a str>> {
        let mut budget = Budget::new(self.file.bytes.len());
        let table = self.dynamic_symbols;
        let symbols = table.entries.iter().filter(|symbol| !symbol.is_local() && !symbol.is_weak());
        symbols.filter(|symbol| symbol.is_undefined(Le)).map(move |it| table.name(it, &mut budget))
    }

    /// The symbols that other code objects can refer to, each with its address after loading at
    /// `load_offset`.
    pub fn exports(
        &self,
        load_offset: u64,
    ) -> impl Iterator<Item = Result<(&'a str, u64, Binding)>> {
        let mut budget = Budget::new(self.file.bytes.len());
        let table = self.dynamic_symbols;
        let defined = table.entries.iter().filter(|symbol| !symbol.is_undefined(Le));
        defined.filter(|symbol| Binding::of(symbol) != Binding::Local).map(move |symbol| {
            let address = loaded_address(symbol, load_offset);
            Ok((table.name(symbol, &mut budget)?, address, Binding::of(symbol)))
        })
    }

    /// Produces the loaded image, for zeroed memory of the [image's size](Image::size) at the
    /// device address `base`.
    ///
    /// `resolve` gives the addresses of the symbols that this object leaves undefined or defines
    /// only weakly. `write` gets offsets from `base`, always in bounds, and a later write replaces
    /// an earlier one.
    pub fn write_image(
        &self,
        base: u64,
        resolve: &dyn Fn(&str) -> Option<u64>,
        write: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let start = self.image.range().start;
        for segment in self.image.segments() {
            let skipped = start.saturating_sub(segment.address);
            let rest = usize::try_from(skipped).ok().and_then(|n| segment.bytes.get(n..));
            if let Some(bytes) = rest.filter(|bytes| !bytes.is_empty()) {
                write(segment.address + skipped - start, bytes)?;
            }
        }

        let load_offset = base.wrapping_sub(start);
        let mut touched_constants = false;
        let mut apply = |kind: Relocation, place: u64, value: u64, addend: i64, name: &str| {
            let segment = self.image.segment_at(place, kind.size() as u64);
            touched_constants |= !segment.reading("the place of a relocation")?.writable;
            let field = kind.encode(value, addend, place.wrapping_add(load_offset), name)?;
            write(place - start, &field[..kind.size()])
        };
        let mut symbols = crate::heap::filled(None, self.dynamic_symbols.entries.len())?;
        let mut budget = Budget::new(self.file.bytes.len());
        for entry in self.relocations {
            let number = entry.r_type(Le, false).0;
            if number == relocation::NONE {
                continue;
            }
            let kind = Relocation::new(number)?;
            let (name, value) = match (kind.formula, entry.r_sym(Le, false) as usize) {
                (Formula::LoadOffset, _) => ("", load_offset),
                (Formula::SlotFromPlace, _) => return Err(damaged("a dynamic relocation")),
                (_, 0) => ("", 0),
                (_, index) => match symbols.get_mut(index).reading("a relocation's symbol")? {
                    Some(known) => *known,
                    slot => *slot.insert(self.bind(index, load_offset, resolve, &mut budget)?),
                },
            };
            apply(kind, entry.r_offset(Le), value, entry.r_addend(Le), name)?;
        }
        for place in RelrIterator::<Header>::new(Le, self.packed_relocations) {
            let addend = self.image.bytes_at(place, 8).and_then(|bytes| bytes.try_into().ok());
            let addend = i64::from_le_bytes(addend.reading("the place of a relocation")?);
            apply(Relocation::RELATIVE64, place, load_offset, addend, "")?;
        }
        // No relocation may undo the checks on a descriptor.
        if touched_constants || self.image.is_writable() {
            for kernel in self.kernels() {
                write(kernel.address - start, kernel.descriptor.as_bytes())?;
            }
        }
        Ok(())
    }

    /// The name and loaded address of a dynamic symbol.
    fn bind(
        &self,
        index: usize,
        load_offset: u64,
        resolve: &dyn Fn(&str) -> Option<u64>,
        budget: &mut Budget,
    ) -> Result<(&'a str, u64)> {
        let symbol = &self.dynamic_symbols.entries[index];
        let name = self.dynamic_symbols.name(symbol, budget)?;
        let address = if symbol.is_undefined(Le) {
            resolve(name).or(symbol.is_weak().then_some(0)).ok_or_else(|| {
                refusal!(
                    Undefined,
                    "undefined symbol `{name}`: link or load the code that defines it, or define \
                     it from the host"
                )
            })?
        } else {
            let yields = symbol.is_weak() && symbol.st_visibility() == elf::STV_DEFAULT;
            let other = if yields { resolve(name) } else { None };
            other.unwrap_or(loaded_address(symbol, load_offset))
        };
        Ok((name, address))
    }
}

fn loaded_address(symbol: &Symbol, load_offset: u64) -> u64 {
    symbol.st_value(Le).wrapping_add(if symbol.is_absolute(Le) { 0 } else { load_offset })
}

/// The error for a kernel that none of `objects` has.
#[cold]
pub(crate) fn no_kernel<'o, 'a: 'o>(
    name: &str,
    objects: impl Iterator<Item = &'o CodeObject<'a>> + Clone,
) -> Error {
    let mut dropped = objects.clone().flat_map(CodeObject::dropped_kernels);
    if let Some((name, symbol)) =
        dropped.find(|(kernel, symbol)| [*kernel, *symbol].contains(&name))
    {
        return refusal!(
            NotFound,
            "kernel `{name}` is in the metadata, but no symbol table has its descriptor \
             `{symbol}`: the linker's --gc-sections discarded it, or it was hidden and then \
             stripped; export `{symbol}` too, or link with --no-gc-sections and do not strip"
        );
    }
    let near =
        NearNames::new(name, objects.flat_map(CodeObject::kernels).map(|kernel| kernel.name));
    if near.is_empty() {
        return refusal!(
            NotFound,
            "no kernel `{name}`: the code has no kernels at all; if they are in an archive, link \
             it with --whole-archive or load the archive itself"
        );
    }
    refusal!(NotFound, "no kernel `{name}`; {near}")
}
