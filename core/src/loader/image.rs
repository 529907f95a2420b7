//! What a code object puts in a device's memory.

use alloc::vec::Vec;
use core::ops::Range;

use object::{
    LittleEndian as Le, elf,
    read::elf::{ProgramHeader as _, SectionHeader as _},
};

use super::{
    elf::Elf,
    error::{Reading, damaged},
    limits::{self, Budget},
    refusal,
};
use crate::{Result, heap::TryVec, platform::PAGE_BYTES};

/// How far past the last instruction a GPU may fetch: the padding that LLVM gives gfx90a.
const PREFETCH_BYTES: u64 = 1024;

/// One loadable segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    /// Its address before loading.
    pub address: u64,
    /// Its size in memory. What `bytes` does not cover is zero.
    pub size: u64,
    /// Its contents in the file.
    pub bytes: &'a [u8],
    /// Whether it holds instructions.
    pub executable: bool,
    /// Whether kernels may write to it. What only relocation writes does not count.
    pub writable: bool,
}

/// The segments of a code object, in order and apart.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    segments: Vec<Segment<'a>>,
    range: Range<u64>,
    align: u64,
}

impl<'a> Image<'a> {
    pub(super) fn read(file: &Elf<'a>) -> Result<Self> {
        let of_type = |kind| file.program_headers.iter().filter(move |s| s.p_type(Le) == kind);
        let fixed_after_loading = [elf::PT_GNU_RELRO, elf::PT_DYNAMIC].map(|kind| {
            let segment = of_type(kind).next()?;
            Some(segment.p_vaddr(Le)..segment.p_vaddr(Le).checked_add(segment.p_memsz(Le))?)
        });
        let mut budget = Budget::new(file.bytes.len());
        let (mut segments, mut end, mut align) = (Vec::new(), 0, PAGE_BYTES);
        for header in of_type(elf::PT_LOAD).filter(|header| header.p_memsz(Le) > 0) {
            let (address, size) = (header.p_vaddr(Le), header.p_memsz(Le));
            let bytes = budget.spend(header.data(Le, file.bytes).reading("a segment")?)?;
            if address < end || bytes.len() as u64 > size || address > 1 << 62 || size > 1 << 62 {
                return Err(damaged("segments that are in order and apart"));
            }
            end = address + size;
            align = align.max(checked_alignment(header.p_align(Le))?);
            let mut fixed = fixed_after_loading.iter().flatten();
            let fixed = fixed.any(|range| range.start <= address && end <= range.end);
            let has = |flag| header.p_flags(Le).contains(flag);
            let (executable, writable) = (has(elf::PF_X), has(elf::PF_W) && !fixed);
            segments.try_push(Segment { address, size, bytes, executable, writable })?;
        }
        let first = segments.first().map_or(0, |segment| segment.address);
        let start = first_needed(file).map_or(first, |needed| needed.clamp(first, end));
        let code = segments.iter().rfind(|segment| segment.executable);
        let end = end.max(code.map_or(0, |code| code.address + code.size + PREFETCH_BYTES));
        let range = start / align * align..end.next_multiple_of(PAGE_BYTES);
        let (size, limit) = (range.end - range.start, limits::IMAGE_BYTES);
        if size > limit {
            return Err(refusal!(
                TooLarge,
                "the code object needs {size} bytes of memory; the limit is {limit}"
            ));
        }
        Ok(Self { segments, range, align })
    }

    /// The segments, by address.
    pub fn segments(&self) -> &[Segment<'a>] {
        &self.segments
    }

    /// The addresses that need memory, in whole pages. The notes and symbol tables that precede
    /// the code and data are left out.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The bytes of memory that loading takes.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The alignment that the memory needs, at least a page.
    pub fn align(&self) -> u64 {
        self.align
    }

    /// Whether kernels may write to any of it.
    pub fn is_writable(&self) -> bool {
        self.segments.iter().any(|segment| segment.writable)
    }

    /// The segment that holds all of the `size` bytes at `address`.
    pub(super) fn segment_at(&self, address: u64, size: u64) -> Option<&Segment<'a>> {
        let after = self.segments.partition_point(|segment| segment.address <= address);
        let segment = self.segments.get(after.checked_sub(1)?)?;
        let fits = size <= segment.size.checked_sub(address - segment.address)?;
        (fits && address >= self.range.start).then_some(segment)
    }

    /// The file's `size` bytes for `address`, before relocation.
    pub(crate) fn bytes_at(&self, address: u64, size: u64) -> Option<&'a [u8]> {
        let segment = self.segment_at(address, size)?;
        let start = usize::try_from(address - segment.address).ok()?;
        segment.bytes.get(start..)?.get(..usize::try_from(size).ok()?)
    }
}

/// The lowest address of anything but the linker's own tables.
fn first_needed(file: &Elf<'_>) -> Option<u64> {
    const TABLES: [elf::SectionType; 6] = [
        elf::SHT_NOTE,
        elf::SHT_DYNSYM,
        elf::SHT_STRTAB,
        elf::SHT_HASH,
        elf::SHT_GNU_HASH,
        elf::SHT_RELA,
    ];
    let allocated = file.sections.iter().filter(|s| s.sh_flags(Le).contains(elf::SHF_ALLOC));
    allocated.filter(|s| !TABLES.contains(&s.sh_type(Le))).map(|s| s.sh_addr(Le)).min()
}

/// An alignment from a header, where 0 means 1.
pub(super) fn checked_alignment(align: u64) -> Result<u64> {
    let (align, limit) = (align.max(1), limits::ALIGNMENT);
    if !align.is_power_of_two() {
        return Err(damaged("an alignment that is a power of two"));
    }
    if align > limit {
        return Err(refusal!(
            TooLarge,
            "an alignment of {align} bytes is past the limit of {limit}"
        ));
    }
    Ok(align)
}
