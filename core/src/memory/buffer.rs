//! Typed buffers.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::RangeBounds;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Handle, Role, View, ViewMut};
use crate::platform::{BlockFlags, BlockRequest, Location};
use crate::{Device, Error, Result, Text};

/// A type that a buffer can hold: plain data, for which any bytes are a valid value. Derive
/// `zerocopy`'s traits to use a struct of your own.
pub trait Element: FromBytes + IntoBytes + Immutable + Copy {}

impl<T: FromBytes + IntoBytes + Immutable + Copy> Element for T {}

/// The choices for [`Device::buffer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferOptions {
    /// Where the buffer lives. The default is the device's own memory.
    pub location: Location,
    /// Makes any write by a device fault. Only the host can fill such a buffer, so
    /// [`Location::Device`] then means the nearest memory that the CPU can see.
    pub read_only: bool,
}

/// An array in GPU memory.
///
/// Reading and writing copy, and first wait for all the queued work that uses the buffer. Dropping
/// it never waits: the memory is freed once that work has finished.
///
/// ```
#[doc = example_gpu!()]
/// let mut buffer = gpu.buffer_from(&[1u32, 2, 3, 4])?;
/// buffer.view_mut(1..3)?.write(&[20, 30])?;
/// assert_eq!(buffer.view(..3)?.to_vec()?, [1, 20, 30]);
/// # Ok::<(), aqueduct_core::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) handle: Handle,
    len: usize,
    read_only: bool,
    element: PhantomData<fn() -> T>,
}

impl Device {
    /// A buffer of `len` zeros in the device's memory.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer(len, BufferOptions::default())
    }

    /// A copy of `data` in the device's memory.
    pub fn buffer_from<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.buffer_with(data, BufferOptions::default())
    }

    /// A buffer of `len` zeros.
    pub fn buffer<T: Element>(&self, len: usize, options: BufferOptions) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(self, len, options.location, options.flags(), Role::Buffer)?;
        self.context().state().clear(buffer.handle.allocation())?;
        Ok(buffer)
    }

    /// A copy of `data`.
    pub fn buffer_with<T: Element>(&self, data: &[T], options: BufferOptions) -> Result<Buffer<T>> {
        let (location, flags) = (options.location, options.flags());
        let mut buffer = Buffer::allocate(self, data.len(), location, flags, Role::Buffer)?;
        buffer.write(data)?;
        Ok(buffer)
    }
}

impl BufferOptions {
    fn flags(self) -> BlockFlags {
        if self.read_only { BlockFlags::READ_ONLY } else { BlockFlags::empty() }
    }
}

impl<T: Element> Buffer<T> {
    /// A buffer that may still hold an earlier user's bytes.
    pub(crate) fn allocate(
        device: &Device,
        len: usize,
        location: Location,
        flags: BlockFlags,
        role: Role,
    ) -> Result<Self> {
        let read_only = flags.contains(BlockFlags::READ_ONLY);
        let location = match location {
            Location::Device if read_only && device.info().memory_is_visible => {
                Location::VisibleDevice
            }
            Location::Device if read_only => Location::Host,
            location => location,
        };
        let bytes =
            len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory { bytes: u64::MAX })?;
        // An empty buffer still needs an address of its own.
        let bytes = bytes.max(1) as u64;
        let request = BlockRequest { device: device.index(), bytes, location, flags };
        let allocation = device.context().state().allocate(request, role)?;
        let handle = Handle::new(device.context(), allocation)?;
        Ok(Self { handle, len, read_only, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether devices are barred from writing it.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The GPU address. Work that gets at the buffer only through this number is not tracked.
    pub fn address(&self) -> u64 {
        self.as_view().address()
    }

    /// Names the buffer in fault reports.
    pub fn set_label(&self, label: impl core::fmt::Display) {
        let space = &self.handle.context().state().space;
        if !space.is_forked() {
            space.set_label(self.handle.allocation().address(), Text::new(label));
        }
    }

    /// Lets another device of the context reach the buffer. Passing it to one of that device's
    /// queues does so too.
    pub fn allow_access(&self, device: &Device) -> Result<()> {
        self.handle.check_context(device.context().state())?;
        self.handle.allocation().map_on(device.index())
    }

    /// A second owner of the same memory, for a front end whose handles outlive any borrow.
    ///
    /// # Safety
    /// The compiler no longer keeps a write apart from other uses, so the caller must: no two
    /// threads may use the buffer and its aliases at once unless both only read.
    pub unsafe fn alias(&self) -> Self {
        Self { handle: self.handle.clone(), ..*self }
    }

    /// The whole buffer, to read.
    #[inline]
    pub fn as_view(&self) -> View<'_, T> {
        View::whole(&self.handle, self.len, self.read_only)
    }

    /// The whole buffer, to write.
    #[inline]
    pub fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.as_view())
    }

    /// A range of elements, to read.
    #[inline]
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.as_view().view(range)
    }

    /// A range of elements, to write.
    #[inline]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view(range).map(ViewMut)
    }

    /// Copies the buffer into `out`, which has the same length.
    pub fn read(&self, out: &mut [T]) -> Result<()> {
        self.as_view().read(out)
    }

    /// Copies the buffer into a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_view().to_vec()
    }

    /// Overwrites the buffer with `data`, which has the same length.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.as_view_mut().write(data)
    }
}

impl<T: Element> core::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Buffer({} elements at {:#x})", self.len, self.address())
    }
}
