//! Measuring stack use by the marks that it leaves.

use core::hint::black_box;
use core::ops::Range;

const PAINT: u64 = 0x5ac3_5ac3_5ac3_5ac3;
const PAINTED_WORDS: usize = 8 << 10;

/// Runs `work`, and tells how many bytes of stack it wrote, up to 64 KiB.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let painted = paint();
    let outcome = in_own_frame(work);
    // SAFETY: the addresses are in this hart's stack, below all that is live. The search starts at
    // their far end, so its own frames matter only if `work` had none.
    let is_paint = |at| unsafe { (at as *const u64).read_volatile() } == PAINT;
    let deepest = painted.clone().step_by(size_of::<u64>()).find(|&at| !is_paint(at));
    (outcome, deepest.map_or(0, |at| painted.end - at))
}

/// Fills the stack below its caller's frame, and returns those addresses.
#[inline(never)]
fn paint() -> Range<usize> {
    let mut words = [PAINT; PAINTED_WORDS];
    let Range { start, end } = black_box(&mut words).as_ptr_range();
    start.expose_provenance()..end.addr()
}

#[inline(never)]
fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
    work()
}
