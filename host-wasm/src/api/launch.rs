//! Launches: alone, in batches and in recorded sequences.
//!
//! Starting machine code is `unsafe` in the core, because it can write anywhere in its context.
//! Here that context is untrusted and the guest's alone, so the worst it can do is corrupt the
//! guest's own data.

use aqueduct_linux::{Arg, AsArg, Batch, Device, Grid, Kernel, Sequence, Step};
use arrayvec::ArrayVec;
use wasmtime::{
    AsContextMut,
    component::{ComponentType, Lift, Resource, WasmList},
};

use super::{
    Api, Call, Failure, Lent, Region, Result, collect, device::check_timestamps, queue::Queue, wit,
};

/// A sequence keeps a word for each argument, so this also bounds what sequences cost the host.
const MAX_ARGUMENTS: usize = 1024;
/// A launch with no more than this many allocates nothing.
const USUAL_ARGUMENTS: usize = 32;

/// As `wit::Argument`, but its bytes stay in the guest.
#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Argument {
    #[component(name = "buffer")]
    Buffer(Lent<Region>),
    #[component(name = "null")]
    Null,
    #[component(name = "i32")]
    I32(i32),
    #[component(name = "u32")]
    U32(u32),
    #[component(name = "i64")]
    I64(i64),
    #[component(name = "u64")]
    U64(u64),
    #[component(name = "f32")]
    F32(f32),
    #[component(name = "f64")]
    F64(f64),
    #[component(name = "bytes")]
    Bytes(WasmList<u8>),
}

/// As `wit::Launch`, but its arguments stay in the guest.
#[derive(ComponentType, Lift)]
#[component(record)]
struct Launch {
    kernel: Lent<Kernel>,
    grid: wit::Grid,
    args: WasmList<Argument>,
}

type LaunchParameters = (Lent<Queue>, Lent<Kernel>, wit::Grid, WasmList<Argument>);

pub(super) fn link(api: &mut Api) -> wasmtime::Result<()> {
    api.fallible("[method]queue.launch", launch)?;
    api.fallible("[method]queue.launch-timed", launch_timed)?;
    api.fallible("[method]queue.launch-batch", launch_batch)?;
    api.fallible("[method]device.create-sequence", create_sequence)?;
    api.fallible("[method]sequence.patch", patch)?;
    api.fallible("[method]queue.replay", replay)
}

fn launch(mut call: Call, (queue, kernel, grid, args): LaunchParameters) -> Result<()> {
    resolve(&mut call, &kernel, &grid, &args, |call, kernel, grid, args| {
        // SAFETY: see the top of the file.
        unsafe { call.data().handles.get(&queue)?.launch(kernel, grid, args) }?;
        Ok(())
    })
}

fn launch_timed(
    mut call: Call,
    (queue, kernel, grid, args): LaunchParameters,
) -> Result<wit::Span> {
    check_timestamps(call.data())?;
    resolve(&mut call, &kernel, &grid, &args, |call, kernel, grid, args| {
        // SAFETY: see the top of the file.
        let timing = unsafe { call.data().handles.get(&queue)?.launch_timed(kernel, grid, args) }?;
        Ok(timing.wait(None).map(|ticks| wit::Span { start: ticks.start, end: ticks.end })?)
    })
}

fn launch_batch(mut call: Call, (queue, launches): (Lent<Queue>, WasmList<Launch>)) -> Result<()> {
    let most = call.data().grants.quotas.packets_in_flight;
    if launches.len() > most as usize {
        return Err(Failure::quota(format_args!("a batch may hold at most {most} launches")));
    }
    let mut batch = call.data().handles.get(&queue)?.device().batch();
    fill(&mut call, &mut batch, &launches)?;
    // SAFETY: see the top of the file. No other thread has the guest's buffers.
    unsafe { call.data().handles.get(&queue)?.submit(&batch) }?;
    Ok(())
}

fn create_sequence(
    mut call: Call,
    (device, launches): (Lent<Device>, WasmList<Launch>),
) -> Result<Resource<Sequence>> {
    let (handles, most) = (&call.data().handles, call.data().grants.quotas.recorded_launches);
    if handles.all().map(Sequence::len).sum::<usize>() + launches.len() > most as usize {
        return Err(Failure::quota(format_args!(
            "a guest's sequences may hold {most} launches in all"
        )));
    }
    let mut batch = handles.get(&device)?.batch();
    fill(&mut call, &mut batch, &launches)?;
    call.data_mut().handles.insert(batch.record()?)
}

