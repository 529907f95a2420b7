//! The loader's speed and memory: `cargo bench --bench loader [-- NAME...]`.
//!
//! It loads generated kernels, and lists Debian's libraries with `aqueduct inspect` and with LLVM's
//! tools. A name chooses rows: `kernels`, or a library.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs,
    hint::black_box,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use aqueduct_linux::{
    Choice,
    loader::{CodeObject, Selection, unpack},
};
use aqueduct_tests::{
    command::{Expect, repository},
    kernels,
    library::{list_with_aqueduct, list_with_llvm},
};
use aqueduct_yardstick::measure::wanted;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The median time of `work`, and the most heap that it held.
fn measure<T>(mut work: impl FnMut() -> T) -> (Duration, usize) {
    let mut times = Vec::with_capacity(1000);
    let (before, start) = (LIVE.load(Relaxed), Instant::now());
    PEAK.store(before, Relaxed);
    while times.len() < 5 || times.len() < times.capacity() && start.elapsed().as_millis() < 500 {
        let start = Instant::now();
        black_box(work());
        times.push(start.elapsed());
    }
    times.sort_unstable();
    (times[times.len() / 2], PEAK.load(Relaxed) - before)
}

fn main() {
    // Ours run first, because a child's peak memory starts from its parent's.
    let libraries = ["librocrand1", "librocsparse0"].into_iter().filter(|name| wanted(name));
    let ours = |name| {
        let path = Command::new(repository("tools/fetch-library")).arg(name).succeeds();
        let library = PathBuf::from(path.trim_end());
        let runs = (0..3).map(|_| list_with_aqueduct(&library));
        (runs.min_by_key(|(listing, _)| listing.time).unwrap(), library)
    };
    let libraries: Vec<_> = libraries.map(ours).collect();

    let gpu = aqueduct_linux::select(Choice::Soft).unwrap().machine.open(0).unwrap();
    println!("| Kernels | Work | Time | Each kernel | Heap for each |\n|--:|---|--:|--:|--:|");
    for count in [1, 2_000, 20_000].into_iter().filter(|_| wanted("kernels")) {
        let [object, linked] =
            [kernels::relocatable(count), kernels::linked(count)].map(|it| fs::read(it).unwrap());
        let row = |work: &str, (time, heap): (Duration, usize)| {
            let each = time / count as u32;
            println!("| {count} | {work} | {time:.1?} | {each:.0?} | {} B |", heap / count);
        };
        row("parse", measure(|| CodeObject::parse(&linked).unwrap()));
        row("link", measure(|| unpack(&object, Selection::default(), &mut |_| Ok(())).unwrap()));
        row("load and drop", measure(|| gpu.load(&linked).unwrap()));
        if count > 1 {
            let code = gpu.load(&linked).unwrap();
            let names: Vec<_> = (0..count).map(|n| format!("k{}", n * 7919 % count)).collect();
            let object = code.code_objects().next().unwrap().object();
            row(
                "look up each name",
                measure(|| names.iter().filter_map(|it| object.kernel_position(it)).sum::<usize>()),
            );
            row(
                "make each `Kernel`",
                measure(|| names.iter().fold(0, |all, it| all ^ code.kernel(it).unwrap().object())),
            );
        }
    }

    println!("\n| Library | Size | Kernels | `inspect` | Peak memory | LLVM's tools | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for ((ours, peak), library) in libraries {
        let theirs = list_with_llvm(&library);
        assert_eq!(ours.kernels, theirs.kernels);
        println!(
            "| {} | {} MB | {} | {:.1?} | {} MB | {:.1?} | {:.0} |",
            library.file_name().unwrap().display(),
            library.metadata().unwrap().len() / 1_000_000,
            ours.kernels.values().sum::<usize>(),
            ours.time,
            peak / 1_000_000,
            theirs.time,
            theirs.time.div_duration_f64(ours.time),
        );
    }
}
