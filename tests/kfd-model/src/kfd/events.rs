//! Events and waits, after `kfd_events.c`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use libc::{EINVAL, EIO, ENOMEM, ENOSPC};
use zerocopy::IntoBytes;

use super::OFFSET_EVENTS;
use crate::ids::Ids;
use crate::machine::Machine;
use crate::pages::Pages;
use crate::uapi::{self, CreateEvent, EventData, SIGNAL_EVENT_LIMIT, WaitEvents};
use crate::{Result, lock, refusal, require, user};

const FIRST_NONSIGNAL_ID: u32 = 1 << 30;
const UNSIGNALED: u64 = u64::MAX;
const PAGE_BYTES: u64 = SIGNAL_EVENT_LIMIT as u64 * 8;
const UNKNOWN_EVENT: &str = "the event id is unknown";

pub struct Events {
    table: Mutex<Table>,
    changed: Condvar,
    abi: u32,
    /// `RUNTIME_ENABLE`, without which no queue exception reaches the program.
    pub runtime_is_enabled: AtomicBool,
}

struct Table {
    events: BTreeMap<u32, Event>,
    signal_ids: Ids,
    other_ids: Ids,
    signals: u32,
    max_signals: u32,
    made: u64,
    /// The mailboxes.
    page: Option<Arc<Pages>>,
}

struct Event {
    /// Tells it from a later event with the same id.
    serial: u64,
    kind: u32,
    auto_reset: bool,
    signaled: bool,
    age: u64,
    waiters: u32,
    /// What a waiter is told of an exception.
    data: Vec<u8>,
}

/// One entry of a wait.
struct Waiter {
    id: u32,
    serial: u64,
    uses_age: bool,
    /// The event's age when the waiter joined its queue; absent if it was satisfied at once.
    queued_at: Option<u64>,
}

impl Event {
    /// `set_event`
    fn set(&mut self) {
        self.signaled = !self.auto_reset || self.waiters == 0;
        self.age += 1;
    }
}

impl Table {
    fn awaited(&mut self, waiter: &Waiter) -> Option<&mut Event> {
        self.events.get_mut(&waiter.id).filter(|event| event.serial == waiter.serial)
    }

    /// Absent if the event has been destroyed.
    fn is_activated(&mut self, waiter: &Waiter) -> Option<bool> {
        self.awaited(waiter).map(|event| waiter.queued_at != Some(event.age))
    }

    /// `test_event_condition`
    fn test(&mut self, waiters: &[Waiter], needs_all: bool) -> u32 {
        let mut activated = 0;
        for waiter in waiters {
            match self.is_activated(waiter) {
                None => return uapi::WAIT_FAIL,
                Some(true) if !needs_all => return uapi::WAIT_COMPLETE,
                Some(is_activated) => activated += usize::from(is_activated),
            }
        }
        if activated == waiters.len() { uapi::WAIT_COMPLETE } else { uapi::WAIT_TIMEOUT }
    }

    fn cpu_signalable(&mut self, id: u32) -> Result<&mut Event> {
        let event = self.events.get_mut(&id).filter(|event| event.kind == uapi::EVENT_SIGNAL);
        event.ok_or(refusal(EINVAL, "the id is no signal event's"))
    }
}

impl Events {
    pub fn new(machine: &Machine) -> Self {
        let table = Table {
            events: BTreeMap::new(),
            signal_ids: Ids::from(1),
            other_ids: Ids::from(FIRST_NONSIGNAL_ID),
            signals: 0,
            max_signals: machine.max_signal_events.min(SIGNAL_EVENT_LIMIT - 1),
            made: 0,
            page: None,
        };
        let (changed, runtime_is_enabled) = Default::default();
        Self { table: Mutex::new(table), changed, abi: machine.abi, runtime_is_enabled }
    }

    pub fn count(&self) -> usize {
        lock(&self.table).events.len()
    }

    pub fn page(&self) -> Option<Arc<Pages>> {
        lock(&self.table).page.clone()
    }

    /// `kfd_event_page_set`
    pub fn set_page(&self, page: Arc<Pages>) -> Result {
        let mut table = lock(&self.table);
        require(table.page.is_none(), EINVAL, "the event page is set already")?;
        let slots = page.words().get(..SIGNAL_EVENT_LIMIT as usize);
        let slots = slots.ok_or(refusal(EINVAL, "the event page has under 32 KiB"))?;
        slots.iter().for_each(|slot| slot.store(UNSIGNALED, SeqCst));
        table.page = Some(page);
        Ok(())
    }

