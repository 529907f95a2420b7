//! Variables of an executable.

use core::fmt;

use zerocopy::IntoBytes;

use super::{Executable, LoadedObject, Position};
use crate::loader::VariableInfo;
use crate::{Element, Error, Result, ViewMut};

/// A global or constant variable of an [`Executable`], which it keeps loaded.
///
/// Reading and writing copy, and first wait for the queued kernels of its code. The host may write
/// even a constant.
#[derive(Clone)]
pub struct Variable {
    executable: Executable,
    part: usize,
    index: usize,
}

impl Variable {
    pub(super) fn new(executable: &Executable, (part, index): Position) -> Self {
        Self { executable: executable.clone(), part, index }
    }

    /// Its name, its size, and whether kernels may write it.
    pub fn info(&self) -> &VariableInfo<'_> {
        &self.code_object().object().variables()[self.index]
    }

    /// The code object that it is in.
    pub fn code_object(&self) -> &LoadedObject {
        &self.executable.0.parts.0[self.part].placed
    }

    /// The GPU address.
    pub fn address(&self) -> u64 {
        self.info().address.wrapping_add(self.code_object().load_offset())
    }

    /// Its value. `T` must have its size.
    pub fn get<T: Element>(&self) -> Result<T> {
        let mut value = T::new_zeroed();
        self.check_size(size_of::<T>())?;
        self.read(0, value.as_mut_bytes())?;
        Ok(value)
    }

    /// Replaces its value. `T` must have its size.
    pub fn set<T: Element>(&self, value: T) -> Result<()> {
        self.check_size(size_of::<T>())?;
        self.write(0, value.as_bytes())
    }

    /// Fills `out` from the variable, starting `offset` bytes into it.
    pub fn read<T: Element>(&self, offset: usize, out: &mut [T]) -> Result<()> {
        let out = out.as_mut_bytes();
        self.with_bytes(offset, out.len(), |view| view.as_view().read(out))
    }

    /// Copies `data` into the variable, starting `offset` bytes into it.
    pub fn write<T: Element>(&self, offset: usize, data: &[T]) -> Result<()> {
        let data = data.as_bytes();
        self.with_bytes(offset, data.len(), |mut view| view.write(data))
    }

    /// The variable as a range of a buffer, for copies and kernel arguments. Devices cannot write
    /// it if its code object has no writable data.
    ///
    /// # Safety
    /// Any number of handles can name one variable, so the borrow proves nothing. While one thread
    /// reads or writes through the view, no other may write that range; while it writes, no other
    /// may read it.
    pub unsafe fn view(&self) -> Result<ViewMut<'_, u8>> {
        let image = &self.executable.0.parts.0[self.part].image;
        let start = (self.address() - image.address()) as usize;
        image.view(start..start + self.info().size as usize).map(ViewMut)
    }

    fn with_bytes(
        &self,
        offset: usize,
        len: usize,
        access: impl FnOnce(ViewMut<'_, u8>) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the view is used only under the lock.
        let whole = unsafe { self.view() }?;
        let range = whole.0.view(offset..)?.view(..len)?;
        // The lock spins, so the long wait comes first.
        range.handle.wait_idle()?;
        let loaded = &self.executable.0;
        let _alone = loaded.device.context().state().space.lock(&loaded.variables);
        access(ViewMut(range))
    }

    fn check_size(&self, given: usize) -> Result<()> {
        let VariableInfo { name, size, .. } = self.info();
        if given as u64 != *size {
            return Err(Error::invalid(format_args!(
                "variable `{name}` has {size} bytes, not {given}"
            )));
        }
        Ok(())
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({:?} at {:#x})", self.info().name, self.address())
    }
}
