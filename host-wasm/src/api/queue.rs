//! Queues, and their work other than launches.

use std::time::Duration;

use aqueduct_linux::{
    Device, Error, QueueOptions, Signal, Ticket,
    heap::{self, Shared, TryVec},
};
use wasmtime::component::{Resource, WasmList};

use super::{Api, Call, Failure, Lent, Region, Result, collect, lift_all};

pub(crate) type Queue = Shared<aqueduct_linux::Queue>;
type This = Lent<Queue>;

/// All of a guest's queues. A dropped one lives while it has work, so it counts until then.
#[derive(Default)]
pub(crate) struct Queues(Vec<Queue>);

impl Queues {
    pub(super) fn close_abandoned(&mut self) {
        let is_busy =
            |queue: &Queue| queue.wait(queue.tail(), Some(Duration::ZERO)) == Err(Error::Timeout);
        self.0.retain(|queue| !queue.is_unique() || is_busy(queue));
    }
}

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.fallible("[method]device.create-queue", create)?;
    api.fallible("[method]queue.copy", copy)?;
    api.fallible("[method]queue.fill", fill)?;
    api.fallible("[method]queue.barrier-all", barrier(aqueduct_linux::Queue::wait_for_all))?;
    api.fallible("[method]queue.barrier-any", barrier(aqueduct_linux::Queue::wait_for_any))?;
    api.fallible("[method]queue.notify", notify)?;
    api.fallible("[method]queue.synchronize", |call, (this,): (This,)| {
        Ok(call.data().handles.get(&this)?.synchronize()?)
    })
}

fn create(mut call: Call, (device,): (Lent<Device>,)) -> Result<Resource<Queue>> {
    let sandbox = call.data_mut();
    let quotas = &sandbox.grants.quotas;
    sandbox.queues.close_abandoned();
    if sandbox.queues.0.len() >= quotas.queues as usize {
        return Err(Failure::quota(format_args!(
            "a guest may have at most {} queues, counting dropped ones that still have work",
            quotas.queues
        )));
    }
    let (fewest, most) = QueueOptions::SLOTS.into_inner();
    let slots = quotas.packets_in_flight.clamp(fewest, most).next_power_of_two();
    let options = QueueOptions { slots, ..QueueOptions::default() };
    let queue = heap::shared(sandbox.handles.get(&device)?.queue_with(options)?)?;
    sandbox.queues.0.try_push(queue.clone())?;
    sandbox.handles.insert(queue)
}

fn copy(call: Call, (this, source, target): (This, Lent<Region>, Lent<Region>)) -> Result<()> {
    let handles = &call.data().handles;
    handles
        .get(&this)?
        .copy(handles.get(&source)?.view()?, handles.get(&target)?.clone().view_mut()?)?;
    Ok(())
}

fn fill(call: Call, (this, target, value): (This, Lent<Region>, u8)) -> Result<()> {
    let handles = &call.data().handles;
    handles.get(&this)?.fill(handles.get(&target)?.clone().view_mut()?, value)?;
    Ok(())
}

fn barrier(
    enqueue: fn(&aqueduct_linux::Queue, &[&Signal]) -> aqueduct_linux::Result<Ticket>,
) -> impl Fn(Call, (This, WasmList<Lent<Signal>>)) -> Result<()> {
    move |mut call, (this, signals)| {
        let (signals, handles) = (lift_all(&mut call, &signals)?, &call.data().handles);
        enqueue(handles.get(&this)?, &collect(signals.iter().map(|signal| handles.get(signal)))?)?;
        Ok(())
    }
}

fn notify(call: Call, (this, signal): (This, Lent<Signal>)) -> Result<()> {
    let handles = &call.data().handles;
    handles.get(&this)?.signal(handles.get(&signal)?)?;
    Ok(())
}
