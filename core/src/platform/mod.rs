//! What the core needs from an OS, a driver or a board.
//!
//! A port implements [`Platform`]. The two things that it hands out close when dropped: an
//! [`AddressSpace`], and within that a [`HardwareQueue`]. A port needs neither threads nor
//! interrupts, because the core never waits except through [`AddressSpace::relax`] and
//! [`AddressSpace::sleep`].

mod block;
mod details;
mod device;

use alloc::boxed::Box;
use core::ops::Range;
use core::ptr::NonNull;

pub use block::{Block, BlockFlags, BlockRequest, Location, PAGE_BYTES};
pub use details::DeviceDetails;
pub use device::{DeviceInfo, Gfx, Link, LinkKind, MAX_DEVICES, Node};

use crate::{Error, FaultKind, Result, Text};

/// A machine with GPUs.
///
/// # Safety
/// Every address space and queue that it hands out must keep the guarantees of its own trait.
pub unsafe trait Platform: Send + Sync {
    /// The devices, at most [`MAX_DEVICES`]. The list never changes.
    fn devices(&self) -> &[DeviceInfo];

    /// Opens a GPU address space. It touches a device only once memory or a queue there is asked
    /// for.
    fn open(&self, trust: Trust) -> Result<Box<dyn AddressSpace>>;

    /// The host's monotonic clock. All deadlines are on it.
    fn now_ns(&self) -> u64;

    /// Reads a device's clock together with the host's.
    fn read_clocks(&self, device: usize) -> Result<ClockSample>;

    /// Starts a thread, if the platform has them. Dropping the result waits for the thread to
    /// end, unless the thread drops it itself.
    fn spawn(&self, _work: Box<dyn FnOnce() + Send>) -> Result<Box<dyn Send + Sync>> {
        Err(Error::unsupported("this platform has no threads"))
    }

    /// Finds out more about a device. It may be slow.
    fn details(&self, _device: usize) -> Result<DeviceDetails> {
        Ok(DeviceDetails::default())
    }
}

/// Whether the machine code in an address space can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// The program's own code. Where the driver has only one address space for a process, trusted
    /// users may share it, and with it their faults.
    #[default]
    Trusted,
    /// A stranger's code. It must be unable to reach any memory but the blocks of this address
    /// space; a platform that cannot promise so refuses to open one.
    Untrusted,
}

/// One GPU address space, over any number of devices.
///
/// The core drops its queues and frees its blocks before it drops the address space.
///
/// # Safety
/// - A block's `host` pointer is valid for reads and writes of its whole size until it is freed,
///   and no two live blocks overlap.
/// - Aligned loads and stores of up to 64 bits in a block are atomic toward devices.
/// - Once [`free`](Self::free) returns, no device touches that block again.
pub unsafe trait AddressSpace: Send + Sync {
    /// Whether several buffers may share a block. Say yes where allocating is slow and the device
    /// checks only pages; say no to have each buffer's bounds checked exactly.
    fn shares_blocks(&self) -> bool;

    /// Allocates a block and maps it on the request's device.
    fn allocate(&self, request: &BlockRequest) -> Result<Block>;

    /// Maps `block` on a further device, at the same address. Doing so twice is harmless.
    fn map(&self, block: &Block, device: usize) -> Result<()>;

    /// Unmaps and frees `block`. A kernel that still uses it faults.
    ///
    /// # Safety
    /// The block came from this address space, and neither the CPU nor a live queue's own
    /// structures use it again.
    unsafe fn free(&self, block: &Block);

    /// Makes a block of the program's own memory, and maps it on `device`. Its address is `host`
    /// where that is free, need not start a page, and may alias another block's memory.
    ///
    /// # Safety
    /// The memory stays valid until the block is freed.
    unsafe fn register(&self, _device: usize, _host: NonNull<u8>, _bytes: u64) -> Result<Block> {
        Err(Error::unsupported("this platform cannot lock memory"))
    }

    /// Makes a block of addresses with nothing behind them, for [`alias`](Self::alias).
    fn reserve(&self, _bytes: u64) -> Result<Block> {
        Err(Error::unsupported("this platform has no virtual memory"))
    }

    /// Makes a block that shows `device` the start of `block` at the addresses `range` too.
    ///
    /// # Safety
    /// `block` came from [`allocate`](Self::allocate), is no smaller and outlives the alias. So does
    /// a reservation that holds `range`, in which no other alias overlaps it.
    unsafe fn alias(
        &self,
        _block: &Block,
        _range: Range<u64>,
        _writable: bool,
        _device: usize,
    ) -> Result<Block> {
        Err(Error::unsupported("this platform has no virtual memory"))
    }

    /// How much of `device`'s own memory could still be allocated.
    fn available_bytes(&self, _device: usize) -> Result<u64> {
        Err(Error::unsupported("this platform does not count its free memory"))
    }

    /// Makes the CPU's earlier writes to `device`'s own memory visible to it.
    fn flush_writes(&self, _device: usize) {}

