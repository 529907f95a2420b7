//! Copies and fills.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, JoinHandle};

use aqueduct_linux::raw::{Patience, RawCopy, RawSignal};
use aqueduct_linux::{Condition, Error, Result, Rows};

use crate::abi::{Array, Dim3, Out, Outcome, PitchedPointer, Required, Status, require};
use crate::runtime::{Runtime, lock};
use crate::topology::Agent;

/// `hsaHostToHost`
const HOST_TO_HOST: u32 = 0;

/// The threads of copies that no GPU can do, while they wait for their signals.
#[derive(Default)]
pub struct Copiers(Mutex<Vec<JoinHandle<()>>>);

impl Copiers {
    /// Call it once the context has ended, which ends their waits.
    pub fn join(&self) {
        std::mem::take(&mut *lock(&self.0)).into_iter().for_each(|thread| _ = thread.join());
    }
}

/// The signals around a copy.
struct Order<'a> {
    after: Vec<RawSignal<'a>>,
    done: RawSignal<'a>,
}

impl<'a> Order<'a> {
    fn new(rt: &'a Runtime, count: u32, after: Array<u64>, done: u64) -> Outcome<Self> {
        let after = after.slice(count)?.iter().map(|it| rt.signal(*it)).collect::<Outcome<_>>()?;
        Ok(Self { after, done: rt.signal(done)? })
    }

    fn on_gpu(&self, rt: &'a Runtime, device: usize, copy: RawCopy) -> Result<()> {
        let timed = rt.times_copies.load(Relaxed);
        // SAFETY: the program keeps the memory and the signals until the copy has finished.
        unsafe { rt.raw.copy_async(device, copy, self.after.iter().copied(), self.done, timed) }
    }

    fn on_cpu(&self, rt: &Runtime, copy: RawCopy) -> Outcome {
        let after: Vec<u64> = self.after.iter().map(|signal| signal.handle()).collect();
        // SAFETY: shutting down joins the thread before it frees the runtime.
        let (rt, done) = (unsafe { &*std::ptr::from_ref(rt) }, self.done.handle());
        let work = move || {
            let zeros = after.into_iter().map(|signal| (signal, Condition::Equal(0)));
            let ready = rt.raw.wait_all(zeros, Patience::default(), |_, _| {});
            // SAFETY: as in `on_gpu`.
            let copy = || unsafe { rt.raw.copy(copy.source, copy.target, copy.rows.len) };
            if let (Ok(()), Some(done)) = (ready.and_then(|()| copy()), rt.raw.signal(done)) {
                done.update(|value| value.fetch_sub(1, SeqCst));
            }
        };
        let mut threads = lock(&rt.memory.copiers.0);
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread::Builder::new().spawn(work).map_err(|_| Status::OUT_OF_RESOURCES)?);
        Ok(())
    }
}

fn copy_async(
    rt: &Runtime,
    target: (u64, u64),
    source: (u64, u64),
    bytes: u64,
    order: Order,
) -> Outcome {
    require(target.0 != 0 && source.0 != 0, Status::INVALID_ARGUMENT)?;
    let device = rt.agent(source.1)?.device().or(rt.agent(target.1)?.device());
    // As with ROCR, an empty copy leaves its signal alone.
    if bytes == 0 {
        return Ok(());
    }
    rt.watch_faults()?;
    let copy = RawCopy::linear(source.0, target.0, bytes);
    match order.on_gpu(rt, device.unwrap_or(rt.topology.home()), copy) {
        Err(Error::Invalid(_)) if device.is_none() => order.on_cpu(rt, copy),
        outcome => Ok(outcome?),
    }
}

/// The address of an element, if a box of `range` fits there.
fn corner(side: &PitchedPointer, offset: &Dim3, range: &Dim3) -> Outcome<u64> {
    let [x, y, z] = [offset.x, offset.y, offset.z].map(u64::from);
    let rows_bytes = side.pitch.saturating_mul(y + u64::from(range.y));
    let fits = x + u64::from(range.x) <= side.pitch
        && (rows_bytes <= side.slice || (side.slice == 0 && z + u64::from(range.z) <= 1));
    let offset =
        || z.checked_mul(side.slice)?.checked_add(y.checked_mul(side.pitch)?)?.checked_add(x);
    offset().and_then(|offset| side.base.checked_add(offset)).filter(|_| fits).required()
}

