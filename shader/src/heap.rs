//! Allocation that can fail.

#![allow(clippy::disallowed_methods, reason = "each call follows a reservation")]

use alloc::vec::Vec;
use core::hash::Hash;

use hashbrown::HashMap;

use crate::OutOfMemory;

pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), OutOfMemory> {
    list.try_reserve(1).map_err(|_| OutOfMemory)?;
    list.push(item);
    Ok(())
}

/// Makes the list at least `len` long.
pub fn grow<T: Default>(list: &mut Vec<T>, len: usize) -> Result<(), OutOfMemory> {
    if let Some(more) = len.checked_sub(list.len()) {
        list.try_reserve_exact(more).map_err(|_| OutOfMemory)?;
        list.resize_with(len, T::default);
    }
    Ok(())
}

pub fn insert<K: Hash + Eq, V>(
    map: &mut HashMap<K, V>,
    key: K,
    value: V,
) -> Result<(), OutOfMemory> {
    map.try_reserve(1).map_err(|_| OutOfMemory)?;
    map.insert(key, value);
    Ok(())
}
