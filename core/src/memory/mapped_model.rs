//! Mapped memory under the `loom` model checker, whose atomics cannot live at a given address.
//!
//! Each word that is used atomically gets a stand-in, and each copy counts as a plain access to the
//! cache lines that it touches, so that loom reports a copy which nothing orders. Loom takes the
//! making of a stand-in for a write, so a model uses each word once before it starts its threads.

#![allow(clippy::disallowed_methods, reason = "loom itself allocates freely")]

use core::any::Any;
use std::{boxed::Box, collections::HashMap, sync::Mutex};

use loom::cell::UnsafeCell;

use super::{AtomicI64, AtomicU32, AtomicU64, NonNull, Word};

const LINE_BYTES: usize = 64;

loom::lazy_static! {
    static ref STAND_INS: Mutex<HashMap<(usize, core::any::TypeId), Box<dyn Any + Send>>> =
        Mutex::default();
}

fn stand_in<'a, T: Any + Send>(address: usize, make: impl FnOnce() -> T) -> &'a T {
    let mut all = STAND_INS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let any =
        all.entry((address, core::any::TypeId::of::<T>())).or_insert_with(|| Box::new(make()));
    // SAFETY: the key fixes the type, and the box stays until the model's run is over.
    unsafe { &*core::ptr::from_ref(&**any).cast() }
}

macro_rules! words {
    ($($atomic:ty: $plain:ty),*) => {$(
        impl Word for $atomic {
            const BYTES: usize = size_of::<$plain>();

            unsafe fn at<'a>(word: NonNull<u8>) -> &'a Self {
                // SAFETY: the caller vouches for the word.
                stand_in(word.addr().get(), || Self::new(unsafe { word.cast::<$plain>().read() }))
            }
        }
    )*};
}
words!(AtomicU32: u32, AtomicU64: u64, AtomicI64: i64);

pub fn note_copy(start: NonNull<u8>, len: usize, writes: bool) {
    let start = start.addr().get();
    for line in start / LINE_BYTES..(start + len).div_ceil(LINE_BYTES) {
        let cell = stand_in(line, || UnsafeCell::new(()));
        if writes { cell.with_mut(|_| ()) } else { cell.with(|_| ()) }
    }
}
