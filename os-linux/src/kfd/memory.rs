//! The driver's allocations.

use std::sync::Arc;

use aqueduct_core::platform::{BlockFlags, Location};
use aqueduct_core::{Error, Result};
use nix::errno::Errno;

use super::file::{DeviceFile, failure};
use super::region::{Backing, Region};
use super::uapi::{AllocMemory, FreeMemory, MapMemory, MemoryFlags, UnmapMemory};

/// The driver's flags for a block.
pub fn memory_flags(location: Location, block: BlockFlags) -> MemoryFlags {
    let mut flags = match location {
        Location::Host => MemoryFlags::GTT | MemoryFlags::COHERENT,
        Location::Device => MemoryFlags::VRAM,
        Location::VisibleDevice => MemoryFlags::VRAM | MemoryFlags::PUBLIC,
    };
    flags.set(MemoryFlags::WRITABLE, !block.contains(BlockFlags::READ_ONLY));
    flags.set(MemoryFlags::EXECUTABLE, block.contains(BlockFlags::EXECUTABLE));
    if block.contains(BlockFlags::COHERENT) {
        flags |= MemoryFlags::COHERENT;
    }
    if block.contains(BlockFlags::UNCACHED) {
        // Kernel arguments live in such memory, and newer command processors fetch them as code.
        flags |= MemoryFlags::COHERENT | MemoryFlags::UNCACHED | MemoryFlags::EXECUTABLE;
    }
    flags | MemoryFlags::NO_SUBSTITUTE
}

/// The driver's handle for a buffer object at some address, and the GPUs that map it there.
pub struct Object {
    kfd: Arc<DeviceFile>,
    handle: u64,
    /// The ids of the GPUs that map it.
    mapped_on: Vec<u32>,
}

impl Object {
    /// Takes over a handle. Only [`Self::free`] gives it back.
    pub fn new(kfd: &Arc<DeviceFile>, handle: u64) -> Self {
        Self { kfd: kfd.clone(), handle, mapped_on: Vec::new() }
    }

    pub fn allocate(kfd: &Arc<DeviceFile>, request: &mut AllocMemory) -> Result<Self> {
        kfd.try_call(request).map_err(|errno| match errno {
            Errno::ENOMEM => Error::OutOfMemory { bytes: request.bytes },
            _ => failure::<AllocMemory>(errno),
        })?;
        Ok(Self::new(kfd, request.handle))
    }

    /// Makes the memory visible to a GPU, if it is not yet.
    pub fn map(&mut self, gpu_id: u32) -> Result<()> {
        if self.mapped_on.contains(&gpu_id) {
            return Ok(());
        }
        self.mapped_on.try_reserve(1)?;
        let gpu_ids = [gpu_id];
        let mut request = MapMemory::new(self.handle, &gpu_ids);
        let result = self.kfd.call(&mut request);
        self.mapped_on.extend(gpu_ids.iter().take(request.done()));
        result
    }

    pub fn free(&self) -> Result<()> {
        if !self.mapped_on.is_empty() {
            self.kfd.release(&mut UnmapMemory::new(self.handle, &self.mapped_on))?;
        }
        self.kfd.release(&mut FreeMemory { handle: self.handle })
    }
}

/// A buffer object with addresses of its own.
pub struct Allocation {
    object: Object,
    region: Region,
    freed_by_driver: bool,
}

impl Allocation {
    /// Allocates on one GPU, whose render node is `render`, and maps the memory for the CPU if it
    /// can be. No GPU sees it before [`Self::map`].
    pub fn new(
        kfd: &Arc<DeviceFile>,
        render: &DeviceFile,
        gpu_id: u32,
        bytes: u64,
        flags: MemoryFlags,
    ) -> Result<Self> {
        let region = Region::reserve(bytes)?;
        let mut request = AllocMemory {
            address: region.address(),
            bytes: region.bytes(),
            gpu_id,
            flags: flags.bits(),
            ..AllocMemory::default()
        };
        let object = Object::allocate(kfd, &mut request)?;
        let mut allocation = Self { object, region, freed_by_driver: false };
        if flags.contains(MemoryFlags::MMIO_REMAP) {
            allocation.region.back_with(Backing::Registers, kfd, request.mmap_offset)?;
        } else if flags.intersects(MemoryFlags::GTT | MemoryFlags::PUBLIC) {
            allocation.region.back_with(Backing::Memory, render, request.mmap_offset)?;
        }
        Ok(allocation)
    }

    /// Makes the memory visible to a GPU, if it is not yet.
    pub fn map(&mut self, gpu_id: u32) -> Result<()> {
        self.object.map(gpu_id)
    }

    /// Leaves the freeing to the driver, when the context closes.
    pub fn hand_over(&mut self) {
        self.freed_by_driver = true;
    }

    pub fn handle(&self) -> u64 {
        self.object.handle
    }

    pub fn region(&self) -> &Region {
        &self.region
    }

    /// Stores `value` at `offset`.
    pub fn write<T: Copy>(&mut self, offset: u64, value: T) -> Result<()> {
        self.region.write(offset, value)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.freed_by_driver && self.object.free().is_err() {
            self.region.leak();
        }
    }
}
