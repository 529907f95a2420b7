//! The kernels and variables that a code object defines.

use alloc::vec::Vec;

use object::{LittleEndian as Le, elf, read::elf::Sym as _};
use zerocopy::FromBytes;

use super::{
    DESCRIPTOR_SUFFIX, Image, KernelInfo, NameIndex,
    elf::{Elf, Symbol, Symbols},
    limits::Budget,
    metadata, refusal,
};
use crate::{Result, abi::KernelDescriptor, heap::TryVec};

/// Who can refer to a symbol. A later variant takes precedence over an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// Its own code object and the host: it is local or hidden.
    #[default]
    Local,
    /// Any code object, unless another defines the name too.
    Weak,
    /// Any code object.
    Global,
}

impl Binding {
    pub(super) fn of(symbol: &Symbol) -> Self {
        let hidden = matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL);
        match symbol.st_bind() {
            _ if hidden => Self::Local,
            elf::STB_LOCAL => Self::Local,
            elf::STB_GLOBAL => Self::Global,
            _ => Self::Weak,
        }
    }
}

/// A variable in global or constant memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableInfo<'a> {
    /// The name, mangled if the language mangles.
    pub name: &'a str,
    /// How its symbol is bound.
    pub binding: Binding,
    /// Whether the name is that of several local variables, each of another source file.
    pub is_ambiguous: bool,
    /// Its address before loading.
    pub address: u64,
    /// Its size, as its symbol states it.
    pub size: u64,
    /// Whether kernels may write to it.
    pub writable: bool,
}

/// What the symbol tables and the metadata say together. Of several symbols that share a name,
/// the indexes lead to the one with the strongest binding, and then to the first.
#[derive(Clone, Debug, Default)]
pub(super) struct Definitions<'a> {
    pub kernels: Vec<KernelInfo<'a>>,
    kernel_index: NameIndex,
    /// Kernels of the metadata whose descriptor has no symbol: the name and the symbol.
    pub dropped: Vec<(&'a str, &'a str)>,
    pub variables: Vec<VariableInfo<'a>>,
    variable_index: NameIndex,
}

fn stem(symbol: &str) -> &str {
    symbol.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(symbol)
}

/// Compilers name the symbol after the kernel, but assembly need not.
#[inline]
fn answers_to(kernel: &KernelInfo<'_>, name: &str) -> bool {
    kernel.name == name || stem(kernel.symbol) == name
}

impl<'a> Definitions<'a> {
    pub fn read(file: &Elf<'a>, image: &Image<'a>, dynamic: Symbols<'a>) -> Result<Self> {
        let mut all = Self::default();
        let tables = [file.section_symbols(elf::SHT_SYMTAB)?, dynamic];
        let may_be_descriptor = |symbol: &&Symbol| {
            symbol.st_type() == elf::STT_OBJECT
                && symbol.st_size(Le) == size_of::<KernelDescriptor>() as u64
        };
        let expected = dynamic.entries.iter().filter(may_be_descriptor).count();
        all.kernels.try_reserve_exact(expected)?;
        all.kernel_index.reserve(expected)?;

        let mut budget = Budget::new(file.bytes.len());
        for table in tables {
            for symbol in table.entries {
                let is_data = matches!(symbol.st_type(), elf::STT_OBJECT | elf::STT_COMMON);
                if is_data && !symbol.is_undefined(Le) && !symbol.is_absolute(Le) {
                    all.add_symbol(table.name(symbol, &mut budget)?, symbol, image)?;
                }
            }
        }
        file.metadata(&mut |note| metadata::read_kernels(note, &mut |it| all.add_metadata(it)))?;
        for kernel in &mut all.kernels {
            if kernel.name.is_empty() {
                kernel.name = stem(kernel.symbol);
                kernel.take_opaque_args()?;
            }
            kernel.settle(file.target.processor.gfx())?;
            if !image.segment_at(kernel.entry(), 4).is_some_and(|segment| segment.executable) {
                let name = kernel.name;
                return Err(refusal!(
                    Malformed,
                    "the descriptor of kernel `{name}` has an entry point outside the code"
                ));
            }
        }
        for (at, kernel) in all.kernels.iter().enumerate() {
            if kernel.name != stem(kernel.symbol) {
                let is_named = |other: usize| answers_to(&all.kernels[other], kernel.name);
                all.kernel_index.find_or_add(kernel.name, at, is_named)?;
            }
        }
        Ok(all)
    }

