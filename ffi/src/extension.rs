//! What Aqueduct adds to HSA. `include/aqueduct.h` is generated from this file.

use std::ffi::c_void;

use crate::abi::{Opaque, Required, Status, require};
use crate::queue::Request;
use crate::runtime::call;

/// Puts a queue's ring in the GPU's own memory, which the CPU must be able to see. It has the value
/// of ROCR's HSA_AMD_QUEUE_CREATE_DEVICE_MEM_RING_BUF.
pub const AQUEDUCT_QUEUE_RING_IN_DEVICE_MEMORY: u32 = 1;

/// Converts `count` ticks of a GPU to system timestamps, in place, as
/// hsa_amd_profiling_convert_tick_to_system_domain converts one. All use the same reading of the
/// clocks, so their order is kept.
///
/// # Safety
/// `ticks` points to `count` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aqueduct_convert_ticks(agent: u64, ticks: *mut u64, count: usize) -> u32 {
    let status = call(|rt| {
        let device = rt.gpu(agent)?;
        if count == 0 {
            return Ok(());
        }
        require(!ticks.is_null(), Status::INVALID_ARGUMENT)?;
        // SAFETY: the caller vouches for the array.
        let ticks = unsafe { std::slice::from_raw_parts_mut(ticks, count) };
        rt.raw.converter_until_now(device)?.shifted(rt.clock.origin).convert_all(ticks);
        Ok(())
    });
    status.0
}

/// As hsa_queue_create, with `flags` that say where the queue lives. `callback` may be null.
/// `queue` receives an hsa_queue_t pointer, which hsa_queue_destroy ends.
///
/// # Safety
/// `queue` points to a pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn aqueduct_queue_create(
    agent: u64,
    size: u32,
    queue_type: u32,
    flags: u32,
    callback: Option<extern "C" fn(status: u32, queue: *mut c_void, data: *mut c_void)>,
    data: *mut c_void,
    queue: *mut *mut c_void,
) -> u32 {
    let status = call(|rt| {
        let queue = std::ptr::NonNull::new(queue).required()?;
        require(flags & !AQUEDUCT_QUEUE_RING_IN_DEVICE_MEMORY == 0, Status::NOT_SUPPORTED)?;
        let (callback, ring_in_device_memory) = (callback.zip(Some(Opaque(data as _))), flags != 0);
        let request = Request { agent, size, kind: queue_type, ring_in_device_memory, callback };
        // SAFETY: the caller vouches for the pointer.
        rt.create_queue(request).map(|address| unsafe { queue.write(address as _) })
    });
    status.0
}
