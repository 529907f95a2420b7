//! The benchmarks' jobs, for the kernels in `kernels/benchmarks.cl`.

use std::{fs, iter::repeat_with, path::Path};

use anyhow::Result;
use fastrand::Rng;
use half::f16;

use crate::tools::Clang;
use crate::{HostCode, Job};

/// The kernels, as `kernels/rebuild` compiles them.
pub const CODE: &[u8] = include_bytes!("../kernels/benchmarks.hsaco");

/// The kernels' source, as one text.
pub fn source() -> String {
    let header = include_str!("../kernels/portable.h");
    include_str!("../kernels/benchmarks.cl").replace("#include \"portable.h\"", header)
}

/// Compiles the kernels for the host, in `folder`.
pub fn on_host(folder: &Path) -> Result<HostCode> {
    let file = folder.join("benchmarks.c");
    fs::write(&file, source())?;
    HostCode::compile(&Clang::debian(folder)?, &file, &["-O3"])
}

/// A kernel, and how to make work for it.
pub struct Workload {
    /// The kernel's name.
    pub name: &'static str,
    /// What it spends its time on.
    pub kind: Kind,
    /// A small and a large size for [`job`](Self::job): elements, or a square's side.
    pub sizes: [u32; 2],
    workgroup: [u32; 2],
    shape: fn(u32) -> Shape,
}

/// What a kernel spends its time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An arithmetic loop of the same length in each work-item.
    Loop,
    /// An arithmetic loop whose length depends on the work-item.
    Divergent,
    /// Neighbouring loads and stores.
    Stream,
    /// Scattered loads.
    Gather,
    /// LDS with barriers.
    Lds,
    /// Atomics in LDS and in memory.
    Atomics,
    /// Matrix instructions, which OpenCL lacks.
    Matrix,
}

/// What a buffer holds, with its length in words. Floats are from 0 to 1, so no sum cancels.
#[derive(Clone, Copy)]
enum Data {
    Words(u32),
    Floats(u32),
    Halves(u32),
    Value(f32),
    Unused,
}
use Data::{Floats, Halves, Unused, Value, Words};

/// The grid, then the kernel's arguments: `a`, `b`, `out` and `n`.
type Shape = ([u32; 2], Data, Data, Data, u32);

const fn workload(
    name: &'static str,
    kind: Kind,
    workgroup: [u32; 2],
    sizes: [u32; 2],
    shape: fn(u32) -> Shape,
) -> Workload {
    Workload { name, kind, sizes, workgroup, shape }
}

const LINE: [u32; 2] = [256, 1];

/// Every benchmark.
pub const ALL: [Workload; 13] = [
    workload("hash", Kind::Loop, LINE, [1024, 1 << 16], |n| {
        ([n, 1], Words(n), Unused, Words(n), 256)
    }),
    workload("polynomial", Kind::Loop, LINE, [1024, 1 << 16], |n| {
        ([n, 1], Floats(n), Floats(256), Floats(n), 256)
    }),
    workload("n_body", Kind::Loop, LINE, [256, 4096], |n| {
        ([n, 1], Floats(4 * n), Floats(4 * n), Floats(n), n)
    }),
    workload("mandelbrot", Kind::Divergent, [16, 16], [64, 512], |n| {
        ([n, n], Value(2.5 / n as f32), Unused, Words(n * n), n)
    }),
    workload("collatz", Kind::Divergent, LINE, [1024, 1 << 17], |n| {
        ([n, 1], Words(n), Unused, Words(n), 1000)
    }),
    workload("saxpy", Kind::Stream, LINE, [1 << 14, 1 << 23], |n| {
        ([n, 1], Floats(n), Floats(n), Floats(n), n)
    }),
    workload("stencil", Kind::Stream, [64, 4], [128, 2048], |n| {
        ([n, n], Floats((n + 2) * (n + 2)), Unused, Floats(n * n), n)
    }),
    workload("gather", Kind::Gather, LINE, [1 << 14, 1 << 22], |n| {
        ([n, 1], Words(n), Words(n), Words(n), n)
    }),
    workload("matmul", Kind::Lds, [16, 16], [64, 512], |n| {
        ([n, n], Floats(n * n), Floats(n * n), Floats(n * n), n)
    }),
    workload("reduce", Kind::Lds, LINE, [1 << 14, 1 << 22], |n| {
        ([n, 1], Words(n), Unused, Words(n / 256), n)
    }),
    workload("softmax", Kind::Lds, LINE, [1 << 14, 1 << 22], |n| {
        ([n / 4, 1], Floats(n), Unused, Floats(n), 1024)
    }),
    workload("histogram", Kind::Atomics, LINE, [1 << 14, 1 << 22], |n| {
        ([n / 16, 1], Words(n), Unused, Words(256), 16)
    }),
    workload("wmma", Kind::Matrix, [32, 1], [64, 512], |n| {
        ([2 * n, n / 16], Halves(n * n / 2), Halves(n * n / 2), Floats(n * n), n)
    }),
];

impl Workload {
    /// The job of this size. Its data is the same each time.
    pub fn job(&self, size: u32) -> Job {
        let (grid, a, b, out, n) = (self.shape)(size);
        let mut rng = Rng::with_seed(size.into());
        Job {
            kernel: self.name.into(),
            grid,
            workgroup: self.workgroup,
            inputs: [a.fill(&mut rng), b.fill(&mut rng)],
            output_words: out.words(),
            n,
            tolerance: matches!(out, Floats(_)).then_some(1e-4),
        }
    }
}

impl Data {
    fn words(self) -> usize {
        match self {
            Words(len) | Floats(len) | Halves(len) => len as usize,
            Value(_) | Unused => 1,
        }
    }

    fn fill(self, rng: &mut Rng) -> Vec<u32> {
        let half = |rng: &mut Rng| u32::from(f16::from_f32(rng.f32()).to_bits());
        let word = || match self {
            Words(_) | Unused => rng.u32(..),
            Floats(_) => rng.f32().to_bits(),
            Halves(_) => half(rng) << 16 | half(rng),
            Value(value) => value.to_bits(),
        };
        repeat_with(word).take(self.words()).collect()
    }
}