    pub fn create(&self, args: &mut CreateEvent) -> Result {
        let is_signal = matches!(args.event_type, uapi::EVENT_SIGNAL | uapi::EVENT_DEBUG);
        args.event_page_offset = 0;
        if is_signal && self.page().is_none() {
            // Older kernels make a page of their own, which no GPU mapping reaches.
            require(self.abi < 19, ENOMEM, "no event page has been given")?;
            self.set_page(Arc::new(Pages::new(PAGE_BYTES)?))?;
            let mut table = lock(&self.table);
            table.max_signals = table.max_signals.min(255);
        }
        let mut table = lock(&self.table);
        let id = if is_signal {
            require(table.signals < table.max_signals, ENOSPC, "the signal events are used up")?;
            table.signals += 1;
            let id = table.signal_ids.take_lowest();
            table.page.iter().for_each(|page| page.words()[id as usize].store(UNSIGNALED, SeqCst));
            (args.event_page_offset, args.event_slot_index) = (OFFSET_EVENTS, id);
            id
        } else {
            table.other_ids.take_lowest()
        };
        (args.event_id, args.event_trigger_data) = (id, id);
        table.made += 1;
        let event = Event {
            serial: table.made,
            kind: args.event_type,
            auto_reset: args.auto_reset != 0,
            signaled: false,
            age: 1,
            waiters: 0,
            data: Vec::new(),
        };
        table.events.insert(id, event);
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result {
        let mut table = lock(&self.table);
        table.events.remove(&id).ok_or(refusal(EINVAL, UNKNOWN_EVENT))?;
        if id < FIRST_NONSIGNAL_ID {
            table.signals -= 1;
            table.signal_ids.give_back(id);
        } else {
            table.other_ids.give_back(id);
        }
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result {
        lock(&self.table).cpu_signalable(id)?.set();
        self.changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result {
        lock(&self.table).cpu_signalable(id).map(|event| event.signaled = false)
    }

    /// `kfd_signal_event_interrupt`: only a written mailbox counts. If that of `id` is not, every
    /// mailbox is searched.
    pub fn interrupt(&self, id: u32) {
        let Table { events, page: Some(page), .. } = &mut *lock(&self.table) else { return };
        let mut fire = |(&id, event): (&u32, &mut Event)| {
            let is_written = page.words()[id as usize].swap(UNSIGNALED, SeqCst) != UNSIGNALED;
            is_written.then(|| event.set()).is_some()
        };
        if id >= SIGNAL_EVENT_LIMIT || !events.range_mut(id..=id).any(&mut fire) {
            events.range_mut(..SIGNAL_EVENT_LIMIT).for_each(|entry| _ = fire(entry));
        }
        self.changed.notify_all();
    }

    /// Sets every event of an exception's kind.
    pub fn broadcast(&self, kind: u32, data: &[u8]) {
        for event in lock(&self.table).events.values_mut().filter(|event| event.kind == kind) {
            event.data = data.to_vec();
            event.set();
        }
        self.changed.notify_all();
    }

    /// `kfd_wait_on_events`
    pub fn wait(&self, args: &mut WaitEvents) -> Result {
        args.wait_result = uapi::WAIT_FAIL;
        require(args.num_events <= SIGNAL_EVENT_LIMIT, EINVAL, "too many events")?;
        let entries: Vec<EventData> = user::read_array(args.events_ptr, args.num_events)?;
        let mut table = lock(&self.table);
        let all_exist = entries.iter().all(|entry| table.events.contains_key(&entry.event_id));
        require(all_exist, EINVAL, UNKNOWN_EVENT)?;
        let waiters: Vec<_> =
            entries.iter().filter_map(|it| self.enqueue(&mut table, it)).collect();

        let timeout = match args.timeout {
            0 => Duration::ZERO,
            u32::MAX => Duration::from_secs(u32::MAX.into()),
            // One jiffy more, at 250 Hz.
            ms => Duration::from_millis(u64::from(ms) + 4),
        };
        let needs_all = args.wait_for_all != 0;
        let is_pending = |table: &mut Table| table.test(&waiters, needs_all) == uapi::WAIT_TIMEOUT;
        let woken = self.changed.wait_timeout_while(table, timeout, is_pending);
        let mut table = woken.unwrap_or_else(PoisonError::into_inner).0;

        let result = table.test(&waiters, needs_all);
        let mut copied = Ok(());
        for (index, waiter) in waiters.iter().enumerate() {
            let is_told = result == uapi::WAIT_COMPLETE && table.is_activated(waiter) == Some(true);
            let Some(event) = table.awaited(waiter) else { continue };
            event.waiters -= u32::from(waiter.queued_at.is_some());
            if is_told {
                let data = if waiter.uses_age { event.age.as_bytes() } else { &event.data };
                let entry = args.events_ptr + (index * size_of::<EventData>()) as u64;
                copied = copied.and(user::write(entry, data));
            }
        }
        copied?;
        args.wait_result = result;
        require(result != uapi::WAIT_FAIL, EIO, "an awaited event was destroyed")
    }

    /// `init_event_waiter`
    fn enqueue(&self, table: &mut Table, entry: &EventData) -> Option<Waiter> {
        let (event, last_age) =
            (table.events.get_mut(&entry.event_id)?, entry.memory_exception_data[0]);
        let uses_age = self.abi >= 14 && event.kind == uapi::EVENT_SIGNAL && last_age != 0;
        let is_activated = event.signaled || uses_age && event.age != last_age;
        event.signaled &= !event.auto_reset;
        event.waiters += u32::from(!is_activated);
        let queued_at = (!is_activated).then_some(event.age);
        Some(Waiter { id: entry.event_id, serial: event.serial, uses_age, queued_at })
    }
}
