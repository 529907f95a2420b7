//! The events of one driver context: what waiters sleep on, and how faults reach them.

use std::sync::{Arc, Mutex};

use aqueduct_core::Result;
use aqueduct_core::platform::{Event, EventSet};
use nix::errno::Errno;

use super::file::{DeviceFile, failure};
use super::lock;
use super::memory::Allocation;
use super::uapi::{
    CreateEvent, EventEntry, HardwareException, MemoryException, SetEvent, WaitEvents,
};

const SLOTS: usize = 4096;
/// The size of the page of mailboxes.
pub const PAGE_BYTES: u64 = (SLOTS * size_of::<u64>()) as u64;

/// The kinds of the events that every wait includes, in the order of their creation. The last is
/// the alarm, which the driver sets for a queue's exception and we set for our own faults.
const WATCHED: [u32; 3] =
    [CreateEvent::MEMORY_EXCEPTION, CreateEvent::HARDWARE_EXCEPTION, CreateEvent::SIGNAL];
const MEMORY: usize = 0;
const HARDWARE: usize = 1;
const ALARM: usize = 2;

/// What the driver reports to a whole context. Either is final.
pub enum Exception {
    Memory(MemoryException),
    Hardware(HardwareException),
}

pub struct Events {
    kfd: Arc<DeviceFile>,
    table: Mutex<Table>,
}

struct Table {
    page: Allocation,
    page_offered: bool,
    /// [`WATCHED`], then the events of address spaces.
    events: Vec<Known>,
}

#[derive(Clone, Copy)]
struct Known {
    event: Event,
    /// How often a signal event had been set when a wait last saw it, plus 1. The driver ends a
    /// wait at once if its own count differs, so a stale age costs a call but loses nothing.
    age: u64,
}

impl Events {
    /// Takes the page that will hold the mailboxes.
    pub fn new(kfd: Arc<DeviceFile>, mut page: Allocation) -> Self {
        // The driver refuses to free a page that it has been offered.
        page.hand_over();
        Self { kfd, table: Mutex::new(Table { page, page_offered: false, events: Vec::new() }) }
    }

    /// Lets a GPU raise events.
    pub fn connect(&self, gpu_id: u32) -> Result<()> {
        lock(&self.table).page.map(gpu_id)?;
        self.alarm().map(drop)
    }

    /// Erases whatever kernels wrote to the page.
    pub fn wipe(&self) -> Result<()> {
        lock(&self.table).page.write(0, [u64::MAX; SLOTS])
    }

    /// The event that wakes every waiter.
    pub fn alarm(&self) -> Result<Event> {
        self.get_or_create(ALARM)
    }

    /// The `n`-th event of an address space. Those that share a context share its events.
    pub fn signal(&self, n: usize) -> Result<Event> {
        self.get_or_create(WATCHED.len() + n)
    }

    pub fn sound_alarm(&self) {
        self.set([ALARM]);
    }

    pub fn raise(&self, events: EventSet) {
        self.set(positions(events));
    }

    /// Sleeps as [`AddressSpace::sleep`](aqueduct_core::platform::AddressSpace::sleep) does.
    pub fn wait(
        &self,
        events: EventSet,
        timeout_ms: u32,
        still_waiting: impl FnOnce() -> bool,
    ) -> Result<Option<Exception>> {
        self.wait_at((0..WATCHED.len()).chain(positions(events)), timeout_ms, still_waiting)
    }

    /// Waits for nothing but an exception of the whole context.
    pub fn await_exception(&self, timeout_ms: u32) -> Result<Option<Exception>> {
        self.wait_at(0..ALARM, timeout_ms, || true)
    }

    /// `wanted` holds rising positions, and starts with the exceptions.
    fn wait_at(
        &self,
        wanted: impl Iterator<Item = usize> + Clone,
        timeout_ms: u32,
        still_waiting: impl FnOnce() -> bool,
    ) -> Result<Option<Exception>> {
        let mut entries = [EventEntry::default(); WATCHED.len() + EventSet::CAPACITY];
        let mut count = 0;
        let table = lock(&self.table);
        for known in wanted.clone().map_while(|position| table.events.get(position)) {
            entries[count] = EventEntry::new(known.event.id, known.age);
            count += 1;
        }
        drop(table);
        if count == 0 || !still_waiting() {
            return Ok(None);
        }
        self.kfd.call(&mut WaitEvents::any(&mut entries[..count], timeout_ms))?;

        let mut table = lock(&self.table);
        for (position, entry) in wanted.zip(&entries[..count]).skip(ALARM) {
            let known = &mut table.events[position];
            known.age = known.age.max(entry.age());
        }
        // An error in the memory chips raises both, and only the hardware's says why.
        let hardware = entries[HARDWARE].hardware_exception().map(Exception::Hardware);
        Ok(hardware.or_else(|| entries[MEMORY].memory_exception().map(Exception::Memory)))
    }

    fn set(&self, positions: impl IntoIterator<Item = usize>) {
        for position in positions {
            let Some(known) = lock(&self.table).events.get(position).copied() else { continue };
            // It fails only for an unknown id.
            let _ = self.kfd.release(&mut SetEvent { event_id: known.event.id, pad: 0 });
        }
    }

    fn get_or_create(&self, position: usize) -> Result<Event> {
        let mut table = lock(&self.table);
        loop {
            if let Some(known) = table.events.get(position) {
                return Ok(known.event);
            }
            table.create_next(&self.kfd)?;
        }
    }
}

impl Table {
    fn create_next(&mut self, kfd: &DeviceFile) -> Result<()> {
        let kind = WATCHED.get(self.events.len()).copied().unwrap_or(CreateEvent::SIGNAL);
        // Exceptions stay set, so that every waiter and every later user learns of them.
        let is_signal = kind == CreateEvent::SIGNAL;
        let create = |page_handle| {
            let auto_reset = is_signal.into();
            let mut request = CreateEvent { page_handle, kind, auto_reset, ..Default::default() };
            kfd.try_call(&mut request).map(|()| request)
        };
        let offered_before = std::mem::replace(&mut self.page_offered, true);
        let created = match create(if self.events.is_empty() { self.page.handle() } else { 0 }) {
            // A first call that failed may have taken the page all the same.
            Err(Errno::EINVAL) if self.events.is_empty() && offered_before => create(0),
            result => result,
        };
        let created = created.map_err(failure::<CreateEvent>)?;
        let mailbox = self.page.region().address() + u64::from(created.slot) * 8;
        let event = Event { id: created.event_id, mailbox };
        self.events.push(Known { event, age: is_signal.into() });
        Ok(())
    }
}

fn positions(events: EventSet) -> impl Iterator<Item = usize> + Clone {
    events.iter().map(|n| WATCHED.len() + n)
}
