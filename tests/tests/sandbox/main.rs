//! The sandbox, through the library: its interface, and what hostile guests and kernels can do.
//!
//! These run on the software GPU, and in the tool suite on the KFD back end over the driver model.

mod deadlines;
mod driver_model;
mod interface;
mod isolation;
mod random;

use std::time::Duration;

use aqueduct_wasm::Quotas;

/// The default quotas, with this much time.
fn for_ms(milliseconds: u64) -> Quotas {
    Quotas { time: Duration::from_millis(milliseconds), ..Quotas::default() }
}
