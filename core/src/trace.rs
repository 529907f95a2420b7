//! Recording a context's dispatches and transfers, and a front end's calls, on one time line.

use alloc::vec::Vec;
use core::ops::Range;

use crate::context::{Lock, State};
use crate::heap::TryVec;
use crate::queue::Timeline;
use crate::sync::{AtomicBool, Ordering::Relaxed};
use crate::{Clocks, Context, Error, Result, Text, Timing};

/// What a [`Span`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    /// A call on the host, given to [`Trace::host_span`].
    Host,
    /// A kernel.
    Dispatch,
    /// A copy or a fill.
    Transfer,
}

/// One interval of a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The name of the kernel or the call.
    pub name: Text,
    /// What it measures.
    pub kind: SpanKind,
    /// The index of the device and a number for the queue, unless it was on the host.
    pub queue: Option<(usize, u64)>,
    /// When it was, on the clock of [`Machine::now_ns`](crate::Machine::now_ns).
    pub ns: Range<u64>,
}

/// All that a [`Trace`] recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording {
    /// The spans, in no particular order.
    pub spans: Vec<Span>,
    /// The spans that are missing: past [`Trace::MAX_SPANS`], or of work that had not finished.
    pub lost: u64,
}

#[derive(Default)]
pub(crate) struct Tracer {
    on: AtomicBool,
    log: Lock<Log>,
}

#[derive(Default)]
struct Log {
    /// A device's spans hold ticks until the trace ends.
    recording: Recording,
    /// The spans whose work may be running, by index.
    pending: Vec<(usize, Timing)>,
    /// The length of `pending` at which to look at it again.
    harvest_at: usize,
    /// Each device's clocks when its first span was added.
    first_clocks: Vec<(usize, Clocks)>,
}

impl Log {
    fn add(&mut self, span: Span, timing: Option<&Timing>) -> Result<()> {
        let spans = &mut self.recording.spans;
        if spans.len() >= Trace::MAX_SPANS {
            return Err(Error::OutOfHeap);
        }
        spans.try_reserve(1)?;
        timing
            .into_iter()
            .try_for_each(|timing| self.pending.try_push((spans.len(), timing.clone())))?;
        spans.try_push(span)?;
        if self.pending.len() >= self.harvest_at {
            self.harvest();
        }
        Ok(())
    }

    /// Takes the ticks of finished work, so that its signals can go.
    fn harvest(&mut self) {
        let spans = &mut self.recording.spans;
        self.pending.retain(|(index, timing)| {
            timing.ticks().map(|ticks| spans[*index].ns = ticks).is_none()
        });
        self.harvest_at = 2 * self.pending.len() + 16;
    }
}

impl Tracer {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.on.load(Relaxed)
    }
}

impl State {
    /// Adds queued work to the trace, if there is one. Failing to must not fail the work.
    pub fn trace(&self, name: &str, kind: SpanKind, timeline: &Timeline, timing: &Timing) {
        let (mut log, device) = (self.space.lock(&self.tracer.log), timeline.channel.device);
        if !self.tracer.is_on() {
            return;
        }
        let mut add = || {
            if log.first_clocks.iter().all(|(known, _)| *known != device) {
                log.first_clocks.try_push((device, self.space.machine.clocks(device)?))?;
            }
            let queue = Some((device, timeline.id));
            log.add(Span { name: Text::new(name), kind, queue, ns: 0..0 }, Some(timing))
        };
        log.recording.lost += u64::from(add().is_err());
    }
}

/// Records a context's work until it is [finished](Self::finish) or dropped. Meanwhile each
/// dispatch costs a signal and a second packet.
pub struct Trace(Context);

impl Context {
    /// Starts to record. A context has one trace at a time.
    pub fn trace(&self) -> Result<Trace> {
        self.state().check()?;
        if self.state().tracer.on.swap(true, Relaxed) {
            return Err(Error::invalid("the context is being traced already"));
        }
        Ok(Trace(self.clone()))
    }
}

impl Trace {
    /// The most spans that a trace keeps.
    pub const MAX_SPANS: usize = 1 << 20;

    /// Adds a call that began at `start_ns`, by [`Machine::now_ns`](crate::Machine::now_ns), and
    /// ends now.
    pub fn host_span(&self, name: impl core::fmt::Display, start_ns: u64) {
        let state = self.0.state();
        let ns = start_ns..state.space.machine.now_ns();
        let span = Span { name: Text::new(name), kind: SpanKind::Host, queue: None, ns };
        if !state.space.is_forked() {
            let mut log = state.space.lock(&state.tracer.log);
            log.recording.lost += u64::from(log.add(span, None).is_err());
        }
    }

    /// Stops recording, without waiting for work in flight. It works after a fault too.
    pub fn finish(self) -> Result<Recording> {
        let mut log = self.take_log(false);
        log.harvest();
        let Log { mut recording, pending, first_clocks, .. } = log;
        let mut unfinished = pending.iter().map(|(index, _)| *index).peekable();
        let mut indices = 0..;
        recording
            .spans
            .retain(|_| indices.next().and_then(|index| unfinished.next_if_eq(&index)).is_none());
        recording.lost += pending.len() as u64;

        for (device, first) in first_clocks {
            let converter = self.0.machine().clocks(device)?.converter_since(&first);
            let on_device = |span: &&mut Span| span.queue.is_some_and(|(index, _)| index == device);
            for Span { ns, .. } in recording.spans.iter_mut().filter(on_device) {
                *ns = converter.convert(ns.start)..converter.convert(ns.end.max(ns.start));
            }
        }
        Ok(recording)
    }

    fn take_log(&self, stop: bool) -> Log {
        let state = self.0.state();
        if state.space.is_forked() {
            return Log::default();
        }
        // Under the lock, so that the next trace starts with an empty log and keeps all of its own.
        let mut log = state.space.lock(&state.tracer.log);
        state.tracer.on.store(!stop, Relaxed);
        core::mem::take(&mut log)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.take_log(true);
    }
}