export!(
    fn hsa_memory_copy(rt: &Runtime, target: u64, source: u64, bytes: u64) -> Outcome {
        require(target != 0 && source != 0, Status::INVALID_ARGUMENT)?;
        // SAFETY: the program vouches for both sides.
        Ok(unsafe { rt.raw.copy(source, target, bytes) }?)
    }

    fn hsa_amd_memory_fill(rt: &Runtime, target: u64, value: u32, count: u64) -> Outcome {
        require(target != 0 && target.is_multiple_of(4), Status::INVALID_ARGUMENT)?;
        // SAFETY: the program vouches that nothing else uses the memory.
        match (count > 0).then(|| unsafe { rt.raw.fill(target, value, count) }) {
            Some(Err(Error::Invalid(_))) => Err(Status::INVALID_ALLOCATION),
            outcome => Ok(outcome.unwrap_or(Ok(()))?),
        }
    }

    fn hsa_amd_memory_async_copy(
        rt: &Runtime,
        target: u64,
        target_agent: u64,
        source: u64,
        source_agent: u64,
        bytes: u64,
        count: u32,
        after: Array<u64>,
        done: u64,
    ) -> Outcome {
        let order = Order::new(rt, count, after, done)?;
        copy_async(rt, (target, target_agent), (source, source_agent), bytes, order)
    }

    /// The driver picks the engine behind each ring, so the choice is only checked.
    fn hsa_amd_memory_async_copy_on_engine(
        rt: &Runtime,
        target: u64,
        target_agent: u64,
        source: u64,
        source_agent: u64,
        bytes: u64,
        count: u32,
        after: Array<u64>,
        done: u64,
        engine: u32,
        _force_engine: bool,
    ) -> Outcome {
        let order = Order::new(rt, count, after, done)?;
        require(engine.is_power_of_two(), Status::INVALID_ARGUMENT)?;
        copy_async(rt, (target, target_agent), (source, source_agent), bytes, order)
    }

    fn hsa_amd_memory_copy_engine_status(
        rt: &Runtime,
        target: u64,
        source: u64,
        engines: Out<u32>,
    ) -> Outcome {
        let (target, source) = (rt.agent(target)?, rt.agent(source)?);
        require(target != source, Status::INVALID_AGENT)?;
        let details = rt.details(if source == Agent::Cpu { target } else { source })?;
        engines.required()?.write((1 << details.copy_engines.clamp(1, 16)) - 1);
        Ok(())
    }

    fn hsa_amd_memory_async_copy_rect(
        rt: &Runtime,
        target: Option<&PitchedPointer>,
        target_offset: Option<&Dim3>,
        source: Option<&PitchedPointer>,
        source_offset: Option<&Dim3>,
        range: Option<&Dim3>,
        agent: u64,
        direction: u32,
        count: u32,
        after: Array<u64>,
        done: u64,
    ) -> Outcome {
        let (target, source, range) = (target.required()?, source.required()?, range.required()?);
        let (target_offset, source_offset) = (target_offset.required()?, source_offset.required()?);
        require(direction != HOST_TO_HOST, Status::INVALID_ARGUMENT)?;
        let (device, order) = (rt.gpu(agent)?, Order::new(rt, count, after, done)?);
        let [len, count, planes] = [range.x, range.y, range.z].map(u64::from);
        if [len, count, planes].contains(&0) {
            return Ok(());
        }
        let copy = RawCopy {
            source: corner(source, source_offset, range)?,
            target: corner(target, target_offset, range)?,
            rows: Rows { count, len, source_stride: source.pitch, target_stride: target.pitch },
            planes,
            source_plane_stride: source.slice,
            target_plane_stride: target.slice,
        };
        rt.watch_faults()?;
        Ok(order.on_gpu(rt, device, copy)?)
    }
);
