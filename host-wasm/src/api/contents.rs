//! Copying a buffer straight into the guest's memory.
//!
//! Returning a `Vec<u8>` would copy twice. Avoiding that takes the traits behind wasmtime's derive
//! macros, which can change with each of its major versions.

use std::mem::MaybeUninit;

use wasmtime::component::{
    __internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LowerContext},
    ComponentType, Lower,
};

use super::{Failure, Region, wit};

/// What `buffer.read` returns.
pub(super) enum Contents {
    Of(Region),
    Refused(wit::Error),
}

/// What the guest takes it for.
type Declared<'a> = Result<&'a [u8], &'a wit::Error>;

// SAFETY: it has the layout and the type of `Declared`.
unsafe impl ComponentType for Contents {
    type Lower = <Declared<'static> as ComponentType>::Lower;
    const ABI: CanonicalAbiInfo = Declared::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> wasmtime::Result<()> {
        Declared::typecheck(ty, types)
    }
}

// SAFETY: it writes a whole `Declared`, and only through bounds-checked slices.
unsafe impl Lower for Contents {
    fn linear_lower_to_flat<T>(
        &self,
        _: &mut LowerContext<'_, T>,
        _: InterfaceType,
        _: &mut MaybeUninit<Self::Lower>,
    ) -> wasmtime::Result<()> {
        wasmtime::bail!("a result with a list is always returned through memory")
    }

    fn linear_lower_to_memory<T>(
        &self,
        guest: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        offset: usize,
    ) -> wasmtime::Result<()> {
        let buffer = match self {
            Self::Of(buffer) => buffer,
            Self::Refused(error) => {
                return Declared::Err(error).linear_lower_to_memory(guest, ty, offset);
            }
        };
        // This checks that the guest's answer lies within its memory.
        let start = guest.realloc(0, 0, 1, buffer.len())?;
        if let Err(error) = buffer.view()?.read(&mut guest.as_slice_mut()[start..][..buffer.len()])
        {
            let refused = Self::Refused(Failure::from(error).into_error()?);
            return refused.linear_lower_to_memory(guest, ty, offset);
        }
        // The case `ok`, then the list's address and length.
        for (index, word) in [0, start, buffer.len()].into_iter().enumerate() {
            *guest.get(offset + 4 * index) = u32::try_from(word)?.to_le_bytes();
        }
        Ok(())
    }
}
