//! Links relocatable objects into a code object, as `ld.lld -shared --whole-archive` would.
//!
//! The result goes through the same checks and the same loading as a linker's. Whatever depends on
//! the load address or on an undefined symbol is left to that loading as a dynamic relocation.

mod input;
mod layout;
mod resolve;
mod write;

use alloc::vec::Vec;

use object::{
    I64, LittleEndian as Le, U64, elf,
    read::elf::{Rela as _, SectionHeader as _},
};

use self::{
    input::{Class, Input},
    layout::Layout,
    resolve::{Place, SymbolTable},
};
use super::{
    elf::Rela,
    error::Reading,
    limits::Budget,
    refusal,
    relocation::{self, Formula, Relocation},
};
use crate::{
    Result,
    heap::{self, TryVec},
};

const SLOT_BYTES: u64 = 8;

/// Links `objects`, each a name and an ELF file. Their targets must [merge](super::Target::merge).
pub(super) fn link(objects: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let input_bytes = objects.iter().map(|(_, bytes)| bytes.len()).sum();
    let mut budget = Budget::new(input_bytes);
    let inputs = input::read_all(objects, &mut budget)?;
    let mut symbols = SymbolTable::resolve(&inputs, &mut budget)?;

    let mut slots = 0;
    for_each_relocation(&inputs, &mut budget, &mut |input, _, entry, kind| {
        if kind.formula == Formula::SlotFromPlace {
            symbols.get_mut(input, entry)?.slot.get_or_insert_with(|| {
                slots += 1;
                slots - 1
            });
        }
        Ok(())
    })?;
    let layout = Layout::new(&inputs, slots * SLOT_BYTES, &mut symbols, input_bytes)?;
    let mut file = layout.contents(&inputs)?;
    let dynamic = relocate(&inputs, &layout, &symbols, &mut file, &mut budget)?;
    write::finish(file, &inputs, &layout, &symbols, &dynamic)
}

/// Applies the relocations that can be applied now, and returns the rest.
fn relocate(
    inputs: &[Input<'_>],
    layout: &Layout<'_>,
    symbols: &SymbolTable<'_>,
    file: &mut [u8],
    budget: &mut Budget,
) -> Result<Vec<Rela>> {
    let record = |place: u64, symbol: usize, number: u32, addend: i64| Rela {
        r_offset: U64::new(Le, place),
        r_info: U64::new(Le, (symbol as u64) << 32 | u64::from(number)),
        r_addend: I64::new(Le, addend),
    };
    let slot_address = |slot: u64| layout.slots_address + slot * SLOT_BYTES;
    let with_slots = symbols.all.iter().enumerate().filter_map(|(at, it)| Some((at, it.slot?)));
    let mut dynamic = heap::collect(
        with_slots.map(|(at, slot)| Ok(record(slot_address(slot), at, relocation::ABS64, 0))),
    )?;

    for_each_relocation(inputs, budget, &mut |input, section, entry, kind| {
        let (offset, addend) = (entry.r_offset(Le), entry.r_addend(Le));
        let piece = inputs[input].pieces[section].reading("a relocation")?;
        let end = offset.checked_add(kind.size() as u64);
        end.filter(|&end| end <= piece.bytes.len() as u64).reading("the place of a relocation")?;
        let placed = layout.placement(input, section);
        let (place, position) = (placed.address + offset, symbols.position(input, entry)?);
        let symbol = &symbols.all[position];
        let base = match (kind.formula, symbol.place, symbol.slot) {
            (_, Place::Discarded, _) => return Ok(()),
            _ if piece.class == Class::NotLoaded => symbol.value,
            (Formula::SlotFromPlace, _, Some(slot)) => slot_address(slot),
            (Formula::FromPlace, Place::Output(_), _) => symbol.value,
            _ => {
                return dynamic.try_push(record(
                    place,
                    position,
                    entry.r_type(Le, false).0,
                    addend,
                ));
            }
        };
        let field = kind.encode(base, addend, place, symbol.name)?;
        let start = (placed.offset + offset) as usize;
        file[start..start + kind.size()].copy_from_slice(&field[..kind.size()]);
        Ok(())
    })?;
    Ok(dynamic)
}

/// Calls `apply` with the input and section of each relocation in a section that is kept.
fn for_each_relocation(
    inputs: &[Input<'_>],
    budget: &mut Budget,
    apply: &mut dyn FnMut(usize, usize, &Rela, Relocation) -> Result<()>,
) -> Result<()> {
    for (position, input) in inputs.iter().enumerate() {
        for table in input.file.sections.iter() {
            let section = table.sh_info(Le) as usize;
            let is_kept = input.pieces.get(section).is_some_and(Option::is_some);
            match table.sh_type(Le) {
                elf::SHT_RELA if is_kept => {}
                elf::SHT_REL | elf::SHT_CREL if is_kept => {
                    return Err(refusal!(Unsupported, "{input} has relocations other than RELA"));
                }
                _ => continue,
            }
            let entries = budget.spend(table.data(Le, input.file.bytes).reading("relocations")?)?;
            for entry in object::slice_from_all_bytes::<Rela>(entries).reading("relocations")? {
                match entry.r_type(Le, false).0 {
                    relocation::NONE => {}
                    number => apply(position, section, entry, Relocation::new(number)?)?,
                }
            }
        }
    }
    Ok(())
}
