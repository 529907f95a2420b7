//! Shows that the model enforces each of its rules, by breaking them one at a time.

mod contexts;
mod events;
mod memory;
mod queues;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use zerocopy::{Immutable, IntoBytes};

use crate::files::OpenFile;
use crate::model::Model;
use crate::pages::{MapRequest, PAGE};
use crate::uapi::{Call::*, *};

/// The errno of a refused call.
type Outcome<T> = Result<T, i32>;

const READ_WRITE: u32 = GTT | WRITABLE;

/// A program's side of one context.
struct Client {
    model: &'static Model,
    kfd: i32,
    /// By GPU, for those whose VM is acquired.
    render: Vec<i32>,
}

/// An allocation whose address the test owns.
#[derive(Clone, Copy)]
struct Block {
    address: u64,
    handle: u64,
    offset: u64,
}

impl Block {
    /// Only once it is mapped for the CPU.
    fn word(&self, offset: u64) -> &'static AtomicU64 {
        // SAFETY: tests never unmap their blocks.
        unsafe { AtomicU64::from_ptr((self.address + offset) as *mut u64) }
    }
}

/// Addresses that nothing else will use.
fn reserve(bytes: u64) -> u64 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping at no fixed address disturbs nothing.
    unsafe {
        libc::mmap(std::ptr::null_mut(), bytes as usize, libc::PROT_READ, flags, -1, 0) as u64
    }
}

impl Client {
    fn new(settings: &str) -> Self {
        Self::open(Model::start(settings)).acquire_all()
    }

    fn open(model: &'static Model) -> Self {
        Self { model, kfd: model.open(Path::new("dev/kfd"), 0).unwrap().unwrap(), render: vec![] }
    }

    fn open_render(&self, gpu: usize) -> i32 {
        self.model.open(&crate::sysfs::render_node(&self.model.machine, gpu), 0).unwrap().unwrap()
    }

    fn acquire(&self, gpu: usize, render: i32) -> Outcome<()> {
        self.call(ACQUIRE_VM, AcquireVm { drm_fd: render as u32, gpu_id: self.id(gpu) }).map(drop)
    }

    fn acquire_all(mut self) -> Self {
        for gpu in 0..self.model.machine.gpus {
            self.render.push(self.open_render(gpu));
            self.acquire(gpu, self.render[gpu]).unwrap();
        }
        self
    }

    fn id(&self, gpu: usize) -> u32 {
        self.model.machine.gpu_id(gpu)
    }

    fn file(&self, fd: i32) -> Arc<OpenFile> {
        self.model.files.get(fd).unwrap()
    }

    fn call_in_place<T: IntoBytes + Immutable>(&self, call: Call, args: &mut T) -> Outcome<()> {
        let number = IOCTLS.iter().find(|ioctl| ioctl.call == call).unwrap().number;
        let request = (size_of::<T>() as u32) << 16 | number;
        self.model.ioctl(&self.file(self.kfd), request, &raw mut *args as u64).map_err(|r| r.errno)
    }

    fn call<T: IntoBytes + Immutable>(&self, call: Call, mut args: T) -> Outcome<T> {
        self.call_in_place(call, &mut args).map(|()| args)
    }

    fn errno<T: IntoBytes + Immutable>(&self, call: Call, args: T) -> i32 {
        self.call(call, args).err().unwrap_or(0)
    }

    fn allocate_at(&self, gpu: usize, address: u64, size: u64, flags: u32) -> Outcome<Block> {
        let gpu_id = self.id(gpu);
        let args =
            AllocMemory { va_addr: address, size, handle: 0, mmap_offset: address, gpu_id, flags };
        let args = self.call(ALLOC_MEMORY_OF_GPU, args)?;
        Ok(Block { address, handle: args.handle, offset: args.mmap_offset })
    }

    fn allocate(&self, bytes: u64, flags: u32) -> Outcome<Block> {
        self.allocate_at(0, reserve(bytes), bytes, flags)
    }

