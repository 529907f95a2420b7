//! Kernels of an executable.

use core::fmt;

use spin::Once;

use super::{Executable, LoadedObject, Position};
use crate::dispatch::HiddenArgs;
use crate::loader::KernelInfo;
use crate::memory::Handle;
use crate::{Device, Result};

/// A kernel of an [`Executable`], which it keeps loaded.
pub struct Kernel {
    executable: Executable,
    part: usize,
    index: usize,
    hidden_args: Once<HiddenArgs>,
}

impl Clone for Kernel {
    fn clone(&self) -> Self {
        let hidden_args = self.hidden_args.get().copied().map_or_else(Once::new, Once::initialized);
        Self { executable: self.executable.clone(), hidden_args, ..*self }
    }
}

impl Kernel {
    #[inline]
    pub(super) fn new(executable: &Executable, (part, index): Position) -> Self {
        Self { executable: executable.clone(), part, index, hidden_args: Once::new() }
    }

    /// What the code object says of the kernel.
    #[inline]
    pub fn info(&self) -> &KernelInfo<'_> {
        &self.code_object().object().kernels()[self.index]
    }

    /// The kernel's name.
    #[inline]
    pub fn name(&self) -> &str {
        self.info().name
    }

    /// The device that it was loaded for.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.executable.0.device
    }

    /// The code object that it is in.
    #[inline]
    pub fn code_object(&self) -> &LoadedObject {
        &self.executable.0.parts.0[self.part].placed
    }

    /// The GPU address of its descriptor.
    #[inline]
    pub fn object(&self) -> u64 {
        self.info().address.wrapping_add(self.code_object().load_offset())
    }

    /// An [id](crate::context::State::new_id) that was taken after the code was in memory.
    #[inline]
    pub(crate) fn code_id(&self) -> u64 {
        self.executable.0.code_id
    }

    #[inline]
    pub(crate) fn hidden_args(&self) -> Result<&HiddenArgs> {
        self.hidden_args.try_call_once(|| HiddenArgs::of(self.info()))
    }

    /// The memory that must outlive its dispatches.
    #[inline]
    pub(crate) fn memory(&self) -> impl Iterator<Item = &Handle> + Clone {
        let loaded = &self.executable.0;
        let own = core::slice::from_ref(&loaded.memory[self.part]);
        if loaded.parts.0[self.part].has_imports { &loaded.memory } else { own }.iter()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?} at {:#x})", self.name(), self.object())
    }
}