fn patch(
    mut call: Call,
    (this, launch, parameter, value): (Lent<Sequence>, u32, u32, Argument),
) -> Result<()> {
    // The argument borrows from the store, so the sequence must leave it to be changed.
    let mut sequence = call.data_mut().handles.take(&this)?;
    let (step, index) = (Step(launch as usize), parameter as usize);
    let patched = value.resolve(&call, |arg| sequence.set_arg(step, index, arg));
    call.data_mut().handles.put_back(&this, sequence);
    Ok(patched??)
}

fn replay(call: Call, (queue, sequence): (Lent<Queue>, Lent<Sequence>)) -> Result<()> {
    let handles = &call.data().handles;
    // SAFETY: see the top of the file. No other thread has the guest's buffers.
    unsafe { handles.get(&queue)?.replay(handles.get(&sequence)?) }?;
    Ok(())
}

fn fill(call: &mut Call, batch: &mut Batch, launches: &WasmList<Launch>) -> Result<()> {
    // All of the launches can share one long list of arguments, which costs the guest nothing.
    const MAX_TOTAL_BYTES: usize = 16 << 20;
    let mut bytes = 0;
    for index in 0..launches.len() {
        let Some(launch) = launches.get(&mut *call, index) else { break };
        let Launch { kernel, grid, args } = launch?;
        let added = resolve(call, &kernel, &grid, &args, |_, kernel, grid, args| {
            bytes += (kernel.info().kernarg_size as usize).max(8 * args.len());
            if bytes > MAX_TOTAL_BYTES {
                return Err(Failure::quota("the arguments of all the launches pass 16 MiB"));
            }
            Ok(batch.launch(kernel, grid, args)?)
        });
        added.map_err(|failure| failure.about(format_args!("launch {index}")))?;
    }
    Ok(())
}

/// Calls `start` with a launch in the core's terms.
#[inline]
fn resolve<R>(
    call: &mut Call,
    kernel: &Lent<Kernel>,
    grid: &wit::Grid,
    args: &WasmList<Argument>,
    start: impl FnOnce(&Call, &Kernel, Grid, &[Arg]) -> Result<R>,
) -> Result<R> {
    let count = args.len();
    if count > MAX_ARGUMENTS {
        return Err(Failure::invalid(format_args!(
            "a launch has at most {MAX_ARGUMENTS} arguments, not {count}"
        )));
    }
    let mut lifted = std::mem::take(&mut call.data_mut().arguments);
    lifted.clear();
    lifted.try_reserve(count)?;
    for argument in args.iter(call.as_context_mut())? {
        lifted.push(argument?);
    }

    let wit::Grid { size, workgroup, lds_bytes } = *grid;
    let grid = Grid::new::<3>(size.into(), workgroup.into()).with_lds(lds_bytes);
    let kernel = call.data().handles.get(kernel)?;
    let result = if count <= USUAL_ARGUMENTS {
        let mut args = ArrayVec::<Arg, USUAL_ARGUMENTS>::new();
        for argument in &lifted {
            argument.resolve(call, |arg| args.push(arg))?;
        }
        start(call, kernel, grid, &args)
    } else {
        let args = lifted.iter().map(|argument| argument.resolve(call, |arg| arg));
        collect(args).and_then(|args| start(call, kernel, grid, &args))
    };
    call.data_mut().arguments = lifted;
    result
}

impl Argument {
    /// Calls `take` with the argument in the core's terms. Returning it instead would assemble it
    /// on the stack and copy it at once, which stalls the CPU.
    #[inline(always)]
    fn resolve<'a, R>(&'a self, call: &'a Call, take: impl FnOnce(Arg<'a>) -> R) -> Result<R> {
        Ok(match self {
            Self::Buffer(handle) => {
                let region = call.data().handles.get(handle)?;
                match region.whole_buffer() {
                    Some(buffer) => take(Arg::Buffer(buffer.as_view())),
                    None => take(Arg::Buffer(region.view()?)),
                }
            }
            Self::Null => take(Arg::NULL),
            Self::I32(number) => take(number.as_arg()),
            Self::U32(number) => take(number.as_arg()),
            Self::I64(number) => take(number.as_arg()),
            Self::U64(number) => take(number.as_arg()),
            Self::F32(number) => take(number.as_arg()),
            Self::F64(number) => take(number.as_arg()),
            Self::Bytes(bytes) => take(Arg::Bytes(bytes.as_le_slice(call))),
        })
    }
}
