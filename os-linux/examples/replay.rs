//! Records a list of dispatches once, and replays it with one argument changed each time.

use aqueduct_linux::{Grid, Result};

fn main() -> Result<()> {
    let gpu = aqueduct_linux::open()?;
    let saxpy = gpu.load(include_bytes!("saxpy.hsaco"))?.kernel("saxpy")?;
    let (n, grid) = (1000u32, Grid::new([1000], [256]));
    let force = gpu.buffer_from(&[1f32; 1000])?;
    let (mut speed, mut place) = (gpu.zeros::<f32>(1000)?, gpu.zeros::<f32>(1000)?);

    // One step of a simulation. Its arguments are checked here, and never again.
    let mut step = gpu.batch();
    let push = step.launch(&saxpy, grid, (0f32, &force, &mut speed, n))?;
    step.launch(&saxpy, grid, (0.5f32, &speed, &mut place, n))?;
    let mut step = step.record()?;

    let queue = gpu.queue()?;
    let (mut expected_speed, mut expected_place) = (0f32, 0f32);
    for strength in (0..100u8).map(f32::from) {
        step.set_arg(push, 0, strength)?;
        // SAFETY: each kernel touches `n` elements of its buffers, which no other thread has.
        unsafe { queue.replay(&step) }?;
        expected_speed += strength;
        expected_place += 0.5 * expected_speed;
    }

    assert_eq!(place.to_vec()?, [expected_place; 1000]);
    println!("100 replays moved each particle to {expected_place}");
    Ok(())
}
