//! The bookkeeping that divides platform blocks among allocations.
//!
//! A slab is one block cut into equal cells. All of its state is in host memory, because the CPU
//! may be unable to see the block and a device may scribble on it. Nothing here calls the
//! platform, so the lock around it is only ever held briefly.

use alloc::{boxed::Box, vec::Vec};
use core::cell::RefCell;
use core::ptr::NonNull;

use hashbrown::HashMap;
use intrusive_collections::{Bound, KeyAdapter, RBTree, RBTreeLink, intrusive_adapter};

use super::{AllocationInfo, Role};
use crate::heap::{self, TryVec};
use crate::platform::{Block, BlockFlags, Location};
use crate::{Result, Text};

/// What makes cells interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub device: usize,
    pub location: Location,
    pub flags: BlockFlags,
    pub cell_bytes: u64,
    /// Whether a block may hold several at once.
    pub shared: bool,
}

enum Cell {
    Free { next: Option<u32> },
    Used { bytes: u64, role: Role, label: Text },
}

struct Cells {
    /// The cells that have ever been used. The rest are as the platform gave them.
    touched: Vec<Cell>,
    first_free: Option<u32>,
    used: u64,
    mapped_devices: u64,
}

pub(super) struct Slab {
    link: RBTreeLink,
    pub block: Block,
    class: Class,
    /// Whether other allocations may use it, now or once it is empty.
    reusable: bool,
    cells: RefCell<Cells>,
}

intrusive_adapter!(pub(super) ByAddress = Box<Slab>: Slab { link => RBTreeLink });

impl KeyAdapter<'_> for ByAddress {
    type Key = u64;

    fn get_key(&self, slab: &Slab) -> u64 {
        slab.block.address
    }
}

/// Slabs that have left the books, and whose blocks the caller must free.
pub(super) type Released = RBTree<ByAddress>;

impl Slab {
    fn is_full(&self, used: u64) -> bool {
        (used + 1) * self.class.cell_bytes > self.block.bytes
    }

    fn cell_address(&self, index: usize) -> u64 {
        self.block.address + index as u64 * self.class.cell_bytes
    }

    fn cell_index(&self, address: u64) -> Option<usize> {
        usize::try_from((address - self.block.address) / self.class.cell_bytes).ok()
    }

    /// The part of the block that starts at `address`, as if it were a block.
    #[inline]
    fn extent(&self, address: u64, bytes: u64, zeroed: bool) -> Block {
        // SAFETY: every caller passes an address within the block.
        let at = |host: NonNull<u8>| unsafe { host.add((address - self.block.address) as usize) };
        Block { address, bytes, host: self.block.host.map(at), zeroed, ..self.block }
    }

    /// Takes a cell, and returns its address and whether it holds zeros.
    fn claim(&self, bytes: u64, role: Role) -> Result<(u64, bool)> {
        let cells = &mut *self.cells.borrow_mut();
        let used = Cell::Used { bytes, role, label: Text::default() };
        let (index, zeroed) = match cells.first_free {
            Some(index) => {
                let index = index as usize;
                if let Cell::Free { next } = core::mem::replace(&mut cells.touched[index], used) {
                    cells.first_free = next;
                }
                (index, false)
            }
            None => {
                // A kernel that overran a neighbour may have written to an untouched cell.
                let pristine = self.block.zeroed && cells.touched.is_empty();
                cells.touched.try_push(used)?;
                (cells.touched.len() - 1, pristine)
            }
        };
        cells.used += 1;
        Ok((self.cell_address(index), zeroed))
    }

    fn describe(&self, index: usize) -> Option<AllocationInfo> {
        let cells = self.cells.borrow();
        let Cell::Used { bytes, role, label } = cells.touched.get(index)? else { return None };
        let (Class { device, location, .. }, address) = (self.class, self.cell_address(index));
        let (bytes, role, label) = (*bytes, *role, label.clone());
        let devices = cells.mapped_devices;
        Some(AllocationInfo { address, bytes, device, devices, location, role, label })
    }
}

/// The reusable slabs of one class.
#[derive(Default)]
struct Shelf {
    /// Those with a free cell. It has room for all `count`, so that freeing never allocates.
    open: Vec<u64>,
    count: usize,
}

#[derive(Default)]
pub(super) struct Slabs {
    all: RBTree<ByAddress>,
    shelves: HashMap<Class, Shelf>,
    /// What allocations asked for.
    pub used_bytes: u64,
    /// The size of the empty slabs that are kept for reuse.
    pub idle_bytes: u64,
}

impl Slabs {
    /// Takes a cell from a slab that has one.
    #[inline]
    pub fn claim(&mut self, class: &Class, bytes: u64, role: Role) -> Result<Option<Block>> {
        let Some(shelf) = self.shelves.get_mut(class) else { return Ok(None) };
        let Some(slab) = shelf.open.last().and_then(|address| self.all.find(address).get()) else {
            return Ok(None);
        };
        let (address, zeroed) = slab.claim(bytes, role)?;
        let used = slab.cells.borrow().used;
        if used == 1 {
            self.idle_bytes -= slab.block.bytes;
        }
        if slab.is_full(used) {
            shelf.open.pop();
        }
        self.used_bytes += bytes;
        Ok(Some(slab.extent(address, bytes, zeroed)))
    }

