//! The tables of an AMDGPU ELF file, found with or without section headers.

use object::{
    LittleEndian as Le, ReadRef, StringTable, elf,
    read::elf::{
        Dyn as _, FileHeader as _, GnuHashTable, HashTable, NoteIterator, ProgramHeader as _,
        SectionHeader as _, SectionTable, Sym as _, SymbolTable,
    },
};

use super::{Target, error::Reading, limits::Budget, refusal};
use crate::Result;

pub(super) type Header = elf::FileHeader64<Le>;
pub(super) type Section = elf::SectionHeader64<Le>;
pub(super) type ProgramHeader = elf::ProgramHeader64<Le>;
pub(super) type Symbol = elf::Sym64<Le>;
pub(super) type Rela = elf::Rela64<Le>;

const OSABI_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

/// An ELF file for the AMDHSA ABI, of a supported version.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
    pub sections: SectionTable<'a, Header>,
    pub program_headers: &'a [ProgramHeader],
    /// The code object version, 3 to 6.
    pub version: u8,
    pub target: Target,
}

/// Symbols with their names.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Symbols<'a> {
    pub entries: &'a [Symbol],
    strings: StringTable<'a>,
}

impl<'a> From<SymbolTable<'a, Header>> for Symbols<'a> {
    fn from(table: SymbolTable<'a, Header>) -> Self {
        Self { entries: table.symbols(), strings: table.strings() }
    }
}

impl<'a> Symbols<'a> {
    pub fn name(&self, symbol: &Symbol, budget: &mut Budget) -> Result<&'a str> {
        let name = budget.spend(symbol.name(Le, self.strings).reading("a symbol's name")?)?;
        str::from_utf8(name).reading("a symbol's name as UTF-8")
    }
}

/// The names of a file's sections. Matching one never looks for its end, which may be far off.
#[derive(Clone, Copy, Debug)]
pub(super) struct SectionNames<'a>(&'a [u8]);

impl<'a> SectionNames<'a> {
    pub fn of(header: &Header, bytes: &'a [u8]) -> Result<Self> {
        let sections = header.section_headers(Le, bytes).reading("the section headers")?;
        let index = header.shstrndx(Le, bytes).unwrap_or_default() as usize;
        let names = sections.get(index).map(|section| section.data(Le, bytes)).transpose();
        Ok(Self(names.reading("the section names")?.unwrap_or_default()))
    }

    /// The rest of the table after `prefix`, if the name of `section` starts with that.
    pub fn after(self, section: &Section, prefix: &str) -> Option<&'a [u8]> {
        self.0.get(section.sh_name(Le) as usize..)?.strip_prefix(prefix.as_bytes())
    }
}

/// The header of an ELF file for any machine.
pub(super) fn file_header(bytes: &[u8]) -> Result<&Header> {
    let header = Header::parse(bytes).ok().filter(|header| header.is_little_endian());
    header.reading("a 64-bit little-endian ELF header")
}

