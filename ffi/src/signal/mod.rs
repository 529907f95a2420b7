//! Making signals, and handlers that wait for them.

mod operations;
mod wait;

use aqueduct_linux::Condition;
use aqueduct_linux::raw::{Notice, RawSignal};
pub use wait::Groups;

use crate::abi::{Array, Opaque, Out, Outcome, Required, Status, amd, condition, require};
use crate::runtime::{Runtime, call_back};
use crate::topology::Agent;

impl Runtime {
    #[inline]
    pub fn signal(&self, handle: u64) -> Outcome<RawSignal<'_>> {
        require(handle != 0, Status::INVALID_ARGUMENT)?;
        self.raw.signal(handle).ok_or(Status::INVALID_SIGNAL)
    }
}

#[inline]
fn to_condition(kind: u32, operand: i64) -> Option<Condition> {
    match kind {
        condition::EQ => Some(Condition::Equal(operand)),
        condition::NE => Some(Condition::NotEqual(operand)),
        condition::LT => Some(Condition::Less(operand)),
        condition::GTE => Some(Condition::AtLeast(operand)),
        _ => None,
    }
}

#[inline]
fn create(rt: &Runtime, value: i64, consumers: &[u64], attributes: u64, out: Out<u64>) -> Outcome {
    let out = out.required()?;
    require(attributes & u64::from(amd::SIGNAL_IPC) == 0, Status::NOT_SUPPORTED)?;
    let mut host_waits = attributes & u64::from(amd::SIGNAL_AMD_GPU_ONLY) == 0;
    if host_waits && !consumers.is_empty() {
        host_waits = false;
        for (place, consumer) in consumers.iter().enumerate() {
            require(!consumers[..place].contains(consumer), Status::INVALID_ARGUMENT)?;
            host_waits |= rt.agent(*consumer)? == Agent::Cpu;
        }
    }
    let notice = if host_waits { Notice::Interrupt } else { Notice::Polling };
    out.write(rt.raw.create_signal(value, notice)?.handle());
    Ok(())
}

export!(
    fn hsa_signal_create(
        rt: &Runtime,
        value: i64,
        count: u32,
        consumers: Array<u64>,
        signal: Out<u64>,
    ) -> Outcome {
        create(rt, value, consumers.slice(count)?, 0, signal)
    }

    fn hsa_amd_signal_create(
        rt: &Runtime,
        value: i64,
        count: u32,
        consumers: Array<u64>,
        attributes: u64,
        signal: Out<u64>,
    ) -> Outcome {
        create(rt, value, consumers.slice(count)?, attributes, signal)
    }

    fn hsa_signal_destroy(rt: &Runtime, signal: u64) -> Outcome {
        require(signal != 0, Status::INVALID_ARGUMENT)?;
        require(rt.raw.destroy_signal(signal), Status::INVALID_SIGNAL)
    }

    /// Writing through the pointer wakes nobody, so only a signal that nobody sleeps on has one.
    fn hsa_amd_signal_value_pointer(rt: &Runtime, signal: u64, pointer: Out<*mut i64>) -> Outcome {
        let (pointer, signal) = (pointer.required()?, rt.signal(signal)?);
        require(signal.notice() == Notice::Polling, Status::INVALID_ARGUMENT)?;
        pointer.write(signal.value().as_ptr());
        Ok(())
    }

    fn hsa_amd_signal_async_handler(
        rt: &Runtime,
        signal: u64,
        kind: u32,
        operand: i64,
        handler: Option<extern "C" fn(i64, Opaque) -> bool>,
        data: Opaque,
    ) -> Outcome {
        let (handler, signal) = (handler.required()?, rt.signal(signal)?);
        require(signal.notice() == Notice::Interrupt, Status::INVALID_SIGNAL)?;
        let handler = move |value| call_back(|_| handler(value, data)).unwrap_or(false);
        Ok(rt.raw.on(signal, to_condition(kind, operand).required()?, handler)?)
    }

    fn hsa_amd_async_function(
        rt: &Runtime,
        function: Option<extern "C" fn(Opaque)>,
        data: Opaque,
    ) -> Outcome {
        let function = function.required()?;
        Ok(rt.raw.defer(move || _ = call_back(|_| function(data)))?)
    }
);
