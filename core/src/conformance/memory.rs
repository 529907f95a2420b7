//! Buffers, pools and the allocator.

use super::{Failure, Outcome, table};
use crate::platform::Node;
use crate::{BufferOptions, ContextOptions, Device, Error, Role};

checks!(
    runs_kernels: false,
    every_pool_keeps_what_is_written,
    new_buffers_are_zero_even_when_reused,
    pointers_are_looked_up,
    usage_follows_the_allocator,
    the_memory_limit_holds,
    a_device_is_no_hops_from_its_own_memory,
);

fn every_pool_keeps_what_is_written(gpu: &Device) -> Outcome {
    let data = table(5000, |n| n as u32 * 7)?;
    for (pool, read_only) in gpu.pools().flat_map(|pool| [(pool, false), (pool, true)]) {
        let mut buffer =
            gpu.buffer_with(&data, BufferOptions { location: pool.location, read_only })?;
        expect!(buffer.to_vec()? == data);
        buffer.view_mut(4998..)?.write(&[1, 2])?;
        expect!(buffer.view(4997..)?.to_vec()? == [4997 * 7, 1, 2]);
    }
    Ok(())
}

fn new_buffers_are_zero_even_when_reused(gpu: &Device) -> Outcome {
    for (pool, len) in
        gpu.pools().flat_map(|pool| [(pool, 3), (pool, 3), (pool, 9001), (pool, 9001)])
    {
        let options = BufferOptions { location: pool.location, read_only: false };
        let mut buffer = gpu.buffer::<u8>(len, options)?;
        expect!(buffer.to_vec()?.iter().all(|byte| *byte == 0));
        buffer.write(&table(len, |_| 0xa5)?)?;
    }
    Ok(())
}

fn pointers_are_looked_up(gpu: &Device) -> Outcome {
    let (context, buffer) = (gpu.context(), gpu.zeros::<u32>(25)?);
    buffer.set_label("weights");
    let start = buffer.address();
    let found = context.find(start + 99);
    expect!(found.is_some_and(|info| {
        (info.address, info.bytes, info.role, info.label.as_str())
            == (start, 100, Role::Buffer, "weights")
    }));
    expect!(context.find(start + 100).is_none());
    drop(buffer);
    expect!(context.find(start).is_none());
    Ok(())
}

fn usage_follows_the_allocator(gpu: &Device) -> Outcome {
    let context = gpu.context();
    // The first buffer may bring a copy queue with it, which stays.
    drop(gpu.zeros::<u8>(70_000)?);
    context.trim();
    let before = context.memory_usage();
    let buffer = gpu.zeros::<u8>(70_000)?;
    let during = context.memory_usage();
    expect!(during.used_bytes == before.used_bytes + 70_000);
    expect!(during.reserved_bytes >= before.reserved_bytes + 70_000);
    drop(buffer);
    context.trim();
    expect!(context.memory_usage() == before);
    Ok(())
}

fn the_memory_limit_holds(gpu: &Device) -> Outcome {
    let options = ContextOptions { memory_limit: Some(400 << 10), ..ContextOptions::default() };
    let gpu = gpu.context().machine().context(options)?.device(gpu.index())?;
    let first = gpu.zeros::<u8>(250 << 10)?;
    expect!(matches!(gpu.zeros::<u8>(250 << 10), Err(Error::MemoryLimit { .. })));
    drop(first);
    gpu.zeros::<u8>(250 << 10)?;
    Ok(())
}

fn a_device_is_no_hops_from_its_own_memory(gpu: &Device) -> Outcome {
    expect!(gpu.info().link_to(Node::Device(gpu.index())).is_some_and(|link| link.hops == 0));
    expect!(gpu.info().link_to(Node::Host).is_some());
    Ok(())
}
