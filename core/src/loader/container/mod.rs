//! Finding the code objects in whatever a toolchain wrote: bundles, archives and host files.

mod bundle;
#[cfg(feature = "compression")]
mod compressed;
mod host;
mod package;
#[cfg(feature = "linking")]
mod unlinked;

use alloc::{borrow::Cow, vec::Vec};
use core::fmt;

use object::{LittleEndian as Le, read::elf::FileHeader as _};

use super::{
    Target,
    elf::{self, Elf},
    error::damaged,
    limits::{self, Budget},
    refusal,
};
use crate::{Error, Result};

const ARCHIVE_MAGICS: [&[u8]; 2] = [b"!<arch>\n", b"!<thin>\n"];
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

/// What [`unpack`] looks for.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    /// The [target of a device](Target::of), to get only the entry of each bundle that suits it
    /// best, or `None` to get every entry.
    pub device: Option<Target>,
    /// The most bytes that decompressing one bundle may produce. While it does, zstd's window
    /// takes up to three times as much again.
    pub expanded_bytes: u64,
}

impl Default for Selection {
    fn default() -> Self {
        Self { device: None, expanded_bytes: limits::EXPANDED_BYTES }
    }
}

/// A linked code object that [`unpack`] found or made.
#[derive(Clone, Debug)]
pub struct Found<'a> {
    /// The ELF file, for [`CodeObject::parse`](super::CodeObject::parse).
    pub bytes: Cow<'a, [u8]>,
    /// Where those bytes are in the file; `None` if they were decompressed or linked.
    pub offset: Option<usize>,
    /// The ID of its bundle entry or the name of its archive member, if it has one.
    pub label: &'a str,
}

/// Hands each code object in `file` to `visit`, at least one unless it fails.
///
/// `file` may be a code object, a relocatable object, an `ar` archive, a Clang offload bundle
/// (plain or compressed), an offload-packager image, or a host ELF file that holds any of these.
/// All relocatable objects for one target are linked into one code object, which comes last.
pub fn unpack(
    file: &[u8],
    selection: Selection,
    visit: &mut dyn FnMut(Found<'_>) -> Result<()>,
) -> Result<()> {
    let mut walk = Walk {
        file,
        selection,
        visit,
        #[cfg(feature = "compression")]
        may_expand: (file.len() as u64 * limits::EXPANSION)
            .saturating_add(selection.expanded_bytes),
        #[cfg(feature = "linking")]
        unlinked: unlinked::Unlinked::default(),
        found: false,
        saw_bitcode: false,
    };
    walk.any(file, "", 0)?;
    #[cfg(feature = "linking")]
    walk.unlinked.link(walk.visit)?;
    match walk {
        Walk { found: true, .. } => Ok(()),
        Walk { saw_bitcode: true, .. } => Err(bitcode()),
        _ => Err(refusal!(
            Malformed,
            "not a code object: the file holds no machine code for AMD GPUs"
        )),
    }
}

/// One of a container's alternatives.
#[derive(Clone, Copy, Debug)]
struct Entry<'a> {
    id: &'a str,
    bytes: &'a [u8],
}

impl Entry<'_> {
    /// The target that the ID ends with, so that choosing reads no page of the entry itself. Some
    /// IDs have none, and then the ELF header tells.
    fn target(&self) -> Option<Target> {
        // `str::find` would bring a kilobyte of search code into firmware.
        let start = self.id.as_bytes().windows(3).position(|word| word == b"gfx");
        let stated = start.and_then(|start| Target::parse(self.id.get(start..)?));
        stated.or_else(|| Elf::identify(self.bytes).ok().map(|(.., target)| target))
    }
}

/// The entries for AMD GPUs in `bytes`, and how many of those bytes the container takes.
type Contents<'a> = (Vec<Entry<'a>>, usize);

struct Walk<'a, 'v> {
    file: &'a [u8],
    selection: Selection,
    visit: &'v mut dyn FnMut(Found<'_>) -> Result<()>,
    #[cfg(feature = "compression")]
    may_expand: u64,
    #[cfg(feature = "linking")]
    unlinked: unlinked::Unlinked<'a>,
    found: bool,
    saw_bitcode: bool,
}

impl Walk<'_, '_> {
    fn any(&mut self, bytes: &[u8], label: &str, depth: u8) -> Result<()> {
        if depth > limits::NESTING {
            let limit = limits::NESTING;
            return Err(refusal!(TooLarge, "containers are nested more than {limit} deep"));
        }
        let starts = |magic: &[u8]| bytes.starts_with(magic);
        if elf::is_amdgpu(bytes) {
            self.code_object(bytes, label)
        } else if starts(&object::elf::ELFMAG) {
            let sections = host::offload_sections(bytes)?;
            sections.sequences.iter().try_for_each(|section| self.sequence(section, depth + 1))?;
            self.choose(&sections.entries, depth + 1)
        } else if [bundle::MAGIC, package::MAGIC, COMPRESSED_MAGIC].into_iter().any(starts) {
            self.sequence(bytes, depth + 1)
        } else if ARCHIVE_MAGICS.into_iter().any(starts) {
            self.archive(bytes, depth + 1)
        } else if starts(BITCODE_MAGIC) {
            // Listing passes over it, but loading would lose its kernels.
            self.saw_bitcode = true;
            self.selection.device.map_or(Ok(()), |_| Err(bitcode()))
        } else {
            let what = fmt::from_fn(|f| match label {
                "" => f.write_str("the file"),
                _ => write!(f, "`{label}`"),
            });
            Err(refusal!(
                Malformed,
                "not a code object: {what} is not an ELF file, an archive or an offload bundle"
            ))
        }
    }

