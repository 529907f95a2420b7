//! Code objects and executables, by handle.

mod executable;
mod legacy;
mod loaded;
mod reader;
mod symbol;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use aqueduct_linux::LoadedObject;
use hashbrown::HashMap;
pub use loaded::{LOADER_TABLE_LENGTHS, loader_table};

use crate::abi::{Outcome, Status};

/// A handle's low bits are 0. A symbol's handle is its owner's, with its position in them.
const POSITION_BITS: u32 = 26;

/// A handle that this process has never had, so that a stale one stays stale.
pub fn new_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 16);
    NEXT.fetch_add(1, Relaxed) << POSITION_BITS
}

/// No callback of the program runs under this lock, and neither does any loading.
#[derive(Default)]
pub struct Tables(RwLock<Code>);

#[derive(Default)]
struct Code {
    readers: HashMap<u64, Arc<reader::Reader>>,
    unloaded: HashMap<u64, Arc<legacy::Unloaded>>,
    executables: HashMap<u64, executable::Executable>,
    loaded: HashMap<u64, Loaded>,
}

struct Loaded {
    executable: u64,
    object: LoadedObject,
}

impl Tables {
    #[inline]
    fn read(&self) -> RwLockReadGuard<'_, Code> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Code> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Code {
    #[inline]
    fn executable(&self, handle: u64) -> Outcome<&executable::Executable> {
        self.executables.get(&handle).ok_or(Status::INVALID_EXECUTABLE)
    }
}
