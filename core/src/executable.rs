//! Code objects, placed in a context.

use alloc::vec::Vec;
use core::fmt;

use crate::context::{Lock, Space};
use crate::heap::{self, Shared, TryVec};
use crate::loader::{CodeObject, KernelInfo, Target};
use crate::memory::{Handle, Role};
use crate::platform::{BlockFlags, BlockRequest, Location};
use crate::{Device, Result};

struct Parsed {
    /// Borrows from `_bytes`, and so comes first.
    object: CodeObject<'static>,
    _bytes: Vec<u8>,
    /// What to add to an address in the file.
    load_offset: u64,
}

struct Loaded {
    parsed: Shared<Parsed>,
    device: Device,
    memory: Handle,
    code_id: u64,
}

/// The code that a context holds, for its fault reports.
#[derive(Default)]
pub(crate) struct LoadedCode(Lock<Vec<Shared<Parsed>>>);

impl LoadedCode {
    /// Says where a fault was, in words that follow its kind.
    pub fn describe(
        &self,
        space: &Space,
        kernel_object: Option<u64>,
        pc: Option<u64>,
        f: &mut fmt::Formatter,
    ) -> fmt::Result {
        for parsed in space.lock(&self.0).iter() {
            let address = kernel_object.map(|object| object.wrapping_sub(parsed.load_offset));
            if let Some(kernel) =
                parsed.object.kernels().iter().find(|k| Some(k.address) == address)
            {
                write!(f, " in kernel `{}`", kernel.name)?;
            }
        }
        pc.iter().try_for_each(|pc| write!(f, " at pc {pc:#x}"))
    }
}

/// Code on a device.
#[derive(Clone)]
pub struct Executable(Shared<Loaded>);

/// A kernel of an [`Executable`], which it keeps loaded.
#[derive(Clone)]
pub struct Kernel {
    loaded: Shared<Loaded>,
    index: usize,
}

impl Device {
    /// Loads a code object.
    pub fn load(&self, file: &[u8]) -> Result<Executable> {
        let mut bytes = Vec::new();
        bytes.try_extend_from_slice(file)?;
        // SAFETY: `Parsed` keeps the vector unchanged for as long as the object.
        let object = CodeObject::parse(unsafe { &*core::ptr::from_ref(bytes.as_slice()) })?;
        object.check_target(Target::of(self.info()))?;
        let (state, image) = (self.context().state(), object.image());
        let flags = BlockFlags::EXECUTABLE;
        let request = BlockRequest {
            device: self.index(),
            bytes: image.size(),
            location: Location::Host,
            flags,
        };
        let memory = state.allocate(request, Role::Code)?;
        state.clear(&memory)?;
        let mapped = memory.mapped();
        object.write_image(memory.address(), &|_| None, &mut |offset, bytes| {
            mapped.write(offset as usize, bytes);
            Ok(())
        })?;
        let load_offset = memory.address().wrapping_sub(image.range().start);
        let parsed = heap::shared(Parsed { object, _bytes: bytes, load_offset })?;
        let (memory, code_id) = (Handle::new(self.context(), memory)?, state.new_id());
        let loaded =
            heap::shared(Loaded { parsed: parsed.clone(), device: self.clone(), memory, code_id })?;
        state.space.lock(&state.code.0).try_push(parsed)?;
        Ok(Executable(loaded))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let state = self.device.context().state();
        if !state.space.is_forked() {
            state.space.lock(&state.code.0).retain(|other| !Shared::ptr_eq(other, &self.parsed));
        }
    }
}

impl Executable {
    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel { loaded: self.0.clone(), index: self.0.parsed.object.find_kernel(name)? })
    }
}

impl Kernel {
    /// What the code object says of the kernel.
    #[inline]
    pub fn info(&self) -> &KernelInfo<'_> {
        &self.loaded.parsed.object.kernels()[self.index]
    }

    /// The kernel's name.
    #[inline]
    pub fn name(&self) -> &str {
        self.info().name
    }

    /// The device that it was loaded for.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.loaded.device
    }

    /// The GPU address of its descriptor.
    #[inline]
    pub fn object(&self) -> u64 {
        self.info().address.wrapping_add(self.loaded.parsed.load_offset)
    }

    /// An [id](crate::context::State::new_id) that was taken after the code was in memory.
    #[inline]
    pub(crate) fn code_id(&self) -> u64 {
        self.loaded.code_id
    }

    /// The memory that must outlive its dispatches.
    #[inline]
    pub(crate) fn memory(&self) -> impl Iterator<Item = &Handle> + Clone {
        [&self.loaded.memory].into_iter()
    }
}
