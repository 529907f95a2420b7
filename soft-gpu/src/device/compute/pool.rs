//! Things that threads use in turn.

use alloc::{boxed::Box, vec::Vec};

use aqueduct_core::Result;
use aqueduct_core::heap::{self, TryVec};

use crate::device::workers::Runner;

/// Idle things, each with the thread whose processor's caches hold it. The last used is on top.
#[derive(Default)]
pub struct Pool<T>(Vec<(Runner, Box<T>)>);

impl<T: Default> Pool<T> {
    /// The one that `runner` used last, or else the top one, or else a new one.
    pub fn take(&mut self, runner: Option<Runner>) -> Result<Box<T>> {
        match self.0.iter().rposition(|(last, _)| Some(*last) == runner) {
            Some(own) if own + 1 < self.0.len() => Ok(self.0.remove(own).1),
            _ => self.0.pop().map_or_else(|| heap::boxed(T::default()), |(_, top)| Ok(top)),
        }
    }

    pub fn put(&mut self, runner: Runner, thing: Box<T>) -> Result<()> {
        self.0.try_push((runner, thing))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Drops all but the `count` that were used last.
    #[inline]
    pub fn keep(&mut self, count: usize) {
        if self.len() > count {
            self.0.drain(..self.len() - count);
        }
    }
}
