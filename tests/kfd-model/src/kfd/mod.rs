//! One KFD context (`struct kfd_process`) and its ioctls, after `kfd_chardev.c`.

mod events;
mod interrupts;
mod memory;
mod queues;
mod resources;
mod vm;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use libc::{EBUSY, EEXIST, EINVAL, ENODEV, EPERM, ESRCH, ETIMEDOUT};
use zerocopy::IntoBytes;

use self::events::Events;
use self::memory::Buffer;
pub use self::memory::Exported;
use self::queues::UserQueue;
pub use self::resources::Resources;
use self::vm::Vm;
use crate::board::clock_ns;
use crate::ids::Ids;
use crate::ioctl::Arguments;
use crate::model::Model;
use crate::pages::{MapRequest, PAGE, Pages};
use crate::uapi::{self, Call};
use crate::{Result, lock, refusal, require, user};

/// An offset into `/dev/kfd` has its kind in the top two bits, and a GPU's id below them.
const OFFSET_DOORBELLS: u64 = 3 << 62;
const OFFSET_EVENTS: u64 = 2 << 62;
const OFFSET_MMIO: u64 = 0;
const OFFSET_GPU_SHIFT: u32 = 46;

pub fn gpu_id_in(offset: u64) -> u32 {
    (offset >> OFFSET_GPU_SHIFT) as u32 & 0xffff
}

pub struct Context {
    /// The primary context is 0.
    pub id: u32,
    model: &'static Model,
    events: Arc<Events>,
    state: Mutex<State>,
}

/// The queues come first, so that they stop before their memory goes.
struct State {
    queues: BTreeMap<u32, UserQueue>,
    queue_ids: Ids,
    /// By GPU, once acquired.
    vms: BTreeMap<usize, Vm>,
    /// By handle.
    buffers: BTreeMap<u64, Buffer>,
    event_page: Option<u64>,
    xnack: bool,
}

/// What is alive in a context.
pub struct Census {
    pub vms: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub gpu_mappings: u64,
    pub queues: u64,
    pub events: u64,
}

impl State {
    /// Gives a buffer a handle on a GPU whose VM has been acquired.
    fn adopt(&mut self, gpu: usize, gpu_id: u32, buffer: Buffer) -> Result<u64> {
        let handle =
            u64::from(gpu_id) << 32 | u64::from(self.vm(gpu, ENODEV)?.handles.take_lowest());
        self.buffers.insert(handle, buffer);
        Ok(handle)
    }

    /// `kfd_bind_process_to_device`, whose callers differ in the errno that they pass on.
    fn vm(&mut self, gpu: usize, errno: i32) -> Result<&mut Vm> {
        let vm = self.vms.get_mut(&gpu);
        let vm = vm.ok_or(refusal(errno, "ACQUIRE_VM has not been called for this GPU"))?;
        vm.is_bound = true;
        Ok(vm)
    }
}

impl Context {
    pub fn new(model: &'static Model, id: u32) -> Self {
        let state = State {
            queues: BTreeMap::new(),
            queue_ids: Ids::from(0),
            vms: BTreeMap::new(),
            buffers: BTreeMap::new(),
            event_page: None,
            xnack: model.machine.xnack,
        };
        Self { id, model, events: Arc::new(Events::new(&model.machine)), state: Mutex::new(state) }
    }

    pub fn is_primary(&self) -> bool {
        self.id == 0
    }

    pub fn is_bound_to(&self, gpu: usize) -> bool {
        lock(&self.state).vms.get(&gpu).is_some_and(|vm| vm.is_bound)
    }

    fn gpu(&self, gpu_id: u32) -> Result<usize> {
        self.model.machine.gpu_with_id(gpu_id).ok_or(refusal(EINVAL, "no GPU has this id"))
    }

