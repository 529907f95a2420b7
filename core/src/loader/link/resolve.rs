//! Symbol resolution: one definition for each global name.

use alloc::vec::Vec;

use object::{LittleEndian as Le, SymbolIndex, elf, read::elf::Sym as _};

use super::input::Input;
use crate::{
    Result,
    heap::{self, TryVec},
    loader::{
        NameIndex,
        elf::{Rela, Symbol},
        error::Reading,
        limits::Budget,
        refusal,
    },
};

/// Where a symbol is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Undefined,
    Absolute,
    /// It is local to a section that was dropped.
    Discarded,
    /// Until layout: it needs zeroed memory, and its value is the alignment.
    Common,
    /// Until layout: in the section of its input with this index.
    Input(usize),
    /// After layout: in the output section with this index.
    Output(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Resolved<'a> {
    pub name: &'a str,
    /// The symbol that won, for its type, size and binding.
    pub source: Symbol,
    pub input: usize,
    pub place: Place,
    pub value: u64,
    /// Its index in the global offset table.
    pub slot: Option<u64>,
}

impl Resolved<'_> {
    /// Of two symbols with one name, the higher rank wins, and then the first.
    fn rank(&self) -> (u8, u64) {
        let is_strong = self.source.st_bind() == elf::STB_GLOBAL;
        match self.place {
            Place::Undefined => (is_strong.into(), 0),
            Place::Common => (3, self.source.st_size(Le)),
            _ if is_strong => (STRONG, 0),
            _ => (2, 0),
        }
    }
}

const STRONG: u8 = 4;

/// The output's symbols: the null one, then the locals, then the globals.
pub(super) struct SymbolTable<'a> {
    pub all: Vec<Resolved<'a>>,
    pub first_global: usize,
    /// For each symbol of each input, its position in `all`.
    positions: Vec<Vec<usize>>,
}

impl<'a> SymbolTable<'a> {
    pub fn resolve(inputs: &[Input<'a>], budget: &mut Budget) -> Result<Self> {
        let (source, place) = (Symbol::default(), Place::Absolute);
        let null = Resolved { name: "", source, input: 0, place, value: 0, slot: None };
        let mut all = heap::filled(null, 1)?;
        let mut positions =
            heap::collect(inputs.iter().map(|it| heap::filled(0, it.symbols.len())))?;
        let symbols = inputs.iter().enumerate().flat_map(|(input, it)| {
            it.symbols.iter().enumerate().skip(1).map(move |(index, symbol)| (input, index, symbol))
        });
        for (input, index, symbol) in symbols.clone().filter(|(.., symbol)| symbol.is_local()) {
            positions[input][index] = all.len();
            all.try_push(read(inputs, input, index, symbol, budget)?)?;
        }

        let (first_global, mut globals) = (all.len(), NameIndex::default());
        for (input, index, symbol) in symbols.filter(|(.., symbol)| !symbol.is_local()) {
            let new = read(inputs, input, index, symbol, budget)?;
            let known = globals.find_or_add(new.name, all.len(), |at| all[at].name == new.name)?;
            positions[input][index] = known.unwrap_or(all.len());
            let Some(old) = known.map(|at| &mut all[at]) else {
                all.try_push(new)?;
                continue;
            };
            if old.rank().0 == STRONG && new.rank().0 == STRONG {
                let (name, first, second) = (new.name, &inputs[old.input], &inputs[input]);
                return Err(refusal!(
                    Duplicate,
                    "duplicate symbol `{name}`: both {first} and {second} define it"
                ));
            }
            let align = (old.place == Place::Common && new.place == Place::Common)
                .then_some(old.value.max(new.value));
            if new.rank() > old.rank() {
                *old = new;
            }
            old.value = align.unwrap_or(old.value);
        }
        Ok(Self { all, first_global, positions })
    }

    /// The position of the symbol that a relocation of `input` refers to.
    pub fn position(&self, input: usize, entry: &Rela) -> Result<usize> {
        let index = entry.r_sym(Le, false) as usize;
        self.positions[input].get(index).copied().reading("a relocation's symbol")
    }

    pub fn get_mut(&mut self, input: usize, entry: &Rela) -> Result<&mut Resolved<'a>> {
        let position = self.position(input, entry)?;
        Ok(&mut self.all[position])
    }
}

fn read<'a>(
    inputs: &[Input<'a>],
    input: usize,
    index: usize,
    source: &Symbol,
    budget: &mut Budget,
) -> Result<Resolved<'a>> {
    let file = &inputs[input];
    let name = file.symbol_name(index, budget)?;
    let section = file.symbols.symbol_section(Le, source, SymbolIndex(index));
    let place = match (section.reading("a symbol's section")?, source.st_shndx(Le)) {
        (Some(section), _) => match file.pieces.get(section.0).reading("a symbol's section")? {
            Some(_) => Place::Input(section.0),
            None if source.is_local() => Place::Discarded,
            None => Place::Undefined,
        },
        (None, elf::SHN_UNDEF) => Place::Undefined,
        (None, elf::SHN_ABS) => Place::Absolute,
        (None, elf::SHN_COMMON) => Place::Common,
        (None, _) => {
            return Err(refusal!(
                Unsupported,
                "`{name}` of {file} is in LDS or another special section, which the compiler \
                 must lay out itself for HSA"
            ));
        }
    };
    Ok(Resolved { name, source: *source, input, place, value: source.st_value(Le), slot: None })
}
