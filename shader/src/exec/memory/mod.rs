//! Steps that access memory.
//!
//! [`checked`] defines what an access means: it resolves and checks each lane's address, and
//! reports the first fault. [`plan`] is a shortcut that a step takes before a group of accesses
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
mod plan;
mod scalar;
mod transfer;

pub use atomic::{Atomic, AtomicHandler, Count, Native};
pub use bus::Bus;
pub use format::{Formatted, format_name};
pub use plan::{Locate, PLANS, Plans};
pub use scalar::{ScalarBufferLoad, scalar_load_handler};
pub use transfer::transfer_handler;

use super::{Context, Sgpr, Source, Vgpr};
use crate::table::Element;
use crate::{Access, FaultKind};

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
    /// For [`Locate`], how many bytes from `offset` the accesses that share the plan span.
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

impl Context<'_> {
    /// The first byte of the LDS of a row's workgroup, and how many follow.
    #[inline(always)]
    fn lds_of(&self, row: usize) -> (*mut u8, u32) {
        let size = size_of_val(self.lds);
        let base = (self.scalars.at(Sgpr::LDS_BASE, row).get() as usize).min(size);
        let start = self.lds.as_ptr().cast::<u8>().cast_mut();
        (start.wrapping_add(base), self.launch.lds_bytes.min((size - base) as u32))
    }

    /// The first byte of a row's scratch. Word `w` of lane `l` is word `32 * w + l` from there.
    #[inline(always)]
    fn scratch_of(&mut self, row: usize) -> Result<*mut u8, FaultKind> {
        let size = self.launch.scratch_bytes_per_row();
        let offset = size * u64::from(self.scalars.at(Sgpr::ROW, row).get());
        self.bus.resolve(self.scratch.wrapping_add(offset), size, Access::Write)
    }

    /// What a flat address with this high word means.
    #[inline(always)]
    fn flat_addressing(&self, high: u32) -> Addressing {
        match u64::from(high) {
            high if high == self.launch.lds_aperture >> 32 && high != 0 => Addressing::Lds,
            high if high == self.launch.scratch_aperture >> 32 && high != 0 => Addressing::Scratch,
            _ => Addressing::Global,
        }
    }
}

/// Where a lane's scratch byte is among its row's.
#[inline(always)]
fn interleave(offset: u32, lane: usize) -> u32 {
    (offset & !3) << 5 | (lane as u32) << 2 | offset & 3
}
