//! Address spaces: which host memory stands behind which GPU address.

use alloc::{boxed::Box, vec::Vec};
use core::mem::offset_of;
use core::ptr::NonNull;

use aqueduct_core::abi::AmdQueue;
use aqueduct_core::heap::{self, Shared};
use aqueduct_core::platform::{MAX_DEVICES, QueueRequest};
use aqueduct_core::{Access, Error, Result};
use intrusive_collections::{Bound, KeyAdapter, RBTree, RBTreeLink, intrusive_adapter};
use portable_atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use portable_atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::{Chip, Driver, Queue, QueueSetup, Scheduler};
use crate::sync::{Mutex, spin_unless_forked};

/// The fixed properties of a [`Space`].
#[derive(Clone, Copy, Debug)]
pub struct SpaceSetup {
    /// How many GPUs it spans. Their indices start at 0.
    pub gpus: usize,
    /// Whether it is a fault to run code that was mapped after the last invalidation of the
    /// instruction cache. On a card that works until the address is reused.
    pub demands_invalidation: bool,
    /// Whether workgroups inherit LDS and registers from other address spaces that say yes too, as
    /// on a card. Otherwise they inherit them only from their own queue.
    pub shares_lds: bool,
}

/// A range of GPU addresses, exact to the byte, and the host memory behind it.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    /// The first GPU address.
    pub address: u64,
    /// The size.
    pub bytes: u64,
    /// The first byte in host memory, aligned as `address` is, up to 64 bytes.
    pub host: NonNull<u8>,
    /// Whether the device may write it.
    pub writable: bool,
    /// Whether the device may fetch instructions and packets from it.
    pub executable: bool,
    /// Bit `n` is set if GPU `n` sees it.
    pub gpus: u64,
}

// SAFETY: a mapping only describes memory; it gives no access without `unsafe`.
unsafe impl Send for Mapping {}

impl Mapping {
    pub(super) fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes
    }

    pub(super) fn allows(&self, access: Access) -> bool {
        match access {
            Access::Write => self.writable,
            Access::Execute => self.executable,
            _ => true,
        }
    }
}

/// A mapping, and when it was made.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub mapping: Mapping,
    serial: u64,
}

struct Node {
    link: RBTreeLink,
    entry: Entry,
}

intrusive_adapter!(ByAddress = Box<Node>: Node { link => RBTreeLink });

impl KeyAdapter<'_> for ByAddress {
    type Key = u64;

    fn get_key(&self, node: &Node) -> u64 {
        node.entry.mapping.address
    }
}

/// One GPU address space. Clones are handles to the same one.
#[derive(Clone)]
pub struct Space(Shared<State>);

struct State {
    scheduler: Scheduler,
    driver: Box<dyn Driver>,
    setup: SpaceSetup,
    halted: AtomicBool,
    table: Mutex<RBTree<ByAddress>>,
    /// Counts mappings and cache invalidations, to tell which came first.
    serial: AtomicU64,
    /// For each GPU, the serial number of its last invalidation.
    invalidated: Vec<AtomicU64>,
    /// Rises with each removal from the table, and whenever a queue stops or pauses.
    epoch: AtomicU64,
    /// The [`Visit`]s under way, by the parity of the epoch in which they began.
    visits: [AtomicU32; 2],
    /// Held from the end of an epoch until its visits have ended, so that only two epochs live.
    retiring: Mutex<()>,
}

impl Space {
    pub(super) fn new(
        scheduler: Scheduler,
        setup: SpaceSetup,
        driver: Box<dyn Driver>,
    ) -> Result<Self> {
        let gpus = setup.gpus.min(MAX_DEVICES);
        Ok(Self(heap::shared(State {
            scheduler,
            driver,
            setup,
            halted: AtomicBool::new(false),
            table: Mutex::new(RBTree::new(ByAddress::new())),
            serial: AtomicU64::new(1),
            invalidated: heap::collect((0..gpus).map(|_| Ok(AtomicU64::new(0))))?,
            epoch: AtomicU64::new(0),
            visits: Default::default(),
            retiring: Mutex::new(()),
        })?))
    }

    /// Adds a mapping, which must not be empty or overlap another.
    ///
    /// # Safety
    /// The host memory stays valid for reads, and for writes if `writable`, until
    /// [`unmap`](Self::unmap) returns or every queue of the space has stopped. No Rust reference to
    /// plain data points into it.
    pub unsafe fn map(&self, mapping: Mapping) -> Result<()> {
        let Mapping { address, bytes, .. } = mapping;
        let refusal = |why| Error::invalid(format_args!("{bytes} bytes at {address:#x} {why}"));
        let last = bytes.checked_sub(1).and_then(|rest| address.checked_add(rest));
        let last = last.ok_or_else(|| refusal("are no range of addresses"))?;
        if mapping.host.addr().get() as u64 % 64 != address % 64 {
            return Err(refusal("are aligned differently on the host"));
        }
        let entry = Entry { mapping, serial: self.0.serial.fetch_add(1, Relaxed) };
        let node = heap::boxed(Node { link: RBTreeLink::new(), entry })?;
        let mut table = self.0.table.lock();
        let mut below = table.upper_bound_mut(Bound::Included(&last));
        let neighbour = below.get().map(|node| node.entry.mapping);
        if neighbour.is_some_and(|other| other.address >= address || other.contains(address)) {
            return Err(refusal("overlap another mapping"));
        }
        below.insert_after(node);
        Ok(())
    }

