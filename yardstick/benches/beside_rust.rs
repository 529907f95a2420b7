//! The software GPU beside the same algorithms in plain Rust. It needs no other tool.

use std::thread;

use anyhow::Result;
use aqueduct_yardstick::measure::{checked_time, on_cores, show, wanted};
use aqueduct_yardstick::{GpuCode, Job, Runner, workloads};

/// The side of a workgroup, and so the height of the bands that threads share out.
const TILE: usize = 16;

/// Computes the band of an `n` by `n` output that starts at row `top`.
type Algorithm = fn(inputs: &[Vec<u32>; 2], n: usize, top: usize, band: &mut [u32]);

fn mandelbrot([a, _]: &[Vec<u32>; 2], n: usize, top: usize, band: &mut [u32]) {
    let step = f32::from_bits(a[0]);
    for (y, row) in (top..).zip(band.chunks_mut(n)) {
        for (x, out) in row.iter_mut().enumerate() {
            let (cr, ci) = (x as f32 * step - 2.0, y as f32 * step - 1.25);
            let (mut r, mut i, mut count) = (0.0, 0.0, 0);
            while count < 256 && r * r + i * i <= 4.0 {
                (r, i, count) = (r * r - i * i + cr, 2.0 * r * i + ci, count + 1);
            }
            *out = count;
        }
    }
}

fn matmul([a, b]: &[Vec<u32>; 2], n: usize, top: usize, band: &mut [u32]) {
    let tile = |matrix: &[u32], top: usize, side: usize| -> [[f32; TILE]; TILE] {
        std::array::from_fn(|y| {
            let row = &matrix[(top + y) * n + side..][..TILE];
            std::array::from_fn(|x| f32::from_bits(row[x]))
        })
    };
    for side in (0..n).step_by(TILE) {
        let mut sums = [[0.0; TILE]; TILE];
        for base in (0..n).step_by(TILE) {
            let (left, right) = (tile(a, top, base), tile(b, base, side));
            for (sums, left) in sums.iter_mut().zip(&left) {
                for (factor, right) in left.iter().zip(&right) {
                    sums.iter_mut().zip(right).for_each(|(sum, right)| *sum += factor * right);
                }
            }
        }
        for (row, sums) in band.chunks_mut(n).zip(sums) {
            row[side..][..TILE].copy_from_slice(&sums.map(f32::to_bits));
        }
    }
}

struct Rust<'a> {
    job: &'a Job,
    algorithm: Algorithm,
    threads: usize,
    out: Vec<u32>,
}

impl Runner for Rust<'_> {
    fn run(&mut self) -> Result<()> {
        let (job, algorithm, n) = (self.job, self.algorithm, self.job.n as usize);
        let bands = std::sync::Mutex::new(self.out.chunks_mut(TILE * n).enumerate());
        let next = || bands.lock().expect("no thread panics").next();
        let work = || {
            while let Some((index, band)) = next() {
                algorithm(&job.inputs, n, index * TILE, band);
            }
        };
        thread::scope(|scope| {
            (1..self.threads).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        Ok(())
    }

    fn output(&self) -> Result<Vec<u32>> {
        Ok(self.out.clone())
    }
}

fn main() -> Result<()> {
    let all = thread::available_parallelism()?.get();
    println!("| Kernel | Size | Cores | Software GPU | Rust | Speed against Rust |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, algorithm) in [("mandelbrot", mandelbrot as Algorithm), ("matmul", matmul)] {
        let workload = workloads::ALL.iter().find(|each| each.name == name).expect("it is listed");
        for size in workload.sizes.into_iter().filter(|_| wanted(name)) {
            let job = &workload.job(size);
            let rust = |threads| Rust { job, algorithm, threads, out: vec![0; job.output_words] };
            let want = &rust(1).result()?;
            for cores in [1, all] {
                let (gpu, rust) = on_cores(cores, || {
                    let gpu = GpuCode::load(workloads::CODE)?.prepare(job)?;
                    Ok((checked_time(job, want, gpu)?, checked_time(job, want, rust(cores))?))
                })?;
                let (ratio, gpu, rust) = (rust / gpu, show(gpu), show(rust));
                println!("| {name} | {size} | {cores} | {gpu} | {rust} | {ratio:.2} |");
            }
        }
    }
    println!();
    Ok(())
}
