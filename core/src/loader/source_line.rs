//! The source line of an instruction, from DWARF.

use core::fmt;

use gimli::{AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LittleEndian};

use super::CodeObject;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// A place in the source. It displays as `directory/file:line`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine<'a> {
    /// The file's directory; empty if the file's name needs none or is relative to the build.
    pub directory: &'a str,
    /// The file.
    pub file: &'a str,
    /// The line, counted from 1.
    pub line: u64,
}

impl<'a> CodeObject<'a> {
    /// The line that the instruction at `address` came from, if the code was built with `-g`.
    ///
    /// This walks the line tables once, which suits a fault report. gimli allocates a table's list
    /// of files with no way to fail; that list is at most linear in the table's size.
    pub fn source_line(&self, address: u64) -> Option<SourceLine<'a>> {
        let tables = DebugLine::new(self.file.section_named(".debug_line")?, LittleEndian);
        let mut offset = 0;
        loop {
            let table = tables.program(DebugLineOffset(offset), 8, None, None).ok()?;
            let header = table.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let (mut rows, mut previous) = (table.rows(), None::<gimli::LineRow>);
            let mut is_discarded = false;
            while let Some((header, row)) = rows.next_row().ok()? {
                let covers = |it: &gimli::LineRow| (it.address()..row.address()).contains(&address);
                if let Some(found) = previous.filter(covers) {
                    let entry = found.file(header)?;
                    let file = self.dwarf_text(entry.path_name())?;
                    let has_directory = entry.directory_index() != 0 && !file.starts_with('/');
                    let directory = entry.directory(header).filter(|_| has_directory);
                    let directory = directory.and_then(|it| self.dwarf_text(it)).unwrap_or("");
                    return Some(SourceLine { directory, file, line: found.line()?.get() });
                }
                // A linker leaves the lines of what it discards at 0, where no code can be.
                is_discarded = !row.end_sequence() && (is_discarded || row.address() == 0);
                previous = (!row.end_sequence() && !is_discarded).then_some(*row);
            }
        }
    }

    fn dwarf_text(&self, value: AttributeValue<Slice<'a>>) -> Option<&'a str> {
        let (section, offset) = match value {
            AttributeValue::String(text) => return text.to_string().ok(),
            AttributeValue::DebugLineStrRef(offset) => (".debug_line_str", offset.0),
            AttributeValue::DebugStrRef(offset) => (".debug_str", offset.0),
            _ => return None,
        };
        let text = self.file.section_named(section)?.get(offset..)?;
        core::ffi::CStr::from_bytes_until_nul(text).ok()?.to_str().ok()
    }
}

impl fmt::Display for SourceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { directory, file, line } = self;
        write!(f, "{directory}{}{file}:{line}", if directory.is_empty() { "" } else { "/" })
    }
}
