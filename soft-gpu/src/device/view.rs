//! Checked access to an address space. All of the engines' `unsafe` is here.

use core::cell::Cell;

use aqueduct_core::{Access, FaultKind};
use aqueduct_shader::{Memory, Region};
use portable_atomic::{AtomicU32, AtomicU64, Ordering};
use zerocopy::FromBytes;

use super::driver::{Fault, Outcome};
use super::queue::Turn;
use super::space::Entry;

/// The mappings that one engine or compute unit used last, which saves it the space's lock.
#[derive(Default)]
pub struct Tlb {
    epoch: Cell<u64>,
    entries: [Cell<Option<Entry>>; 12],
    next_victim: Cell<usize>,
}

/// An address space as one engine or compute unit sees it during a turn.
pub struct View<'a> {
    pub turn: &'a Turn<'a>,
    tlb: &'a Tlb,
}

/// Mapped bytes with checked rights. `what` in the methods that make one names it in faults.
struct Span {
    host: *mut u8,
    /// The bytes from `host` to the end of the mapping.
    room: u64,
}

impl<'a> View<'a> {
    /// `tlb` must serve one queue only.
    pub fn new(turn: &'a Turn<'a>, tlb: &'a Tlb) -> Self {
        if tlb.epoch.replace(turn.visit.epoch) != turn.visit.epoch {
            tlb.entries.iter().for_each(|entry| entry.set(None));
        }
        Self { turn, tlb }
    }

    #[inline]
    fn find(&self, address: u64) -> Option<Entry> {
        let mut cached = self.tlb.entries.iter().map_while(Cell::get);
        cached.find(|entry| entry.mapping.contains(address)).or_else(|| self.miss(address))
    }

    #[cold]
    fn miss(&self, address: u64) -> Option<Entry> {
        let Tlb { entries, next_victim, .. } = self.tlb;
        let entry = self.turn.visit.find(address)?;
        let free = entries.iter().find(|entry| entry.get().is_none());
        let victim = next_victim.replace((next_victim.get() + 1) % entries.len());
        free.unwrap_or(&entries[victim]).set(Some(entry));
        Some(entry)
    }

    #[inline]
    fn span(&self, address: u64, bytes: u64, access: Access, what: &str) -> Outcome<Span> {
        let Some(Entry { mapping, .. }) = self.find(address) else {
            return Err(stray(address, access, what, "is not mapped"));
        };
        let offset = address - mapping.address;
        let room = mapping.bytes - offset;
        let denied = |why| Fault { is_mapped: true, ..stray(address, access, what, why) };
        match access {
            Access::Write if !mapping.writable => Err(denied("is read-only")),
            Access::Execute if !mapping.executable => Err(denied("is not in executable memory")),
            _ if bytes > room => {
                Err(stray(address.wrapping_add(room), access, what, "runs past its mapping"))
            }
            _ => Ok(Span { host: mapping.host.as_ptr().wrapping_add(offset as usize), room }),
        }
    }

    /// A pointer to a whole, aligned `T`. Mappings keep alignment up to 64 bytes.
    #[inline]
    fn pointer<T>(&self, address: u64, access: Access, what: &str) -> Outcome<*mut T> {
        const { assert!(align_of::<T>() <= 64) };
        check_alignment(address, align_of::<T>() as u64, what)?;
        Ok(self.span(address, size_of::<T>() as u64, access, what)?.host.cast())
    }

    /// Checks that one mapping holds all the bytes, with the right to `access` them.
    pub fn check(&self, address: u64, bytes: u64, access: Access, what: &str) -> Outcome {
        self.span(address, bytes, access, what).map(drop)
    }

    /// Whether `address` holds code that no cache invalidation has followed.
    pub fn is_stale_code(&self, address: u64) -> bool {
        self.find(address).is_some_and(|entry| {
            entry.mapping.executable && self.turn.visit.awaits_invalidation(&entry)
        })
    }

