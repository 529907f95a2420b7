//! The structures that cross the boundary. A handle is a structure of one word, and so is a `u64`.

macro_rules! layouts {
    ($($name:ident = $c_name:literal { $($field:ident $(= $c_field:literal)?: $type:ty,)* })*) => {
        $(
            #[doc = concat!("`", $c_name, "`")]
            #[derive(Clone, Copy, Default)]
            #[repr(C)]
            pub(crate) struct $name { $(pub $field: $type,)* }
        )*

        /// Every size and offset as a C expression with its value, for checking against the headers.
        pub const LAYOUTS: &[(&str, usize)] = &[$(
            (concat!("sizeof(", $c_name, ")"), size_of::<$name>()),
            $((
                concat!("offsetof(", $c_name, ", ", c_field!($field $($c_field)?), ")"),
                std::mem::offset_of!($name, $field),
            ),)*
        )*];
    };
}

macro_rules! c_field {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $c_field:literal) => {
        $c_field
    };
}

layouts! {
    Dim3 = "hsa_dim3_t" { x: u32, y: u32, z: u32, }
    PitchedPointer = "hsa_pitched_ptr_t" { base: u64, pitch: u64, slice: u64, }
    Interval = "hsa_amd_profiling_dispatch_time_t" { start: u64, end: u64, }
    AccessDescription = "hsa_amd_memory_access_desc_t" { permissions: u32, agent_handle: u64, }
    PointerInfo = "hsa_amd_pointer_info_t" {
        size: u32,
        kind = "type": u32,
        agent_base = "agentBaseAddress": u64,
        host_base = "hostBaseAddress": u64,
        bytes = "sizeInBytes": u64,
        user_data = "userData": u64,
        owner = "agentOwner": u64,
        global_flags: u32,
    }
    LinkInfo = "hsa_amd_memory_pool_link_info_t" {
        min_latency: u32,
        max_latency: u32,
        min_bandwidth: u32,
        max_bandwidth: u32,
        atomic_support_32bit: bool,
        atomic_support_64bit: bool,
        coherent_support: bool,
        link_type: u32,
        numa_distance: u32,
    }
    SystemEvent = "hsa_amd_event_t" {
        event_type: u32,
        agent = "memory_fault.agent": u64,
        // A hardware exception has its reset type and its cause here.
        address = "memory_fault.virtual_address": u64,
        reasons = "memory_fault.fault_reason_mask": u32,
    }
    SegmentDescriptor = "hsa_ven_amd_loader_segment_descriptor_t" {
        agent: u64,
        executable: u64,
        code_object_storage_type: u32,
        code_object_storage_base: u64,
        code_object_storage_size: u64,
        code_object_storage_offset: u64,
        segment_base: u64,
        segment_size: u64,
    }
}
