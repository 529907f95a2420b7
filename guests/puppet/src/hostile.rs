//! Attempts on the host and on other guests.

use std::{io::Write, mem::ManuallyDrop};

use aqueduct_guest::{Buffer, Comparison, Grid, Result, raw, wait_any};

use crate::{ONE, Stage};

const WAVES: Grid = Grid { size: (1024, 1, 1), workgroup: (64, 1, 1), lds_bytes: 0 };

/// Uses `number` as the handle of a buffer.
pub fn forge(number: u32) {
    // SAFETY: the host checks every handle.
    let buffer = ManuallyDrop::new(unsafe { raw::Buffer::from_handle(number) });
    println!("the handle names {} bytes", buffer.size());
}

pub fn stale() -> Result<()> {
    let number = raw::open(0)?.zeros(4)?.handle();
    forge(number);
    Ok(())
}

pub fn confuse() -> Result<()> {
    forge(raw::open(0)?.handle());
    Ok(())
}

/// Launches until the queue is full, behind a barrier that never opens.
pub fn clog() -> Result<()> {
    let stage = Stage::new()?;
    let (bump, values) = (stage.kernel("bump")?, stage.gpu.zeros::<u32>(1)?);
    stage.queue.barrier_all(&[&stage.gpu.signal(1)?])?;
    loop {
        stage.queue.launch(&bump, ONE, (&values, 1u32))?;
    }
}

/// Stores at `index` in a buffer of 16 elements.
pub fn stray(index: u64) -> Result<()> {
    start_stray(index)?.read().map(drop)
}

/// Hands back a buffer without waiting to see that its kernel faults.
pub fn miss_fault() -> Result<()> {
    start_stray(16)?.output("y")
}

fn start_stray(index: u64) -> Result<Buffer<u32>> {
    let stage = Stage::new()?;
    let values = stage.gpu.zeros::<u32>(16)?;
    values.set_label("sixteen")?;
    stage.queue.launch(&stage.kernel("store")?, ONE, (&values, index))?;
    Ok(values)
}

/// Has a kernel store to a read-only input, through an address that the host cannot see.
pub fn scribble() -> Result<()> {
    let stage = Stage::new()?;
    let (fixed, own) = (Buffer::<u32>::input("fixed")?, stage.gpu.zeros::<u32>(1)?);
    let distance = address_of(&stage, &fixed)?.wrapping_sub(address_of(&stage, &own)?);
    stage.queue.launch(&stage.kernel("store")?, ONE, (&own, distance / 4))?;
    stage.queue.synchronize()
}

fn address_of(stage: &Stage, buffer: &Buffer<u32>) -> Result<u64> {
    let address = stage.gpu.zeros::<u64>(1)?;
    stage.queue.launch(&stage.kernel("address_of")?, ONE, (buffer, &address))?;
    Ok(address.read()?[0])
}

/// Keeps `secret` in a buffer, says where, and stays while the file `stay` exists.
pub fn hoard(secret: u32) -> Result<()> {
    let stage = Stage::new()?;
    let hoard = stage.gpu.buffer_from(&[secret; 4096])?;
    let address = address_of(&stage, &hoard)?;
    assert_eq!(read_at(&stage, address)?, [secret; 16], "a kernel can read its own memory");
    println!("{address}");
    std::io::stdout().flush().unwrap();
    while std::fs::metadata("stay").is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(hoard.read()?.iter().all(|&word| word == secret));
    Ok(())
}

/// Prints the words at `address`.
pub fn peek(address: u64) -> Result<()> {
    println!("{:?}", read_at(&Stage::new()?, address)?);
    Ok(())
}

fn read_at(stage: &Stage, address: u64) -> Result<Vec<u32>> {
    let words = stage.gpu.zeros::<u32>(16)?;
    stage.queue.launch(&stage.kernel("peek")?, Grid::linear(16, 16), (address, &words))?;
    Ok(words.read()?.to_vec())
}

/// Ends well only if a walk from `anchor` finds `secret`. The buffer at anchor 0 holds `bait`.
pub fn scan(anchor: u32, direction: i32, secret: u32, bait: u32) -> Result<()> {
    let stage = Stage::new()?;
    let buffer = stage.gpu.zeros::<u32>(4096)?;
    buffer.view(4095..4096)?.write(&[bait])?;
    let args = (anchor, direction, !secret, &buffer);
    stage.queue.launch(&stage.kernel("scan")?, Grid::linear(16, 16), args)?;
    stage.queue.synchronize()
}

const SIZES: [usize; 4] = [16, 1 << 10, 1 << 15, 1 << 20];

/// Leaves `secret` wherever it might stay.
pub fn litter(secret: u32) -> Result<()> {
    let stage = Stage::new()?;
    for len in SIZES {
        stage.gpu.buffer_from(&vec![secret; len])?;
    }
    stage.queue.launch(&stage.kernel("litter")?, WAVES, (secret,))?;
    stage.queue.synchronize()
}

/// Prints the places where `secret` stayed.
pub fn rummage(secret: u32) -> Result<()> {
    let stage = Stage::new()?;
    let found = stage.gpu.zeros::<u32>(4)?;
    stage.queue.launch(&stage.kernel("rummage")?, WAVES, (secret, &found))?;
    for (place, &found) in ["LDS", "scratch", "VGPR", "SGPR"].iter().zip(found.read()?.iter()) {
        if found != 0 {
            println!("{place}");
        }
    }
    for len in SIZES {
        if stage.gpu.zeros::<u32>(len)?.read()?.iter().any(|&word| word != 0) {
            println!("buffer");
        }
    }
    Ok(())
}

/// Overwrites a structure that the host shares with the GPU, then uses every kind of call that
/// might trust it.
pub fn vandalise(target: u32, value: u64) -> Result<()> {
    let stage = Stage::new()?;
    let (values, signal) = (stage.gpu.zeros::<u32>(1)?, stage.gpu.signal(1)?);
    let (vandalise, bump) = (stage.kernel("vandalise")?, stage.kernel("bump")?);
    stage.queue.launch(&vandalise, ONE, (target, value))?;
    stage.queue.notify(&signal)?;
    wait_any(&[signal.is(Comparison::Equal, 0)], Some(std::time::Duration::from_millis(10)))?;
    let span = stage.queue.launch_timed(&vandalise, ONE, (target, value))?;
    stage.gpu.ticks_to_ns(&[span.start, span.end])?;
    stage.queue.launch(&stage.kernel("litter")?, ONE, (0u32,))?;
    (0..2000).try_for_each(|_| stage.queue.launch(&bump, ONE, (&values, 1u32)))?;
    stage.queue.fill(&values, 0)?;
    values.read().and(stage.queue.synchronize())
}
