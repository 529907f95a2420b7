//! The objects behind a guest's handles.
//!
//! The component model keeps the guest's own table of handles, and traps on one that is forged,
//! dropped or of another type. So only indices that these tables gave out ever reach them.

use aqueduct_linux::{Device, Kernel, Sequence, Signal};
use wasmtime::component::{Resource, ResourceType};

use super::{Api, Failure, Lent, Region, Result, code::Program, queue::Queue};

/// A type that a guest can hold a handle to.
pub(crate) trait Object: Sized + 'static {
    fn table(handles: &Handles) -> &Table<Self>;
    fn table_mut(handles: &mut Handles) -> &mut Table<Self>;
}

macro_rules! objects {
    ($($name:ident: $type:ty,)*) => {
        pub(crate) struct Handles {
            quota: u32,
            $($name: Table<$type>,)*
        }

        impl Handles {
            pub(crate) fn new(quota: u32) -> Self {
                Self { quota, $($name: Table { slots: Vec::new(), free: Vec::new() },)* }
            }

            fn len(&self) -> usize {
                0 $(+ self.$name.len())*
            }
        }

        $(impl Object for $type {
            #[inline]
            fn table(handles: &Handles) -> &Table<Self> {
                &handles.$name
            }

            fn table_mut(handles: &mut Handles) -> &mut Table<Self> {
                &mut handles.$name
            }
        })*

        pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
            $(api.0.resource(stringify!($name), ResourceType::host::<$type>(), |mut store, index| {
                let sandbox = store.data_mut();
                sandbox.handles.$name.remove(index);
                sandbox.queues.close_abandoned();
                Ok(())
            })?;)*
            Ok(())
        }
    };
}

objects! {
    device: Device,
    buffer: Region,
    program: Program,
    kernel: Kernel,
    queue: Queue,
    sequence: Sequence,
    signal: Signal,
}

impl Handles {
    #[inline]
    pub(crate) fn get<T: Object>(&self, handle: &Lent<T>) -> Result<&T> {
        let slot = T::table(self).slots.get(handle.index as usize);
        slot.and_then(Option::as_ref).ok_or_else(stale)
    }

    /// Takes an object out until it is [put back](Self::put_back).
    pub(crate) fn take<T: Object>(&mut self, handle: &Lent<T>) -> Result<T> {
        let slot = T::table_mut(self).slots.get_mut(handle.index as usize);
        slot.and_then(Option::take).ok_or_else(stale)
    }

    pub(crate) fn put_back<T: Object>(&mut self, handle: &Lent<T>, object: T) {
        T::table_mut(self).slots[handle.index as usize] = Some(object);
    }

    pub(crate) fn insert<T: Object>(&mut self, object: T) -> Result<Resource<T>> {
        let quota = self.quota;
        if self.len() >= quota as usize {
            return Err(Failure::quota(format_args!("a guest may hold at most {quota} handles")));
        }
        T::table_mut(self).insert(object).map(Resource::new_own)
    }

    pub(crate) fn all<T: Object>(&self) -> impl Iterator<Item = &T> {
        T::table(self).slots.iter().flatten()
    }
}

#[cold]
fn stale() -> Failure {
    Failure::invalid("the handle names nothing")
}

pub(crate) struct Table<T> {
    slots: Vec<Option<T>>,
    /// Has room for every slot, so that dropping a handle cannot fail.
    free: Vec<u32>,
}

impl<T> Table<T> {
    fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    fn insert(&mut self, object: T) -> Result<u32> {
        if let Some(index) = self.free.pop() {
            self.slots[index as usize] = Some(object);
            return Ok(index);
        }
        self.free.try_reserve(self.slots.len() + 1)?;
        self.slots.try_reserve(1)?;
        self.slots.push(Some(object));
        Ok(self.slots.len() as u32 - 1)
    }

    fn remove(&mut self, index: u32) {
        if self.slots.get_mut(index as usize).and_then(Option::take).is_some() {
            self.free.push(index);
        }
    }
}
