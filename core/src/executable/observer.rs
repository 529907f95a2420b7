//! Telling a tool about each load.

use alloc::boxed::Box;

use super::Executable;
use crate::{Error, Machine, Result, heap};

/// A sink for loaded code, such as one that saves it. The core itself never opens a file.
pub trait LoadObserver: Send + Sync {
    /// Called once `executable` is in memory, before any of it runs. An error fails the load.
    fn loaded(&self, executable: &Executable) -> Result<()>;
}

impl Machine {
    /// Tells `observer` of every later load in any context. A machine can have one observer.
    pub fn observe_loads(&self, observer: impl LoadObserver + 'static) -> Result<()> {
        let (observer, mut is_first) = (heap::boxed(observer)? as Box<dyn LoadObserver>, false);
        self.load_observer().call_once(|| {
            is_first = true;
            observer
        });
        is_first
            .then_some(())
            .ok_or_else(|| Error::invalid("the machine has a load observer already"))
    }
}