/// Whether `bytes` start like an ELF file for AMD GPUs.
pub(super) fn is_amdgpu(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) && bytes.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes())
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, version, target) = Self::identify(bytes)?;
        Ok(Self {
            bytes,
            header,
            sections: header.sections(Le, bytes).reading("the section headers")?,
            program_headers: header.program_headers(Le, bytes).reading("the program headers")?,
            version,
            target,
        })
    }

    /// Reads the file header alone, for the code object version and the target.
    pub fn identify(bytes: &'a [u8]) -> Result<(&'a Header, u8, Target)> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Err(refusal!(Malformed, "not a code object: it is not an ELF file"));
        }
        let header = file_header(bytes)?;
        if !is_amdgpu(bytes) {
            return Err(refusal!(Malformed, "not a code object: the ELF file is not for AMD GPUs"));
        }
        let (abi, flags) = (header.e_ident.os_abi.0, header.e_flags(Le).0);
        if flags as u8 == 0 {
            return Err(refusal!(
                Malformed,
                "the code object names no processor: either it was compiled without -mcpu, or \
                 the linker was given only archives and took no kernels from them, in which \
                 case link with --whole-archive or load the archive itself"
            ));
        }
        if abi != OSABI_HSA {
            return Err(refusal!(
                Unsupported,
                "the code object is for OS ABI {abi}, not HSA; compile for amdgcn-amd-amdhsa"
            ));
        }
        let version = header.e_ident.abi_version.saturating_add(2);
        if !(3..=6).contains(&version) {
            let older = if version == 2 { " (or 1)" } else { "" };
            return Err(refusal!(
                Unsupported,
                "code object version {version}{older} is not supported, only 3 to 6; compile \
                 with -mcode-object-version=5"
            ));
        }
        Ok((header, version, Target::from_elf_flags(flags, version)))
    }

    /// The contents of the section called `name`.
    pub fn section_named(&self, name: &str) -> Option<&'a [u8]> {
        let names = SectionNames::of(self.header, self.bytes).ok()?;
        let is_named = |section: &&Section| names.after(section, name)?.first().copied();
        let section = self.sections.iter().find(|section| is_named(section) == Some(0))?;
        section.data(Le, self.bytes).ok()
    }

    /// Hands each metadata note to `found`. Sections are asked first, because a note that is not
    /// allocated has no segment.
    pub fn metadata(&self, found: &mut dyn FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
        let mut budget = Budget::new(self.bytes.len());
        let mut read = |notes: object::Result<Option<NoteIterator<'a, Header>>>| {
            let Some(notes) = notes.reading("the notes")? else { return Ok(false) };
            for note in notes {
                let note = note.reading("a note")?;
                budget.spend(&[0; size_of::<elf::NoteHeader64<Le>>()])?;
                budget.spend(note.name_bytes())?;
                if note.n_type(Le).0 == NT_AMDGPU_METADATA && note.name() == b"AMDGPU" {
                    found(budget.spend(note.desc())?)?;
                }
            }
            Result::<_>::Ok(true)
        };
        let mut in_sections = false;
        for section in self.sections.iter() {
            in_sections |= read(section.notes(Le, self.bytes))?;
        }
        for segment in self.program_headers.iter().filter(|_| !in_sections) {
            read(segment.notes(Le, self.bytes))?;
        }
        Ok(())
    }

    /// The symbols in the section of type `kind`; none if there is no such section.
    pub fn section_symbols(&self, kind: elf::SectionType) -> Result<Symbols<'a>> {
        self.sections.symbols(Le, self.bytes, kind).reading("a symbol table").map(Symbols::from)
    }

    /// The symbols that dynamic relocations refer to.
    pub fn dynamic_symbols(&self) -> Result<Symbols<'a>> {
        let listed = self.section_symbols(elf::SHT_DYNSYM)?;
        if !listed.entries.is_empty() {
            return Ok(listed);
        }
        let Some(symbols) = self.dynamic_table(elf::DT_SYMTAB)? else { return Ok(listed) };
        let strings = self.dynamic_table(elf::DT_STRTAB)?.unwrap_or_default();
        // Without sections, only a hash table tells how many symbols there are.
        let count = if let Some(table) = self.dynamic_table(elf::DT_HASH)? {
            HashTable::<Header>::parse(Le, table).reading("the hash table")?.symbol_table_length()
        } else {
            let table = self.dynamic_table(elf::DT_GNU_HASH)?.unwrap_or_default();
            let table = GnuHashTable::<Header>::parse(Le, table).reading("the hash table")?;
            table.symbol_table_length(Le).unwrap_or(table.symbol_base())
        };
        let entries = symbols.read_slice_at(0, count as usize).reading("the dynamic symbols")?;
        Ok(Symbols { entries, strings: StringTable::new(strings) })
    }

    /// The relocations to apply when loading, and those packed by `-z pack-relative-relocs`.
    pub fn dynamic_relocations(&self) -> Result<(&'a [Rela], &'a [elf::Relr64<Le>])> {
        for tag in [elf::DT_REL, elf::DT_JMPREL, elf::DT_ANDROID_REL, elf::DT_ANDROID_RELA] {
            if self.dynamic_value(tag)?.is_some() {
                return Err(refusal!(
                    Unsupported,
                    "the code object has relocations of a form other than RELA and RELR; link \
                     without -z rel and --pack-dyn-relocs=android"
                ));
            }
        }
        let sized = |start, size| -> Result<Option<&'a [u8]>> {
            let Some(table) = self.dynamic_table(start)? else { return Ok(None) };
            let size = self.dynamic_value(size)?.unwrap_or(0);
            table.read_bytes_at(0, size).reading("the relocations").map(Some)
        };
        let plain =
            sized(elf::DT_RELA, elf::DT_RELASZ)?.or_else(|| self.section_named(".rela.dyn"));
        let packed = sized(elf::DT_RELR, elf::DT_RELRSZ)?;
        Ok((
            object::slice_from_all_bytes(plain.unwrap_or_default()).reading("the relocations")?,
            object::slice_from_all_bytes(packed.unwrap_or_default()).reading("the relocations")?,
        ))
    }

    fn dynamic_value(&self, tag: elf::DynamicTag) -> Result<Option<u64>> {
        let segment = self.program_headers.iter().find(|s| s.p_type(Le) == elf::PT_DYNAMIC);
        let Some(segment) = segment else { return Ok(None) };
        let entries = segment.dynamic(Le, self.bytes).reading("the dynamic segment")?;
        let mut entries = entries.into_iter().flatten().take_while(|e| e.d_tag(Le) != elf::DT_NULL);
        Ok(entries.find(|entry| entry.d_tag(Le) == tag).map(|entry| entry.d_val(Le)))
    }

    /// The bytes from the address that `tag` gives to the end of their segment.
    fn dynamic_table(&self, tag: elf::DynamicTag) -> Result<Option<&'a [u8]>> {
        let Some(address) = self.dynamic_value(tag)? else { return Ok(None) };
        let mut loaded = self.program_headers.iter().filter(|s| s.p_type(Le) == elf::PT_LOAD);
        let table = loaded.find_map(|segment| {
            let start = usize::try_from(address.checked_sub(segment.p_vaddr(Le))?).ok()?;
            segment.data(Le, self.bytes).ok()?.get(start..).filter(|rest| !rest.is_empty())
        });
        table.reading("a table of the dynamic segment").map(Some)
    }
}
