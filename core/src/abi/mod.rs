//! The layouts that hardware reads, each defined once and checked at compile time.
//!
//! Sources: the HSA 1.2 System Architecture specification for packets, AMD's `amd_hsa_queue.h` and
//! `amd_hsa_signal.h`, and LLVM's AMDGPU usage guide for kernel descriptors. All are little-endian.

/// Asserts a struct's size and the offsets of its fields at compile time.
macro_rules! assert_layout {
    ($type:ty, $size:expr $(, $field:ident @ $offset:expr)* $(,)?) => {
        const _: () = {
            assert!(size_of::<$type>() == $size);
            $(assert!(core::mem::offset_of!($type, $field) == $offset);)*
        };
    };
}

mod descriptor;
mod packet;
pub mod pm4;
mod queue;
mod scratch;
pub mod sdma;
mod signal;

pub use descriptor::{CodeProperties, KernelDescriptor};
pub use packet::{
    AgentDispatchPacket, BarrierPacket, DispatchPacket, Header, PACKET_BYTES, Packet, PacketType,
    Scope,
};
pub use queue::{AmdQueue, QueueProperties, QueueStatus};
pub use scratch::{ScratchFormat, ScratchState};
pub use signal::AmdSignal;

const _: () = assert!(cfg!(target_endian = "little"), "AMD GPUs need a little-endian host");
