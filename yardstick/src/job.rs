//! One launch of a kernel, and the things that can do it.

use anyhow::{Result, ensure};

/// A launch of a kernel whose parameters are `(const A *a, const B *b, Out *out, uint n)`.
pub struct Job {
    /// The kernel's name.
    pub kernel: String,
    /// Work-items, in whole workgroups.
    pub grid: [u32; 2],
    /// The size that the kernel was written for.
    pub workgroup: [u32; 2],
    /// The words of `a` and `b`. Neither is empty.
    pub inputs: [Vec<u32>; 2],
    /// The size of `out`, which starts as zeros.
    pub output_words: usize,
    /// The last argument.
    pub n: u32,
    /// The relative error allowed in an output of `f32`s. With none, every bit must match.
    pub tolerance: Option<f32>,
}

/// A [`Job`] with its code and data in place.
pub trait Runner {
    /// Launches the kernel and waits for it.
    fn run(&mut self) -> Result<()>;

    /// The words of `out`.
    fn output(&self) -> Result<Vec<u32>>;

    /// Runs once, and returns the output.
    fn result(&mut self) -> Result<Vec<u32>> {
        self.run()?;
        self.output()
    }
}

impl Job {
    /// Compares an output with the reference's.
    pub fn check(&self, got: &[u32], want: &[u32]) -> Result<()> {
        let kernel = &self.kernel;
        ensure!(got.len() == want.len(), "{kernel}: {} words, not {}", got.len(), want.len());
        ensure!(want.iter().any(|word| *word != 0), "{kernel}: the reference wrote nothing");
        for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
            let (x, y) = (f32::from_bits(got), f32::from_bits(want));
            match self.tolerance {
                Some(tolerance) => ensure!(
                    (x - y).abs() <= tolerance * y.abs(),
                    "{kernel}: out[{index}] is {x}, not {y}"
                ),
                None => ensure!(got == want, "{kernel}: out[{index}] is {got:#x}, not {want:#x}"),
            }
        }
        Ok(())
    }
}
