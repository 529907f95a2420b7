//! Runs a GPU kernel that is written in Rust, and checks its primes against a sieve.
//!
//! The kernel is in `kernel/`, and `rebuild` compiles it.

use aqueduct_linux::{Grid, Result};

const CODE: &[u8] = include_bytes!("primes.hsaco");
/// The last numbers that fit in 32 bits.
const LEN: u32 = 50_000;
const FIRST: u32 = u32::MAX - (LEN - 1);

/// One byte for each number from `first` on: 1 for a prime.
fn on_gpu(code: &[u8], first: u32) -> Result<Vec<u8>> {
    let gpu = aqueduct_linux::open()?;
    let (kernel, queue) = (gpu.load(code)?.kernel("primes")?, gpu.queue()?);
    let mut flags = gpu.zeros::<u8>(LEN as usize)?;
    // SAFETY: the kernel writes the first `LEN` bytes of `flags`, and nothing else.
    unsafe { queue.launch(&kernel, Grid::new([LEN], [256]), (&mut flags, first, LEN)) }?;
    flags.to_vec()
}

fn sieve(first: u32) -> Vec<u8> {
    let numbers = first as usize..first as usize + LEN as usize;
    let mut flags: Vec<_> = numbers.clone().map(|number| u8::from(number >= 2)).collect();
    for factor in 2..=numbers.end.isqrt() {
        let start = numbers.start.next_multiple_of(factor).max(2 * factor);
        (start..numbers.end).step_by(factor).for_each(|number| flags[number - numbers.start] = 0);
    }
    flags
}

fn main() -> Result<()> {
    let flags = on_gpu(CODE, FIRST)?;
    assert!(flags == sieve(FIRST), "the GPU and the sieve disagree");
    let count = flags.iter().filter(|flag| **flag == 1).count();
    println!("{count} primes from {FIRST} to {}, and the sieve agrees", u32::MAX);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn check(code: &[u8]) {
        for first in [0, FIRST] {
            assert!(on_gpu(code, first).unwrap() == sieve(first), "they disagree from {first} on");
        }
    }

    #[test]
    fn the_prebuilt_kernel_finds_the_primes() {
        check(CODE);
    }

    #[test]
    #[ignore = "needs Rust's amdgcn target; run tests/tool-suite"]
    fn the_source_builds_and_finds_the_primes() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/rust_kernel/rebuild");
        let output = Command::new(script).arg("/dev/stdout").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        check(&output.stdout);
    }
}
