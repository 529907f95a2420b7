//! The sections in which a host library, executable or object carries code for GPUs.

use alloc::vec::Vec;
use core::ffi::CStr;

use object::{
    LittleEndian as Le,
    read::elf::{FileHeader as _, SectionHeader as _},
};

use super::{Entry, bundle};
use crate::{
    Result,
    heap::TryVec,
    loader::{
        elf::{SectionNames, file_header},
        error::Reading,
        limits::Budget,
    },
};

#[derive(Default)]
pub(super) struct OffloadSections<'a> {
    /// Sections that hold bundles or packages one after another.
    pub sequences: Vec<&'a [u8]>,
    /// The entries of a bundled object file, which has a section for each.
    pub entries: Vec<Entry<'a>>,
}

pub(super) fn offload_sections(bytes: &[u8]) -> Result<OffloadSections<'_>> {
    let header = file_header(bytes)?;
    let names = SectionNames::of(header, bytes)?;
    let (mut found, mut budget) = (OffloadSections::default(), Budget::apart(bytes.len()));
    for section in header.section_headers(Le, bytes).reading("the section headers")? {
        let contents = || section.data(Le, bytes).reading("a section with code for GPUs");
        if [".hip_fatbin", ".llvm.offloading"].iter().any(|it| names.after(section, it).is_some()) {
            found.sequences.try_push(budget.spend(contents()?)?)?;
        } else if let Some(rest) = names.after(section, "__CLANG_OFFLOAD_BUNDLE__") {
            let id = CStr::from_bytes_until_nul(rest).ok().and_then(|id| id.to_str().ok());
            let id = id.reading("a section's name")?;
            budget.spend(id.as_bytes())?;
            if bundle::is_amdgpu(id) {
                found.entries.try_push(Entry { id, bytes: budget.spend(contents()?)? })?;
            }
        }
    }
    Ok(found)
}