    /// Copies a structure out. It is torn if somebody is writing it, which does no harm.
    #[inline]
    pub fn read<T: FromBytes>(&self, address: u64, access: Access, what: &str) -> Outcome<T> {
        let pointer = self.pointer::<T>(address, access, what)?;
        // SAFETY: the pointer is aligned and valid during the visit, and any bytes make a `T`.
        Ok(unsafe { pointer.read_volatile() })
    }

    #[inline]
    pub fn load32(&self, address: u64, access: Access, what: &str) -> Outcome<u32> {
        let pointer = self.pointer(address, access, what)?;
        // SAFETY: the pointer is aligned and valid during the visit.
        Ok(unsafe { AtomicU32::from_ptr(pointer) }.load(Ordering::Acquire))
    }

    #[inline]
    pub fn load64(&self, address: u64, what: &str) -> Outcome<u64> {
        let pointer = self.pointer::<AtomicU64>(address, Access::Read, what)?;
        // SAFETY: as in `load32`.
        Ok(unsafe { &*pointer }.load(Ordering::Acquire))
    }

    #[inline]
    pub fn writable32(&self, address: u64, what: &str) -> Outcome<&AtomicU32> {
        // SAFETY: the pointer is aligned, and valid for writes during the visit.
        Ok(unsafe { &*self.pointer(address, Access::Write, what)? })
    }

    #[inline]
    pub fn writable64(&self, address: u64, what: &str) -> Outcome<&AtomicU64> {
        // SAFETY: as in `writable32`.
        Ok(unsafe { &*self.pointer(address, Access::Write, what)? })
    }

    /// Copies up to `bytes`, as far as both mappings reach, and returns how many that was.
    pub fn copy(&self, source: u64, destination: u64, bytes: u64) -> Outcome<u64> {
        let from = self.span(source, 1, Access::Read, "the source of a copy")?;
        let to = self.span(destination, 1, Access::Write, "the destination of a copy")?;
        let bytes = bytes.min(from.room).min(to.room);
        // SAFETY: both ranges lie in mappings, and `copy` lets them overlap.
        unsafe { core::ptr::copy(from.host, to.host, bytes as usize) };
        Ok(bytes)
    }

    /// Fills up to `bytes`, as far as the mapping reaches, and returns how many that was. Each byte
    /// gets the part of `word` that its address selects.
    pub fn fill(&self, destination: u64, word: u32, bytes: u64) -> Outcome<u64> {
        let to = self.span(destination, 1, Access::Write, "the destination of a fill")?;
        let bytes = bytes.min(to.room) as usize;
        let pattern = word.rotate_right(destination as u32 % 4 * 8).to_le_bytes();
        // SAFETY: every write lies in the first `bytes` of the span.
        unsafe {
            (0..bytes / 4).for_each(|n| to.host.cast::<[u8; 4]>().add(n).write(pattern));
            (bytes & !3..bytes).for_each(|n| to.host.add(n).write(pattern[n % 4]));
        }
        Ok(bytes as u64)
    }
}

// SAFETY: the view borrows a visit, during which `Space::map`'s caller keeps the memory valid.
unsafe impl Memory for View<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let entry = self.find(address)?;
        let mapping = entry.mapping;
        Some(Region {
            base: mapping.address,
            len: mapping.bytes,
            host: mapping.host.as_ptr(),
            writable: mapping.writable,
            executable: mapping.executable && !self.turn.visit.awaits_invalidation(&entry),
        })
    }

    fn clock(&self) -> u64 {
        self.turn.ticks()
    }
}

#[inline]
pub fn check_alignment(address: u64, alignment: u64, what: &str) -> Outcome {
    if address.is_multiple_of(alignment) {
        return Ok(());
    }
    Err(Fault::malformed(format_args!("{what} at {address:#x} is not {alignment}-byte aligned")))
}

#[cold]
fn stray(address: u64, access: Access, what: &str, why: &str) -> Fault {
    Fault::new(FaultKind::Memory { address, access }, format_args!("{what} {why}"))
}
