//! Dispatches. Each kernel touches only the elements of its grid, in the buffers that it is given.

use super::time::lies_between_clock_readings;
use super::{Failure, KERNELS, MOMENT, Outcome, small_queue, table};
use crate::Ordering::Release;
use crate::{Buffer, ByValue, Device, Error, Grid, Kernel, Queue, Result, SpanKind, Step, Ticket};

checks!(
    runs_kernels: true,
    dispatches_run_in_order,
    hidden_arguments_describe_a_partial_grid,
    lds_is_shared_within_a_workgroup,
    scratch_grows_on_demand,
    large_arguments_cross_the_end_of_the_ring,
    reloaded_code_runs,
    a_full_queue_refuses_without_waiting,
    dropped_resources_outlive_their_work,
    a_batch_may_be_larger_than_the_ring,
    a_sequence_replays_with_new_arguments,
    dispatches_are_timed,
    a_trace_names_its_kernels,
);

const LEN: usize = 96;

pub(super) fn kernel(gpu: &Device, name: &str) -> Result<Kernel> {
    gpu.load(KERNELS)?.kernel(name)
}

fn grid() -> Grid {
    Grid::new([LEN as u32], [64])
}

/// A queue, the `mix` kernel and its data, with what the data should be.
struct Mixer {
    queue: Queue,
    mix: Kernel,
    data: Buffer<u32>,
    expected: u32,
}

fn mixed(value: u32, term: u32) -> u32 {
    value.wrapping_mul(31).wrapping_add(term)
}

impl Mixer {
    fn new(gpu: &Device) -> Result<Self> {
        Ok(Self {
            queue: small_queue(gpu)?,
            mix: kernel(gpu, "mix")?,
            data: gpu.zeros(LEN)?,
            expected: 0,
        })
    }

    fn launch(&mut self, term: u32) -> Result<Ticket> {
        self.expected = mixed(self.expected, term);
        // SAFETY: see the module's comment.
        unsafe { self.queue.launch(&self.mix, grid(), (&mut self.data, term)) }
    }

    fn verify(&self) -> Outcome {
        expect!(self.data.to_vec()? == [self.expected; LEN]);
        Ok(())
    }
}

fn dispatches_run_in_order(gpu: &Device) -> Outcome {
    let mut mixer = Mixer::new(gpu)?;
    (1..200).try_for_each(|term| mixer.launch(term).map(drop))?;
    mixer.verify()
}

fn hidden_arguments_describe_a_partial_grid(gpu: &Device) -> Outcome {
    let (mut out, grid) = (gpu.zeros::<u32>(10)?, Grid::new([19, 7, 4], [8, 3, 2]));
    // SAFETY: the kernel writes ten words.
    unsafe {
        small_queue(gpu)?.launch(&kernel(gpu, "geometry")?, grid, (&mut out, 18u32, 6u32, 3u32))
    }?;
    expect!(out.to_vec()? == [2, 2, 2, 8, 3, 2, 3, 1, 0, 19 * 7 * 4]);
    Ok(())
}

fn lds_is_shared_within_a_workgroup(gpu: &Device) -> Outcome {
    let mut data = gpu.buffer_from(&table(256, |n| n as u32)?)?;
    let grid = Grid::new([256], [128]).with_lds(128 * 4);
    // SAFETY: see the module's comment.
    unsafe { small_queue(gpu)?.launch(&kernel(gpu, "reverse")?, grid, (&mut data, 0u32)) }?;
    expect!(data.to_vec()? == table(256, |n| n as u32 ^ 127)?);
    Ok(())
}

fn scratch_grows_on_demand(gpu: &Device) -> Outcome {
    let (queue, code) = (small_queue(gpu)?, gpu.load(KERNELS)?);
    let mut expected = table(LEN, |n| n as u32)?;
    let mut data = gpu.buffer_from(&expected)?;
    for (name, words) in [("small_scratch", 8), ("large_scratch", 100), ("small_scratch", 8)] {
        // SAFETY: see the module's comment.
        unsafe { queue.launch(&code.kernel(name)?, grid(), (&mut data,)) }?;
        expected.iter_mut().for_each(|seed| *seed = *seed * words + words * (words - 1) / 2);
    }
    expect!(data.to_vec()? == expected);
    Ok(())
}

fn large_arguments_cross_the_end_of_the_ring(gpu: &Device) -> Outcome {
    let (mut mixer, add_table) = (Mixer::new(gpu)?, kernel(gpu, "add_table")?);
    for round in 0..70 {
        let table: [u32; 300] = core::array::from_fn(|n| n as u32 * round);
        // SAFETY: see the module's comment.
        unsafe { mixer.queue.launch(&add_table, grid(), (&mut mixer.data, ByValue(table))) }?;
        mixer.expected = mixer.expected.wrapping_add((150 + 299) * round);
        if round % 2 == 0 {
            mixer.launch(round)?;
        }
    }
    mixer.verify()
}

