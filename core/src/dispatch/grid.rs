//! The shape of a dispatch.

use crate::loader::KernelInfo;
use crate::platform::DeviceInfo;
use crate::{Error, Result};

/// The most work-items in a workgroup, on every AMD GPU.
const MAX_WORKGROUP: u32 = 1024;

/// How many work-items a dispatch has, how they are grouped, and what each group is given.
///
/// ```
/// use aqueduct_core::Grid;
///
/// let line = Grid::new([1_000_000], [256]);
/// let tiles = Grid::new([640, 480], [16, 16]).with_lds(4096);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(super) items: [u32; 3],
    pub(super) workgroup: [u32; 3],
    pub(super) dimensions: u16,
    pub(super) lds_bytes: u32,
    stack_bytes: u32,
}

impl Grid {
    /// The stack that a kernel with recursion or indirect calls gets for each work-item.
    pub const DEFAULT_STACK_BYTES: u32 = 4096;

    /// A grid of `items` work-items in one to three dimensions. It need not be a multiple of
    /// `workgroup`: the last groups are then partial.
    #[inline]
    pub fn new<const N: usize>(items: [u32; N], workgroup: [u32; N]) -> Self {
        const { assert!(1 <= N && N <= 3, "a grid has one to three dimensions") };
        let widen = |sizes: [u32; N]| core::array::from_fn(|n| sizes.get(n).copied().unwrap_or(1));
        Self {
            items: widen(items),
            workgroup: widen(workgroup),
            dimensions: N as u16,
            lds_bytes: 0,
            stack_bytes: Self::DEFAULT_STACK_BYTES,
        }
    }

    /// Gives each workgroup `bytes` of LDS after what the kernel declares.
    #[inline]
    pub fn with_lds(self, bytes: u32) -> Self {
        Self { lds_bytes: bytes, ..self }
    }

    /// Replaces [`Self::DEFAULT_STACK_BYTES`]. A kernel whose stack is fixed ignores it.
    #[inline]
    pub fn with_stack(self, bytes: u32) -> Self {
        Self { stack_bytes: bytes, ..self }
    }

    /// All the LDS of a workgroup.
    #[inline]
    pub(super) fn group_bytes(&self, kernel: &KernelInfo) -> u32 {
        kernel.group_segment_size().saturating_add(self.lds_bytes)
    }

    /// All the scratch of a work-item.
    #[inline]
    pub(super) fn private_bytes(&self, kernel: &KernelInfo) -> u32 {
        let stack = if kernel.dynamic_stack { self.stack_bytes } else { 0 };
        kernel.private_segment_size().saturating_add(stack)
    }

    #[inline]
    pub(super) fn check(&self, kernel: &KernelInfo, device: &DeviceInfo) -> Result<()> {
        let (name, Self { items, workgroup, .. }) = (kernel.name, self);
        let refuse = |why: core::fmt::Arguments| {
            Err(Error::invalid(format_args!("cannot launch kernel `{name}`: {why}")))
        };
        if (0..3).any(|axis| items[axis] == 0 || workgroup[axis] == 0) {
            return refuse(format_args!(
                "the grid {items:?} or the workgroup {workgroup:?} is empty"
            ));
        }
        let size = workgroup.iter().copied().fold(1, u32::saturating_mul);
        let limit = kernel.max_flat_workgroup_size.min(MAX_WORKGROUP);
        if size > limit {
            let whose = if limit == MAX_WORKGROUP { "the device's" } else { "its" };
            return refuse(format_args!(
                "the workgroup {workgroup:?} is beyond {whose} limit of {limit} work-items"
            ));
        }
        if let Some(required) = kernel.required_workgroup_size.filter(|size| size != workgroup) {
            return refuse(format_args!("it needs the workgroup {required:?}, not {workgroup:?}"));
        }
        let (group, limit) = (self.group_bytes(kernel), device.lds_bytes);
        if group > limit {
            let (fixed, added) = (kernel.group_segment_size(), self.lds_bytes);
            return refuse(format_args!(
                "its {fixed} bytes of LDS and {added} more are beyond the limit of {limit}"
            ));
        }
        let private = self.private_bytes(kernel);
        let limit = crate::abi::ScratchFormat::MAX_WAVE_BYTES / kernel.wave_size();
        if private > limit {
            return refuse(format_args!(
                "{private} bytes of scratch for each work-item are beyond the limit of {limit}"
            ));
        }
        Ok(())
    }
}
