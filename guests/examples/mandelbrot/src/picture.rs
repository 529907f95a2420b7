//! Escape times as colours, as text and as a PNG.

use std::{error::Error, fmt::Write, fs, path::Path};

use crate::escape::Escape;

/// Colours from far outside the set to its edge, each with the steps at which it is reached.
const GRADIENT: [(f32, [f32; 3]); 7] = [
    (2.0, [6.0, 9.0, 38.0]),
    (5.0, [14.0, 34.0, 102.0]),
    (8.0, [22.0, 100.0, 186.0]),
    (13.0, [86.0, 202.0, 226.0]),
    (21.0, [244.0, 250.0, 240.0]),
    (40.0, [255.0, 186.0, 48.0]),
    (200.0, [222.0, 62.0, 24.0]),
];

/// Characters from far outside the set to within it.
const SHADES: &[u8] = b"  .:-=+*#%@";

pub struct Picture {
    width: usize,
    pixels: Vec<Pixel>,
}

struct Pixel {
    colour: [u8; 3],
    /// 0 far outside the set, and 1 within it.
    depth: f32,
}

impl Picture {
    /// Averages squares of `samples` by `samples` escapes into rows of `width` pixels.
    pub fn from_samples(escapes: &[Escape], width: usize, samples: usize) -> Self {
        let mut pixels = Vec::new();
        for band in escapes.chunks(width * samples * samples) {
            pixels.extend((0..width).map(|column| {
                let rows = band.chunks(width * samples);
                let square = rows.flat_map(|row| &row[column * samples..][..samples]);
                let mean = |part: &dyn Fn(Escape) -> f32| {
                    square.clone().map(|&escape| part(escape)).sum::<f32>() / samples.pow(2) as f32
                };
                Pixel {
                    colour: [0, 1, 2].map(|channel| mean(&|escape| colour(escape, channel)) as u8),
                    depth: mean(&|escape| escape.map_or(1.0, |steps| (steps / 5.0).log2() / 6.0)),
                }
            }));
        }
        Self { width, pixels }
    }

    /// Half blocks, each coloured by one pixel and backed by the one below.
    pub fn to_coloured_text(&self) -> String {
        self.to_text("\x1b[0m\n", |text, upper, lower| {
            let ([r, g, b], [r2, g2, b2]) = (upper.colour, lower.colour);
            let _ = write!(text, "\x1b[38;2;{r};{g};{b};48;2;{r2};{g2};{b2}m▀");
        })
    }

    pub fn to_plain_text(&self) -> String {
        self.to_text("\n", |text, upper, lower| {
            let shade = (upper.depth + lower.depth) / 2.0 * SHADES.len() as f32 + 1.0;
            text.push(SHADES[(shade as usize).min(SHADES.len() - 1)].into());
        })
    }

    fn to_text(&self, line_end: &str, cell: impl Fn(&mut String, &Pixel, &Pixel)) -> String {
        let mut text = String::new();
        for rows in self.pixels.chunks(self.width * 2) {
            let (upper, lower) = rows.split_at(self.width);
            upper.iter().zip(lower).for_each(|(upper, lower)| cell(&mut text, upper, lower));
            text.truncate(text.trim_end_matches(' ').len());
            text.push_str(line_end);
        }
        text
    }

    /// Saves a PNG, which appears whole or not at all.
    pub fn save(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        let mut file = Vec::new();
        let height = self.pixels.len() / self.width;
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let colours: Vec<u8> = self.pixels.iter().flat_map(|pixel| pixel.colour).collect();
        encoder.write_header()?.write_image_data(&colours)?;

        let unfinished = path.with_extension("part");
        fs::write(&unfinished, file).and_then(|()| fs::rename(&unfinished, path)).map_err(|error| {
            let _ = fs::remove_file(&unfinished);
            format!("cannot write {}: {error}", path.display()).into()
        })
    }
}

fn colour(escape: Escape, channel: usize) -> f32 {
    let Some(steps) = escape else { return 0.0 };
    let next = GRADIENT.partition_point(|&(at, _)| at < steps).clamp(1, GRADIENT.len() - 1);
    let ((start, from), (end, to)) = (GRADIENT[next - 1], GRADIENT[next]);
    let share = ((steps - start) / (end - start)).clamp(0.0, 1.0);
    from[channel] + (to[channel] - from[channel]) * share
}