    /// Has a device start reading a ring.
    ///
    /// # Safety
    /// The request's blocks came from this address space and outlive the queue.
    unsafe fn create_queue(&self, request: &QueueRequest) -> Result<Box<dyn HardwareQueue>>;

    /// Makes an event, which lasts as long as the address space. Events are numbered from 0 in
    /// the order of their creation, and the core never asks for more than [`EventSet::CAPACITY`].
    /// Only the first must succeed: signals share however many there are. The core has always
    /// allocated a block first, and may [`sleep`](Self::sleep) or [`raise`](Self::raise) with no event.
    fn create_event(&self) -> Result<Event>;

    /// Wakes every thread that sleeps on one of `events`.
    fn raise(&self, events: EventSet);

    /// Blocks until one of `events` is raised, a fault occurs or `deadline_ns` passes. It may
    /// also return for no reason, so a port without interrupts can idle briefly and return.
    ///
    /// To lose no wake-up, it first notes the state of the events, then calls `still_waiting`, and
    /// blocks only if that is true and no event was raised since the note.
    fn sleep(
        &self,
        events: EventSet,
        deadline_ns: Option<u64>,
        still_waiting: &mut dyn FnMut() -> bool,
    ) -> Result<()>;

    /// Lets others run during a short wait. `round` counts the calls within that wait, so a port
    /// can pause at first and yield the processor later.
    fn relax(&self, round: u32);

    /// The first fault that the platform has learnt of, which is final. Every dispatch asks, so
    /// `None` must cost no lock and no system call; it is enough to learn of faults in `sleep`.
    fn fault(&self) -> Option<FaultReport>;
}

/// A ring that a device reads. Dropping it [stops](Self::stop) it.
pub trait HardwareQueue: Send + Sync {
    /// Writes `value` to the doorbell, after all of this thread's earlier writes to shared
    /// memory. Many threads call it at once, with no lock and no system call on real hardware.
    /// After [`stop`](Self::stop) it has no effect.
    fn ring(&self, value: u64);

    /// Changes how the queue competes with others.
    fn set_priority(&self, priority: Priority) -> Result<()>;

    /// Confines a compute queue to the compute units whose bits are set.
    fn set_cu_mask(&self, mask: &[u32]) -> Result<()>;

    /// Ends all work on the queue, even an endless kernel, and returns once it has ended.
    fn stop(&self);
}

/// The parameters of [`AddressSpace::create_queue`]. Both blocks are allocations of their own on
/// `device`, and already initialised.
#[derive(Clone, Copy, Debug)]
pub struct QueueRequest {
    /// The device that reads the ring.
    pub device: usize,
    /// Which engine reads it.
    pub kind: QueueKind,
    /// The ring. Its size is a power of two, and at least a page.
    pub ring: Block,
    /// One page that starts with an [`AmdQueue`](crate::abi::AmdQueue). Of a copy queue's, only
    /// `read_index` and `write_index` are used.
    pub control: Block,
    /// How the queue competes with others.
    pub priority: Priority,
}

/// The engines that read rings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    /// AQL packets. The doorbell takes the index of the last one written.
    Compute,
    /// [SDMA](crate::abi::sdma) packets. The doorbell takes the write index, in bytes.
    Copy,
}

/// How a queue competes for the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Yields to others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Goes before others.
    High,
}

/// What a device needs in order to wake the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// The id that the device sends with its interrupt.
    pub id: u32,
    /// The GPU address that it writes first, valid on every device; 0 without interrupts.
    pub mailbox: u64,
}

/// A set of an address space's events: bit `n` stands for the `n`-th that was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventSet(pub u16);

impl EventSet {
    /// The most events that an address space has.
    pub const CAPACITY: usize = u16::BITS as usize;

    /// The numbers of the events in the set.
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..Self::CAPACITY).filter(move |n| self.0 >> n & 1 != 0)
    }
}

impl core::ops::BitOr for EventSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A device's clock and the host's, read at nearly one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockSample {
    /// The device's counter, which timestamps use.
    pub gpu_ticks: u64,
    /// Its nominal rate.
    pub gpu_hz: u64,
    /// The clock of [`Platform::now_ns`].
    pub cpu_ns: u64,
    /// A clock that also counts time spent suspended.
    pub system_ns: u64,
}

/// What a platform knows about a fault. The core adds the kernel's name, the source line and the
/// nearest buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FaultReport {
    /// What happened.
    pub kind: FaultKind,
    /// The index of the device.
    pub device: Option<usize>,
    /// The address of the descriptor of the kernel that was running.
    pub kernel_object: Option<u64>,
    /// The address of the instruction.
    pub pc: Option<u64>,
    /// Anything more, such as the instruction's text, the workgroup and the lane.
    pub detail: Text,
}

impl FaultReport {
    /// A report that knows nothing but `kind`.
    pub fn new(kind: FaultKind) -> Self {
        Self { kind, device: None, kernel_object: None, pc: None, detail: Text::default() }
    }

    /// A report of `kind` that has only words to add.
    pub fn with_detail(kind: FaultKind, detail: impl core::fmt::Display) -> Self {
        Self { detail: Text::new(detail), ..Self::new(kind) }
    }
}
