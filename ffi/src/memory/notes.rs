//! What a program attaches to memory: a word of its own, and callbacks for when it is freed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aqueduct_linux::Role;
use hashbrown::HashMap;

use crate::abi::{Opaque, Outcome, Required, Status, require};
use crate::runtime::{Runtime, lock};

type Callback = extern "C" fn(u64, Opaque);

#[derive(Default)]
struct Note {
    user_data: u64,
    /// Each with the address that it was registered for.
    callbacks: Vec<(u64, Callback, Opaque)>,
}

#[derive(Default)]
pub struct Notes {
    /// By the start of the allocation.
    all: Mutex<HashMap<u64, Note>>,
    /// Most programs attach nothing, and need not pay for the lock.
    is_used: AtomicBool,
}

impl Notes {
    #[inline]
    pub fn user_data(&self, start: u64) -> u64 {
        let find = || lock(&self.all).get(&start).map(|note| note.user_data);
        self.is_used.load(Relaxed).then(find).flatten().unwrap_or(0)
    }

    #[inline]
    pub fn before_free(&self, start: u64) {
        let note = self.is_used.load(Relaxed).then(|| lock(&self.all).remove(&start)).flatten();
        for (address, callback, data) in note.into_iter().flat_map(|note| note.callbacks) {
            callback(address, data);
        }
    }
}

/// Changes the note of the allocation that holds `address`.
fn edit<T>(rt: &Runtime, address: u64, change: impl FnOnce(&mut Note) -> T) -> Option<T> {
    let found = rt.raw.context().find(address).filter(|it| matches!(it.role, Role::Raw { .. }))?;
    rt.memory.notes.is_used.store(true, Relaxed);
    Some(change(lock(&rt.memory.notes.all).entry(found.address).or_default()))
}

export!(
    fn hsa_amd_pointer_info_set_userdata(rt: &Runtime, address: u64, data: u64) -> Outcome {
        edit(rt, address, |note| note.user_data = data).required()
    }

    fn hsa_amd_register_deallocation_callback(
        rt: &Runtime,
        address: u64,
        callback: Option<Callback>,
        data: Opaque,
    ) -> Outcome {
        let entry = (address, callback.filter(|_| address != 0).required()?, data);
        edit(rt, address, |note| note.callbacks.push(entry)).ok_or(Status::INVALID_ALLOCATION)
    }

    fn hsa_amd_deregister_deallocation_callback(
        rt: &Runtime,
        address: u64,
        callback: Option<Callback>,
    ) -> Outcome {
        let callback = callback.required()?;
        let is_it = |(at, known, _): &mut (u64, Callback, Opaque)| {
            *at == address && std::ptr::fn_addr_eq(*known, callback)
        };
        let removed = edit(rt, address, |note| note.callbacks.extract_if(.., is_it).count());
        require(removed.is_some_and(|count| count > 0), Status::INVALID_ARGUMENT)
    }
);
