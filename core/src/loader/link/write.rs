//! The headers and tables that make linked contents an ELF file.

use alloc::vec::Vec;

use object::{
    LittleEndian as Le, U16, U32, U64, bytes_of, bytes_of_slice, elf, read::elf::FileHeader as _,
};

use super::{
    input::{Class, Input},
    layout::{Layout, Output},
    resolve::{Place, Resolved, SymbolTable},
};
use crate::{
    Result,
    heap::{self, TryVec},
    loader::{
        elf::{Header, ProgramHeader, Rela, Section, Symbol},
        error::Reading,
        refusal,
    },
    platform::PAGE_BYTES,
};

const SEGMENT_FLAGS: [u32; 3] = [elf::PF_R.0, elf::PF_R.0 | elf::PF_X.0, elf::PF_R.0 | elf::PF_W.0];

/// The room for the file header and the program headers at the start of the file.
pub(super) const HEADER_BYTES: u64 =
    (size_of::<Header>() + SEGMENT_FLAGS.len() * size_of::<ProgramHeader>()) as u64;

/// Completes `file`, which holds the output sections.
pub(super) fn finish(
    mut file: Vec<u8>,
    inputs: &[Input<'_>],
    layout: &Layout<'_>,
    symbols: &SymbolTable<'_>,
    relocations: &[Rela],
) -> Result<Vec<u8>> {
    // After the null section and the outputs come the symbols, the relocations and the strings.
    let symbols_index = layout.outputs.len() as u32 + 1;
    let strings_index = symbols_index + 2;
    if strings_index >= u32::from(elf::SHN_LORESERVE) {
        return Err(refusal!(TooLarge, "the objects have too many differently named sections"));
    }
    let mut strings = Strings(heap::filled(0, 1)?);
    let entries = symbols.all.iter().map(|it| Ok(symbol(it, strings.add(it.name)?)));
    let entries = heap::collect(entries)?;

    let mut sections = heap::filled(section(0, elf::SHT_NULL, 0, 0, 0), 1)?;
    for output in &layout.outputs {
        let flags = match output.class {
            Class::ReadOnly => elf::SHF_ALLOC,
            Class::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Class::Data | Class::Zeroed => elf::SHF_ALLOC | elf::SHF_WRITE,
            Class::NotLoaded => elf::SectionFlags(0),
        };
        // Only the greatest alignment of a section's pieces is known, and its start may lack it.
        let align = output.align.min(1 << output.offset.trailing_zeros());
        sections.try_push(Section {
            sh_flags: U64::new(Le, flags),
            sh_addr: U64::new(Le, output.address),
            ..section(strings.add(output.name)?, output.kind, output.offset, output.size, align)
        })?;
    }
    let names = [strings.add(".dynsym")?, strings.add(".rela.dyn")?, strings.add(".dynstr")?];
    let first_global = symbols.first_global as u32;
    let tables = [
        (
            elf::SHT_DYNSYM,
            bytes_of_slice(&entries),
            size_of::<Symbol>(),
            strings_index,
            first_global,
        ),
        (elf::SHT_RELA, bytes_of_slice(relocations), size_of::<Rela>(), symbols_index, 0),
        (elf::SHT_STRTAB, &strings.0[..], 0, 0, 0),
    ];
    for (name, (kind, bytes, entry_size, link, info)) in names.into_iter().zip(tables) {
        sections.try_push(Section {
            sh_link: U32::new(Le, link),
            sh_info: U32::new(Le, info),
            sh_entsize: U64::new(Le, entry_size as u64),
            ..section(name, kind, append(&mut file, bytes)?, bytes.len() as u64, 8)
        })?;
    }

    // The settings of targets that merge are equal, or one is "either", which encodes lower.
    let feature = |mask| inputs.iter().map(|it| it.file.header.e_flags(Le).0 & mask).max();
    let flags = [0xff, 0x300, 0xc00, 0xff00_0000].into_iter().filter_map(feature).sum();
    let header = Header {
        e_type: U16::new(Le, elf::ET_DYN),
        e_flags: U32::new(Le, elf::FileFlags(flags)),
        e_phoff: U64::new(Le, size_of::<Header>() as u64),
        e_phentsize: U16::new(Le, size_of::<ProgramHeader>() as u16),
        e_phnum: U16::new(Le, SEGMENT_FLAGS.len() as u16),
        e_shoff: U64::new(Le, append(&mut file, bytes_of_slice(&sections))?),
        e_shentsize: U16::new(Le, size_of::<Section>() as u16),
        e_shnum: U16::new(Le, sections.len() as u16),
        e_shstrndx: U16::new(Le, elf::SymbolSection(strings_index as u16)),
        ..*inputs.first().reading("an object to link")?.file.header
    };
    let segments: [_; 3] = core::array::from_fn(|index| segment(index, &layout.outputs));
    let (start, rest) = file[..HEADER_BYTES as usize].split_at_mut(size_of::<Header>());
    start.copy_from_slice(bytes_of(&header));
    rest.copy_from_slice(bytes_of_slice(&segments));
    Ok(file)
}

/// Appends a table, and returns its offset.
fn append(file: &mut Vec<u8>, table: &[u8]) -> Result<u64> {
    let offset = file.len().next_multiple_of(8);
    file.try_resize(offset, 0)?;
    file.try_extend_from_slice(table)?;
    Ok(offset as u64)
}

struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, text: &str) -> Result<u32> {
        if text.is_empty() {
            return Ok(0);
        }
        let offset = self.0.len().try_into();
        self.0.try_extend_from_slice(text.as_bytes())?;
        self.0.try_push(0)?;
        offset.map_err(|_| refusal!(TooLarge, "the objects have more than 4 GiB of names"))
    }
}

