//! The driver's ioctls, as `linux/kfd_ioctl.h` and `drm/amdgpu_drm.h` declare them.

use std::marker::PhantomData;

use nix::sys::ioctl::ioctl_num_type;
use nix::{request_code_none, request_code_read, request_code_readwrite, request_code_write};

/// The argument of one ioctl.
///
/// # Safety
/// The type has the layout that `CODE` expects, and borrows all memory that the call follows
/// pointers into.
pub unsafe trait Request {
    /// The ioctl's name, for errors.
    const NAME: &'static str;
    /// Its number.
    const CODE: ioctl_num_type;
}

macro_rules! requests {
    ($($name:literal = $code:ident($group:literal, $number:literal)
        $type:ident $(<$life:lifetime>)? { $($vis:vis $field:ident: $field_type:ty),* $(,)? }
    )*) => {$(
        #[derive(Default)]
        #[repr(C)]
        pub struct $type $(<$life>)? { $($vis $field: $field_type),* }

        // SAFETY: the fields follow the header. A pointer and its length are private, and are
        // only ever set together from a borrow.
        unsafe impl $(<$life>)? Request for $type $(<$life>)? {
            const NAME: &'static str = $name;
            const CODE: ioctl_num_type = $code!($group, $number, size_of::<Self>());
        }
    )*};
}

requests! {
    "AMDKFD_IOC_GET_VERSION" = request_code_read(b'K', 0x01) GetVersion {
        pub major: u32, pub minor: u32,
    }
    "AMDKFD_IOC_CREATE_QUEUE" = request_code_readwrite(b'K', 0x02) CreateQueue {
        pub ring: u64, pub write_pointer: u64, pub read_pointer: u64, pub doorbell_offset: u64,
        pub ring_bytes: u32, pub gpu_id: u32, pub kind: u32, pub percentage: u32,
        pub priority: u32, pub queue_id: u32, pub eop_buffer: u64, pub eop_bytes: u64,
        pub save_area: u64, pub save_area_bytes: u32, pub control_stack_bytes: u32,
        pub sdma_engine_id: u32, pub metadata_ring_bytes: u32,
    }
    "AMDKFD_IOC_DESTROY_QUEUE" = request_code_readwrite(b'K', 0x03) DestroyQueue {
        pub queue_id: u32, pub pad: u32,
    }
    "AMDKFD_IOC_SET_MEMORY_POLICY" = request_code_write(b'K', 0x04) SetMemoryPolicy {
        pub alternate_base: u64, pub alternate_bytes: u64,
        pub gpu_id: u32, pub default_policy: u32, pub alternate_policy: u32, pub flags: u32,
    }
    "AMDKFD_IOC_GET_CLOCK_COUNTERS" = request_code_readwrite(b'K', 0x05) GetClockCounters {
        pub gpu_ticks: u64, pub monotonic_raw_ns: u64, pub boottime_ns: u64, pub boottime_hz: u64,
        pub gpu_id: u32, pub pad: u32,
    }
    "AMDKFD_IOC_UPDATE_QUEUE" = request_code_write(b'K', 0x07) UpdateQueue {
        pub ring: u64, pub queue_id: u32, pub ring_bytes: u32, pub percentage: u32,
        pub priority: u32,
    }
    "AMDKFD_IOC_CREATE_EVENT" = request_code_readwrite(b'K', 0x08) CreateEvent {
        pub page_handle: u64, pub trigger_data: u32, pub kind: u32, pub auto_reset: u32,
        pub node_id: u32, pub event_id: u32, pub slot: u32,
    }
    "AMDKFD_IOC_SET_EVENT" = request_code_write(b'K', 0x0a) SetEvent {
        pub event_id: u32, pub pad: u32,
    }
    "AMDKFD_IOC_WAIT_EVENTS" = request_code_readwrite(b'K', 0x0c) WaitEvents<'a> {
        entries: Pointer<'a>, count: u32, wait_for_all: u32, timeout_ms: u32, result: u32,
    }
    "AMDKFD_IOC_SET_TRAP_HANDLER" = request_code_write(b'K', 0x13) SetTrapHandler {
        pub code: u64, pub data: u64, pub gpu_id: u32, pub pad: u32,
    }
    "AMDKFD_IOC_GET_PROCESS_APERTURES_NEW" = request_code_readwrite(b'K', 0x14) GetApertures<'a> {
        apertures: Pointer<'a>, count: u32, pad: u32,
    }
    "AMDKFD_IOC_ACQUIRE_VM" = request_code_write(b'K', 0x15) AcquireVm {
        pub render_fd: i32, pub gpu_id: u32,
    }
    "AMDKFD_IOC_ALLOC_MEMORY_OF_GPU" = request_code_readwrite(b'K', 0x16) AllocMemory {
        pub address: u64, pub bytes: u64, pub handle: u64, pub mmap_offset: u64,
        pub gpu_id: u32, pub flags: u32,
    }
    "AMDKFD_IOC_FREE_MEMORY_OF_GPU" = request_code_write(b'K', 0x17) FreeMemory {
        pub handle: u64,
    }
    "AMDKFD_IOC_MAP_MEMORY_TO_GPU" = request_code_readwrite(b'K', 0x18) MapMemory<'a> {
        handle: u64, gpu_ids: Pointer<'a>, count: u32, done: u32,
    }
    "AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU" = request_code_readwrite(b'K', 0x19) UnmapMemory<'a> {
        handle: u64, gpu_ids: Pointer<'a>, count: u32, done: u32,
    }
    "AMDKFD_IOC_SET_CU_MASK" = request_code_write(b'K', 0x1a) SetCuMask<'a> {
        queue_id: u32, bits: u32, mask: Pointer<'a>,
    }
    "AMDKFD_IOC_IMPORT_DMABUF" = request_code_readwrite(b'K', 0x1d) ImportDmabuf {
        pub address: u64, pub handle: u64, pub gpu_id: u32, pub fd: i32,
    }
    "AMDKFD_IOC_SMI_EVENTS" = request_code_readwrite(b'K', 0x1f) SmiEvents {
        pub gpu_id: u32, pub fd: i32,
    }
    "AMDKFD_IOC_SET_XNACK_MODE" = request_code_readwrite(b'K', 0x21) SetXnackMode {
        pub enabled: i32,
    }
    "AMDKFD_IOC_AVAILABLE_MEMORY" = request_code_readwrite(b'K', 0x23) AvailableMemory {
        pub bytes: u64, pub gpu_id: u32, pub pad: u32,
    }
    "AMDKFD_IOC_EXPORT_DMABUF" = request_code_readwrite(b'K', 0x24) ExportDmabuf {
        pub handle: u64, pub flags: u32, pub fd: i32,
    }
    "AMDKFD_IOC_RUNTIME_ENABLE" = request_code_readwrite(b'K', 0x25) RuntimeEnable {
        pub r_debug: u64, pub enable: u32, pub capabilities: u32,
    }
    "DRM_IOCTL_AMDGPU_INFO" = request_code_write(b'd', 0x45) AmdgpuInfo<'a> {
        answer: Pointer<'a>, answer_bytes: u32, query: u32, parameters: [u32; 4],
    }
}