    fn code_object(&mut self, bytes: &[u8], label: &str) -> Result<()> {
        let (header, _, target) = Elf::identify(bytes)?;
        if let Some(device) = self.selection.device.filter(|&device| target.fit(device).is_none()) {
            return Err(wrong_target(target, device));
        }
        self.found = true;
        let offset = bytes.as_ptr().addr().checked_sub(self.file.as_ptr().addr());
        let offset = offset.filter(|&offset| offset < self.file.len());
        if header.e_type(Le) != object::elf::ET_REL {
            return (self.visit)(Found { bytes: Cow::Borrowed(bytes), offset, label });
        }
        #[cfg(feature = "linking")]
        return self.unlinked.add(target, label, bytes, offset.map(|at| &self.file[at..]));
        #[cfg(not(feature = "linking"))]
        Err(left_out("relocatable objects", "linking"))
    }

    /// Bundles and packages one after another, with zeros between, as a linker joins them.
    fn sequence(&mut self, mut bytes: &[u8], depth: u8) -> Result<()> {
        while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
            bytes = &bytes[start..];
            let used = if bytes.starts_with(COMPRESSED_MAGIC) {
                self.compressed(bytes, depth)?
            } else {
                let (entries, used) = if bytes.starts_with(bundle::MAGIC) {
                    bundle::read(bytes)?
                } else if bytes.starts_with(package::MAGIC) {
                    package::read_run(bytes)?
                } else {
                    return Err(damaged("what follows an offload bundle"));
                };
                let mut budget = Budget::apart(used);
                entries.iter().try_for_each(|entry| budget.spend(entry.bytes).map(drop))?;
                self.choose(&entries, depth)?;
                used
            };
            bytes = &bytes[used..];
        }
        Ok(())
    }

    fn choose(&mut self, entries: &[Entry<'_>], depth: u8) -> Result<()> {
        let mut best = None;
        if let Some(device) = self.selection.device.filter(|_| !entries.is_empty()) {
            let fits = entries.iter().filter_map(Entry::target).map(|it| (it.fit(device), it));
            let Some((Some(_), target)) = fits.max_by_key(|&(fit, _)| fit) else {
                return Err(wrong_target(fmt::from_fn(|f| list_targets(entries, f)), device));
            };
            best = Some(target);
        }
        let mut chosen = entries.iter().filter(|entry| best.is_none() || entry.target() == best);
        chosen.try_for_each(|entry| self.any(entry.bytes, entry.id, depth))
    }

    #[cfg(feature = "compression")]
    fn compressed(&mut self, bytes: &[u8], depth: u8) -> Result<usize> {
        let limit = self.selection.expanded_bytes.min(self.may_expand);
        let (expanded, used) = compressed::expand(bytes, limit)?;
        self.may_expand -= expanded.len() as u64;
        self.any(&expanded, "a compressed bundle's content", depth)?;
        Ok(used)
    }

    #[cfg(not(feature = "compression"))]
    fn compressed(&mut self, _: &[u8], _: u8) -> Result<usize> {
        Err(left_out("compressed bundles", "compression"))
    }

    #[cfg(feature = "archives")]
    fn archive(&mut self, bytes: &[u8], depth: u8) -> Result<()> {
        use super::error::Reading;
        let archive = object::read::archive::ArchiveFile::parse(bytes).reading("the archive")?;
        if archive.is_thin() {
            return Err(refusal!(
                Unsupported,
                "a thin archive only names its members; make it without --thin"
            ));
        }
        let mut budget = Budget::new(bytes.len());
        for member in archive.members() {
            let member = member.reading("an archive member")?;
            let name = str::from_utf8(budget.spend(member.name())?).unwrap_or("a member");
            self.any(member.data(bytes).reading("an archive member")?, name, depth)?;
        }
        Ok(())
    }

    #[cfg(not(feature = "archives"))]
    fn archive(&mut self, _: &[u8], _: u8) -> Result<()> {
        Err(left_out("archives", "archives"))
    }
}

fn list_targets(entries: &[Entry<'_>], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    const SHOWN: usize = 64;
    for (position, entry) in entries.iter().take(SHOWN).enumerate() {
        f.write_str(if position == 0 { "" } else { ", " })?;
        match entry.target() {
            Some(target) => write!(f, "{target}")?,
            None => write!(f, "`{:.100}`", entry.id)?,
        }
    }
    f.write_str(if entries.len() > SHOWN { " and more" } else { "" })
}

/// The error for code that exists only for `offered`.
#[cold]
fn wrong_target(offered: impl fmt::Display, device: Target) -> Error {
    refusal!(
        WrongTarget,
        "the code is for {offered}, but the device is {device}; compile it for {device}"
    )
}

fn bitcode() -> Error {
    refusal!(
        Unsupported,
        "the file holds LLVM bitcode, not machine code; finish the device link, or compile \
         without -flto, -fgpu-rdc and -emit-llvm"
    )
}

#[cfg(not(all(feature = "archives", feature = "compression", feature = "linking")))]
fn left_out(form: &str, feature: &str) -> Error {
    refusal!(Unsupported, "this build reads no {form}; enable aqueduct-core's `{feature}` feature")
}
