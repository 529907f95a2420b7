//! The symbols that the parts of an executable can see in each other and in the host.

use crate::Result;
use crate::loader::{Binding, NameMap, refusal};

#[derive(Clone, Copy)]
pub(super) struct Export {
    pub address: u64,
    pub binding: Binding,
    /// Which file or definition of the host it came from.
    pub source: usize,
}

/// The strongest definition of each name, and whether its source has another as strong.
pub(super) struct Exports<'a>(NameMap<'a, (Export, bool)>);

impl<'a> Exports<'a> {
    pub fn new() -> Self {
        Self(NameMap::new())
    }

    /// The bundles of a host library are separate programs, so one source may repeat a name.
    pub fn add(&mut self, name: &'a str, new: Export) -> Result<()> {
        let Some((old, is_ambiguous)) = self.0.add(name, (new, false))? else { return Ok(()) };
        match (old.binding, new.binding) {
            (Binding::Global, Binding::Global) if old.source != new.source => {
                return Err(refusal!(
                    Duplicate,
                    "duplicate symbol `{name}`: the executable has two definitions"
                ));
            }
            (Binding::Global, Binding::Global) => *is_ambiguous = true,
            (Binding::Weak, Binding::Global) => *old = new,
            _ => {}
        }
        Ok(())
    }

    /// Refuses a reference that could mean either of two definitions.
    pub fn check_import(&self, name: &str) -> Result<()> {
        match self.0.get(name) {
            Some((_, true)) => Err(super::ambiguous(name)),
            _ => Ok(()),
        }
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.0.get(name).filter(|(_, is_ambiguous)| !is_ambiguous).map(|(it, _)| it.address)
    }
}
