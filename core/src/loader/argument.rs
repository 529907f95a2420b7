//! Kernel arguments, as the metadata declares them.

/// One argument of a kernel. It lies wholly within the kernel's `kernarg_size`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArgInfo<'a> {
    /// Its name in the source, if the compiler kept it.
    pub name: Option<&'a str>,
    /// Its type in the source, if the compiler kept it.
    pub type_name: Option<&'a str>,
    /// Where it starts among the kernel's arguments.
    pub offset: u32,
    /// Its size in bytes: 8 for a global buffer, 4 for a pointer to LDS, and at most 8 for every
    /// hidden kind that has a meaning.
    pub size: u32,
    /// For a pointer to LDS, the alignment of what it points to: a power of two.
    pub pointee_align: Option<u32>,
    /// What it is.
    pub kind: ArgKind,
    /// What the compiler proved or the source declared of the kernel's accesses through it.
    pub access: Option<ArgAccess>,
    /// Whether the source declares what it points to as constant.
    pub is_const: bool,
}

/// What a kernel does with the memory behind an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgAccess {
    /// It only loads.
    ReadOnly,
    /// It only stores.
    WriteOnly,
    /// It may do both.
    ReadWrite,
}

impl ArgAccess {
    /// The metadata's word for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read_only",
            Self::WriteOnly => "write_only",
            Self::ReadWrite => "read_write",
        }
    }

    pub(super) fn from_name(name: &[u8]) -> Option<Self> {
        [Self::ReadOnly, Self::WriteOnly, Self::ReadWrite]
            .into_iter()
            .find(|access| access.name().as_bytes() == name)
    }
}

macro_rules! arg_kinds {
    ($($(#[$attribute:meta])* $kind:ident = $name:literal,)*) => {
        /// An argument's `.value_kind`. The caller gives the explicit kinds, and the runtime fills
        /// the hidden ones.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum ArgKind {
            $(#[doc = concat!("`", $name, "`:")] $(#[$attribute])* $kind,)*
        }

        impl ArgKind {
            /// The metadata's word for it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            pub(super) fn from_name(name: &str) -> Self {
                match name {
                    $($name => Self::$kind,)*
                    _ if name.starts_with("hidden_") => Self::HiddenOther,
                    _ => Self::Other,
                }
            }
        }
    };
}

arg_kinds! {
    /// bytes that are copied as they are.
    #[default]
    ByValue = "by_value",
    /// the address of global memory.
    GlobalBuffer = "global_buffer",
    /// an offset into the workgroup's LDS.
    DynamicSharedPointer = "dynamic_shared_pointer",
    /// the address of an image descriptor.
    Image = "image",
    /// the address of a sampler descriptor.
    Sampler = "sampler",
    /// the address of an OpenCL pipe.
    Pipe = "pipe",
    /// the address of an OpenCL device queue.
    Queue = "queue",
    /// an explicit kind that is newer than this loader.
    Other = "other",
    /// unused space.
    HiddenNone = "hidden_none",
    /// a hidden kind that is newer than this loader. It stays zero.
    HiddenOther = "hidden_other",
    /// the number of full workgroups in x.
    HiddenBlockCountX = "hidden_block_count_x",
    /// the number of full workgroups in y.
    HiddenBlockCountY = "hidden_block_count_y",
    /// the number of full workgroups in z.
    HiddenBlockCountZ = "hidden_block_count_z",
    /// the size of a full workgroup in x.
    HiddenGroupSizeX = "hidden_group_size_x",
    /// the size of a full workgroup in y.
    HiddenGroupSizeY = "hidden_group_size_y",
    /// the size of a full workgroup in z.
    HiddenGroupSizeZ = "hidden_group_size_z",
    /// the size of the partial workgroup in x, or 0.
    HiddenRemainderX = "hidden_remainder_x",
    /// the size of the partial workgroup in y, or 0.
    HiddenRemainderY = "hidden_remainder_y",
    /// the size of the partial workgroup in z, or 0.
    HiddenRemainderZ = "hidden_remainder_z",
    /// OpenCL's global offset in x.
    HiddenGlobalOffsetX = "hidden_global_offset_x",
    /// OpenCL's global offset in y.
    HiddenGlobalOffsetY = "hidden_global_offset_y",
    /// OpenCL's global offset in z.
    HiddenGlobalOffsetZ = "hidden_global_offset_z",
    /// the number of the grid's dimensions.
    HiddenGridDims = "hidden_grid_dims",
    /// the address of OpenCL's `printf` buffer.
    HiddenPrintfBuffer = "hidden_printf_buffer",
    /// the address of the buffer for calls to the host.
    HiddenHostcallBuffer = "hidden_hostcall_buffer",
    /// the address of the state for synchronising grids.
    HiddenMultigridSyncArg = "hidden_multigrid_sync_arg",
    /// the address of the heap of the device's `malloc`.
    HiddenHeapV1 = "hidden_heap_v1",
    /// the address of OpenCL's default device queue.
    HiddenDefaultQueue = "hidden_default_queue",
    /// the address that links an enqueued kernel to its parent.
    HiddenCompletionAction = "hidden_completion_action",
    /// the bytes of LDS that the dispatch adds to the kernel's own.
    HiddenDynamicLdsSize = "hidden_dynamic_lds_size",
    /// the high half of the first flat address that reaches scratch.
    HiddenPrivateBase = "hidden_private_base",
    /// the high half of the first flat address that reaches LDS.
    HiddenSharedBase = "hidden_shared_base",
    /// the address of the `amd_queue_t`.
    HiddenQueuePtr = "hidden_queue_ptr",
}

impl ArgKind {
    /// Whether the runtime fills it, not the caller.
    pub fn is_hidden(self) -> bool {
        self >= Self::HiddenNone
    }
}