fn reloaded_code_runs(gpu: &Device) -> Outcome {
    let mut mixer = Mixer::new(gpu)?;
    for term in 1..5 {
        mixer.launch(term)?;
        mixer.verify()?;
        mixer.mix = kernel(gpu, "mix")?;
    }
    Ok(())
}

fn a_full_queue_refuses_without_waiting(gpu: &Device) -> Outcome {
    let (mut mixer, gate) = (Mixer::new(gpu)?, gpu.signal(1)?);
    mixer.queue.wait_for_all(&[&gate])?;
    let mut sent = 0;
    let refusal = loop {
        // SAFETY: see the module's comment.
        match unsafe { mixer.queue.try_launch(&mixer.mix, grid(), (&mut mixer.data, sent)) } {
            Ok(_) if sent < 64 => (mixer.expected, sent) = (mixed(mixer.expected, sent), sent + 1),
            outcome => break outcome,
        }
    };
    expect!(refusal == Err(Error::QueueFull) && sent >= 60);
    gate.store(0, Release);
    mixer.verify()
}

fn dropped_resources_outlive_their_work(gpu: &Device) -> Outcome {
    let (mut mixer, gate) = (Mixer::new(gpu)?, gpu.signal(1)?);
    mixer.queue.wait_for_all(&[&gate])?;
    let ticket = mixer.launch(1)?;
    let Mixer { queue, mix, data, .. } = mixer;
    let addresses = [data.address(), mix.object()];
    drop((mix, data));
    let live = || {
        gpu.context().trim();
        addresses.map(|address| gpu.context().find(address).is_some())
    };
    expect!(queue.wait(ticket, MOMENT) == Err(Error::Timeout) && live() == [true; 2]);
    gate.store(0, Release);
    queue.wait(ticket, None)?;
    expect!(live() == [false; 2]);
    Ok(())
}

fn a_batch_may_be_larger_than_the_ring(gpu: &Device) -> Outcome {
    let (mut mixer, mut batch, mut other) = (Mixer::new(gpu)?, gpu.batch(), gpu.zeros::<u32>(LEN)?);
    for steps in [3, 80] {
        batch.clear();
        for term in 0..steps {
            batch.launch(&mixer.mix, grid(), (&mut mixer.data, term))?;
            batch.launch_alongside(&mixer.mix, grid(), (&mut other, term))?;
            mixer.expected = mixed(mixer.expected, term);
        }
        // SAFETY: see the module's comment.
        unsafe { mixer.queue.submit(&batch) }?;
    }
    expect!(other.to_vec()? == [mixer.expected; LEN]);
    mixer.verify()
}

fn a_sequence_replays_with_new_arguments(gpu: &Device) -> Outcome {
    let (mut mixer, mut batch, gate) = (Mixer::new(gpu)?, gpu.batch(), gpu.signal(1)?);
    batch.launch(&mixer.mix, grid(), (&mut mixer.data, 1u32))?;
    batch.launch(&mixer.mix, grid(), (&mut mixer.data, 2u32))?;
    let mut sequence = batch.record()?;
    // All replays are queued before any runs, so each must have kept its own arguments.
    mixer.queue.wait_for_all(&[&gate])?;
    for term in [2, 30, 40u32] {
        if term != 2 {
            sequence.set_arg(Step(1), 1, term)?;
        }
        // SAFETY: see the module's comment.
        unsafe { mixer.queue.replay(&sequence) }?;
        mixer.expected = mixed(mixed(mixer.expected, 1), term);
    }
    let mut other = gpu.zeros::<u32>(LEN)?;
    sequence.set_arg(Step(1), 0, &mut other)?;
    // SAFETY: see the module's comment.
    unsafe { mixer.queue.replay(&sequence) }?;
    mixer.expected = mixed(mixer.expected, 1);
    drop(sequence);
    gate.store(0, Release);
    expect!(other.to_vec()? == [40; LEN]);
    mixer.verify()
}

fn dispatches_are_timed(gpu: &Device) -> Outcome {
    let Mixer { queue, mix, mut data, .. } = Mixer::new(gpu)?;
    lies_between_clock_readings(gpu, || {
        // SAFETY: see the module's comment.
        unsafe { queue.launch_timed(&mix, grid(), (&mut data, 1u32)) }?.wait(None)
    })
}

fn a_trace_names_its_kernels(gpu: &Device) -> Outcome {
    let (mut mixer, trace) = (Mixer::new(gpu)?, gpu.context().trace()?);
    mixer.launch(1)?;
    mixer.queue.fill(&mut mixer.data, 0)?;
    mixer.queue.synchronize()?;
    let recording = trace.finish()?;
    let [dispatch, fill] = &recording.spans[..] else {
        return Err(Failure::Unmet { condition: "two spans", line: line!() });
    };
    expect!((dispatch.kind, dispatch.name.as_str()) == (SpanKind::Dispatch, "mix"));
    expect!(
        fill.kind == SpanKind::Transfer && dispatch.ns.end <= fill.ns.start && recording.lost == 0
    );
    Ok(())
}
