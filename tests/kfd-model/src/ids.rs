//! Numbers that are reused as eagerly as the kernel's `idr` reuses them.

use std::collections::BTreeSet;

pub struct Ids {
    next: u32,
    returned: BTreeSet<u32>,
}

impl Ids {
    pub fn from(first: u32) -> Self {
        Self { next: first, returned: BTreeSet::new() }
    }

    pub fn take_lowest(&mut self) -> u32 {
        self.returned.pop_first().unwrap_or_else(|| {
            self.next += 1;
            self.next - 1
        })
    }

    pub fn give_back(&mut self, id: u32) {
        self.returned.insert(id);
    }
}