    /// Makes a slab of `block` and takes its first cell. On failure the block is the caller's.
    pub fn adopt(
        &mut self,
        block: Block,
        class: Class,
        reusable: bool,
        bytes: u64,
        role: Role,
    ) -> Result<Block> {
        let mapped_devices = 1 << class.device;
        let cells = Cells { touched: Vec::new(), first_free: None, used: 0, mapped_devices };
        let link = RBTreeLink::new();
        let slab = heap::boxed(Slab { link, block, class, reusable, cells: cells.into() })?;
        let (address, zeroed) = slab.claim(bytes, role)?;
        let claim = slab.extent(address, bytes, zeroed);
        if reusable {
            self.shelves.try_reserve(1)?;
            #[expect(clippy::disallowed_methods, reason = "reserved above")]
            let shelf = self.shelves.entry(class).or_default();
            shelf.open.try_reserve(shelf.count + 1 - shelf.open.len())?;
            if !slab.is_full(1) {
                shelf.open.try_push(block.address)?;
            }
            shelf.count += 1;
        }
        self.all.insert(slab);
        self.used_bytes += bytes;
        Ok(claim)
    }

    /// Frees the cell at `address`, and keeps at most `idle_limit` bytes of empty slabs.
    pub fn free(&mut self, address: u64, idle_limit: u64) -> Released {
        let mut released = Released::default();
        let Some(slab) = self.all.upper_bound(Bound::Included(&address)).get() else {
            return released;
        };
        let (block, class, reusable) = (slab.block, slab.class, slab.reusable);
        let index = slab.cell_index(address).unwrap_or_default();
        let mut cells = slab.cells.borrow_mut();
        let free = Cell::Free { next: cells.first_free.replace(index as u32) };
        if let Cell::Used { bytes, .. } = core::mem::replace(&mut cells.touched[index], free) {
            self.used_bytes -= bytes;
        }
        let was_full = slab.is_full(cells.used);
        cells.used -= 1;
        let empty = cells.used == 0;
        drop(cells);

        let keep = reusable && block.bytes <= idle_limit;
        if empty && keep && self.idle_bytes + block.bytes > idle_limit {
            // The newest is the likeliest to be wanted again, so the others make way.
            released = self.trim_except(Some(block.address));
        }
        if empty && !keep {
            self.remove(block.address, &mut released);
            return released;
        }
        if was_full && let Some(shelf) = self.shelves.get_mut(&class) {
            let _has_room = shelf.open.try_push(block.address);
        }
        self.idle_bytes += if empty { block.bytes } else { 0 };
        released
    }

    /// Gives up every empty slab.
    pub fn trim(&mut self) -> Released {
        self.trim_except(None)
    }

    /// Gives up every slab.
    pub fn take_all(&mut self) -> Released {
        core::mem::take(self).all
    }

    /// The size of the empty slabs in the memory of `device`.
    pub fn idle_bytes_on(&self, device: usize) -> u64 {
        let is_there = |class: Class| class.device == device && class.location != Location::Host;
        let idle = self.all.iter().filter(|it| is_there(it.class) && it.cells.borrow().used == 0);
        idle.map(|slab| slab.block.bytes).sum()
    }

    fn trim_except(&mut self, spared: Option<u64>) -> Released {
        let mut released = Released::default();
        self.shelves.retain(|_, shelf| {
            shelf.open.retain(|address| {
                let mut cursor = self.all.find_mut(address);
                let idle = cursor.get().is_some_and(|slab| slab.cells.borrow().used == 0);
                let goes = idle && spared != Some(*address);
                if goes && let Some(slab) = cursor.remove() {
                    released.insert(slab);
                    shelf.count -= 1;
                }
                !goes
            });
            shelf.count > 0
        });
        self.idle_bytes = 0;
        released
    }

    fn remove(&mut self, address: u64, released: &mut Released) {
        let Some(slab) = self.all.find_mut(&address).remove() else { return };
        if slab.reusable
            && let Some(shelf) = self.shelves.get_mut(&slab.class)
        {
            shelf.open.retain(|open| *open != address);
            shelf.count -= 1;
            if shelf.count == 0 {
                self.shelves.remove(&slab.class);
            }
        }
        released.insert(slab);
    }

    fn slab_at(&self, address: u64) -> Option<&Slab> {
        self.all.upper_bound(Bound::Included(&address)).get()
    }

    /// The allocation that holds `address`, and its block.
    pub fn find(&self, address: u64) -> Option<(AllocationInfo, Block)> {
        let slab = self.slab_at(address)?;
        let info = slab.describe(slab.cell_index(address)?)?;
        (address - info.address < info.bytes).then_some((info, slab.block))
    }

    /// The CPU's pointer to a range, if that lies in one allocation that it can see.
    pub fn host_pointer(&self, address: u64, bytes: u64) -> Option<NonNull<u8>> {
        self.find(address).filter(|(info, _)| info.end() - address >= bytes)?;
        self.slab_at(address)?.extent(address, bytes, false).host
    }

    /// Every allocation, by address.
    pub fn iter(&self) -> impl Iterator<Item = AllocationInfo> {
        self.all.iter().flat_map(|slab| {
            let touched = slab.cells.borrow().touched.len();
            (0..touched).filter_map(|index| slab.describe(index))
        })
    }

    pub fn set_label(&mut self, address: u64, text: Text) {
        if let Some(slab) = self.slab_at(address)
            && let Some(index) = slab.cell_index(address)
            && let Some(Cell::Used { label, .. }) = slab.cells.borrow_mut().touched.get_mut(index)
        {
            *label = text;
        }
    }

    pub fn note_mapped(&mut self, address: u64, device: usize) {
        if let Some(slab) = self.slab_at(address) {
            slab.cells.borrow_mut().mapped_devices |= 1 << device;
        }
    }
}
