//! An allocator that counts, and that fails when told to.

use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aqueduct_core::platform::PAGE_BYTES;

/// Measures the allocator inside it. Its counts make sense while one thread allocates.
pub struct Meter<A> {
    inner: A,
    /// The number of the next request.
    requests: AtomicUsize,
    /// The numbers of the requests to refuse.
    refused: Range<AtomicUsize>,
    objects: Level,
    blocks: Level,
}

struct Level {
    now: AtomicUsize,
    peak: AtomicUsize,
}

/// The most bytes that were allocated at once.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// For the CPU alone.
    pub objects: usize,
    /// For memory that a GPU maps, which is known by its alignment to a page.
    pub blocks: usize,
}

/// What came of [`Meter::fail_each_allocation`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The allocations of a run in which none fails.
    pub allocations: usize,
    /// The runs that ended with an error.
    pub errors: usize,
    /// The runs that found another way, and finished.
    pub recoveries: usize,
}

/// How a job mishandled a lack of memory.
#[derive(Debug, thiserror::Error)]
pub enum Flaw<E> {
    /// It failed in a way that does not tell of the lack.
    #[error("with allocations {0:?} refused: {1}")]
    WrongError(Range<usize>, E),
    /// It did not free so many bytes.
    #[error("with allocations {0:?} refused, {1} bytes leaked")]
    Leak(Range<usize>, usize),
}

impl<A> Meter<A> {
    /// Wraps `inner`.
    pub const fn new(inner: A) -> Self {
        const fn zero() -> AtomicUsize {
            AtomicUsize::new(0)
        }
        let (objects, blocks) =
            (Level { now: zero(), peak: zero() }, Level { now: zero(), peak: zero() });
        Self { inner, requests: zero(), refused: zero()..zero(), objects, blocks }
    }

    /// Runs `work`, and tells how much it added to the heap at its peak.
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, Usage) {
        let marks = [&self.objects, &self.blocks].map(|Level { now, peak }| {
            let before = now.load(Relaxed);
            peak.store(before, Relaxed);
            (peak, before)
        });
        let outcome = work();
        let [objects, blocks] = marks.map(|(peak, before)| peak.load(Relaxed) - before);
        (outcome, Usage { objects, blocks })
    }

    /// Runs `job` twice for each allocation that it makes: once with that one refused, and once
    /// with all later ones refused too. Each run must free all that it took, and either finish or
    /// give an error that `is_shortage`.
    pub fn fail_each_allocation<E>(
        &self,
        job: impl Fn() -> Result<(), E>,
        is_shortage: impl Fn(&E) -> bool,
    ) -> Result<Tally, Flaw<E>> {
        let finishes = |refused: Range<usize>| {
            let before = self.bytes_in_use();
            self.refuse(refused.clone());
            let outcome = job();
            self.refused.end.store(0, Relaxed);
            // An error may own text, so it goes before the count.
            let finished =
                match outcome.map_err(|e| (refused.is_empty() || !is_shortage(&e)).then_some(e)) {
                    Ok(()) => true,
                    Err(None) => false,
                    Err(Some(error)) => return Err(Flaw::WrongError(refused, error)),
                };
            match self.bytes_in_use().wrapping_sub(before) {
                0 => Ok(finished),
                bytes => Err(Flaw::Leak(refused, bytes)),
            }
        };
        finishes(0..0)?;
        let mut tally = Tally { allocations: self.requests.load(Relaxed), ..Tally::default() };
        for refused in (0..tally.allocations).flat_map(|n| [n..n + 1, n..usize::MAX]) {
            *if finishes(refused)? { &mut tally.recoveries } else { &mut tally.errors } += 1;
        }
        Ok(tally)
    }

    fn refuse(&self, requests: Range<usize>) {
        self.requests.store(0, Relaxed);
        self.refused.start.store(requests.start, Relaxed);
        self.refused.end.store(requests.end, Relaxed);
    }

    fn bytes_in_use(&self) -> usize {
        self.objects.now.load(Relaxed).wrapping_add(self.blocks.now.load(Relaxed))
    }

    fn level(&self, layout: Layout) -> &Level {
        if layout.align() < PAGE_BYTES as usize { &self.objects } else { &self.blocks }
    }
}

// SAFETY: all memory comes from the inner allocator and goes back to it.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Meter<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let refused = self.refused.start.load(Relaxed)..self.refused.end.load(Relaxed);
        if refused.contains(&self.requests.fetch_add(1, Relaxed)) {
            return core::ptr::null_mut();
        }
        // SAFETY: the caller's guarantees are the same.
        let memory = unsafe { self.inner.alloc(layout) };
        if !memory.is_null() {
            let Level { now, peak } = self.level(layout);
            let bytes = now.fetch_add(layout.size(), Relaxed).wrapping_add(layout.size());
            peak.fetch_max(bytes, Relaxed);
        }
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        self.level(layout).now.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are the same.
        unsafe { self.inner.dealloc(memory, layout) }
    }
}
