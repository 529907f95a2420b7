//! What Aqueduct adds to HSA. `include/aqueduct.h` is generated from this file.

use crate::abi::{Status, require};
use crate::runtime::call;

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
        rt.raw.converter_until_now(device)?.convert_all(ticks);
        Ok(())
    });
    status.0
}
