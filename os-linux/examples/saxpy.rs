//! The main job without a sandbox: `y = a * x + y`, checked against the CPU.

use aqueduct_linux::{Grid, Result};

fn main() -> Result<()> {
    let (a, n) = (2.5f32, 100_000u32);
    let xs: Vec<f32> = (0..n).map(|i| i as f32).collect();

    let gpu = aqueduct_linux::open()?;
    let saxpy = gpu.load(include_bytes!("saxpy.hsaco"))?.kernel("saxpy")?;
    let x = gpu.buffer_from(&xs)?;
    let mut y = gpu.buffer_from(&vec![1.0f32; xs.len()])?;

    // SAFETY: the kernel touches the first `n` elements of each buffer, and writes only `y`.
    unsafe { gpu.queue()?.launch(&saxpy, Grid::new([n], [256]), (a, &x, &mut y, n)) }?;

    let ys = y.to_vec()?; // Waits for the kernel.
    assert!(xs.iter().zip(&ys).all(|(x, y)| *y == a * x + 1.0));
    println!("{n} results from {} match the CPU's", gpu.info().name);
    Ok(())
}
