//! The memory of raw signals, and knowing which handles are alive.
//!
//! The pool only grows, in chunks that double, so checking a handle takes no lock and a stale one
//! never dangles. Freed signals wait their turn, which keeps a stale handle stale for long.

use alloc::{collections::VecDeque, vec::Vec};

use spin::Once;

use crate::abi::AmdSignal;
use crate::context::{Lock, Space, State};
use crate::heap::{self, Shared};
use crate::memory::{Allocation, Mapped, Role};
use crate::signal::SignalCell;
use crate::sync::{AtomicU32, Ordering::*};
use crate::{Device, Error, Result};

const SIGNAL_BYTES: usize = size_of::<AmdSignal>();
/// The copy engine stores ticks only at multiples of this. A signal has one such place, for the
/// start; those for the ends follow all the signals of a chunk.
const END_TICK_BYTES: usize = 32;
const FIRST_CHUNK: usize = 512;

const ALIVE: u32 = 1;
const PIN: u32 = 2;

pub(super) struct Pool {
    chunks: [Once<Chunk>; 16],
    /// It has room for every signal, so that freeing never allocates.
    free: Lock<VecDeque<u64>>,
    /// The devices that reach the chunks. It is held while the pool grows.
    devices: Lock<u64>,
    home: usize,
    space: Shared<Space>,
}

struct Chunk {
    memory: Allocation,
    books: Vec<Book>,
}

/// What the host knows of one signal.
#[derive(Default)]
pub(super) struct Book {
    /// [`ALIVE`], and a [`PIN`] for each [`Pinned`]. It changes only under the lock of `free`.
    holders: AtomicU32,
    /// One more than the index of the device that timed a copy into the signal, or 0.
    pub timed_by: AtomicU32,
}

/// A signal's place in the pool.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    chunk: &'a Chunk,
    index: usize,
    pub book: &'a Book,
}

impl<'a> Place<'a> {
    #[inline]
    pub fn signal(self) -> Mapped<'a> {
        self.chunk.memory.mapped().range(self.index * SIGNAL_BYTES, SIGNAL_BYTES)
    }

    pub fn end_tick(self) -> Mapped<'a> {
        let offset = self.chunk.books.len() * SIGNAL_BYTES + self.index * END_TICK_BYTES;
        self.chunk.memory.mapped().range(offset, END_TICK_BYTES)
    }

    #[inline]
    fn is_alive(self) -> bool {
        self.book.holders.load(Relaxed) & ALIVE != 0
    }
}

impl Pool {
    pub fn new(home: &Device) -> Self {
        let (chunks, free, devices) = Default::default();
        let space = home.context().state().space.clone();
        Self { chunks, free, devices, home: home.index(), space }
    }

    #[inline]
    fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().map_while(Once::get)
    }

    #[inline]
    fn place(&self, handle: u64) -> Option<Place<'_>> {
        self.chunks().find_map(|chunk| {
            // Rotating makes a misaligned handle's index too large.
            let offset = handle.wrapping_sub(chunk.memory.address());
            let index = usize::try_from(offset.rotate_right(SIGNAL_BYTES.ilog2())).ok()?;
            Some(Place { chunk, index, book: chunk.books.get(index)? })
        })
    }

    /// The place of a live signal.
    #[inline]
    pub fn find(&self, handle: u64) -> Option<Place<'_>> {
        self.place(handle).filter(|place| place.is_alive())
    }

    #[inline]
    pub fn take(&self, state: &State) -> Result<Place<'_>> {
        loop {
            let mut free = self.space.lock(&self.free);
            if let Some(place) = free.pop_front().and_then(|handle| self.place(handle)) {
                place.book.holders.store(ALIVE, Relaxed);
                place.book.timed_by.store(0, Relaxed);
                return Ok(place);
            }
            drop(free);
            self.grow(state)?;
        }
    }

    /// Ends a signal's life, and says whether it was alive.
    #[inline]
    pub fn give_back(&self, handle: u64) -> bool {
        self.change(handle, |holders| (holders & ALIVE != 0).then(|| holders - ALIVE))
    }

    #[inline]
    fn change(&self, handle: u64, change: impl FnOnce(u32) -> Option<u32>) -> bool {
        let Some(Place { book, .. }) = self.place(handle) else { return false };
        let mut free = self.space.lock(&self.free);
        let Some(holders) = change(book.holders.load(Relaxed)) else { return false };
        book.holders.store(holders, Relaxed);
        if holders == 0 {
            #[expect(clippy::disallowed_methods, reason = "it has room for every signal")]
            free.push_back(handle);
        }
        true
    }

    #[cold]
    fn grow(&self, state: &State) -> Result<()> {
        let devices = self.space.lock(&self.devices);
        if !self.space.lock(&self.free).is_empty() {
            return Ok(());
        }
        let made = self.chunks().count();
        let count = FIRST_CHUNK << made;
        let bytes = count * (SIGNAL_BYTES + END_TICK_BYTES);
        let slot = self.chunks.get(made).ok_or(Error::OutOfMemory { bytes: bytes as u64 })?;
        let memory = state.allocate_control(self.home, bytes, Role::Queue)?;
        super::memory::each_device(*devices).try_for_each(|device| memory.map_on(device))?;
        let books = heap::collect((0..count).map(|_| Ok(Book::default())))?;

        let mut free = self.space.lock(&self.free);
        let (all, listed) = (2 * count - FIRST_CHUNK, free.len());
        free.try_reserve(all - listed)?;
        let first = slot.call_once(|| Chunk { memory, books }).memory.address();
        for index in 0..count {
            #[expect(clippy::disallowed_methods, reason = "reserved above")]
            free.push_back(first + (index * SIGNAL_BYTES) as u64);
        }
        Ok(())
    }

    /// Lets `device` reach every signal, now and later.
    pub fn admit(&self, device: usize) -> Result<()> {
        let mut devices = self.space.lock(&self.devices);
        self.chunks().try_for_each(|chunk| chunk.memory.map_on(device))?;
        *devices |= 1 << device;
        Ok(())
    }
}

/// Keeps a signal from being reused, even once it is destroyed.
pub(crate) struct Pinned {
    pool: Shared<Pool>,
    pub handle: u64,
}

impl Pinned {
    pub(super) fn new(pool: &Shared<Pool>, handle: u64) -> Option<Self> {
        let pin = |holders: u32| holders.checked_add(PIN).filter(|_| holders & ALIVE != 0);
        pool.change(handle, pin).then(|| Self { pool: pool.clone(), handle })
    }

    pub fn load(&self) -> i64 {
        let value = |place: Place| SignalCell::value_in(place.signal()).load(Acquire);
        self.pool.place(self.handle).map_or(0, value)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.pool.change(self.handle, |holders| holders.checked_sub(PIN));
    }
}
