//! How fast each point escapes: the GPU's answer, and the CPU's check of it.

use std::error::Error;

use aqueduct_guest::{Device, Grid, Kernel, Queue};

const CENTRE: f32 = -0.7;
const HEIGHT: f32 = 2.4;
const LIMIT: u32 = 200;

/// The steps that a point takes to escape, with a fraction; none if it is in the set.
pub type Escape = Option<f32>;

pub struct Renderer<'a> {
    gpu: &'a Device,
    kernel: Kernel,
    queue: Queue,
}

impl<'a> Renderer<'a> {
    pub fn new(gpu: &'a Device) -> aqueduct_guest::Result<Self> {
        Ok(Self { gpu, kernel: gpu.load("mandelbrot")?.kernel("mandelbrot")?, queue: gpu.queue()? })
    }

    /// The whole set, row by row.
    pub fn render(&self, width: u32, height: u32) -> Result<Vec<Escape>, Box<dyn Error>> {
        let pitch = HEIGHT / height as f32;
        let (left, top) = (CENTRE - pitch * width as f32 / 2.0, (HEIGHT - pitch) / 2.0);
        let steps = self.gpu.zeros::<u32>((width * height) as usize)?;
        let norms = self.gpu.zeros::<f32>((width * height) as usize)?;
        self.queue.launch(
            &self.kernel,
            Grid::new([width, height, 1], [16, 16, 1]),
            (&steps, &norms, width, height, left, top, pitch, LIMIT),
        )?;

        let (steps, norms) = (steps.read()?, norms.read()?);
        let check = |(index, (&steps, &norm)): (u32, (&u32, &f32))| {
            let (column, row) = (index % width, index / width);
            if (steps, norm) != iterate(left + pitch * column as f32, top - pitch * row as f32) {
                return Err(format!("the GPU and the CPU differ at {column}, {row}").into());
            }
            // The overshoot past the circle tells how early in the last step it was crossed.
            Ok((steps < LIMIT).then(|| steps as f32 + 3.0 - norm.log2().log2()))
        };
        (0..).zip(steps.iter().zip(norms.iter())).map(check).collect()
    }
}

/// The kernel's loop, on the CPU.
fn iterate(cx: f32, cy: f32) -> (u32, f32) {
    let (mut x, mut y, mut steps) = (0.0f32, 0.0f32, 0);
    while steps < LIMIT && x * x + y * y <= 256.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        steps += 1;
    }
    (steps, x * x + y * y)
}
