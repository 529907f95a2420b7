//! The ioctls of `linux/kfd_ioctl.h` and `drm/amdgpu_drm.h`, and their structs.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A struct as the log and the check against the C headers see it.
pub struct Layout {
    #[cfg_attr(not(test), expect(dead_code))]
    pub c_name: &'static str,
    #[cfg_attr(not(test), expect(dead_code))]
    pub bytes: usize,
    /// Name, offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

macro_rules! structs {
    ($($name:ident = $c_name:ident { $($field:ident: $type:ty),* })*) => {
        $(
            #[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            impl $name {
                #[allow(dead_code, reason = "some are needed only by the check against C")]
                pub const LAYOUT: Layout = Layout {
                    c_name: stringify!($c_name),
                    bytes: size_of::<Self>(),
                    fields: &[$(
                        (stringify!($field), std::mem::offset_of!(Self, $field), size_of::<$type>())
                    ),*],
                };
            }
        )*
        #[cfg(test)]
        const LAYOUTS: &[Layout] = &[$($name::LAYOUT),*];
    };
}

structs! {
    GetVersion = kfd_ioctl_get_version_args { major_version: u32, minor_version: u32 }
    CreateQueue = kfd_ioctl_create_queue_args {
        ring_base_address: u64, write_pointer_address: u64, read_pointer_address: u64,
        doorbell_offset: u64, ring_size: u32, gpu_id: u32, queue_type: u32, queue_percentage: u32,
        queue_priority: u32, queue_id: u32, eop_buffer_address: u64, eop_buffer_size: u64,
        ctx_save_restore_address: u64, ctx_save_restore_size: u32, ctl_stack_size: u32,
        sdma_engine_id: u32, pad: u32
    }
    DestroyQueue = kfd_ioctl_destroy_queue_args { queue_id: u32, pad: u32 }
    UpdateQueue = kfd_ioctl_update_queue_args {
        ring_base_address: u64, queue_id: u32, ring_size: u32, queue_percentage: u32,
        queue_priority: u32
    }
    SetCuMask = kfd_ioctl_set_cu_mask_args { queue_id: u32, num_cu_mask: u32, cu_mask_ptr: u64 }
    SetMemoryPolicy = kfd_ioctl_set_memory_policy_args {
        alternate_aperture_base: u64, alternate_aperture_size: u64, gpu_id: u32,
        default_policy: u32, alternate_policy: u32, pad: u32
    }
    GetClockCounters = kfd_ioctl_get_clock_counters_args {
        gpu_clock_counter: u64, cpu_clock_counter: u64, system_clock_counter: u64,
        system_clock_freq: u64, gpu_id: u32, pad: u32
    }
    Apertures = kfd_process_device_apertures {
        lds_base: u64, lds_limit: u64, scratch_base: u64, scratch_limit: u64, gpuvm_base: u64,
        gpuvm_limit: u64, gpu_id: u32, pad: u32
    }
    GetApertures = kfd_ioctl_get_process_apertures_new_args {
        kfd_process_device_apertures_ptr: u64, num_of_nodes: u32, pad: u32
    }
    CreateEvent = kfd_ioctl_create_event_args {
        event_page_offset: u64, event_trigger_data: u32, event_type: u32, auto_reset: u32,
        node_id: u32, event_id: u32, event_slot_index: u32
    }
    EventId = kfd_ioctl_set_event_args { event_id: u32, pad: u32 }
    WaitEvents = kfd_ioctl_wait_events_args {
        events_ptr: u64, num_events: u32, wait_for_all: u32, timeout: u32, wait_result: u32
    }
    EventData = kfd_event_data {
        memory_exception_data: [u64; 4], kfd_event_data_ext: u64, event_id: u32, pad: u32
    }
    MemoryException = kfd_hsa_memory_exception_data {
        failure: [u32; 4], va: u64, gpu_id: u32, error_type: u32
    }
    HardwareException = kfd_hsa_hw_exception_data {
        reset_type: u32, reset_cause: u32, memory_lost: u32, gpu_id: u32
    }
    SetScratchBacking = kfd_ioctl_set_scratch_backing_va_args { va_addr: u64, gpu_id: u32, pad: u32 }
    GetTileConfig = kfd_ioctl_get_tile_config_args {
        tile_config_ptr: u64, macro_tile_config_ptr: u64, num_tile_configs: u32,
        num_macro_tile_configs: u32, gpu_id: u32, gb_addr_config: u32, num_banks: u32, num_ranks: u32
    }
    SetTrapHandler = kfd_ioctl_set_trap_handler_args {
        tba_addr: u64, tma_addr: u64, gpu_id: u32, pad: u32
    }
    AcquireVm = kfd_ioctl_acquire_vm_args { drm_fd: u32, gpu_id: u32 }
    AllocMemory = kfd_ioctl_alloc_memory_of_gpu_args {
        va_addr: u64, size: u64, handle: u64, mmap_offset: u64, gpu_id: u32, flags: u32
    }
    FreeMemory = kfd_ioctl_free_memory_of_gpu_args { handle: u64 }
    MapMemory = kfd_ioctl_map_memory_to_gpu_args {
        handle: u64, device_ids_array_ptr: u64, n_devices: u32, n_success: u32
    }
    ImportDmabuf = kfd_ioctl_import_dmabuf_args {
        va_addr: u64, handle: u64, gpu_id: u32, dmabuf_fd: u32
    }
    ExportDmabuf = kfd_ioctl_export_dmabuf_args { handle: u64, flags: u32, dmabuf_fd: u32 }
    SmiEvents = kfd_ioctl_smi_events_args { gpuid: u32, anon_fd: u32 }
    Svm = kfd_ioctl_svm_args { start_addr: u64, size: u64, op: u32, nattr: u32 }
    SetXnackMode = kfd_ioctl_set_xnack_mode_args { xnack_enabled: i32 }
    AvailableMemory = kfd_ioctl_get_available_memory_args { available: u64, gpu_id: u32, pad: u32 }
    RuntimeEnable = kfd_ioctl_runtime_enable_args {
        r_debug: u64, mode_mask: u32, capabilities_mask: u32
    }
    DrmVersion = drm_version {
        version_major: i32, version_minor: i32, version_patchlevel: i32, _gap: u32, name_len: u64,
        name: u64, date_len: u64, date: u64, desc_len: u64, desc: u64
    }
    DrmClient = drm_client {
        idx: i32, auth: i32, pid: u64, uid: u64, magic: u64, iocs: u64
    }
    DrmInfo = drm_amdgpu_info { return_pointer: u64, return_size: u32, query: u32, _union: [u32; 4] }
}