    pub fn ioctl(&self, call: Call, args: &mut Arguments) -> Result {
        match call {
            Call::GET_VERSION => {
                let minor_version = self.model.machine.abi;
                *args.view() = uapi::GetVersion { major_version: 1, minor_version };
                Ok(())
            }
            Call::GET_CLOCK_COUNTERS => self.read_clocks(args.view()),
            Call::GET_PROCESS_APERTURES_NEW => self.list_apertures(args.view()),
            Call::SET_XNACK_MODE => self.set_xnack_mode(args.view()),
            Call::RUNTIME_ENABLE => self.enable_runtime(args.view()),
            Call::ACQUIRE_VM => self.acquire_vm(args.view()),
            Call::SET_MEMORY_POLICY => self.set_memory_policy(args.view()),
            Call::SET_TRAP_HANDLER => self.set_trap_handler(args.view()),
            Call::SET_SCRATCH_BACKING_VA => {
                let gpu = self.gpu(args.view::<uapi::SetScratchBacking>().gpu_id)?;
                lock(&self.state).vm(gpu, ENODEV).map(drop)
            }
            Call::GET_TILE_CONFIG => {
                let args: &mut uapi::GetTileConfig = args.view();
                (args.num_tile_configs, args.num_macro_tile_configs) = (0, 0);
                self.gpu(args.gpu_id).map(drop)
            }
            Call::SMI_EVENTS => {
                let args: &mut uapi::SmiEvents = args.view();
                args.anon_fd = self.model.open_smi(self.gpu(args.gpuid)?)? as u32;
                Ok(())
            }
            Call::AVAILABLE_MEMORY => {
                let args: &mut uapi::AvailableMemory = args.view();
                let used = self.model.resources.vram_used(self.gpu(args.gpu_id)?);
                args.available = (self.model.machine.vram_bytes - used) & !((2 << 20) - 1);
                Ok(())
            }
            Call::ALLOC_MEMORY_OF_GPU => self.allocate(args.view()),
            Call::FREE_MEMORY_OF_GPU => self.free(args.view()),
            Call::MAP_MEMORY_TO_GPU => self.for_each_gpu(args.view(), Self::map_on),
            Call::UNMAP_MEMORY_FROM_GPU => self.for_each_gpu(args.view(), Self::unmap_from),
            Call::EXPORT_DMABUF => self.export(args.view()),
            Call::IMPORT_DMABUF => self.import(args.view()),
            Call::CREATE_QUEUE => self.create_queue(args.view()),
            Call::DESTROY_QUEUE => self.destroy_queue(args.view()),
            Call::UPDATE_QUEUE => self.update_queue(args.view()),
            Call::SET_CU_MASK => self.set_cu_mask(args.view()),
            Call::CREATE_EVENT => self.create_event(args.view()),
            Call::DESTROY_EVENT => self.events.destroy(args.view::<uapi::EventId>().event_id),
            Call::SET_EVENT => {
                self.model.device.nudge();
                self.events.set(args.view::<uapi::EventId>().event_id)
            }
            Call::RESET_EVENT => self.events.reset(args.view::<uapi::EventId>().event_id),
            Call::WAIT_EVENTS => {
                // A card would have seen the doorbell long ago.
                self.model.device.nudge();
                self.events.wait(args.view())
            }
            _ => Err(refusal(EPERM, "shared virtual memory is not modelled")),
        }
    }

    fn read_clocks(&self, args: &mut uapi::GetClockCounters) -> Result {
        let ticks =
            vm::chip(&self.model.machine, true).ticks_at(self.model.device.board().now_ns());
        args.gpu_clock_counter = match self.gpu(args.gpu_id) {
            Ok(gpu) if self.model.is_powered(gpu) => ticks,
            // The driver reads the registers without waking the GPU.
            Ok(_) => u64::MAX,
            Err(_) => 0,
        };
        args.cpu_clock_counter = clock_ns(libc::CLOCK_MONOTONIC_RAW);
        args.system_clock_counter = clock_ns(libc::CLOCK_BOOTTIME);
        args.system_clock_freq = 1_000_000_000;
        Ok(())
    }

    fn list_apertures(&self, args: &mut uapi::GetApertures) -> Result {
        let machine = &self.model.machine;
        let room = args.num_of_nodes as usize;
        require(room <= machine.gpus + 1, EINVAL, "more apertures than nodes are asked for")?;
        let mut all: Vec<_> =
            machine.visible_gpus().map(|gpu| vm::apertures(machine.gpu_id(gpu))).collect();
        if room != 0 {
            all.truncate(room);
            user::write(args.kfd_process_device_apertures_ptr, all.as_bytes())?;
        }
        args.num_of_nodes = all.len() as u32;
        Ok(())
    }

    fn set_xnack_mode(&self, args: &mut uapi::SetXnackMode) -> Result {
        let (machine, mut state) = (&self.model.machine, lock(&self.state));
        require(machine.svm, EPERM, "the kernel is built without SVM")?;
        if args.xnack_enabled < 0 {
            args.xnack_enabled = state.xnack.into();
            return Ok(());
        }
        require(state.queues.is_empty(), EBUSY, "a queue exists")?;
        let is_possible =
            machine.xnack || (90_010..100_000).contains(&machine.card.gfx_target_version);
        require(args.xnack_enabled == 0 || is_possible, EPERM, "this GPU cannot retry faults")?;
        state.xnack = args.xnack_enabled != 0;
        Ok(())
    }

