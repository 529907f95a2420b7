//! Work that goes wrong, and the errors that it must give.

use super::kernels::kernel;
use super::{Failure, MOMENT, Outcome, small_queue};
use crate::Condition::Equal;
use crate::{Device, Error, Fault, FaultKind, Grid};

checks!(runs_kernels: true, the_deadline_kills_an_endless_kernel, a_stray_store_ends_every_wait);

fn the_deadline_kills_an_endless_kernel(gpu: &Device) -> Outcome {
    let (queue, never_set) = (small_queue(gpu)?, gpu.zeros::<u32>(1)?);
    // SAFETY: the kernel only reads its flag.
    unsafe { queue.launch(&kernel(gpu, "wait_for_flag")?, Grid::new([1], [1]), (&never_set,)) }?;
    gpu.context().set_timeout(MOMENT);
    expect!(matches!(
        queue.synchronize(),
        Err(Error::Fault(Fault { kind: FaultKind::Deadline, .. }))
    ));
    Ok(())
}

fn a_stray_store_ends_every_wait(gpu: &Device) -> Outcome {
    const UNMAPPED: u64 = 0x2000;
    let (queue, unrelated) = (small_queue(gpu)?, gpu.signal(1)?);
    // SAFETY: no platform maps so low an address, so the store reaches nothing.
    unsafe { queue.launch(&kernel(gpu, "store_at")?, Grid::new([1], [1]), (UNMAPPED,)) }?;
    let error = unrelated.wait(Equal(0), None).err();
    expect!(matches!(
        error,
        Some(Error::Fault(Fault { kind: FaultKind::Memory { address: UNMAPPED, .. }, .. }))
    ));
    expect!(queue.synchronize().err() == error && gpu.signal(0).err() == error);
    Ok(())
}
