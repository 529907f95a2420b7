//! Checked access to an address space. All of the engines' `unsafe` is here.

use core::cell::Cell;

use aqueduct_core::{Access, FaultKind};
use aqueduct_shader::{Memory, Region};
use portable_atomic::{AtomicU32, AtomicU64, Ordering::Acquire};
use zerocopy::FromBytes;

use super::driver::{Fault, Outcome};
use super::queue::Turn;
use super::space::Entry;

const ENTRIES: usize = 12;

/// The mappings that one engine or compute unit used last, which saves it the space's lock.
#[derive(Default)]
pub struct Tlb {
    epoch: Cell<u64>,
    /// The address and the size of each entry, or zeros. They are apart so that a search is short.
    ranges: [Cell<(u64, u64)>; ENTRIES],
    entries: [Cell<Option<Entry>>; ENTRIES],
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

trait Atomic {}
impl Atomic for AtomicU32 {}
impl Atomic for AtomicU64 {}

impl<'a> View<'a> {
    /// `tlb` must serve one queue only.
    #[inline]
    pub fn new(turn: &'a Turn<'a>, tlb: &'a Tlb) -> Self {
        if tlb.epoch.replace(turn.visit.epoch) != turn.visit.epoch {
            tlb.ranges.iter().for_each(|range| range.set((0, 0)));
            tlb.next_victim.set(0);
        }
        Self { turn, tlb }
    }

    #[inline(always)]
    fn find(&self, address: u64) -> Option<Entry> {
        let holds = |(first, bytes)| address.wrapping_sub(first) < bytes;
        let hit = self.tlb.ranges.iter().position(|range| holds(range.get()));
        self.tlb.entries[hit.or_else(|| self.miss(address))?].get()
    }

    /// Brings a mapping into the TLB, and returns its place there.
    #[cold]
    fn miss(&self, address: u64) -> Option<usize> {
        let Tlb { ranges, entries, next_victim, .. } = self.tlb;
        let entry = self.turn.visit.find(address)?;
        let victim = next_victim.replace((next_victim.get() + 1) % ENTRIES);
        ranges[victim].set((entry.mapping.address, entry.mapping.bytes));
        entries[victim].set(Some(entry));
        Some(victim)
    }

    #[inline]
    fn span(&self, address: u64, bytes: u64, access: Access, what: &str) -> Outcome<Span> {
        match self.reach(address, access) {
            span if span.room >= bytes.max(1) => Ok(span),
            _ => Err(self.refusal(address, access, what)),
        }
    }

    /// A span with no room, if the access is not allowed.
    fn reach(&self, address: u64, access: Access) -> Span {
        match self.find(address) {
            Some(Entry { mapping, .. }) if mapping.allows(access) => {
                let offset = address - mapping.address;
                Span {
                    host: mapping.host.as_ptr().wrapping_add(offset as usize),
                    room: mapping.bytes - offset,
                }
            }
            _ => Span { host: core::ptr::null_mut(), room: 0 },
        }
    }

    /// Why there is no span at `address`.
    #[cold]
    fn refusal(&self, address: u64, access: Access, what: &str) -> Fault {
        let (address, is_mapped, why) = match self.find(address).map(|entry| entry.mapping) {
            None => (address, false, "is not mapped"),
            Some(mapping) if mapping.allows(access) => {
                (mapping.address.wrapping_add(mapping.bytes), false, "runs past its mapping")
            }
            Some(_) if access == Access::Write => (address, true, "is read-only"),
            Some(_) => (address, true, "is not in executable memory"),
        };
        let kind = FaultKind::Memory { address, access };
        Fault { is_mapped, ..Fault::new(kind, format_args!("{what} {why}")) }
    }

    /// A pointer to `count` whole, aligned `T`s. Mappings keep alignment up to 64 bytes.
    #[inline]
    fn pointer<T>(&self, address: u64, count: u64, access: Access, what: &str) -> Outcome<*mut T> {
        const { assert!(align_of::<T>() <= 64) };
        check_alignment(address, align_of::<T>() as u64, what)?;
        Ok(self
            .span(address, count.saturating_mul(size_of::<T>() as u64), access, what)?
            .host
            .cast())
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
        let pointer = self.pointer::<T>(address, 1, access, what)?;
        // SAFETY: the pointer is aligned and valid during the visit, and any bytes make a `T`.
        Ok(unsafe { pointer.read_volatile() })
    }

    /// Unless `access` is `Write`, the caller only loads from them.
    #[inline]
    fn atomics<A: Atomic>(
        &self,
        address: u64,
        count: u64,
        access: Access,
        what: &str,
    ) -> Outcome<&'a [A]> {
        let pointer = self.pointer(address, count, access, what)?;
        // SAFETY: the pointer is aligned and valid during the visit, and any bytes make an atomic.
        Ok(unsafe { core::slice::from_raw_parts(pointer, count as usize) })
    }

    /// `count` double words in writable memory.
    #[inline]
    pub fn writable(&self, address: u64, count: u64, what: &str) -> Outcome<&'a [AtomicU64]> {
        self.atomics(address, count, Access::Write, what)
    }

    /// Checks a ring of a power of two of bytes, and gives what loads the word at a byte index.
    pub fn ring(
        &self,
        address: u64,
        bytes: u64,
        what: &str,
    ) -> Outcome<impl Fn(u64) -> u32 + use<'a>> {
        let words = self.atomics::<AtomicU32>(address, bytes / 4, Access::Execute, what)?;
        Ok(move |index: u64| words[(index & (bytes - 1)) as usize / 4].load(Acquire))
    }

    #[inline]
    pub fn load32(&self, address: u64, access: Access, what: &str) -> Outcome<u32> {
        Ok(self.atomics::<AtomicU32>(address, 1, access, what)?[0].load(Acquire))
    }

    #[inline]
    pub fn load64(&self, address: u64, what: &str) -> Outcome<u64> {
        Ok(self.atomics::<AtomicU64>(address, 1, Access::Read, what)?[0].load(Acquire))
    }

    #[inline]
    pub fn writable32(&self, address: u64, what: &str) -> Outcome<&'a AtomicU32> {
        Ok(&self.atomics(address, 1, Access::Write, what)?[0])
    }

    #[inline]
    pub fn writable64(&self, address: u64, what: &str) -> Outcome<&'a AtomicU64> {
        Ok(&self.writable(address, 1, what)?[0])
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