/// The program passes the struct in, gets it back, or both.
pub const IN: u32 = 1;
pub const OUT: u32 = 2;

pub const KFD: u32 = b'K' as u32;
pub const DRM: u32 = b'd' as u32;

pub struct Ioctl {
    pub call: Call,
    pub name: &'static str,
    pub family: u32,
    pub number: u32,
    pub direction: u32,
    /// The first minor version of KFD's interface that has it.
    pub since: u32,
    pub layout: Layout,
}

/// The struct of an ioctl that has none.
struct Nothing;

impl Nothing {
    const LAYOUT: Layout = Layout { c_name: "", bytes: 0, fields: &[] };
}

macro_rules! ioctls {
    ($($name:ident = ($family:expr, $number:expr, $direction:expr, $type:ty, $since:expr),)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "the kernel's names")]
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Call { $($name),* }

        pub const IOCTLS: &[Ioctl] = &[$(Ioctl {
            call: Call::$name, name: stringify!($name), family: $family, number: $number,
            direction: $direction, since: $since, layout: <$type>::LAYOUT,
        }),*];
    };
}

ioctls! {
    GET_VERSION = (KFD, 0x01, OUT, GetVersion, 0),
    CREATE_QUEUE = (KFD, 0x02, IN | OUT, CreateQueue, 0),
    DESTROY_QUEUE = (KFD, 0x03, IN | OUT, DestroyQueue, 0),
    SET_MEMORY_POLICY = (KFD, 0x04, IN, SetMemoryPolicy, 0),
    GET_CLOCK_COUNTERS = (KFD, 0x05, IN | OUT, GetClockCounters, 0),
    UPDATE_QUEUE = (KFD, 0x07, IN, UpdateQueue, 0),
    CREATE_EVENT = (KFD, 0x08, IN | OUT, CreateEvent, 0),
    DESTROY_EVENT = (KFD, 0x09, IN, EventId, 0),
    SET_EVENT = (KFD, 0x0a, IN, EventId, 0),
    RESET_EVENT = (KFD, 0x0b, IN, EventId, 0),
    WAIT_EVENTS = (KFD, 0x0c, IN | OUT, WaitEvents, 0),
    SET_SCRATCH_BACKING_VA = (KFD, 0x11, IN | OUT, SetScratchBacking, 0),
    GET_TILE_CONFIG = (KFD, 0x12, IN | OUT, GetTileConfig, 0),
    SET_TRAP_HANDLER = (KFD, 0x13, IN, SetTrapHandler, 0),
    GET_PROCESS_APERTURES_NEW = (KFD, 0x14, IN | OUT, GetApertures, 0),
    ACQUIRE_VM = (KFD, 0x15, IN, AcquireVm, 0),
    ALLOC_MEMORY_OF_GPU = (KFD, 0x16, IN | OUT, AllocMemory, 0),
    FREE_MEMORY_OF_GPU = (KFD, 0x17, IN, FreeMemory, 0),
    MAP_MEMORY_TO_GPU = (KFD, 0x18, IN | OUT, MapMemory, 0),
    UNMAP_MEMORY_FROM_GPU = (KFD, 0x19, IN | OUT, MapMemory, 0),
    SET_CU_MASK = (KFD, 0x1a, IN, SetCuMask, 0),
    IMPORT_DMABUF = (KFD, 0x1d, IN | OUT, ImportDmabuf, 0),
    SMI_EVENTS = (KFD, 0x1f, IN | OUT, SmiEvents, 3),
    SVM = (KFD, 0x20, IN | OUT, Svm, 5),
    SET_XNACK_MODE = (KFD, 0x21, IN | OUT, SetXnackMode, 5),
    AVAILABLE_MEMORY = (KFD, 0x23, IN | OUT, AvailableMemory, 9),
    EXPORT_DMABUF = (KFD, 0x24, IN | OUT, ExportDmabuf, 12),
    RUNTIME_ENABLE = (KFD, 0x25, IN | OUT, RuntimeEnable, 13),
    CREATE_PROCESS = (KFD, 0x27, 0, Nothing, 19),
    VERSION = (DRM, 0x00, IN | OUT, DrmVersion, 0),
    GET_CLIENT = (DRM, 0x05, IN | OUT, DrmClient, 0),
    AMDGPU_INFO = (DRM, 0x45, IN, DrmInfo, 0),
}

