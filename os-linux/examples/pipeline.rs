//! Two queues as a pipeline: one uploads the next chunk while the other computes on this one.

use aqueduct_linux::{BufferOptions, Grid, Location, Result, Transfer};

const CHUNK: usize = 50_000;
const CHUNKS: usize = 8;

fn main() -> Result<()> {
    let gpu = aqueduct_linux::open()?;
    let saxpy = gpu.load(include_bytes!("saxpy.hsaco"))?.kernel("saxpy")?;
    let (uploads, compute) = (gpu.copy_queue()?, gpu.queue()?);

    let xs: Vec<f32> = (0..CHUNK * CHUNKS).map(|i| (i % 1000) as f32).collect();
    let host = BufferOptions { location: Location::Host, ..BufferOptions::default() };
    let input = gpu.buffer_with(&xs, host)?;
    let mut sum = gpu.zeros::<f32>(CHUNK)?;

    for start in (0..xs.len()).step_by(CHUNK) {
        let (mut chunk, uploaded) = (gpu.zeros(CHUNK)?, gpu.signal(1)?);
        uploads.submit(Transfer::copy(input.view(start..start + CHUNK)?, &mut chunk)?)?;
        uploads.signal(&uploaded)?;

        compute.wait_for_all(&[&uploaded])?;
        let n = CHUNK as u32;
        // SAFETY: the kernel touches `n` elements of each buffer, and writes only `sum`.
        unsafe { compute.launch(&saxpy, Grid::new([n], [256]), (1f32, &chunk, &mut sum, n)) }?;
        // The chunk and the signal are dropped here, and freed once the queues are done with them.
    }

    for (index, got) in sum.to_vec()?.into_iter().enumerate() {
        assert_eq!(got, xs.iter().skip(index).step_by(CHUNK).sum::<f32>());
    }
    println!("summed {CHUNKS} chunks of {CHUNK} elements");
    Ok(())
}
