//! Steps that access memory.
//!
//! [`checked`] defines what an access means: it resolves and checks each lane's address, and
//! reports the first fault. [`locate`] is a shortcut that a step takes before a group of accesses
//! through one address register. It checks whole rows at once and notes their pattern, so that
//! the accesses become plain vector moves. Rows that it cannot vouch for are left to `checked`.
//!
//! Other threads may race on this memory, as other waves do on a GPU. It is only ever copied
//! through raw pointers, and no value read from it is trusted.

mod atomic;
mod buffer;
mod bus;
mod checked;
mod format;
mod locate;
mod locate_ramp;
mod plan;
mod scalar;
mod survey;
mod transfer;

pub use atomic::{Atomic, AtomicHandler, Count, Native};
pub use bus::Bus;
pub use format::{Formatted, format_name};
pub use locate::locate_handler;
pub use locate_ramp::{Streams, locate_ramp_handler};
pub use plan::PLANS;
pub use scalar::{ScalarBufferLoad, scalar_load_handler};
pub use transfer::transfer_handler;

use super::{LdsBlock, ScalarFile, Sgpr, Source, Vgpr};
use crate::table::Element;
use crate::{Access, FaultKind, Launch};

pub type Plans = [plan::Plan; PLANS];

/// How a request's operands add up to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// The sum of the 64-bit vector, the 64-bit scalar and the offset.
    Global,
    /// Like `Global`, unless the vector lies in the LDS or scratch aperture.
    Flat,
    /// The 32-bit sum of vector, scalar and offset.
    Lds,
    /// Likewise.
    Scratch,
    /// The descriptor in these four registers decides. The vectors are an offset and an index.
    Buffer(Sgpr),
}

/// The operands that make an address, but for the instruction's own offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub addressing: Addressing,
    pub vector: [Vgpr; 2],
    pub scalar: Source,
}

/// The operands of a step that can fault.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub address: Address,
    pub offset: i32,
    pub element: Element,
    pub writes: bool,
    /// What is stored, and an atomic's second operand.
    pub data: [Vgpr; 2],
    /// A [`Vgpr`] or an [`Sgpr`], as the step has it.
    pub result: u16,
    pub mask: Sgpr,
    /// Which plan serves it.
    pub plan: u8,
    /// In the step that makes a plan, the bytes from `offset` that its accesses span.
    pub extent: u32,
    /// The format of a typed buffer instruction.
    pub format: Option<u8>,
    /// Where the instruction is in its block, in bytes.
    pub position: u16,
}

impl Request {
    fn access(&self) -> Access {
        if self.writes { Access::Write } else { Access::Read }
    }
}

/// Where a unit's LDS and scratch are.
#[derive(Clone, Copy)]
pub struct Layout {
    lds: *mut u8,
    /// A workgroup's.
    lds_bytes: u32,
    /// The furthest that a workgroup's LDS can begin.
    last_lds_base: u32,
    /// A GPU address.
    scratch: u64,
    scratch_bytes_per_row: u64,
    private_bytes: u32,
    /// The high words of the LDS and scratch apertures.
    apertures: [u32; 2],
}

impl Layout {
    pub fn new(launch: &Launch, lds: &[LdsBlock], scratch: u64) -> Self {
        let lds_bytes = launch.lds_bytes.min(size_of_val(lds) as u32);
        Self {
            lds: lds.as_ptr().cast::<u8>().cast_mut(),
            lds_bytes,
            last_lds_base: size_of_val(lds) as u32 - lds_bytes,
            scratch,
            scratch_bytes_per_row: launch.scratch_bytes_per_row(),
            private_bytes: launch.private_bytes,
            apertures: [launch.lds_aperture, launch.scratch_aperture]
                .map(|base| (base >> 32) as u32),
        }
    }

    /// The first byte of the LDS of a row's workgroup.
    #[inline(always)]
    fn lds_of(&self, file: &ScalarFile, row: usize) -> *mut u8 {
        self.lds.wrapping_add(file.at(Sgpr::LDS_BASE, row).get().min(self.last_lds_base) as usize)
    }

    /// The first byte of a row's scratch. Word `w` of lane `l` is word `32 * w + l` from there.
    #[inline(always)]
    fn scratch_of(
        &self,
        bus: &mut Bus<'_>,
        file: &ScalarFile,
        row: usize,
    ) -> Result<*mut u8, FaultKind> {
        let offset = self.scratch_bytes_per_row * u64::from(file.at(Sgpr::ROW, row).get());
        bus.resolve(self.scratch.wrapping_add(offset), self.scratch_bytes_per_row, Access::Write)
    }

    /// What a flat address with this high word means.
    #[inline(always)]
    fn flat_addressing(&self, high: u32) -> Addressing {
        match high {
            0 => Addressing::Global,
            _ if high == self.apertures[0] => Addressing::Lds,
            _ if high == self.apertures[1] => Addressing::Scratch,
            _ => Addressing::Global,
        }
    }
}

/// Where a lane's scratch byte is among its row's.
#[inline(always)]
fn interleave(offset: u32, lane: usize) -> u32 {
    (offset & !3) << 5 | (lane as u32) << 2 | offset & 3
}
