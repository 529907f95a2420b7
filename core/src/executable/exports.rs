//! The symbols that the parts of an executable can see in each other and in the host.

use alloc::vec::Vec;

use crate::Result;
use crate::heap::TryVec;
use crate::loader::{Binding, NameIndex, refusal};

#[derive(Clone, Copy)]
pub(super) struct Export<'a> {
    pub name: &'a str,
    pub address: u64,
    pub binding: Binding,
    /// Which file or definition of the host it came from.
    pub source: usize,
}

#[derive(Default)]
pub(super) struct Exports<'a> {
    all: Vec<Export<'a>>,
    index: NameIndex,
}

impl<'a> Exports<'a> {
    /// The bundles of a host library are separate programs, so one source may repeat a name.
    pub fn add(&mut self, new: Export<'a>) -> Result<()> {
        let (all, name) = (&mut self.all, new.name);
        let Some(at) = self.index.find_or_add(name, all.len(), |at| all[at].name == name)? else {
            return all.try_push(new);
        };
        match (all[at].binding, new.binding) {
            (Binding::Global, Binding::Global) if all[at].source != new.source => {
                return Err(refusal!(
                    Duplicate,
                    "duplicate symbol `{name}`: the executable has two definitions"
                ));
            }
            (Binding::Weak, Binding::Global) => all[at] = new,
            _ => {}
        }
        Ok(())
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.index.find(name, |at| self.all[at].name == name).map(|at| self.all[at].address)
    }
}
