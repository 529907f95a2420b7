//! A handle that the guest lends for one call.
//!
//! wasmtime's `Resource` can also be owned, so it carries a state, and looks its type up again in
//! each call. A launch would pay for that with each buffer. This is the bare index, which takes the
//! traits behind wasmtime's derive macros; they can change with each of its major versions.

use std::marker::PhantomData;

use wasmtime::component::{
    __internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext},
    ComponentType, Lift, Resource,
};

/// The WIT type `borrow<T>`. wasmtime has checked that the guest holds it, and that it is a `T`.
pub(crate) struct Lent<T> {
    pub index: u32,
    object: PhantomData<fn() -> T>,
}

impl<T> Lent<T> {
    #[inline]
    fn lift(guest: &mut LiftContext, ty: InterfaceType, handle: u32) -> wasmtime::Result<Self> {
        let InterfaceType::Borrow(table) = ty else { wasmtime::bail!("expected a `borrow`") };
        Ok(Self { index: guest.guest_resource_lift_borrow(table, handle)?, object: PhantomData })
    }
}

// SAFETY: it has the layout of a `Resource`, and one of its types.
unsafe impl<T: 'static> ComponentType for Lent<T> {
    type Lower = <u32 as ComponentType>::Lower;
    const ABI: CanonicalAbiInfo = Resource::<T>::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> wasmtime::Result<()> {
        wasmtime::ensure!(matches!(ty, InterfaceType::Borrow(_)), "expected a `borrow`");
        Resource::<T>::typecheck(ty, types)
    }
}

// SAFETY: it reads what a `u32` does.
unsafe impl<T: 'static> Lift for Lent<T> {
    #[inline]
    fn linear_lift_from_flat(
        guest: &mut LiftContext<'_>,
        ty: InterfaceType,
        flat: &Self::Lower,
    ) -> wasmtime::Result<Self> {
        let handle = u32::linear_lift_from_flat(guest, InterfaceType::U32, flat)?;
        Self::lift(guest, ty, handle)
    }

    #[inline]
    fn linear_lift_from_memory(
        guest: &mut LiftContext<'_>,
        ty: InterfaceType,
        bytes: &[u8],
    ) -> wasmtime::Result<Self> {
        let handle = u32::linear_lift_from_memory(guest, InterfaceType::U32, bytes)?;
        Self::lift(guest, ty, handle)
    }
}
