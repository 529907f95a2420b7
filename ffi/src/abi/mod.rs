//! The numbers and layouts of AMD's headers.

mod constants;
mod layouts;
mod pointers;
mod status;

pub use constants::*;
pub use layouts::*;
pub(crate) use pointers::{Answer, Array, Name, Opaque, Out, Required, visit};
pub use status::Status;
pub(crate) use status::{Outcome, require};
