//! The copy engine.

use super::{Failure, MOMENT, Outcome, small_queue, table};
use crate::Condition::Equal;
use crate::Ordering::Release;
use crate::abi::sdma::MAX_BYTES;
use crate::platform::Node;
use crate::{BufferOptions, Device, Error, Location, Rows, Transfer};

checks!(
    runs_kernels: false,
    copies_take_any_size_and_alignment,
    fills_take_any_size_and_alignment,
    a_copy_may_span_several_packets,
    strided_copies_move_only_their_rows,
    signals_order_copies,
    copies_take_their_turn_in_a_queue,
    other_devices_reach_host_memory,
);

/// Starts and lengths on both sides of word boundaries.
fn ranges() -> impl Iterator<Item = (usize, usize)> {
    (0..5).flat_map(|start| [0, 1, 2, 3, 4, 7, 37].map(|len| (start, len)))
}

fn copies_take_any_size_and_alignment(gpu: &Device) -> Outcome {
    let (copies, data) = (gpu.copy_queue()?, table(48, |n| n as u8 + 1)?);
    let source = gpu.buffer_from(&data)?;
    for (start, len) in ranges() {
        let mut target = gpu.zeros::<u8>(48)?;
        copies.submit(Transfer::copy(
            source.view(1..1 + len)?,
            target.view_mut(start..start + len)?,
        )?)?;
        let expected = |n| if (start..start + len).contains(&n) { data[n - start + 1] } else { 0 };
        expect!(target.to_vec()? == table(48, expected)?);
    }
    Ok(())
}

fn fills_take_any_size_and_alignment(gpu: &Device) -> Outcome {
    let copies = gpu.copy_queue()?;
    for (start, len) in ranges() {
        let (mut bytes, mut halves) = (gpu.zeros::<u8>(48)?, gpu.zeros::<u16>(48)?);
        copies.submit(Transfer::fill(bytes.view_mut(start..start + len)?, 0x5a)?)?;
        copies.submit(Transfer::fill(halves.view_mut(start..start + len)?, 0x1234)?)?;
        let inside = |n| u8::from((start..start + len).contains(&n));
        expect!(bytes.to_vec()? == table(48, |n| inside(n) * 0x5a)?);
        expect!(halves.to_vec()? == table(48, |n| u16::from(inside(n)) * 0x1234)?);
    }
    Ok(())
}

fn a_copy_may_span_several_packets(gpu: &Device) -> Outcome {
    let (copies, seam) = (gpu.copy_queue()?, MAX_BYTES as usize / 4);
    let (mut source, mut target) = (gpu.zeros::<u32>(seam + 3)?, gpu.zeros::<u32>(seam + 3)?);
    copies.submit(Transfer::fill(&mut source, 9)?)?;
    source.view_mut(seam - 1..seam + 1)?.write(&[1, 2])?;
    copies.submit(Transfer::copy(&source, &mut target)?)?;
    expect!(target.view(..1)?.to_vec()? == [9]);
    expect!(target.view(seam - 2..)?.to_vec()? == [9, 1, 2, 9, 9]);
    Ok(())
}

fn strided_copies_move_only_their_rows(gpu: &Device) -> Outcome {
    // Enough rows to wrap the engine's ring.
    const ROWS: usize = 3000;
    let source = gpu.buffer_from(&table(ROWS * 5, |n| n as u16 + 1)?)?;
    let mut target = gpu.zeros::<u16>(ROWS * 4)?;
    let rows = Rows { count: ROWS as u64, len: 3, source_stride: 5, target_stride: 4 };
    gpu.copy_queue()?.submit(Transfer::strided(&source, &mut target, rows)?)?;
    let expected = |n| if n % 4 < 3 { (n / 4 * 5 + n % 4) as u16 + 1 } else { 0 };
    expect!(target.to_vec()? == table(ROWS * 4, expected)?);
    Ok(())
}

fn signals_order_copies(gpu: &Device) -> Outcome {
    // Only the gate's high word is set, which a 32-bit poll would miss.
    let (copies, gate, done) = (gpu.copy_queue()?, gpu.signal(1 << 32)?, gpu.signal(1)?);
    let mut target = gpu.zeros::<u32>(2)?;
    copies.wait_for(&gate)?;
    let ticket = copies.submit(Transfer::fill(&mut target, 5)?)?;
    expect!(copies.wait(ticket, MOMENT) == Err(Error::Timeout));
    gate.store(0, Release);
    if gpu.info().link_to(Node::Host).is_some_and(|link| link.atomics) {
        copies.signal(&done)?;
        done.wait(Equal(0), None)?;
    } else {
        expect!(matches!(copies.signal(&done), Err(Error::Unsupported(_))));
    }
    expect!(target.to_vec()? == [5, 5]);
    Ok(())
}

fn copies_take_their_turn_in_a_queue(gpu: &Device) -> Outcome {
    let (queue, gate) = (small_queue(gpu)?, gpu.signal(1)?);
    let (mut first, mut second) = (gpu.zeros::<f32>(3)?, gpu.zeros::<f32>(3)?);
    queue.wait_for_all(&[&gate])?;
    queue.fill(&mut first, 2.5)?;
    let ticket = queue.copy(&first, &mut second)?;
    drop(first);
    expect!(queue.wait(ticket, MOMENT) == Err(Error::Timeout));
    gate.store(0, Release);
    expect!(second.to_vec()? == [2.5; 3]);
    Ok(())
}

/// With one device, that device is the other too.
fn other_devices_reach_host_memory(gpu: &Device) -> Outcome {
    let context = gpu.context();
    let other = context.device((gpu.index() + 1) % context.machine().devices().len())?;
    let source =
        gpu.buffer_with(&[3u32, 4], BufferOptions { location: Location::Host, read_only: false })?;
    source.allow_access(&other)?;
    let mut target = other.zeros(2)?;
    other.copy_queue()?.submit(Transfer::copy(&source, &mut target)?)?;
    expect!(target.to_vec()? == [3, 4]);
    Ok(())
}
