//! Calls that the host must refuse with a typed error, after which the guest goes on.

use std::fmt::Debug;

use aqueduct_guest::{
    Argument, Buffer, Device,
    ErrorKind::{self, Denied, Invalid, OutOfMemory, Quota},
    Grid, Launch, Result, raw,
};

use crate::{ONE, Stage};

#[track_caller]
fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind == kind && error.message.contains(cause), "{error:?}");
}

pub fn bad_parameters() -> Result<()> {
    let Stage { gpu, program, queue } = Stage::new()?;
    let (bump, values) = (program.kernel("bump")?, gpu.zeros::<u32>(4)?);
    let bytes = values.raw();
    for (offset, size) in
        [(0, 17), (17, 0), (u64::MAX, 1), (1, u64::MAX), (1 << 63, 1 << 63), (1 << 32, 1)]
    {
        refused(bytes.view(offset, size), Invalid, "outside");
        refused(bytes.read(offset, size), Invalid, "outside");
    }
    refused(bytes.write(u64::MAX, &[1, 2]), Invalid, "outside");
    refused(bytes.write(15, &[1, 2]), Invalid, "outside");
    refused(bytes.view(4, 4)?.read(0, 5), Invalid, "outside");
    refused(raw::open(0)?.zeros(1 << 32), Quota, "limit");
    for size in [u64::MAX - 4095, u64::MAX] {
        refused(raw::open(0)?.zeros(size), OutOfMemory, "cannot allocate");
    }
    refused(queue.copy(&values, &values.view(0..2)?), Invalid, "");

    let address = gpu.zeros::<u64>(1)?;
    queue.launch(&program.kernel("address_of")?, ONE, (&values, &address))?;
    let address = address.read()?[0];
    for pointer in [Argument::U64(address), Argument::I64(address as i64), Argument::value(address)]
    {
        refused(queue.launch(&bump, ONE, (pointer, 1u32)), Invalid, "values");
    }
    refused(queue.launch(&program.kernel("peek")?, ONE, (&values, &values)), Invalid, "address");
    refused(queue.launch(&bump, ONE, (&values,)), Invalid, "2");
    refused(queue.launch(&bump, ONE, (&values, 1u32, 1u32)), Invalid, "2");
    refused(queue.launch(&bump, ONE, Vec::from_iter((0..99).map(Argument::U32))), Invalid, "99");
    refused(
        queue.launch(&bump, ONE, Vec::from_iter((0..1025).map(Argument::U32))),
        Invalid,
        "1024",
    );
    refused(queue.launch(&bump, ONE, (&values, 1u64)), Invalid, "amount");
    refused(queue.launch(&bump, Grid::linear(2048, 2048), (&values, 1u32)), Invalid, "workgroup");
    refused(queue.launch(&bump, Grid::linear(4, 0), (&values, 1u32)), Invalid, "workgroup");
    refused(queue.launch(&bump, ONE.with_lds(u32::MAX), (&values, 1u32)), Invalid, "LDS");

    let good = || Launch::new(&bump, ONE, (&values, 1u32));
    refused(queue.launch_batch(&[good(), Launch::new(&bump, ONE, ())]), Invalid, "2");
    let sequence = gpu.record(&[good()])?;
    refused(sequence.patch(0, 0, &Argument::U64(address)), Invalid, "values");
    refused(sequence.patch(1, 0, &Argument::Null), Invalid, "");
    refused(sequence.patch(0, u32::MAX, &Argument::Null), Invalid, "");
    refused(program.kernel("bumb"), Invalid, "bump");
    refused(program.variable::<u8>("bais"), Invalid, "bais");
    refused(program.kernel(&"k".repeat(1 << 20)), Invalid, "long");

    let fixed = Buffer::<u32>::input("fixed")?;
    refused(fixed.write(&[1]), Denied, "read-only");
    refused(fixed.view(0..1)?.write(&[1]), Denied, "read-only");
    refused(queue.fill(&fixed, 1), Denied, "read-only");
    refused(queue.copy(&values, &fixed), Denied, "read-only");

    assert_eq!(*values.read()?, [0; 4]);
    fixed.output("fixed")
}

/// With a device and the kernel `bump`, and nothing else.
pub fn ungranted() -> Result<()> {
    let Stage { gpu, program, queue } = Stage::new()?;
    let (bump, values) = (program.kernel("bump")?, gpu.zeros::<u32>(1)?);
    assert_eq!(program.kernel_names()?, ["bump"]);
    refused(program.kernel("add"), Denied, "add");
    refused(program.variable::<u32>("bias"), Denied, "variable");
    refused(Device::open(1), Denied, "device 1");
    refused(gpu.load("other"), Denied, "other");
    refused(gpu.load_bytes(b"\x7fELF"), Denied, "code of its own");
    refused(Buffer::<u8>::input("x"), Denied, "`x`");
    refused(values.output("y"), Denied, "`y`");
    refused(gpu.ticks(), Denied, "timestamps");
    refused(gpu.ticks_to_ns(&[0]), Denied, "timestamps");
    refused(queue.launch_timed(&bump, ONE, (&values, 1u32)), Denied, "timestamps");
    assert_eq!(*values.read()?, [0]);
    assert_eq!(std::env::vars().count(), 0);
    assert!(std::fs::read_dir("/").is_err() && std::fs::read_dir(".").is_err());
    Ok(())
}

/// With 32 handles, 2 queues, 64 packets and 256 MiB.
pub fn quotas() -> Result<()> {
    fn exhaust<T: Debug>(make: impl Fn() -> Result<T>, cause: &str) -> Result<usize> {
        let mut held: Vec<T> = std::iter::from_fn(|| make().ok()).collect();
        refused(make(), Quota, cause);
        held.pop();
        held.push(make()?);
        Ok(held.len())
    }
    let gpu = Device::open(0)?;
    assert_eq!(exhaust(|| gpu.signal(0), "32 handles")?, 31);
    assert_eq!(exhaust(|| gpu.queue(), "2 queues")?, 2);
    assert_eq!(exhaust(|| gpu.zeros::<u8>(60 << 20), "limit")?, 4);

    let (bump, values) = (gpu.load("puppet")?.kernel("bump")?, gpu.zeros::<u32>(1)?);
    let launches: Vec<_> = (0..65).map(|_| Launch::new(&bump, ONE, (&values, 1u32))).collect();
    let queue = gpu.queue()?;
    refused(queue.launch_batch(&launches), Quota, "64");
    (0..1000).try_for_each(|_| queue.launch(&bump, ONE, (&values, 1u32)))?;
    assert_eq!(*values.read()?, [1000]);
    Ok(())
}
