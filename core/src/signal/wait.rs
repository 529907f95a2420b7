//! Waiting for several signals at once.

use core::time::Duration;

use super::{Condition, Signal};
use crate::context::Wake;
use crate::{Context, Error, Result};

/// One entry of a wait. An absent signal is skipped.
type Entry<'a> = (Option<&'a Signal>, Condition);

impl Context {
    /// Waits until one of the signals meets its condition, and returns the first such entry's index
    /// and value. If no signal is present, nothing could ever satisfy it: it returns `None` at once.
    ///
    /// Each look takes time linear in the set, and nothing is allocated.
    ///
    /// ```
    #[doc = example_gpu!()]
    /// use aqueduct_core::Condition::{AtLeast, Equal};
    ///
    /// let (a, b) = (gpu.signal(1)?, gpu.signal(7)?);
    /// let set = [(Some(&a), Equal(0)), (None, Equal(0)), (Some(&b), AtLeast(5))];
    /// assert_eq!(gpu.context().wait_any(&set, None)?, Some((2, 7)));
    /// # Ok::<(), aqueduct_core::Error>(())
    /// ```
    pub fn wait_any(
        &self,
        set: &[Entry],
        timeout: Option<Duration>,
    ) -> Result<Option<(usize, i64)>> {
        if !self.check_set(set)? {
            return self.state().check().map(|()| None);
        }
        let first_met = || {
            let mut entries = set.iter().enumerate();
            entries.find_map(|(index, (signal, condition))| {
                Some((index, (*signal)?.test(*condition)?))
            })
        };
        let wake = Wake::Signals(&|visit| each_address(set, visit));
        self.state().wait_for(timeout, wake, first_met).map(Some)
    }

    /// Waits until each signal has been seen to meet its condition, though not at one instant. An
    /// empty or all-absent set is satisfied at once.
    ///
    /// `values` is empty, or as long as the set to receive the satisfying values, with 0 for absent
    /// signals. The whole wait takes time linear in the set, and nothing is allocated.
    pub fn wait_all(
        &self,
        set: &[Entry],
        values: &mut [i64],
        timeout: Option<Duration>,
    ) -> Result<()> {
        self.check_set(set)?;
        if !values.is_empty() && values.len() != set.len() {
            let (signals, values) = (set.len(), values.len());
            return Err(Error::invalid(format_args!("{values} places for {signals} values")));
        }
        let state = self.state();
        state.check()?;
        let mut until = None;
        for (index, (signal, condition)) in set.iter().enumerate() {
            let value = match signal.map(|signal| (signal, signal.test(*condition))) {
                None => 0,
                Some((_, Some(value))) => value,
                Some((signal, None)) => {
                    let until = *until.get_or_insert_with(|| state.deadline_after(timeout));
                    signal.wait(*condition, state.time_until(until))?
                }
            };
            if let Some(place) = values.get_mut(index) {
                *place = value;
            }
        }
        Ok(())
    }

    /// Checks that the signals are this context's, and says whether there are any.
    fn check_set(&self, set: &[Entry]) -> Result<bool> {
        let mut signals = set.iter().filter_map(|(signal, _)| *signal);
        signals.try_fold(false, |_, signal| signal.0.check_context(self.state()).map(|()| true))
    }
}

fn each_address(set: &[Entry], visit: &mut dyn FnMut(u64)) {
    set.iter().filter_map(|(signal, _)| *signal).for_each(|signal| visit(signal.address()));
}