fn symbol(symbol: &Resolved<'_>, name: u32) -> Symbol {
    let (section, value) = match symbol.place {
        // The null symbol.
        Place::Absolute if symbol.source.st_info.0 == 0 && name == 0 => (elf::SHN_UNDEF, 0),
        Place::Output(index) => (elf::SymbolSection(index as u16 + 1), symbol.value),
        Place::Absolute => (elf::SHN_ABS, symbol.value),
        Place::Discarded => (elf::SHN_ABS, 0),
        Place::Undefined | Place::Common | Place::Input(_) => (elf::SHN_UNDEF, 0),
    };
    // An input's section is only a part of the output's, so its symbol becomes a plain label.
    let is_section = symbol.source.st_type() == elf::STT_SECTION;
    Symbol {
        st_name: U32::new(Le, name),
        st_info: if is_section { elf::SymbolInfo(0) } else { symbol.source.st_info },
        st_shndx: U16::new(Le, section),
        st_value: U64::new(Le, value),
        ..symbol.source
    }
}

fn section(name: u32, kind: elf::SectionType, offset: u64, size: u64, align: u64) -> Section {
    Section {
        sh_name: U32::new(Le, name),
        sh_type: U32::new(Le, kind),
        sh_flags: U64::default(),
        sh_addr: U64::default(),
        sh_offset: U64::new(Le, offset),
        sh_size: U64::new(Le, size),
        sh_link: U32::default(),
        sh_info: U32::default(),
        sh_addralign: U64::new(Le, align),
        sh_entsize: U64::default(),
    }
}

fn segment(index: usize, outputs: &[Output<'_>]) -> ProgramHeader {
    let inside = outputs.iter().filter(|output| output.class.segment() == Some(index));
    let start = inside.clone().next().map_or(0, |output| output.address);
    let size = |output: &Output<'_>| output.address + output.size - start;
    let memory_size = inside.clone().map(size).max().unwrap_or(0);
    let file_size = inside.clone().filter(|it| it.class != Class::Zeroed).map(size).max();
    ProgramHeader {
        p_type: U32::new(Le, if memory_size > 0 { elf::PT_LOAD } else { elf::PT_NULL }),
        p_flags: U32::new(Le, elf::ProgramFlags(SEGMENT_FLAGS[index])),
        p_offset: U64::new(Le, if file_size.is_some() { start } else { 0 }),
        p_vaddr: U64::new(Le, start),
        p_paddr: U64::new(Le, start),
        p_filesz: U64::new(Le, file_size.unwrap_or(0)),
        p_memsz: U64::new(Le, memory_size),
        p_align: U64::new(Le, inside.map(|output| output.align).fold(PAGE_BYTES, u64::max)),
    }
}
