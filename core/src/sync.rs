//! The one source of atomics: `portable-atomic` in real builds, `loom` under the model checker.

#[cfg(loom)]
pub use loom::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, Ordering, fence};
#[cfg(not(loom))]
pub use portable_atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, Ordering, fence};
