//! One dispatch, as the command processor hands it to the shader engines.

use crate::exec::{LANES, ROWS};

/// The number of work-items that share a program counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

    /// The number of rows of 32 lanes, which is also the number of registers in a lane mask.
    pub(crate) const fn rows(self) -> u32 {
        self.lanes() / LANES as u32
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
    /// A work-item asks for too much scratch.
    #[error("a work-item can have at most {} bytes of scratch", Launch::MAX_PRIVATE_BYTES)]
    PrivateSize,
    /// The host has no memory for the registers and LDS.
    #[error(transparent)]
    OutOfMemory(#[from] crate::OutOfMemory),
}

impl Launch {
    /// The most work-items in a workgroup.
    pub const MAX_WORKGROUP_SIZE: u32 = 1024;
    /// The most LDS that a workgroup can have.
    pub const MAX_LDS_BYTES: u32 = 64 * 1024;
    /// The most scratch that a work-item can have.
    pub const MAX_PRIVATE_BYTES: u32 = 256 * 1024;

    #[inline]
    pub(crate) fn check(&self) -> Result<(), LaunchError> {
        if !(1..=Self::MAX_WORKGROUP_SIZE).contains(&self.workgroup_size()) {
            Err(LaunchError::WorkgroupSize)
        } else if self.lds_bytes > Self::MAX_LDS_BYTES {
            Err(LaunchError::LdsSize)
        } else if self.private_bytes > Self::MAX_PRIVATE_BYTES {
            Err(LaunchError::PrivateSize)
        } else {
            Ok(())
        }
    }

    /// The number of workgroups along each axis, partial ones included.
    #[inline]
    pub fn workgroups(&self) -> [u32; 3] {
        core::array::from_fn(|axis| self.grid[axis].div_ceil(self.workgroup[axis].max(1)))
    }

    /// The number of workgroups in all, saturating. They are numbered with x running fastest.
    #[inline]
    pub fn workgroup_count(&self) -> u64 {
        self.workgroups().iter().fold(1, |count, &n| count.saturating_mul(n.into()))
    }

    /// The number of waves in a whole workgroup.
    #[inline]
    pub fn waves_per_workgroup(&self) -> u32 {
        self.workgroup_size().div_ceil(self.wave_size.lanes())
    }

    /// How many workgroups a [`ComputeUnit`](crate::ComputeUnit) runs side by side. Small ones
    /// run fastest when they are handed out in multiples of this.
    #[inline]
    pub fn workgroups_at_once(&self) -> u32 {
        // With many registers, half a gang is all that fits the host's first-level cache.
        let rows = if self.vector_registers() <= 24 { ROWS } else { ROWS / 2 };
        let by_registers = rows as u32 / self.rows_per_workgroup().max(1);
        let by_lds = Self::MAX_LDS_BYTES / self.lds_bytes.max(1);
        self.workgroup_count().min(by_registers.min(by_lds).into()).max(1) as u32
    }

    /// The scratch memory that one [`ComputeUnit`](crate::ComputeUnit) needs.
    pub fn scratch_bytes(&self) -> u64 {
        let rows = self.workgroups_at_once() * self.rows_per_workgroup();
        self.scratch_bytes_per_row().saturating_mul(rows.into())
    }

    pub(crate) fn scratch_bytes_per_row(&self) -> u64 {
        u64::from(self.private_bytes).next_multiple_of(4) * LANES as u64
    }

    pub(crate) fn rows_per_workgroup(&self) -> u32 {
        self.waves_per_workgroup() * self.wave_size.rows()
    }

    /// The number of vector registers that the kernel declares.
    pub(crate) fn vector_registers(&self) -> u16 {
        let granule = 8 / self.wave_size.rows();
        (((self.rsrc1 & 0x3f) + 1) * granule).min(256) as u16
    }

    pub(crate) fn workgroup_size(&self) -> u32 {
        self.workgroup.iter().fold(1, |size, &n| size.saturating_mul(n))
    }
}
