//! One dispatch, as the command processor hands it to the shader engines.

/// The number of work-items that share a program counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WaveSize {
    /// 32 lanes.
    #[default]
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// The number of lanes.
    pub const fn lanes(self) -> u32 {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }
}

/// All that the workgroups of one dispatch have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The GPU address of the first instruction.
    pub entry: u64,
    /// `COMPUTE_PGM_RSRC1`: the number of vector registers and the float modes.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`: the number of user SGPRs, and which ids follow them.
    pub rsrc2: u32,
    /// The wave size that the code was compiled for.
    pub wave_size: WaveSize,
    /// The first scalar registers of every wave. `rsrc2` says how many count.
    pub user_sgprs: [u32; 32],
    /// The grid's size in work-items. It need not be a multiple of the workgroup's.
    pub grid: [u32; 3],
    /// A whole workgroup's size in work-items.
    pub workgroup: [u32; 3],
    /// LDS bytes per workgroup, fixed and dynamic together.
    pub lds_bytes: u32,
    /// Scratch bytes per work-item.
    pub private_bytes: u32,
    /// The base of the 4 GiB of flat addresses that mean LDS.
    pub lds_aperture: u64,
    /// The base of the 4 GiB of flat addresses that mean scratch.
    pub scratch_aperture: u64,
    /// What a wave reads as its queue's doorbell id.
    pub doorbell_id: u32,
}

/// Why a [`Launch`] cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// The workgroup is empty or too large.
    #[error("a workgroup must have 1 to {} work-items", Launch::MAX_WORKGROUP_SIZE)]
    WorkgroupSize,
    /// The workgroup asks for too much LDS.
    #[error("a workgroup can have at most {} bytes of LDS", Launch::MAX_LDS_BYTES)]
    LdsSize,
    /// The host has no memory for the registers and LDS.
    #[error(transparent)]
    OutOfMemory(#[from] crate::OutOfMemory),
}

impl Launch {
    /// The most work-items in a workgroup.
    pub const MAX_WORKGROUP_SIZE: u32 = 1024;
    /// The most LDS that a workgroup can have.
    pub const MAX_LDS_BYTES: u32 = 64 * 1024;

    /// The number of workgroups along each axis, partial ones included.
    pub fn workgroups(&self) -> [u32; 3] {
        core::array::from_fn(|axis| self.grid[axis].div_ceil(self.workgroup[axis].max(1)))
    }

    /// The number of workgroups in all, saturating. They are numbered with x running fastest.
    pub fn workgroup_count(&self) -> u64 {
        self.workgroups().iter().fold(1, |count, &n| count.saturating_mul(n.into()))
    }

    /// The number of waves in a whole workgroup.
    pub fn waves_per_workgroup(&self) -> u32 {
        self.workgroup_size().div_ceil(self.wave_size.lanes())
    }

    /// The scratch memory that one [`ComputeUnit`](crate::ComputeUnit) needs: one workgroup's.
    pub fn scratch_bytes(&self) -> u64 {
        let lanes = u64::from(self.waves_per_workgroup()) * u64::from(self.wave_size.lanes());
        lanes.saturating_mul(u64::from(self.private_bytes).next_multiple_of(4))
    }

    pub(crate) fn workgroup_size(&self) -> u32 {
        self.workgroup.iter().fold(1, |size, &n| size.saturating_mul(n))
    }
}