macro_rules! constants {
    ($($name:ident = $c_name:ident $value:expr;)*) => {
        $(pub const $name: u32 = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$((stringify!($c_name), $value)),*];
    };
}

constants! {
    VRAM = KFD_IOC_ALLOC_MEM_FLAGS_VRAM 1;
    GTT = KFD_IOC_ALLOC_MEM_FLAGS_GTT 1 << 1;
    USERPTR = KFD_IOC_ALLOC_MEM_FLAGS_USERPTR 1 << 2;
    DOORBELL = KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL 1 << 3;
    MMIO_REMAP = KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP 1 << 4;
    AQL_QUEUE_MEM = KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM 1 << 27;
    PUBLIC = KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC 1 << 29;
    EXECUTABLE = KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE 1 << 30;
    WRITABLE = KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE 1 << 31;
    QUEUE_PM4 = KFD_IOC_QUEUE_TYPE_COMPUTE 0;
    QUEUE_SDMA = KFD_IOC_QUEUE_TYPE_SDMA 1;
    QUEUE_AQL = KFD_IOC_QUEUE_TYPE_COMPUTE_AQL 2;
    QUEUE_SDMA_XGMI = KFD_IOC_QUEUE_TYPE_SDMA_XGMI 3;
    QUEUE_SDMA_BY_ENGINE = KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID 4;
    EVENT_SIGNAL = KFD_IOC_EVENT_SIGNAL 0;
    EVENT_HW_EXCEPTION = KFD_IOC_EVENT_HW_EXCEPTION 3;
    EVENT_DEBUG = KFD_IOC_EVENT_DEBUG_EVENT 5;
    EVENT_MEMORY = KFD_IOC_EVENT_MEMORY 8;
    SIGNAL_EVENT_LIMIT = KFD_SIGNAL_EVENT_LIMIT 4096;
    WAIT_COMPLETE = KFD_IOC_WAIT_RESULT_COMPLETE 0;
    WAIT_TIMEOUT = KFD_IOC_WAIT_RESULT_TIMEOUT 1;
    WAIT_FAIL = KFD_IOC_WAIT_RESULT_FAIL 2;
    INFO_ACCEL_WORKING = AMDGPU_INFO_ACCEL_WORKING 0;
    INFO_READ_REGISTER = AMDGPU_INFO_READ_MMR_REG 0x15;
    INFO_DEVICE = AMDGPU_INFO_DEV_INFO 0x16;
}

#[cfg(test)]
mod tests;
