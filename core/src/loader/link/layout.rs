//! Gives sections and symbols their addresses. What is loaded has its address as its file offset.

use alloc::vec::Vec;

use object::{LittleEndian as Le, elf, read::elf::Sym as _};

use super::{
    SLOT_BYTES,
    input::{Class, Input, Piece},
    resolve::{Place, SymbolTable},
    write,
};
use crate::{
    Result,
    heap::{self, TryVec},
    loader::{NameMap, image::checked_alignment, limits, refusal},
    platform::PAGE_BYTES,
};

/// A section of the output.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub name: &'a str,
    pub class: Class,
    pub kind: elf::SectionType,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub align: u64,
}

/// Where a piece went. In a section that is not loaded, addresses count from its start.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    output: usize,
    pub address: u64,
    pub offset: u64,
}

pub(super) struct Layout<'a> {
    pub outputs: Vec<Output<'a>>,
    pub slots_address: u64,
    /// For each section of each input.
    placements: Vec<Vec<Placement>>,
    /// The ends of the memory and of the file so far.
    address: u64,
    offset: u64,
    file_limit: u64,
}

impl<'a> Layout<'a> {
    pub fn new(
        inputs: &[Input<'a>],
        slot_bytes: u64,
        symbols: &mut SymbolTable<'_>,
        input_bytes: usize,
    ) -> Result<Self> {
        let placements =
            inputs.iter().map(|it| heap::filled(Placement::default(), it.pieces.len()));
        let mut layout = Self {
            outputs: Vec::new(),
            slots_address: 0,
            placements: heap::collect(placements)?,
            address: write::HEADER_BYTES,
            offset: write::HEADER_BYTES,
            // Room for a few sections of the greatest alignment, however small the input.
            file_limit: input_bytes as u64 * limits::REUSE + 8 * limits::ALIGNMENT,
        };
        let own = |output, class, kind, size, align| Piece {
            class,
            output,
            priority: 0,
            kind,
            bytes: &[],
            size,
            align,
        };
        let slots = own(".got", Class::ReadOnly, elf::SHT_PROGBITS, slot_bytes, SLOT_BYTES);
        layout.slots_address = layout.place(&slots)?.address;

        let order = order(inputs)?;
        let (loaded, rest) = order.split_at(order.partition_point(|it| it.0 < Class::NotLoaded));
        layout.place_all(inputs, loaded)?;
        for symbol in symbols.all.iter_mut().filter(|symbol| symbol.place == Place::Common) {
            let (size, align) = (symbol.source.st_size(Le), checked_alignment(symbol.value)?);
            let placed = layout.place(&own(".bss", Class::Zeroed, elf::SHT_NOBITS, size, align))?;
            (symbol.place, symbol.value) = (Place::Output(placed.output), placed.address);
        }
        layout.place_all(inputs, rest)?;
        layout.place_symbols(symbols)?;
        Ok(layout)
    }

    pub fn placement(&self, input: usize, section: usize) -> Placement {
        self.placements[input][section]
    }

    /// The file with every piece in its place.
    pub fn contents(&self, inputs: &[Input<'_>]) -> Result<Vec<u8>> {
        let mut file = heap::filled(0, self.offset.try_into().unwrap_or(usize::MAX))?;
        for (input, placements) in inputs.iter().zip(&self.placements) {
            for (piece, placed) in input.pieces.iter().zip(placements) {
                if let Some(Piece { bytes, .. }) = piece.filter(|it| it.class != Class::Zeroed) {
                    file[placed.offset as usize..][..bytes.len()].copy_from_slice(bytes);
                }
            }
        }
        Ok(file)
    }

    fn place_all(&mut self, inputs: &[Input<'a>], order: &[Rank]) -> Result<()> {
        for &(.., input, section) in order {
            if let Some(piece) = &inputs[input].pieces[section] {
                self.placements[input][section] = self.place(piece)?;
            }
        }
        Ok(())
    }

    /// Appends `piece` to the last output section, or to a new one if it does not belong there.
    fn place(&mut self, piece: &Piece<'a>) -> Result<Placement> {
        let Piece { output: name, class, kind, size, align, .. } = *piece;
        let last = self.outputs.last();
        let starts_segment = last.is_some_and(|last| last.class.segment() != class.segment());
        let joins = last.is_some_and(|last| (last.name, last.class) == (name, class));
        let gap = if starts_segment { align.max(PAGE_BYTES) } else { align };
        let (address, offset);
        if class == Class::NotLoaded {
            offset = self.offset.next_multiple_of(align);
            address = last.filter(|_| joins).map_or(0, |last| offset - last.offset);
        } else {
            address = self.address.next_multiple_of(gap);
            offset = address;
            self.address = address.saturating_add(size);
        }
        if class != Class::Zeroed {
            self.offset = offset.saturating_add(size);
        }
        if self.address > limits::IMAGE_BYTES || self.offset > self.file_limit {
            return Err(refusal!(TooLarge, "the linked code object would be past the size limit"));
        }

        if !joins {
            self.outputs.try_push(Output { name, class, kind, address, offset, size, align })?;
        }
        let index = self.outputs.len() - 1;
        let output = &mut self.outputs[index];
        output.size = address + size - output.address;
        output.align = output.align.max(align);
        Ok(Placement { output: index, address, offset })
    }

    fn place_symbols(&self, symbols: &mut SymbolTable<'_>) -> Result<()> {
        let mut by_name = NameMap::new();
        for (at, output) in self.outputs.iter().enumerate() {
            by_name.add(output.name, at)?;
        }
        for symbol in &mut symbols.all {
            match (symbol.place, section_bound(symbol.name)) {
                (Place::Input(section), _) => {
                    let placed = self.placement(symbol.input, section);
                    symbol.place = Place::Output(placed.output);
                    symbol.value = symbol.value.wrapping_add(placed.address);
                }
                (Place::Undefined, Some((name, is_end))) => {
                    if let Some(&at) = by_name.get(name) {
                        let Output { address, size, .. } = self.outputs[at];
                        symbol.place = Place::Output(at);
                        symbol.value = address + if is_end { size } else { 0 };
                    } else if name.starts_with('.') {
                        // An array that no input has is empty.
                        (symbol.place, symbol.value) = (Place::Output(0), self.slots_address);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Class {
    /// The index of the segment that holds it.
    pub fn segment(self) -> Option<usize> {
        match self {
            Self::ReadOnly => Some(0),
            Self::Code => Some(1),
            Self::Data | Self::Zeroed => Some(2),
            Self::NotLoaded => None,
        }
    }
}

/// The order of the output: a piece's class, the first piece of its output section, its priority,
/// its input and its section.
type Rank = (Class, usize, u32, usize, usize);

fn order(inputs: &[Input<'_>]) -> Result<Vec<Rank>> {
    let (mut order, mut first_pieces) = (Vec::new(), NameMap::new());
    for (position, input) in inputs.iter().enumerate() {
        for (section, piece) in input.pieces.iter().enumerate() {
            let Some(piece) = piece else { continue };
            let output = first_pieces.add(piece.output, order.len())?.map_or(order.len(), |at| *at);
            order.try_push((piece.class, output, piece.priority, position, section))?;
        }
    }
    order.sort_unstable();
    Ok(order)
}

/// For a symbol that linkers define at the start or end of a section: that section, and which.
fn section_bound(symbol: &str) -> Option<(&str, bool)> {
    match symbol {
        "__init_array_start" | "__init_array_end" => Some((".init_array", symbol.ends_with("end"))),
        "__fini_array_start" | "__fini_array_end" => Some((".fini_array", symbol.ends_with("end"))),
        _ => {
            let start = symbol.strip_prefix("__start_").map(|name| (name, false));
            start.or_else(|| symbol.strip_prefix("__stop_").map(|name| (name, true)))
        }
    }
}
