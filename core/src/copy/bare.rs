//! Copies whose memory and signals the caller keeps alive.

use super::commands::Command;
use super::engine::PACKETS_AT_ONCE;
use super::{CopyEngine, Operation};
use crate::abi::AmdSignal;
use crate::context::Line;
use crate::{Context, Error, Result, SpanKind, Timing};

/// Operations between signals, all named by address.
pub(crate) struct BareWork<Signals, Operations> {
    /// The signals that must reach 0 first.
    pub after: Signals,
    pub operations: Operations,
    /// Where to store the ticks of the start and the end.
    pub stamps: Option<[u64; 2]>,
    /// The signal to decrement at the end.
    pub done: u64,
    /// Its value now. An engine without atomics stores one less, so it must not change meanwhile.
    pub done_value: i64,
    /// Whether to raise its event.
    pub interrupts: bool,
}

impl CopyEngine {
    pub fn run_bare(
        &self,
        context: &Context,
        work: BareWork<impl Iterator<Item = u64> + Clone, impl Iterator<Item = Operation> + Clone>,
    ) -> Result<()> {
        let BareWork { after, operations, stamps, done, done_value, interrupts } = work;
        let (state, dialect) = (context.state(), self.dialect);
        let decrement = match u32::try_from(done_value) {
            _ if dialect.atomics => Command::decrement(done),
            Ok(value @ 1..) => dialect.set_low_word(done, value - 1),
            _ => {
                return Err(Error::unsupported(
                    "without PCIe atomics, a copy's signal must be positive and fit 32 bits",
                ));
            }
        };
        let image = match interrupts {
            true => state.space.connect(Line::for_signal(done))?,
            false => AmdSignal::default(),
        };
        let timing = (state.tracer.is_on())
            .then(|| Timing::of_transfer(&context.device(self.timeline.channel.device)?))
            .transpose()?;
        let traced = timing.as_ref().map(|timing| [timing.start_address(), timing.end_address()]);
        let stamp = |end: usize| {
            stamps.into_iter().chain(traced).map(move |places| Command::timestamp(places[end]))
        };
        let moves = operations.flat_map(|it| (0..it.len()).map(move |index| it.command(index)));
        let mut commands = (after.flat_map(|signal| dialect.wait_for_zero(signal)))
            .chain(stamp(0))
            .chain(dialect.acquire())
            .chain(moves)
            .chain(dialect.release())
            .chain(stamp(1))
            .chain(timing.iter().map(|timing| dialect.set_low_word(timing.signal().address(), 0)))
            .chain([decrement])
            .chain(dialect.interrupt(&image))
            .peekable();
        while commands.peek().is_some() {
            let (part, signal) = (PACKETS_AT_ONCE as usize, timing.as_ref().map(Timing::signal));
            let resources = [signal.map(|signal| &signal.0)];
            self.submit(state, &resources, &|emit| commands.clone().take(part).for_each(emit))?;
            commands.nth(part - 1);
        }
        timing.inspect(|timing| state.trace("copy", SpanKind::Transfer, &self.timeline, timing));
        Ok(())
    }
}
