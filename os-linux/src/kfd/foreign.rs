//! Blocks whose memory is not their own: the program's pages, or another block's.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use aqueduct_core::platform::{Block, PAGE_BYTES};
use aqueduct_core::{Error, Result};
use nix::libc::O_CLOEXEC;

use super::file::DeviceFile;
use super::memory::Object;
use super::region::Region;
use super::uapi::{AllocMemory, ExportDmabuf, ImportDmabuf, MemoryFlags};

/// Marks the handles of these blocks. The driver's hold a 16-bit GPU id above their low word.
const MARK: u64 = 1 << 63;

#[derive(Default)]
pub struct Foreign {
    blocks: HashMap<u64, Parts>,
    /// The ends, by their starts, of the program's pages that GPUs have at the same address.
    in_place: BTreeMap<u64, u64>,
    made: u64,
}

struct Parts {
    object: Option<Object>,
    addresses: Option<Region>,
    in_place: Option<u64>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        if self.object.as_ref().is_some_and(|object| object.free().is_err()) {
            self.addresses.iter_mut().for_each(Region::leak);
        }
    }
}

impl Foreign {
    pub fn has(block: &Block) -> bool {
        block.handle & MARK != 0
    }

    pub fn register(
        &mut self,
        kfd: &Arc<DeviceFile>,
        gpu_id: u32,
        host: NonNull<u8>,
        bytes: u64,
    ) -> Result<Block> {
        let host = host.expose_provenance().get() as u64;
        let end = host.checked_add(bytes).and_then(|end| end.checked_next_multiple_of(PAGE_BYTES));
        let (start, end) = (host - host % PAGE_BYTES, end.ok_or(Error::OutOfMemory { bytes })?);
        let is_taken = self.in_place.range(..end).next_back().is_some_and(|(_, to)| *to > start);
        let addresses = is_taken.then(|| Region::reserve(end - start)).transpose()?;
        let address = addresses.as_ref().map_or(start, Region::address);
        let flags = MemoryFlags::USERPTR
            | MemoryFlags::COHERENT
            | MemoryFlags::WRITABLE
            | MemoryFlags::NO_SUBSTITUTE;
        let (flags, mmap_offset) = (flags.bits(), start);
        let mut request =
            AllocMemory { address, bytes: end - start, handle: 0, mmap_offset, gpu_id, flags };
        let object = Some(Object::allocate(kfd, &mut request)?);
        let parts = Parts { object, addresses, in_place: (!is_taken).then_some(start) };
        let block = self.add(parts, address + host % PAGE_BYTES, bytes, gpu_id)?;
        self.in_place.extend((!is_taken).then_some((start, end)));
        Ok(block)
    }

    pub fn reserve(&mut self, bytes: u64) -> Result<Block> {
        let region = Region::reserve(bytes)?;
        let address = region.address();
        self.add(Parts { object: None, addresses: Some(region), in_place: None }, address, bytes, 0)
    }

    /// The driver ties a handle to one address, but gives a second handle to whoever imports the
    /// buffer. That one is always whole and writable.
    pub fn alias(
        &mut self,
        kfd: &Arc<DeviceFile>,
        gpu_id: u32,
        block: &Block,
        range: Range<u64>,
        writable: bool,
    ) -> Result<Block> {
        if !writable || range.end - range.start != block.bytes {
            return Err(Error::unsupported("the driver maps memory only whole and writable"));
        }
        let mut export = ExportDmabuf { handle: block.handle, flags: O_CLOEXEC as u32, fd: -1 };
        kfd.call(&mut export)?;
        // SAFETY: the driver has just opened it for us.
        let buffer = unsafe { OwnedFd::from_raw_fd(export.fd) };
        let (address, fd) = (range.start, buffer.as_raw_fd());
        let mut import = ImportDmabuf { address, handle: 0, gpu_id, fd };
        kfd.call(&mut import)?;
        let object = Some(Object::new(kfd, import.handle));
        self.add(Parts { object, addresses: None, in_place: None }, address, block.bytes, gpu_id)
    }

    fn add(&mut self, mut parts: Parts, address: u64, bytes: u64, gpu_id: u32) -> Result<Block> {
        parts.object.iter_mut().try_for_each(|object| object.map(gpu_id))?;
        self.made += 1;
        let handle = MARK | self.made;
        self.blocks.insert(handle, parts);
        Ok(Block { address, bytes, host: None, zeroed: false, handle })
    }

    pub fn map(&mut self, block: &Block, gpu_id: u32) -> Result<()> {
        let object = self.blocks.get_mut(&block.handle).and_then(|parts| parts.object.as_mut());
        object.ok_or_else(|| Error::invalid("the block has no memory to map"))?.map(gpu_id)
    }

    pub fn free(&mut self, block: &Block) {
        if let Some(start) = self.blocks.remove(&block.handle).and_then(|parts| parts.in_place) {
            self.in_place.remove(&start);
        }
    }
}
