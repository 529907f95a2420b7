//! Times one kernel by the GPU's clock, and then traces a whole job.

use aqueduct_linux::{Grid, Result};

fn main() -> Result<()> {
    let gpu = aqueduct_linux::open()?;
    let saxpy = gpu.load(include_bytes!("saxpy.hsaco"))?.kernel("saxpy")?;
    let (queue, n) = (gpu.queue()?, 1u32 << 20);
    let grid = Grid::new([n], [256]);
    let (mut x, mut y) = (gpu.zeros::<f32>(n as usize)?, gpu.zeros::<f32>(n as usize)?);

    // SAFETY: the kernel touches `n` elements of each buffer, and writes only `y`.
    let ticks = unsafe { queue.launch_timed(&saxpy, grid, (2f32, &x, &mut y, n)) }?.wait(None)?;
    let clocks = gpu.clocks()?;
    let ns = clocks.converter().duration_ns(ticks.end - ticks.start);
    println!("saxpy took {ns} ns, by a clock of {} Hz", clocks.gpu_hz);

    let (trace, origin) = (gpu.context().trace()?, gpu.context().machine().now_ns());
    queue.fill(&mut x, 3.0)?;
    // SAFETY: as above.
    unsafe { queue.launch(&saxpy, grid, (2f32, &x, &mut y, n)) }?;
    assert_eq!(y.view(..2)?.to_vec()?, [6.0; 2]);
    trace.host_span("the whole job", origin);

    let spans = trace.finish()?.spans;
    assert_eq!(spans.len(), 3);
    for span in spans {
        let [start, end] = [span.ns.start, span.ns.end].map(|ns| ns.saturating_sub(origin) / 1000);
        println!("{start:>8} to {end:>8} us  {:?}: {}", span.kind, span.name);
    }
    Ok(())
}
