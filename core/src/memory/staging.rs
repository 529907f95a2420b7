//! Moving bytes between the host and a buffer that no queued work uses: directly where the CPU
//! can, and otherwise through host memory and the copy engine.

use super::{Allocation, Buffer, Role, View, ViewMut, speculation_fence};
use crate::context::State;
use crate::copy::Operation;
use crate::platform::{BlockFlags, Location};
use crate::{Result, Transfer};

const CHUNK_BYTES: usize = 2 << 20;

/// Loads across a BAR are uncached, so past this size the copy engine is faster.
const LARGEST_BAR_READ: usize = 4096;

pub(super) fn read(source: View<u8>, out: &mut [u8]) -> Result<()> {
    let allocation = source.handle.allocation();
    let slow = allocation.location == Location::VisibleDevice && out.len() > LARGEST_BAR_READ;
    if allocation.extent.host.is_some() && !slow {
        if allocation.location != Location::Host {
            speculation_fence();
        }
        allocation.mapped().read_into(source.offset, out);
        return Ok(());
    }
    // The engine fetches the next chunk while the CPU copies this one.
    let len = out.len();
    let fetch = |start: usize| {
        let chunk = source.view(start..len.min(start + CHUNK_BYTES))?;
        let mut stage = stage_for(chunk)?;
        submit(chunk, Transfer::copy(chunk, &mut stage)?).map(|()| stage)
    };
    let mut ahead = None;
    for (start, out) in (0..).step_by(CHUNK_BYTES).zip(out.chunks_mut(CHUNK_BYTES)) {
        let stage = ahead.take().map_or_else(|| fetch(start), Ok)?;
        let next = start + out.len();
        ahead = (next < len).then(|| fetch(next)).transpose()?;
        stage.read(out)?;
    }
    Ok(())
}

pub(super) fn write(target: View<u8>, data: &[u8]) -> Result<()> {
    let allocation = target.handle.allocation();
    if allocation.extent.host.is_some() {
        allocation.mapped().write(target.offset, data);
        allocation.flush();
        return Ok(());
    }
    // The CPU fills the next chunk while the engine delivers this one.
    for (start, data) in (0..).step_by(CHUNK_BYTES).zip(data.chunks(CHUNK_BYTES)) {
        let chunk = target.view(start..start + data.len())?;
        let mut stage = stage_for(chunk)?;
        stage.write(data)?;
        target.handle.wait_idle()?;
        submit(chunk, Transfer::copy(&stage, ViewMut(chunk))?)?;
    }
    target.handle.wait_idle()
}

fn stage_for(chunk: View<u8>) -> Result<Buffer<u8>> {
    let device = chunk.handle.context().device(chunk.handle.allocation().device)?;
    Buffer::allocate(&device, chunk.len(), Location::Host, BlockFlags::empty(), Role::Internal)
}

fn submit(chunk: View<u8>, transfer: Transfer) -> Result<()> {
    let context = chunk.handle.context();
    let engine = context.state().staging_engine(chunk.handle.allocation().device)?;
    engine.transfer(context, &transfer, None, None).map(drop)
}

impl State {
    /// Zeroes a new allocation, unless it is known to be so.
    pub fn clear(&self, allocation: &Allocation) -> Result<()> {
        let extent = allocation.extent;
        if extent.zeroed {
            return Ok(());
        }
        if extent.host.is_some() {
            allocation.mapped().clear();
            allocation.flush();
            return Ok(());
        }
        let fill = Operation::Fill { target: extent.address, bytes: extent.bytes, pattern: 0 };
        self.staging_engine(allocation.device)?.run(self, fill)
    }
}
