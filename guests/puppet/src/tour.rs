//! Calls every function of the interface, and checks what each does.

use std::time::Duration;

use aqueduct_guest::{
    Argument, Buffer, Comparison::*, Device, Grid, Launch, ParameterKind, Result, wait_all,
    wait_any,
};

use crate::{ONE, Stage};

const FOUR: Grid = Grid { size: (4, 1, 1), workgroup: (4, 1, 1), lds_bytes: 0 };

pub fn run() -> Result<()> {
    let stage = Stage::new()?;
    assert_eq!(Device::count(), 1);
    let info = stage.gpu.info()?;
    assert_eq!((info.target.as_str(), info.lds_bytes), ("gfx1100", 65536));
    code(&stage)?;
    arguments(&stage)?;
    memory(&stage)?;
    batches_and_sequences(&stage)?;
    signals(&stage)?;
    two_queues(&stage)?;
    time(&stage)
}

fn code(stage: &Stage) -> Result<()> {
    assert!(stage.program.kernel_names()?.iter().any(|name| name == "add_bias"));
    let info = stage.kernel("bump")?.info()?;
    let parameters = info.parameters.iter().map(|p| (&*p.name, &*p.type_name, p.kind, p.size));
    assert!(parameters.eq([
        ("values", "uint*", ParameterKind::Pointer, 8),
        ("amount", "uint", ParameterKind::Value, 4)
    ]));
    assert_eq!((&*info.name, info.wavefront_size, info.max_workgroup_size), ("bump", 32, 256));
    assert_eq!(stage.kernel("litter")?.info()?.lds_bytes, 32768);

    let bias = stage.program.variable::<u32>("bias")?;
    assert_eq!(*bias.read()?, [7]);
    bias.write(&[100])?;
    let own = stage.gpu.load_bytes(&Buffer::<u8>::input("code")?.read()?)?;
    let values = stage.gpu.zeros::<u32>(1)?;
    stage.queue.launch(&stage.kernel("add_bias")?, ONE, (&values,))?;
    stage.queue.launch(&own.kernel("add_bias")?, ONE, (&values,))?;
    assert_eq!(*values.read()?, [107]);
    Ok(())
}

fn arguments(stage: &Stage) -> Result<()> {
    let out = stage.gpu.buffer_from(&[9u64; 9])?;
    let pair = Argument::value([7u32, 8]);
    let args = (&out, -1i8, 2u16, -3i32, -4i64, 5u64 << 40, 1.0f32, -2.0f64, pair, Argument::Null);
    stage.queue.launch(&stage.kernel("echo")?, ONE, args)?;
    assert_eq!(*out.read()?, [!0, 2, !2, !3, 5 << 40, 0x3f80_0000, 0xc << 60, 8, 0]);
    Ok(())
}

fn memory(stage: &Stage) -> Result<()> {
    let values = stage.gpu.buffer_from(&[0u32, 1, 2, 3, 4, 5, 6, 7])?;
    values.set_label("values")?;
    stage.queue.launch(&stage.kernel("bump")?, FOUR, (&values.view(1..7)?.view(1..5)?, 10u32))?;
    values.view(7..8)?.write(&[70])?;
    assert_eq!(*values.read()?, [0, 1, 12, 13, 14, 15, 6, 70]);

    let result = stage.gpu.zeros::<u32>(4)?;
    stage.queue.fill(&result.view(0..1)?, 0xab)?;
    stage.queue.copy(&values.view(5..7)?, &result.view(1..3)?)?;
    assert_eq!(*result.read()?, [0xabab_abab, 15, 6, 0]);
    assert!(stage.gpu.zeros::<u32>(0)?.read()?.is_empty());

    assert!(Buffer::<u8>::input("code")?.raw().read_only());
    let state = Buffer::<u32>::input("state")?;
    assert!(!state.raw().read_only());
    stage.queue.launch(&stage.kernel("bump")?, ONE, (&state, 1u32))?;
    state.output("state")
}

fn batches_and_sequences(stage: &Stage) -> Result<()> {
    let bump = stage.kernel("bump")?;
    let (first, second) = (stage.gpu.zeros::<u32>(4)?, stage.gpu.zeros::<u32>(4)?);
    let launches =
        [Launch::new(&bump, FOUR, (&first, 1u32)), Launch::new(&bump, ONE, (&first, 10u32))];
    stage.queue.launch_batch(&launches)?;
    assert_eq!(*first.read()?, [11, 1, 1, 1]);

    let sequence = stage.gpu.record(&launches)?;
    stage.queue.replay(&sequence)?;
    sequence.patch(0, 0, &Argument::Buffer(second.raw()))?;
    sequence.patch(1, 1, &Argument::U32(100))?;
    stage.queue.replay(&sequence)?;
    drop(sequence);
    assert_eq!(*first.read()?, [122, 2, 2, 2]);
    assert_eq!(*second.read()?, [1, 1, 1, 1]);
    Ok(())
}

fn signals(stage: &Stage) -> Result<()> {
    let (a, b) = (stage.gpu.signal(5)?, stage.gpu.signal(0)?);
    assert_eq!((a.add(-2), a.load()), (5, 3));
    b.store(-1);
    let brief = Some(Duration::from_millis(1));
    assert_eq!(wait_any(&[a.is(Less, 3), b.is(NotEqual, 0)], None)?, Some(1));
    assert_eq!(wait_any(&[a.is(Less, 3), b.is(Equal, 0)], brief)?, None);
    assert!(wait_all(&[a.is(GreaterOrEqual, 3), b.is(Equal, -1)], None)?);
    assert!(!wait_all(&[a.is(GreaterOrEqual, 3), b.is(Equal, 0)], brief)?);
    Ok(())
}

fn two_queues(stage: &Stage) -> Result<()> {
    let (bump, add) = (stage.kernel("bump")?, stage.kernel("add")?);
    let (x, y) = (stage.gpu.zeros::<u32>(4)?, stage.gpu.zeros::<u32>(4)?);
    let signal = || stage.gpu.signal(1);
    let (gate, never, bumped, done) = (signal()?, signal()?, signal()?, signal()?);
    let consumer = stage.gpu.queue()?;
    consumer.barrier_all(&[&gate, &bumped])?;
    consumer.launch(&add, FOUR, (&x, &x, &y, 4u32))?;
    consumer.notify(&done)?;
    stage.queue.barrier_any(&[&never, &gate])?;
    stage.queue.launch(&bump, FOUR, (&x, 21u32))?;
    stage.queue.notify(&bumped)?;

    assert_eq!(
        wait_any(&[bumped.is(Equal, 0), done.is(Equal, 0)], Some(Duration::from_millis(2)))?,
        None
    );
    gate.store(0);
    assert!(wait_all(&[done.is(Equal, 0)], None)?);
    consumer.synchronize()?;
    assert_eq!(*y.read()?, [42; 4]);
    Ok(())
}

fn time(stage: &Stage) -> Result<()> {
    let values = stage.gpu.zeros::<u32>(4)?;
    let before = stage.gpu.ticks()?;
    let span = stage.queue.launch_timed(&stage.kernel("bump")?, FOUR, (&values, 1u32))?;
    std::thread::sleep(Duration::from_millis(2));
    let ns = stage.gpu.ticks_to_ns(&[before, span.start, span.end, stage.gpu.ticks()?])?;
    assert!(ns.is_sorted() && ns[3] - ns[2] >= 1_900_000, "{ns:?}");
    Ok(())
}
