//! How much a guest may use.

use std::time::Duration;

use wasmtime::ResourceLimiter;

use crate::Error;

/// The limits on one guest. Every default is finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    /// Bytes of WebAssembly memories and tables, together. A guest that passes it is ended.
    pub wasm_memory: u64,
    /// Bytes of GPU memory: buffers, code, scratch, rings and the driver's save areas.
    pub gpu_memory: u64,
    /// Live handles to devices, buffers, programs, kernels, queues, sequences and signals.
    pub handles: u32,
    /// Open files, folders, streams and other WASI handles.
    pub wasi_handles: u32,
    /// Queues, counting dropped ones that still have work.
    pub queues: u32,
    /// Packets that one queue holds, rounded up to a power of two from 64 to 131,072. A launch
    /// waits for room, and a batch must fit.
    pub packets_in_flight: u32,
    /// Launches in all live sequences, which the host keeps a copy of.
    pub recorded_launches: u32,
    /// Bytes of code that the guest may load from its own memory, over its whole run.
    pub guest_code_bytes: u64,
    /// The time from the guest's start to its end, waits included.
    pub time: Duration,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            wasm_memory: 1 << 30,
            gpu_memory: 1 << 30,
            handles: 16_384,
            wasi_handles: 256,
            queues: 4,
            packets_in_flight: 1024,
            recorded_launches: 16_384,
            guest_code_bytes: 64 << 20,
            time: Duration::from_secs(60),
        }
    }
}

/// Holds all of a guest's memories and tables to [`Quotas::wasm_memory`].
pub(crate) struct MemoryMeter {
    limit: u64,
    used: u64,
}

impl MemoryMeter {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    fn grow(
        &mut self,
        (current, desired, maximum): (usize, usize, Option<usize>),
        unit_bytes: u64,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let more = (desired.saturating_sub(current) as u64).saturating_mul(unit_bytes);
        self.used = self.used.saturating_add(more);
        // Most languages abort when memory does not grow, and then cannot say why.
        if self.used > self.limit {
            return Err(Error::WasmMemory { limit: self.limit }.into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((from, to, most), 1)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((from, to, most), size_of::<usize>() as u64)
    }

    // Even an empty one of these costs the host memory or address space. A Python guest, the
    // largest kind, has some tens of instances.
    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        256
    }

    fn memories(&self) -> usize {
        8
    }
}