    fn add_symbol(&mut self, name: &'a str, symbol: &Symbol, image: &Image<'a>) -> Result<()> {
        let (address, size, binding) =
            (symbol.st_value(Le), symbol.st_size(Le), Binding::of(symbol));
        if let Some(stem) = name.strip_suffix(DESCRIPTOR_SUFFIX) {
            let all = &mut self.kernels;
            let known =
                self.kernel_index.find_or_add(stem, all.len(), |at| all[at].symbol == name)?;
            if let Some(old) = known.map(|at| &mut all[at]).filter(|old| old.binding >= binding) {
                old.is_ambiguous |= old.binding == binding && old.address != address;
                return Ok(());
            }
            let bytes = image.bytes_at(address, size_of::<KernelDescriptor>() as u64);
            let descriptor = bytes.and_then(|bytes| FromBytes::read_from_bytes(bytes).ok());
            let descriptor = descriptor.ok_or_else(|| {
                refusal!(Malformed, "the kernel descriptor `{name}` lies outside the loaded data")
            })?;
            let new =
                KernelInfo { symbol: name, binding, address, descriptor, ..KernelInfo::unstated() };
            match known {
                Some(at) => all[at] = new,
                None => all.try_push(new)?,
            }
            return Ok(());
        }
        // Data outside every segment, such as that of debug sections, is not on the device.
        let Some(segment) = image.segment_at(address, size) else { return Ok(()) };
        let all = &mut self.variables;
        let known = self.variable_index.find_or_add(name, all.len(), |at| all[at].name == name)?;
        let writable = segment.writable;
        let mut new = VariableInfo { name, binding, is_ambiguous: false, address, size, writable };
        if let Some(old) = known.map(|at| &mut all[at]) {
            // Both symbol tables list what is exported.
            let is_same = old.address == address;
            if binding > old.binding {
                core::mem::swap(old, &mut new);
            } else if binding == old.binding && !is_same {
                (old.is_ambiguous, new.is_ambiguous) = (true, true);
            }
            if is_same {
                return Ok(());
            }
        }
        all.try_push(new)
    }

    fn add_metadata(&mut self, stated: KernelInfo<'a>) -> Result<()> {
        let name = if stated.name.is_empty() { stem(stated.symbol) } else { stated.name };
        let has_symbol = |at: usize| self.kernels[at].symbol == stated.symbol;
        let Some(at) = self.kernel_index.find(stem(stated.symbol), has_symbol) else {
            return self.dropped.try_push((name, stated.symbol));
        };
        // A linker keeps the notes of weak definitions that lost, so a kernel can be described
        // twice. A later description counts only if it fits the descriptor and the first does not.
        let kernel = &mut self.kernels[at];
        let KernelInfo { symbol, binding, is_ambiguous, address, descriptor, .. } = *kernel;
        let fits = stated.kernarg_size == descriptor.kernarg_size
            && stated.group_segment_size() == descriptor.group_segment_fixed_size
            && stated.private_segment_size() == descriptor.private_segment_fixed_size;
        if kernel.name.is_empty() || fits && !kernel.metadata_fits {
            let metadata_fits = fits;
            *kernel = KernelInfo {
                name,
                symbol,
                binding,
                is_ambiguous,
                address,
                descriptor,
                metadata_fits,
                ..stated
            };
        }
        Ok(())
    }

    /// The position of the kernel that [answers to](answers_to) `name`.
    #[inline]
    pub fn kernel_position(&self, name: &str) -> Option<usize> {
        self.kernel_index.find(name, |at| answers_to(&self.kernels[at], name))
    }

    #[inline]
    pub fn variable_position(&self, name: &str) -> Option<usize> {
        self.variable_index.find(name, |at| self.variables[at].name == name)
    }
}