/// Turns a fresh descriptor of `/dev/kfd` into a secondary context.
pub struct CreateProcess;

// SAFETY: the call takes no argument.
unsafe impl Request for CreateProcess {
    const NAME: &'static str = "AMDKFD_IOC_CREATE_PROCESS";
    const CODE: ioctl_num_type = request_code_none!(b'K', 0x27);
}

/// The address of borrowed memory.
#[derive(Default)]
#[repr(transparent)]
struct Pointer<'a>(u64, PhantomData<&'a mut ()>);

impl<'a> Pointer<'a> {
    fn input<T>(items: &'a [T]) -> Self {
        Self(items.as_ptr().expose_provenance() as u64, PhantomData)
    }

    fn output<T: ?Sized>(value: &'a mut T) -> Self {
        Self(std::ptr::from_mut(value).expose_provenance() as u64, PhantomData)
    }
}

impl CreateQueue {
    pub const SDMA: u32 = 1;
    pub const AQL: u32 = 2;
}

impl SetMemoryPolicy {
    pub const COHERENT: u32 = 0;
    pub const NON_COHERENT: u32 = 1;
}

impl CreateEvent {
    pub const SIGNAL: u32 = 0;
    pub const HARDWARE_EXCEPTION: u32 = 3;
    pub const MEMORY_EXCEPTION: u32 = 8;
}

impl<'a> WaitEvents<'a> {
    pub const FOR_EVER: u32 = u32::MAX;

    /// Waits for any of `entries`. The driver fills in those that fired.
    pub fn any(entries: &'a mut [EventEntry], timeout_ms: u32) -> Self {
        let count = entries.len() as u32;
        Self { entries: Pointer::output(entries), count, timeout_ms, ..Self::default() }
    }
}

impl<'a> GetApertures<'a> {
    pub fn new(apertures: &'a mut [Apertures]) -> Self {
        Self { count: apertures.len() as u32, apertures: Pointer::output(apertures), pad: 0 }
    }
}