    fn enable_runtime(&self, args: &mut uapi::RuntimeEnable) -> Result {
        // `kfd_dbg_set_mes_debug_mode` waits for the scheduler of every GPU, and wakes none.
        let machine = &self.model.machine;
        let all_answer = !machine.card.uses_mes()
            || machine.visible_gpus().all(|gpu| self.model.is_powered(gpu));
        require(all_answer, ETIMEDOUT, "a GPU is switched off")?;
        let (state, enable) = (lock(&self.state), args.mode_mask & 1 != 0);
        let enabled = &self.events.runtime_is_enabled;
        require(!enable || !enabled.load(SeqCst), EBUSY, "the runtime is enabled already")?;
        require(!enable || state.queues.is_empty(), EEXIST, "a queue exists")?;
        enabled.store(enable, SeqCst);
        Ok(())
    }

    fn set_memory_policy(&self, args: &mut uapi::SetMemoryPolicy) -> Result {
        require(args.default_policy <= 1 && args.alternate_policy <= 1, EINVAL, "no such policy")?;
        lock(&self.state).vm(self.gpu(args.gpu_id)?, ESRCH)?.has_memory_policy = true;
        Ok(())
    }

    fn set_trap_handler(&self, args: &mut uapi::SetTrapHandler) -> Result {
        let mut state = lock(&self.state);
        let vm = state.vm(self.gpu(args.gpu_id)?, ESRCH)?;
        vm.trap_handler = args.tba_addr;
        vm.review_trap_handler();
        Ok(())
    }

    /// `kfd_kmap_event_page`, and then the event itself.
    fn create_event(&self, args: &mut uapi::CreateEvent) -> Result {
        if args.event_page_offset != 0 {
            let mut state = lock(&self.state);
            let buffer = state.buffers.get(&args.event_page_offset);
            let buffer = buffer.ok_or(refusal(EINVAL, "the event page's handle is unknown"))?;
            let pages = buffer.pages().ok_or(refusal(EINVAL, "the event page is user memory"))?;
            self.events.set_page(pages.clone())?;
            state.event_page = Some(args.event_page_offset);
        }
        self.events.create(args)
    }

    /// `kfd_mmap`
    pub fn pages_at(&self, request: &MapRequest) -> Result<Arc<Pages>> {
        let kind = request.offset & 3 << 62;
        if kind == OFFSET_EVENTS {
            require(!self.model.machine.is_linux_7(), EINVAL, "only a render node maps events")?;
            return self.events.page().ok_or(refusal(EINVAL, "there is no event page"));
        }
        let gpu = self.gpu(gpu_id_in(request.offset));
        let mut state = lock(&self.state);
        let vm = state.vm(gpu.map_err(|r| refusal(ENODEV, r.reason))?, EINVAL)?;
        let (pages, bytes) = match kind {
            OFFSET_DOORBELLS => (&vm.doorbells, vm::DOORBELL_BYTES),
            OFFSET_MMIO => (&vm.hdp_page, PAGE),
            _ => return Err(refusal(EINVAL, "reserved memory is not modelled")),
        };
        require(request.bytes as u64 == bytes, EINVAL, "registers must be mapped whole")?;
        Ok(pages.clone())
    }

    /// `kfd_signal_reset_event`, which tells every context, whether or not it used the GPU.
    pub fn suffer_reset(&self, gpu: usize) {
        if let Some(vm) = lock(&self.state).vms.get(&gpu) {
            vm.space.halt();
        }
        let gpu_id = self.model.machine.gpu_id(gpu);
        let data =
            uapi::HardwareException { reset_type: 0, reset_cause: 0, memory_lost: 1, gpu_id };
        self.events.broadcast(uapi::EVENT_HW_EXCEPTION, data.as_bytes());
    }

    pub fn census(&self) -> Census {
        let state = lock(&self.state);
        Census {
            vms: state.vms.len() as u64,
            allocations: state.buffers.len() as u64,
            allocated_bytes: state.buffers.values().map(|buffer| buffer.bytes).sum(),
            gpu_mappings: state.vms.values().map(|vm| vm.mappings.len() as u64).sum(),
            queues: state.queues.len() as u64,
            events: self.events.count() as u64,
        }
    }
}
