//! Computes `y = a * x + y` on the GPU, and checks it on the CPU.

use std::process::ExitCode;

use aqueduct_guest::{Device, Grid};

const N: u32 = 100_000;
const A: f32 = 2.5;

fn main() -> ExitCode {
    aqueduct_guest::run(|| {
        let xs: Vec<f32> = (0..N).map(|i| i as f32).collect();
        let ys: Vec<f32> = (0..N).map(|i| (i % 7) as f32).collect();

        let gpu = Device::open(0)?;
        let saxpy = gpu.load("saxpy")?.kernel("saxpy")?;
        let (x, y) = (gpu.buffer_from(&xs)?, gpu.buffer_from(&ys)?);
        let queue = gpu.queue()?;
        queue.launch(&saxpy, Grid::linear(N, 256), (A, &x, &y, N))?;

        for (i, &got) in y.read()?.iter().enumerate() {
            if got != A * xs[i] + ys[i] {
                return Err(format!("element {i} is wrong").into());
            }
        }
        println!("saxpy: all {N} results are right");
        Ok(())
    })
}
