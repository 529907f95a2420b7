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

/// The page in which a GPU marks an event before it interrupts.
type Mailboxes = [u64; 4096];
static UNSIGNALLED: Mailboxes = [u64::MAX; _];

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

#[derive(Default)]
struct Table {
    page: Option<Allocation>,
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
    pub fn new(kfd: Arc<DeviceFile>) -> Self {
        Self { kfd, table: Mutex::default() }
    }

    /// Starts to collect exceptions. The driver tells nobody of one that came before.
    pub fn watch(&self) -> Result<()> {
        self.get_or_create(HARDWARE).map(drop)
    }

    /// Lets a GPU raise events. The first one to be connected must `allocate` the mailboxes.
    pub fn connect(
        &self,
        gpu_id: u32,
        allocate: impl FnOnce(u64) -> Result<Allocation>,
    ) -> Result<()> {
        let mut table = lock(&self.table);
        let page = match &mut table.page {
            Some(page) => page,
            absent => absent.insert(allocate(size_of::<Mailboxes>() as u64)?),
        };
        // The driver refuses to free the page once it has been offered.
        page.hand_over();
        page.map(gpu_id)?;
        drop(table);
        self.alarm().map(drop)
    }

    /// Erases whatever kernels wrote to the mailboxes.
    pub fn wipe(&self) -> Result<()> {
        lock(&self.table).page.as_mut().map_or(Ok(()), |page| page.write(0, UNSIGNALLED))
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
        self.events.try_reserve(1)?;
        let kind = WATCHED.get(self.events.len()).copied().unwrap_or(CreateEvent::SIGNAL);
        // Exceptions stay set, so that every waiter and every later user learns of them.
        let is_signal = kind == CreateEvent::SIGNAL;
        let create = |page_handle| {
            let auto_reset = is_signal.into();
            let mut request = CreateEvent { page_handle, kind, auto_reset, ..Default::default() };
            kfd.try_call(&mut request).map(|()| request)
        };
        let (handle, mailboxes) =
            self.page.as_ref().map_or((0, 0), |page| (page.handle(), page.region().address()));
        // The first signal event brings the page.
        let offers_page = self.events.len() == ALARM;
        let offered_before = offers_page && std::mem::replace(&mut self.page_offered, true);
        let created = match create(if offers_page { handle } else { 0 }) {
            // An earlier call that failed may have taken the page all the same.
            Err(Errno::EINVAL) if offered_before => create(0),
            result => result,
        };
        let created = created.map_err(failure::<CreateEvent>)?;
        let mailbox = mailboxes + u64::from(created.slot) * 8;
        let event = Event { id: created.event_id, mailbox };
        self.events.push(Known { event, age: is_signal.into() });
        Ok(())
    }
}

fn positions(events: EventSet) -> impl Iterator<Item = usize> + Clone {
    events.iter().map(|n| WATCHED.len() + n)
}
