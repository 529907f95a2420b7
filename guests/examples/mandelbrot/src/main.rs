//! Draws the Mandelbrot set with a GPU kernel, and checks every pixel on the CPU.
//!
//! The picture is in colour on a terminal, and plain text elsewhere. With a folder to write to,
//! it is also saved there as a PNG.

mod escape;
mod picture;

use std::{
    env,
    error::Error,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use aqueduct_guest::Device;
use escape::Renderer;
use picture::Picture;

/// Each pixel is the mean of this many samples across and down.
const SAMPLES: u32 = 3;

fn main() -> ExitCode {
    aqueduct_guest::run(|| {
        let gpu = Device::open(0)?;
        let renderer = Renderer::new(&gpu)?;

        let (columns, rows) = text_size();
        // A character is twice as tall as it is wide, so it holds two square pixels.
        let picture = draw(&renderer, columns, rows * 2, SAMPLES)?;
        let colour = io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none();
        let text = if colour { picture.to_coloured_text() } else { picture.to_plain_text() };
        // A reader that has left must not cost the file.
        let shown = io::stdout().write_all(text.as_bytes());

        if let Some(folder) = aqueduct_guest::out_dir() {
            let path = folder.join("mandelbrot.png");
            draw(&renderer, 960, 720, 2)?.save(&path)?;
            eprintln!("Saved {}", path.display());
        }
        shown.map_err(|error| format!("cannot print the picture: {error}"))?;
        let info = gpu.info()?;
        eprintln!("Drawn by {} ({}). The CPU agrees on every pixel.", info.name, info.target);
        Ok(())
    })
}

fn draw(gpu: &Renderer, width: u32, height: u32, samples: u32) -> Result<Picture, Box<dyn Error>> {
    let escapes = gpu.render(width * samples, height * samples)?;
    Ok(Picture::from_samples(&escapes, width as usize, samples as usize))
}

/// The columns and rows of the largest picture that leaves room for the caption and the prompt.
fn text_size() -> (u32, u32) {
    let size = |name, default| env::var(name).ok().and_then(|n| n.parse().ok()).unwrap_or(default);
    let rows = u32::saturating_sub(size("LINES", 33), 3).clamp(8, 60);
    let columns = size("COLUMNS", 80).clamp(8, rows * 4);
    (columns, rows.min(columns * 3 / 8))
}
