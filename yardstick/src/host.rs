//! Jobs as C on the host.

use std::path::Path;

use anyhow::Result;
use dlopen2::raw::Library;
use memmap2::MmapMut;
use zerocopy::{FromBytes, IntoBytes};

use crate::tools::Clang;
use crate::{Job, Runner};

/// A kernel's parameters, then the grid, all of which it works through.
type Entry = unsafe extern "C" fn(*const u8, *const u8, *mut u8, u32, u32, u32);

/// Kernels compiled for the host.
pub struct HostCode {
    library: Library,
}

impl HostCode {
    /// Compiles `source` for this machine's own processor, and loads it.
    pub fn compile(clang: &Clang, source: &Path, flags: &[&str]) -> Result<Self> {
        // Kernels have no errno, so the host need not keep one either.
        let library = ["-march=native", "-fno-math-errno", "-shared", "-fPIC", "-lm"];
        Ok(Self { library: Library::open(clang.compile(source, &[flags, &library].concat())?)? })
    }

    /// Copies the job's data to whole pages, as a device's buffers are.
    pub fn prepare(&self, job: &Job) -> Result<HostRunner<'_>> {
        let [a, b] = job.inputs.each_ref().map(|words| {
            let mut pages = MmapMut::map_anon(words.as_bytes().len())?;
            pages.copy_from_slice(words.as_bytes());
            anyhow::Ok(pages)
        });
        Ok(HostRunner {
            // SAFETY: the sources define every kernel as an `Entry`, and the runner borrows us.
            entry: unsafe { self.library.symbol(&job.kernel) }?,
            _code: self,
            inputs: [a?, b?],
            out: MmapMut::map_anon(job.output_words * 4)?,
            n: job.n,
            grid: job.grid,
        })
    }
}

/// A job as C on the calling thread.
pub struct HostRunner<'a> {
    entry: Entry,
    _code: &'a HostCode,
    inputs: [MmapMut; 2],
    out: MmapMut,
    n: u32,
    grid: [u32; 2],
}

impl Runner for HostRunner<'_> {
    fn run(&mut self) -> Result<()> {
        let ([a, b], [x, y]) = (&self.inputs, self.grid);
        // SAFETY: a job's kernel stays within the job's buffers, and writes only `out`.
        unsafe { (self.entry)(a.as_ptr(), b.as_ptr(), self.out.as_mut_ptr(), self.n, x, y) };
        Ok(())
    }

    fn output(&self) -> Result<Vec<u32>> {
        Ok(<[u32]>::ref_from_bytes(&self.out).expect("pages hold whole words").to_vec())
    }
}
