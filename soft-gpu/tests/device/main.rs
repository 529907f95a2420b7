//! The bare device, driven as a driver would. Most tests have no threads and step it themselves,
//! so they are exact and cannot hang.

#![expect(clippy::disallowed_methods, clippy::disallowed_macros, reason = "tests may abort")]
#![expect(clippy::undocumented_unsafe_blocks, reason = "the rig never frees what it maps")]

mod copies;
mod hostile;
mod kernels;
mod memory;
mod packets;
mod progress;
mod rig;
mod scratch;
mod threads;
