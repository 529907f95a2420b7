//! Checking a dispatch against its kernel's metadata, and encoding its packet and arguments.

mod args;
mod grid;

pub(crate) use args::check_argument;
pub use args::{Arg, Args, AsArg, ByValue};
pub use grid::Grid;

use crate::abi::{DispatchPacket, Header, PacketType};
use crate::loader::{ArgKind, KernelInfo};
use crate::memory::Handle;
use crate::platform::DeviceInfo;
use crate::queue::{KernargLayout, MAX_KERNARG_BYTES};
use crate::{Device, Error, Kernel, Result};

/// What a queue must see to before it runs some kernels.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The newest of their loads.
    pub code_id: u64,
    pub scratch: bool,
}

impl Needs {
    pub fn and(self, other: Self) -> Self {
        Self { code_id: self.code_id.max(other.code_id), scratch: self.scratch || other.scratch }
    }
}

/// A dispatch that has passed every check, so that encoding it cannot fail.
pub(crate) struct Dispatch<'a> {
    kernel: &'a Kernel,
    info: &'a KernelInfo<'a>,
    device: &'a DeviceInfo,
    grid: &'a Grid,
    args: &'a [Arg<'a>],
}

impl<'a> Dispatch<'a> {
    #[inline]
    pub fn new(
        device: &'a Device,
        kernel: &'a Kernel,
        grid: &'a Grid,
        args: &'a [Arg],
    ) -> Result<Self> {
        let dispatch = Self { kernel, info: kernel.info(), device: device.info(), grid, args };
        let name = kernel.name();
        if kernel.device() != device {
            return Err(Error::invalid(format_args!(
                "kernel `{name}` was loaded for another device or context"
            )));
        }
        grid.check(dispatch.info, dispatch.device)?;
        let bytes = dispatch.layout().padded_bytes();
        if bytes > MAX_KERNARG_BYTES {
            return Err(Error::invalid(format_args!(
                "kernel `{name}` takes {bytes} bytes of arguments; the limit is {MAX_KERNARG_BYTES}"
            )));
        }
        if args.len() != dispatch.info.explicit_args().len() {
            return Err(args::wrong_count(kernel, args.len()));
        }
        for (index, arg) in args.iter().enumerate() {
            check_argument(kernel, index, arg, grid.group_bytes(dispatch.info))?;
        }
        Ok(dispatch)
    }

    #[inline]
    pub fn needs(&self) -> Needs {
        Needs { code_id: self.kernel.code_id(), scratch: self.grid.private_bytes(self.info) > 0 }
    }

    /// The memory that must outlive the dispatch.
    #[inline]
    pub fn resources(&self) -> impl Iterator<Item = &'a Handle> + Clone + use<'a> {
        self.kernel.memory().chain(self.args.iter().filter_map(Arg::handle))
    }

    #[inline]
    pub fn layout(&self) -> KernargLayout {
        KernargLayout {
            bytes: self.info.kernarg_size as usize,
            align: self.info.kernarg_align as usize,
        }
    }

    /// The packet, but for its arguments' address and its signal.
    #[inline]
    pub fn packet(&self) -> DispatchPacket {
        DispatchPacket {
            header: Header::ordered(PacketType::KernelDispatch),
            dimensions: self.grid.dimensions,
            workgroup_size: self.grid.workgroup.map(|size| size as u16),
            grid_size: self.grid.items,
            private_segment_size: self.grid.private_bytes(self.info),
            group_segment_size: self.grid.group_bytes(self.info),
            kernel_object: self.kernel.object(),
            ..DispatchPacket::default()
        }
    }

    /// Gives `put` each argument with its offset, on a background of zeros that is the caller's.
    #[inline]
    pub fn encode(&self, queue_address: u64, mut put: impl FnMut(usize, &[u8])) {
        // A copy of a constant size is one store; any other is a call.
        let mut put = |offset: u32, bytes: &[u8]| match bytes.len() {
            2 => put(offset as usize, &bytes[..2]),
            4 => put(offset as usize, &bytes[..4]),
            8 => put(offset as usize, &bytes[..8]),
            _ => put(offset as usize, bytes),
        };
        for (parameter, arg) in self.info.explicit_args().iter().zip(self.args) {
            arg.with_bytes(|bytes| put(parameter.offset, bytes));
        }
        for parameter in self.info.hidden_args() {
            let value = self.hidden(parameter.kind, queue_address);
            if value != 0 {
                put(parameter.offset, &value.to_le_bytes()[..(parameter.size as usize).min(8)]);
            }
        }
    }

    /// Where the kernel wants its queue's address, if it does.
    pub fn queue_pointer(&self) -> Option<usize> {
        let mut hidden = self.info.hidden_args().iter();
        let found = hidden.find(|arg| arg.kind == ArgKind::HiddenQueuePtr && arg.size == 8);
        found.map(|arg| arg.offset as usize)
    }

    /// The value of a hidden argument. Global offsets are 0, and so are the pointers to services
    /// that a language's own runtime would provide, such as `printf`.
    #[inline]
    fn hidden(&self, kind: ArgKind, queue_address: u64) -> u64 {
        let Grid { items, workgroup, dimensions, lds_bytes, .. } = self.grid;
        let word = match kind {
            ArgKind::HiddenBlockCountX => items[0] / workgroup[0],
            ArgKind::HiddenBlockCountY => items[1] / workgroup[1],
            ArgKind::HiddenBlockCountZ => items[2] / workgroup[2],
            ArgKind::HiddenGroupSizeX => workgroup[0],
            ArgKind::HiddenGroupSizeY => workgroup[1],
            ArgKind::HiddenGroupSizeZ => workgroup[2],
            ArgKind::HiddenRemainderX => items[0] % workgroup[0],
            ArgKind::HiddenRemainderY => items[1] % workgroup[1],
            ArgKind::HiddenRemainderZ => items[2] % workgroup[2],
            ArgKind::HiddenGridDims => (*dimensions).into(),
            ArgKind::HiddenDynamicLdsSize => *lds_bytes,
            ArgKind::HiddenPrivateBase => (self.device.private_aperture >> 32) as u32,
            ArgKind::HiddenSharedBase => (self.device.group_aperture >> 32) as u32,
            ArgKind::HiddenQueuePtr => return queue_address,
            _ => 0,
        };
        word.into()
    }
}
