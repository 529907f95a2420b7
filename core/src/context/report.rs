//! Wording a fault with what only the core knows: kernels and buffers by name.

use core::fmt;

use super::State;
use crate::platform::FaultReport;
use crate::{AllocationInfo, Fault, FaultKind, Text};

impl State {
    pub(super) fn explain(&self, report: FaultReport) -> Fault {
        let FaultReport { kind, device, kernel_object, pc, detail } = report;
        let words = fmt::from_fn(|f| {
            if kernel_object.is_some() || pc.is_some() {
                self.code.describe(&self.space, kernel_object, pc, f)?;
            }
            if !detail.is_empty() {
                write!(f, ": {}", detail.as_str())?;
            }
            if let FaultKind::Memory { address, .. } = kind
                && let Some(buffer) = self.space.nearest_buffer(address)
            {
                write!(f, "; {}", relative_to(address, &buffer))?;
            }
            Ok(())
        });
        Fault { kind, device, report: Text::new(words) }
    }
}

fn relative_to(address: u64, buffer: &AllocationInfo) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        match (buffer.address.checked_sub(address), address.checked_sub(buffer.end())) {
            (Some(gap @ 1..), _) => write!(f, "the address is {gap} bytes before"),
            (_, Some(gap)) => write!(f, "the address is {gap} bytes past the end of"),
            _ => write!(f, "the address is {} bytes into", address - buffer.address),
        }?;
        f.write_str(" the nearest buffer")?;
        if !buffer.label.is_empty() {
            write!(f, ", {}", buffer.label.as_str())?;
        }
        write!(f, " ({} bytes at {:#x})", buffer.bytes, buffer.address)
    })
}
