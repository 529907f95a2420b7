//! A code object at its address, as debuggers, profilers and fault reports see it.

use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use spin::Once;

use crate::heap::{self, Shared};
use crate::loader::{CodeObject, Function, Functions};
use crate::platform::{BlockFlags, Location, PAGE_BYTES};
use crate::{Buffer, Device, Error, Result, Role};

/// A code object and where it was loaded. It is only a record: it keeps no GPU memory alive.
#[derive(Clone)]
pub struct LoadedObject(Shared<Record>);

struct Record {
    /// These two borrow from `_bytes`, so they are dropped first and lent only for a shorter life.
    object: CodeObject<'static>,
    functions: Once<Functions<'static>>,
    _bytes: Vec<u8>,
    origin: Option<Origin>,
    device: usize,
    base: u64,
    load_offset: u64,
    is_host_visible: bool,
}

/// The place of a code object's very bytes in a file.
pub(super) struct Origin {
    pub path: Vec<u8>,
    pub offset: u64,
}

impl LoadedObject {
    /// Parses `bytes` and allocates their memory, which is not filled yet.
    pub(super) fn place(
        device: &Device,
        bytes: Vec<u8>,
        origin: Option<Origin>,
    ) -> Result<(Self, Buffer<u8>)> {
        // SAFETY: the record keeps the vector unchanged for longer than anything that borrows it,
        // and so does `allocate` if it fails.
        let object =
            CodeObject::parse(unsafe { core::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) })?;
        Self::allocate(device, bytes, object, origin)
    }

    /// Apart from parsing, so that a small board's stack need not hold both at once. `object`
    /// borrows from `bytes`, and as the later parameter is dropped first.
    #[inline(never)]
    fn allocate(
        device: &Device,
        bytes: Vec<u8>,
        object: CodeObject<'static>,
        origin: Option<Origin>,
    ) -> Result<(Self, Buffer<u8>)> {
        let image = object.image();
        let rights = if image.is_writable() { BlockFlags::empty() } else { BlockFlags::READ_ONLY };
        // Whole pages come aligned to a page, so only a greater alignment needs slack.
        let size = image.size().max(PAGE_BYTES) + image.align() - PAGE_BYTES;
        let size = size.try_into().map_err(|_| Error::OutOfMemory { bytes: size })?;
        let flags = rights | BlockFlags::EXECUTABLE;
        let is_visible = device.info().memory_is_visible;
        let location = if is_visible { Location::VisibleDevice } else { Location::Device };
        let memory = Buffer::allocate(device, size, location, flags, Role::Code)?;
        let base = memory.address().next_multiple_of(image.align());
        let record = Record {
            device: device.index(),
            base,
            load_offset: base.wrapping_sub(image.range().start),
            is_host_visible: memory.handle.allocation().extent.host.is_some(),
            object,
            functions: Once::new(),
            _bytes: bytes,
            origin,
        };
        Ok((Self(heap::shared(record)?), memory))
    }

    /// The code object, with the addresses that it has in its file.
    #[inline]
    pub fn object(&self) -> &CodeObject<'_> {
        &self.0.object
    }

    /// The index of its device.
    pub fn device(&self) -> usize {
        self.0.device
    }

    /// The GPU addresses that it occupies.
    pub fn range(&self) -> Range<u64> {
        self.0.base..self.0.base + self.object().image().size()
    }

    /// What turns an address in the file into one on the GPU, by wrapping addition.
    #[inline]
    pub fn load_offset(&self) -> u64 {
        self.0.load_offset
    }

    /// Where a debugger of the process with this ID finds the ELF file, in the syntax of LLVM's
    /// AMDGPU usage guide ("Loaded Code Object Path Uniform Resource Identifier").
    pub fn uri(&self, process_id: u32) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let bytes = self.object().bytes();
            let (start, size) = (bytes.as_ptr().addr(), bytes.len());
            let Some(Origin { path, offset }) = &self.0.origin else {
                return write!(f, "memory://{process_id}#offset={start:#x}&size={size}");
            };
            f.write_str("file://")?;
            path.iter().try_for_each(|&byte| match char::from(byte) {
                plain @ ('a'..='z' | 'A'..='Z' | '0'..='9' | '/' | '_' | '.' | '~' | '-') => {
                    write!(f, "{plain}")
                }
                _ => write!(f, "%{byte:02X}"),
            })?;
            write!(f, "#offset={offset}&size={size}")
        })
    }

    /// Where the CPU can read what was loaded at the GPU `address`, while the code stays loaded.
    ///
    /// That is the memory itself if the CPU can see it. Otherwise it is a copy of the file, which
    /// has the descriptors and the instructions, but no zeroed variables and no later changes.
    pub fn host_address(&self, address: u64) -> Option<*const u8> {
        if self.0.is_host_visible && self.range().contains(&address) {
            return Some(core::ptr::with_exposed_provenance(address as usize));
        }
        let bytes = self.object().image().bytes_at(address.wrapping_sub(self.0.load_offset), 1)?;
        Some(bytes.as_ptr())
    }

    /// The kernel or other function that holds the GPU `address`, and the offset into it. The
    /// first call builds an index, and later ones take logarithmic time.
    pub fn function_at(&self, address: u64) -> Result<Option<(&Function<'_>, u64)>> {
        let functions = self.0.functions.try_call_once(|| self.0.object.functions())?;
        let address = address.wrapping_sub(self.0.load_offset);
        Ok(functions.at(address).map(|function| (function, address - function.address)))
    }
}

impl PartialEq for LoadedObject {
    fn eq(&self, other: &Self) -> bool {
        Shared::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for LoadedObject {}

impl fmt::Debug for LoadedObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LoadedObject({} at {:#x})", self.object().target(), self.0.base)
    }
}