    /// `MAP` or `UNMAP`, and the count of GPUs that it got through.
    fn on_gpus(&self, call: Call, block: Block, gpus: &[usize]) -> (i32, u32) {
        let ids: Vec<_> = gpus.iter().map(|&gpu| self.id(gpu)).collect();
        let (device_ids_array_ptr, n_devices) = (ids.as_ptr() as u64, ids.len() as u32);
        let mut args =
            MapMemory { handle: block.handle, device_ids_array_ptr, n_devices, n_success: 0 };
        (self.call_in_place(call, &mut args).err().unwrap_or(0), args.n_success)
    }

    fn mmap(&self, fd: i32, address: u64, bytes: u64, offset: u64) -> Outcome<u64> {
        let request = MapRequest {
            address: address as *mut _,
            bytes: bytes as usize,
            protection: libc::PROT_READ | libc::PROT_WRITE,
            flags: libc::MAP_SHARED | libc::MAP_FIXED,
            offset,
        };
        // SAFETY: the address is the test's own reservation.
        unsafe { self.model.map(self.file(fd), &request) }.map(|it| it as u64).map_err(|r| r.errno)
    }

    /// Memory that the first GPU and the CPU both see.
    fn shared(&self, bytes: u64, flags: u32) -> Block {
        let block = self.allocate(bytes, flags).unwrap();
        self.mmap(self.render[0], block.address, bytes, block.offset).unwrap();
        assert_eq!(self.on_gpus(MAP_MEMORY_TO_GPU, block, &[0]), (0, 1));
        block
    }

    fn give_event_page(&self) -> Block {
        let page = self.shared(8 * PAGE, READ_WRITE);
        let args = CreateEvent {
            event_page_offset: page.handle,
            event_type: EVENT_MEMORY,
            ..Default::default()
        };
        self.call(CREATE_EVENT, args).unwrap();
        page
    }

    fn event(&self, event_type: u32) -> Outcome<u32> {
        let args = CreateEvent { event_type, auto_reset: 1, ..Default::default() };
        self.call(CREATE_EVENT, args).map(|args| args.event_id)
    }

    /// What the driver wrote into the event's entry, or `None` after a timeout.
    fn wait(&self, event_id: u32, last_age: u64, timeout: u32) -> Outcome<Option<[u64; 4]>> {
        let mut entry = EventData {
            memory_exception_data: [last_age, 0, 0, 0],
            event_id,
            ..Default::default()
        };
        let events_ptr = &raw mut entry as u64;
        let args =
            WaitEvents { events_ptr, num_events: 1, wait_for_all: 0, timeout, wait_result: 9 };
        let is_complete = self.call(WAIT_EVENTS, args)?.wait_result == WAIT_COMPLETE;
        Ok(is_complete.then_some(entry.memory_exception_data))
    }

    /// Valid arguments for an AQL queue, whose sizes for gfx1100 with 96 CUs are worked out by hand.
    fn queue_args(&self) -> CreateQueue {
        let (ring, state) =
            (self.shared(PAGE, READ_WRITE | EXECUTABLE), self.shared(PAGE, READ_WRITE));
        (0..PAGE).step_by(64).for_each(|slot| ring.word(slot).store(1, SeqCst));
        state.word(0x88).store(0x80, SeqCst);
        CreateQueue {
            ring_base_address: ring.address,
            ring_size: PAGE as u32,
            write_pointer_address: state.address + 0x38,
            read_pointer_address: state.address + 0x80,
            gpu_id: self.id(0),
            queue_type: QUEUE_AQL,
            queue_percentage: 100,
            queue_priority: 7,
            eop_buffer_address: self.shared(PAGE, READ_WRITE).address,
            eop_buffer_size: PAGE,
            ctx_save_restore_address: self.shared(0x2c0_2000, READ_WRITE).address,
            ctx_save_restore_size: 0x2be_a000,
            ctl_stack_size: 0xa000,
            ..Default::default()
        }
    }

    fn live(&self, what: &str) -> u64 {
        self.model.statistics()["live"][what].as_u64().unwrap()
    }
}
