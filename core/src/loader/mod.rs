//! Code objects: bytes in, a checked image with its kernels and variables out.
//!
//! Nothing here touches a device. Any input gives a value or an error, in time and memory that are
//! linear in its size, and what is parsed borrows from it.

mod argument;
mod code_object;
mod container;
mod elf;
mod error;
mod functions;
mod image;
mod kernel;
pub mod limits;
#[cfg(feature = "linking")]
mod link;
mod listing;
mod metadata;
mod names;
mod relocation;
#[cfg(feature = "source-lines")]
mod source_line;
mod symbols;
mod target;

pub use argument::{ArgAccess, ArgInfo, ArgKind};
pub use code_object::CodeObject;
pub(crate) use code_object::no_kernel;
pub use container::{Found, Selection, unpack};
pub use error::LoadFailure;
pub(crate) use error::refusal;
pub use functions::{Function, Functions};
pub use image::{Image, Segment};
pub use kernel::{DESCRIPTOR_SUFFIX, KernelInfo, KernelRole};
use names::NameIndex;
pub(crate) use names::{NameMap, NearNames};
#[cfg(feature = "source-lines")]
pub use source_line::SourceLine;
pub use symbols::{Binding, VariableInfo};
pub use target::{Processor, Target};