impl<'a> MapMemory<'a> {
    pub fn new(handle: u64, gpu_ids: &'a [u32]) -> Self {
        Self { handle, gpu_ids: Pointer::input(gpu_ids), count: gpu_ids.len() as u32, done: 0 }
    }

    /// How many GPUs now map the memory. They do even if the call failed.
    pub fn done(&self) -> usize {
        self.done as usize
    }
}

impl<'a> UnmapMemory<'a> {
    pub fn new(handle: u64, gpu_ids: &'a [u32]) -> Self {
        Self { handle, gpu_ids: Pointer::input(gpu_ids), count: gpu_ids.len() as u32, done: 0 }
    }
}

impl<'a> SetCuMask<'a> {
    /// The driver reads no more than 1024 bits.
    pub fn new(queue_id: u32, mask: &'a [u32]) -> Self {
        Self { queue_id, bits: mask.len().min(32) as u32 * 32, mask: Pointer::input(mask) }
    }
}

impl<'a> AmdgpuInfo<'a> {
    pub fn device(answer: &'a mut AmdgpuDevice) -> Self {
        let answer_bytes = size_of_val(answer) as u32;
        Self { answer: Pointer::output(answer), answer_bytes, query: 0x16, parameters: [0; 4] }
    }
}

/// The start of `drm_amdgpu_info_device`.
#[derive(Default)]
#[repr(C)]
pub struct AmdgpuDevice {
    identity: [u32; 4],
    pub family: u32,
    shader_arrays: [u32; 2],
    pub counter_khz: u32,
}

/// `kfd_process_device_apertures`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Apertures {
    pub lds_base: u64,
    lds_limit: u64,
    pub scratch_base: u64,
    scratch_limit: u64,
    gpuvm: [u64; 2],
    pub gpu_id: u32,
    pad: u32,
}

/// `kfd_event_data`. What its payload means depends on the kind of the event.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct EventEntry {
    payload: [u32; 8],
    extension: u64,
    event_id: u32,
    pad: u32,
}

/// `kfd_hsa_memory_exception_data`.
pub struct MemoryException {
    pub wrote: bool,
    pub executed: bool,
    pub address: u64,
    pub gpu_id: u32,
    /// Whether the hardware failed, rather than the program.
    pub hardware_error: bool,
}

/// `kfd_hsa_hw_exception_data`.
pub struct HardwareException {
    pub ecc: bool,
    pub gpu_id: u32,
}

impl EventEntry {
    /// An entry for an exception, or with an `age` for a signal event.
    pub fn new(event_id: u32, age: u64) -> Self {
        let payload = [age as u32, (age >> 32) as u32, 0, 0, 0, 0, 0, 0];
        Self { payload, event_id, ..Self::default() }
    }

    pub fn age(&self) -> u64 {
        u64::from(self.payload[0]) | u64::from(self.payload[1]) << 32
    }

    pub fn memory_exception(&self) -> Option<MemoryException> {
        let [_not_present, read_only, no_execute, _imprecise, low, high, gpu_id, error] =
            self.payload;
        (gpu_id != 0).then_some(MemoryException {
            wrote: read_only != 0,
            executed: no_execute != 0,
            address: u64::from(low) | u64::from(high) << 32,
            gpu_id,
            hardware_error: error != 0,
        })
    }

    pub fn hardware_exception(&self) -> Option<HardwareException> {
        let [_reset_type, cause, _memory_lost, gpu_id, ..] = self.payload;
        (gpu_id != 0).then_some(HardwareException { ecc: cause == 1, gpu_id })
    }
}

/// `kfd_context_save_area_header`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SaveAreaHeader {
    pub wave_state: [u32; 4],
    pub debug_offset: u32,
    pub debug_bytes: u32,
    /// The CPU address of a word into which the driver ORs the queue's exceptions.
    pub exception_word: u64,
    pub exception_event: u32,
    pub reserved: u32,
}

bitflags::bitflags! {
    /// `KFD_IOC_ALLOC_MEM_FLAGS_*`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MemoryFlags: u32 {
        const VRAM = 1;
        const GTT = 1 << 1;
        const USERPTR = 1 << 2;
        const MMIO_REMAP = 1 << 4;
        const UNCACHED = 1 << 25;
        const COHERENT = 1 << 26;
        const NO_SUBSTITUTE = 1 << 28;
        const PUBLIC = 1 << 29;
        const EXECUTABLE = 1 << 30;
        const WRITABLE = 1 << 31;
    }
}

const _: () = {
    assert!(size_of::<Apertures>() == 56);
    assert!(size_of::<EventEntry>() == 48);
    assert!(size_of::<SaveAreaHeader>() == 40);
};
