//! Checking a dispatch against its kernel's metadata, and encoding its packet and arguments.

mod args;
mod grid;
mod hidden;

pub(crate) use args::check_argument;
pub use args::{Arg, Args, AsArg, ByValue};
pub use grid::Grid;
pub(crate) use hidden::HiddenArgs;

use crate::abi::{DispatchPacket, Header, PacketType};
use crate::loader::KernelInfo;
use crate::memory::Handle;
use crate::queue::KernargLayout;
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
    hidden: &'a HiddenArgs,
    object: u64,
    grid: &'a Grid,
    args: &'a [Arg<'a>],
}

impl<'a> Dispatch<'a> {
    #[inline]
    pub fn new(
        device: &Device,
        kernel: &'a Kernel,
        grid: &'a Grid,
        args: &'a [Arg],
    ) -> Result<Self> {
        let (info, object) = (kernel.info(), kernel.object());
        if kernel.device() != device {
            return Err(Error::invalid(format_args!(
                "kernel `{}` was loaded for another device or context",
                info.name
            )));
        }
        grid.check(info, device.info())?;
        let (hidden, parameters) = (kernel.hidden_args()?, info.explicit_args());
        if args.len() != parameters.len() {
            return Err(args::wrong_count(info, args.len()));
        }
        let lds_bytes = grid.group_bytes(info);
        for (index, arg) in args.iter().enumerate() {
            check_argument(info, index, arg, lds_bytes)?;
        }
        Ok(Self { kernel, info, hidden, object, grid, args })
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
        KernargLayout::of(self.info)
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
            kernel_object: self.object,
            ..DispatchPacket::default()
        }
    }

    /// Gives `put` each argument with its offset, on a background of zeros that is the caller's.
    #[inline]
    pub fn encode(&self, queue_address: u64, mut put: impl FnMut(usize, &[u8])) {
        self.hidden.encode(self.grid, self.kernel.device(), queue_address, &mut put);
        for (parameter, arg) in self.info.explicit_args().iter().zip(self.args) {
            let offset = parameter.offset as usize;
            // A copy of a constant size is one store; any other is a call.
            arg.with_bytes(|bytes| match bytes.len() {
                4 => put(offset, &bytes[..4]),
                8 => put(offset, &bytes[..8]),
                _ => put(offset, bytes),
            });
        }
    }

    /// Where the kernel wants its queue's address, if it does.
    pub fn queue_pointer(&self) -> Option<u16> {
        self.hidden.queue
    }
}
