//! The arguments that the runtime fills.

use super::Grid;
use crate::loader::{ArgKind, KernelInfo};
use crate::queue::{KernargLayout, MAX_KERNARG_BYTES};
use crate::{Device, Error, Result};

/// The offset of an argument, if the kernel has it.
type Place = Option<u16>;

/// Where a kernel takes its hidden arguments, found once so that no dispatch searches for them.
///
/// The others are 0: the global offsets, and the pointers to services that a language's own runtime
/// would provide, such as `printf`.
#[derive(Clone, Copy, Default)]
pub(crate) struct HiddenArgs {
    block_count: [Place; 3],
    group_size: [Place; 3],
    remainder: [Place; 3],
    dimensions: Place,
    lds_bytes: Place,
    private_base: Place,
    shared_base: Place,
    pub(super) queue: Place,
}

impl HiddenArgs {
    /// Fails if no queue could pass the kernel its arguments.
    #[cold]
    pub fn of(kernel: &KernelInfo) -> Result<Self> {
        let (name, bytes) = (kernel.name, KernargLayout::of(kernel).padded_bytes());
        if bytes > MAX_KERNARG_BYTES {
            return Err(Error::invalid(format_args!(
                "kernel `{name}` takes {bytes} bytes of arguments; the limit is {MAX_KERNARG_BYTES}"
            )));
        }
        let mut all = Self::default();
        for arg in kernel.hidden_args() {
            // The sizes are those of "Code Object V5 Metadata" in LLVM's AMDGPU usage guide.
            let (place, size) = match arg.kind {
                ArgKind::HiddenBlockCountX => (&mut all.block_count[0], 4),
                ArgKind::HiddenBlockCountY => (&mut all.block_count[1], 4),
                ArgKind::HiddenBlockCountZ => (&mut all.block_count[2], 4),
                ArgKind::HiddenGroupSizeX => (&mut all.group_size[0], 2),
                ArgKind::HiddenGroupSizeY => (&mut all.group_size[1], 2),
                ArgKind::HiddenGroupSizeZ => (&mut all.group_size[2], 2),
                ArgKind::HiddenRemainderX => (&mut all.remainder[0], 2),
                ArgKind::HiddenRemainderY => (&mut all.remainder[1], 2),
                ArgKind::HiddenRemainderZ => (&mut all.remainder[2], 2),
                ArgKind::HiddenGridDims => (&mut all.dimensions, 2),
                ArgKind::HiddenDynamicLdsSize => (&mut all.lds_bytes, 4),
                ArgKind::HiddenPrivateBase => (&mut all.private_base, 4),
                ArgKind::HiddenSharedBase => (&mut all.shared_base, 4),
                ArgKind::HiddenQueuePtr => (&mut all.queue, 8),
                _ => continue,
            };
            if arg.size < size {
                return Err(Error::invalid(format_args!(
                    "kernel `{name}` has too little room for its {}",
                    arg.kind.name()
                )));
            }
            *place = Some(arg.offset as u16);
        }
        Ok(all)
    }

    /// Gives `put` each argument with its offset. `grid` has been checked.
    #[inline]
    pub(super) fn encode(
        &self,
        grid: &Grid,
        device: &Device,
        queue_address: u64,
        mut put: impl FnMut(usize, &[u8]),
    ) {
        // Each copy has a constant size, and so is one store.
        macro_rules! fill {
            ($place:expr, $value:expr) => {
                if let Some(offset) = $place {
                    put(offset.into(), &$value.to_le_bytes());
                }
            };
        }
        for axis in 0..3 {
            let (items, size) = (grid.items[axis], grid.workgroup[axis]);
            let (count, remainder) = (items / size, items % size);
            fill!(self.block_count[axis], count);
            fill!(self.group_size[axis], size as u16);
            fill!(self.remainder[axis], remainder as u16);
        }
        fill!(self.dimensions, grid.dimensions);
        fill!(self.lds_bytes, grid.lds_bytes);
        fill!(self.private_base, (device.info().private_aperture >> 32) as u32);
        fill!(self.shared_base, (device.info().group_aperture >> 32) as u32);
        fill!(self.queue, queue_address);
    }
}