    /// Lets a further GPU see the mapping that starts at `address`.
    pub fn share(&self, address: u64, gpu: usize) -> Result<()> {
        self.check_gpu(gpu)?;
        let mut table = self.0.table.lock();
        let Some(mut node) = table.find_mut(&address).remove() else {
            return Err(Error::invalid(format_args!("nothing is mapped at {address:#x}")));
        };
        node.entry.mapping.gpus |= 1 << gpu;
        table.insert(node);
        Ok(())
    }

    /// Removes the mapping that starts at `address`, and returns it once no engine can touch it
    /// again. That takes at most the rest of one [`step`](super::Device::step). In a forked child
    /// it may return nothing instead.
    pub fn unmap(&self, address: u64) -> Option<Mapping> {
        let board = self.scheduler().board();
        let node = self.0.table.lock_unless_forked(board)?.find_mut(&address).remove()?;
        self.await_visits().map(|()| node.entry.mapping)
    }

    /// Ends the epoch, and waits for the visits that began in it. Only a forked child gives up.
    pub(super) fn await_visits(&self) -> Option<()> {
        let board = self.scheduler().board();
        let _one_at_a_time = self.0.retiring.lock_unless_forked(board)?;
        let visits = &self.0.visits[(self.0.epoch.fetch_add(1, SeqCst) & 1) as usize];
        spin_unless_forked(board, || visits.load(SeqCst) != 0)
    }

    /// Has a GPU start reading a ring. Its addresses are checked when they are used.
    pub fn attach(&self, setup: &QueueSetup) -> Result<Queue> {
        self.check_gpu(setup.chip.index)?;
        Queue::attach(self.clone(), setup)
    }

    /// [Attaches](Self::attach) the ring that the core asks a port for.
    pub fn attach_request(&self, chip: Chip, request: &QueueRequest) -> Result<Queue> {
        let queue = self.attach(&QueueSetup {
            chip,
            kind: request.kind,
            id: 0,
            ring: request.ring.address,
            ring_bytes: request.ring.bytes,
            read_index: request.control.address + offset_of!(AmdQueue, read_index) as u64,
            write_index: request.control.address + offset_of!(AmdQueue, write_index) as u64,
            doorbell: None,
        })?;
        queue.set_priority(request.priority);
        Ok(queue)
    }

    /// Keeps every queue of the space, present and future, from starting anything more.
    pub fn halt(&self) {
        self.0.halted.store(true, SeqCst);
    }

    pub(crate) fn check_gpu(&self, gpu: usize) -> Result<()> {
        match self.0.invalidated.len() {
            gpus if gpu < gpus => Ok(()),
            gpus => Err(Error::invalid(format_args!("there is no GPU {gpu} among {gpus}"))),
        }
    }

    pub(super) fn is_halted(&self) -> bool {
        self.0.halted.load(Relaxed)
    }

    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.0.scheduler
    }

    pub(super) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    /// Begins a stretch of accesses by the GPU with a checked index.
    pub(super) fn visit(&self, gpu: usize) -> Visit<'_> {
        loop {
            let epoch = self.0.epoch.load(SeqCst);
            self.0.visits[(epoch & 1) as usize].fetch_add(1, SeqCst);
            let visit = Visit { space: &self.0, gpu, epoch };
            if self.0.epoch.load(SeqCst) == epoch {
                return visit;
            }
        }
    }
}

/// While it lives, the memory of each mapping found in its epoch stays valid.
pub(super) struct Visit<'a> {
    space: &'a State,
    gpu: usize,
    pub epoch: u64,
}

impl Visit<'_> {
    pub fn find(&self, address: u64) -> Option<Entry> {
        let table = self.space.table.lock_unless_forked(self.space.scheduler.board())?;
        let entry = table.upper_bound(Bound::Included(&address)).get()?.entry;
        (entry.mapping.contains(address) && entry.mapping.gpus >> self.gpu & 1 != 0)
            .then_some(entry)
    }

    pub fn shares_lds(&self) -> bool {
        self.space.setup.shares_lds
    }

    pub fn invalidate_code(&self) {
        let serial = self.space.serial.fetch_add(1, Relaxed);
        self.space.invalidated[self.gpu].fetch_max(serial, Release);
    }

    /// Changes whenever decoded code must be forgotten.
    pub fn code_version(&self) -> u64 {
        self.space.invalidated[self.gpu].load(Acquire)
    }

    pub fn awaits_invalidation(&self, entry: &Entry) -> bool {
        self.space.setup.demands_invalidation && entry.serial > self.code_version()
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.space.visits[(self.epoch & 1) as usize].fetch_sub(1, Release);
    }
}
