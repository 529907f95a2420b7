//! The linker's inputs, and which of their sections it keeps.

use alloc::vec::Vec;
use core::fmt;

use object::{
    LittleEndian as Le, SymbolIndex, elf,
    read::elf::{SectionHeader as _, SymbolTable},
};

use crate::{
    Result,
    heap::{self, TryVec},
    loader::{
        NameMap,
        elf::{Elf, Header, Section, Symbols},
        error::Reading,
        image::checked_alignment,
        limits::Budget,
        refusal,
    },
};

/// One relocatable object. It displays as its name.
pub(super) struct Input<'a> {
    name: &'a str,
    pub file: Elf<'a>,
    pub symbols: SymbolTable<'a, Header>,
    /// For each section, what becomes of it; `None` if it is dropped.
    pub pieces: Vec<Option<Piece<'a>>>,
}

/// A section that goes into the output.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub class: Class,
    /// The name of the output section.
    pub output: &'a str,
    /// Orders constructors and destructors.
    pub priority: u32,
    pub kind: elf::SectionType,
    pub bytes: &'a [u8],
    pub size: u64,
    pub align: u64,
}

/// The parts of the output, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// This includes what only relocation writes, because the host does that.
    ReadOnly,
    Code,
    Data,
    Zeroed,
    /// Notes and debug information.
    NotLoaded,
}

pub(super) fn read_all<'a>(
    objects: &[(&'a str, &'a [u8])],
    budget: &mut Budget,
) -> Result<Vec<Input<'a>>> {
    let mut inputs = Vec::<Input<'a>>::new();
    let mut groups = NameMap::new();
    for &(name, bytes) in objects {
        let file = Elf::parse(bytes)?;
        let symbols =
            file.sections.symbols(Le, bytes, elf::SHT_SYMTAB).reading("a symbol table")?;
        let pieces = heap::collect(file.sections.iter().map(|it| piece(&file, it, budget)))?;
        let mut input = Input { name, file, symbols, pieces };
        if let Some(first) = inputs.first().filter(|first| first.file.version != file.version) {
            let (old, new) = (first.file.version, file.version);
            return Err(refusal!(
                Unsupported,
                "cannot link {first}, of code object version {old}, with {input}, of version {new}"
            ));
        }
        input.drop_repeated_groups(&mut groups, budget)?;
        inputs.try_push(input)?;
    }
    Ok(inputs)
}

fn piece<'a>(file: &Elf<'a>, section: &Section, budget: &mut Budget) -> Result<Option<Piece<'a>>> {
    /// A section whose name is one of these and a suffix joins the one without it.
    const JOINED: [&str; 8] = [
        ".text",
        ".rodata",
        ".data.rel.ro",
        ".data",
        ".bss",
        ".init_array",
        ".fini_array",
        ".note",
    ];
    const READ_ONLY: [&str; 3] = [".data.rel.ro", ".init_array", ".fini_array"];

    let name = file.sections.section_name(Le, section).reading("a section's name")?;
    let name = str::from_utf8(budget.spend(name)?).reading("a section's name as UTF-8")?;
    let split = |start| Some((start, name.strip_prefix(start)?.strip_prefix('.')?));
    let joined =
        JOINED.into_iter().find_map(|it| if name == it { Some((it, "")) } else { split(it) });
    let (output, suffix) = joined.unwrap_or((name, ""));

    let (kind, align) = (section.sh_type(Le), section.sh_addralign(Le));
    let has = |flag| section.sh_flags(Le).contains(flag);
    let class = match kind {
        // Notes that are aligned to 8 have another layout, and none of them is AMD's.
        elf::SHT_NOTE if align <= 4 => Class::NotLoaded,
        elf::SHT_NOTE | elf::SHT_NULL => return Ok(None),
        _ if has(elf::SHF_COMPRESSED) => return Ok(None),
        elf::SHT_PROGBITS if name.starts_with(".debug_") => Class::NotLoaded,
        _ if !has(elf::SHF_ALLOC) => return Ok(None),
        elf::SHT_NOBITS => Class::Zeroed,
        _ if has(elf::SHF_EXECINSTR) => Class::Code,
        _ if has(elf::SHF_WRITE) && !READ_ONLY.contains(&output) => Class::Data,
        _ => Class::ReadOnly,
    };
    let (output, kind, align) = match (kind, class) {
        (elf::SHT_NOTE, _) => (".note", kind, 4),
        (_, Class::Zeroed) => (output, kind, align),
        _ => (output, elf::SHT_PROGBITS, align),
    };
    Ok(Some(Piece {
        class,
        output,
        priority: suffix.parse().ok().filter(|_| output.ends_with("_array")).unwrap_or(u32::MAX),
        kind,
        bytes: budget.spend(section.data(Le, file.bytes).reading("a section")?)?,
        size: section.sh_size(Le),
        align: checked_alignment(align)?,
    }))
}

impl<'a> Input<'a> {
    pub fn symbol_name(&self, index: usize, budget: &mut Budget) -> Result<&'a str> {
        let symbol = self.symbols.symbol(SymbolIndex(index)).reading("a symbol")?;
        Symbols::from(self.symbols).name(symbol, budget)
    }

    /// Drops each COMDAT group whose signature was `seen`. Templates and inline functions come in
    /// these.
    fn drop_repeated_groups(
        &mut self,
        seen: &mut NameMap<'a, ()>,
        budget: &mut Budget,
    ) -> Result<()> {
        for section in self.file.sections.iter() {
            let group = section.group(Le, self.file.bytes).reading("a section group")?;
            let Some((elf::GRP_COMDAT, members)) = group else { continue };
            budget.spend(object::bytes_of_slice(members))?;
            let signature = self.symbol_name(section.sh_info(Le) as usize, budget)?;
            if signature.is_empty() || seen.add(signature, ())?.is_none() {
                continue;
            }
            for member in members {
                *self.pieces.get_mut(member.get(Le) as usize).reading("a section group")? = None;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            "" => f.write_str("the object"),
            name => write!(f, "`{name}`"),
        }
    }
}
