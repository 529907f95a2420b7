//! The KFD back end, unmodified, over the model of the driver in `tests/kfd-model`.

mod bus_errors;
mod conformance;
mod contexts;
mod differential;
mod failures;
mod faults;
mod forks;
mod memory;
mod model;
mod smi;
mod start_up;
mod waits;

use aqueduct_linux::{
    Choice, ContextOptions, Device, Error, FaultKind, Grid, Kernel, Machine, Queue, Result, Trust,
};

/// The modelled machine.
fn machine() -> Machine {
    aqueduct_linux::select(Choice::Gpu(0)).unwrap().machine
}

/// Its first GPU, in a new context.
fn open(trust: Trust) -> Result<Device> {
    let machine = aqueduct_linux::select(Choice::Gpu(0))?.machine;
    let context = machine.context(ContextOptions { trust, ..ContextOptions::default() })?;
    context.set_timeout(Some(std::time::Duration::from_secs(60)));
    context.device(0)
}

fn gpu() -> Device {
    open(Trust::Trusted).unwrap()
}

/// One of the conformance suite's kernels.
fn kernel(gpu: &Device, name: &str) -> Result<Kernel> {
    gpu.load(aqueduct_linux::conformance::KERNELS)?.kernel(name)
}

/// Runs a kernel on a new queue, and checks its result.
fn compute(gpu: &Device) -> Result<()> {
    let (queue, mut data) = (gpu.queue()?, gpu.buffer_from(&[1u32; 64])?);
    // SAFETY: the kernel touches one element for each work-item.
    unsafe { queue.launch(&kernel(gpu, "mix")?, Grid::new([64], [64]), (&mut data, 4u32)) }?;
    assert_eq!(data.to_vec()?, [31 + 4; 64]);
    Ok(())
}

/// Has a kernel store to `address`, which nothing may be using.
fn store_at(queue: &Queue, address: u64) {
    let store = kernel(queue.device(), "store_at").unwrap();
    // SAFETY: callers pass an address that the GPU cannot write.
    unsafe { queue.launch(&store, Grid::new([1], [1]), (address,)) }.unwrap();
}

#[track_caller]
fn fault_of<T>(result: Result<T>) -> FaultKind {
    match result.err() {
        Some(Error::Fault(fault)) => fault.kind,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, causes: &[&str]) {
    let message = result.err().expect("the call should fail").to_string();
    assert!(causes.iter().all(|cause| message.contains(cause)), "{causes:?} not in: {message}");
}
