//! A kernel: its descriptor joined with its metadata.

use alloc::vec::Vec;

use super::{ArgInfo, ArgKind, Binding, limits, refusal};
use crate::{
    Result,
    abi::{CodeProperties, KernelDescriptor},
    heap::TryVec,
    platform::Gfx,
};

/// What ends the name of a descriptor's symbol.
pub const DESCRIPTOR_SUFFIX: &str = ".kd";

/// Everything that a dispatch needs to know of a kernel.
///
/// Where the descriptor and the metadata both state a fact, the descriptor's counts, because that
/// is what the hardware reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo<'a> {
    /// The name, mangled if the language mangles.
    pub name: &'a str,
    /// The name of the descriptor's symbol, which ends in [`DESCRIPTOR_SUFFIX`].
    pub symbol: &'a str,
    /// How that symbol is bound.
    pub binding: Binding,
    /// Whether another source file has a local kernel of the same name, which is then unreachable.
    pub is_ambiguous: bool,
    /// The descriptor's address before loading.
    pub address: u64,
    /// The descriptor, validated.
    pub descriptor: KernelDescriptor,
    /// Bytes of arguments, hidden ones included: at most [`limits::KERNARG_BYTES`].
    pub kernarg_size: u32,
    /// Their alignment: a power of two from 16 to 4096.
    pub kernarg_align: u32,
    /// The most work-items that a workgroup may have.
    pub max_flat_workgroup_size: u32,
    /// The only workgroup size that the kernel was compiled for, if it has one.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// Whether the kernel assumes that the grid is a whole number of workgroups.
    pub uniform_workgroup_size: bool,
    /// Whether the stack may outgrow [`private_segment_size`](Self::private_segment_size).
    pub dynamic_stack: bool,
    /// Whether the program or the loader starts it.
    pub role: KernelRole,
    /// The explicit arguments in order, and then the hidden ones.
    pub(super) args: Vec<ArgInfo<'a>>,
    pub(super) explicit_args: usize,
    /// Whether the metadata states the same sizes as the descriptor.
    pub(super) metadata_fits: bool,
}

/// Who starts a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelRole {
    /// The program.
    #[default]
    Normal,
    /// The loader, once the code is in place.
    Constructor,
    /// The loader, before the code is released.
    Destructor,
}

impl KernelRole {
    /// A word for a kernel with this role.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Normal => "kernel",
            Self::Constructor => "constructor",
            Self::Destructor => "destructor",
        }
    }
}

impl<'a> KernelInfo<'a> {
    /// The arguments that a caller gives, in order.
    #[inline]
    pub fn explicit_args(&self) -> &[ArgInfo<'a>] {
        &self.args[..self.explicit_args]
    }

    /// The arguments that the runtime fills.
    #[inline]
    pub fn hidden_args(&self) -> &[ArgInfo<'a>] {
        &self.args[self.explicit_args..]
    }

    /// Bytes of LDS that the kernel declares.
    #[inline]
    pub const fn group_segment_size(&self) -> u32 {
        self.descriptor.group_segment_fixed_size
    }

    /// Bytes of scratch for each work-item, without any dynamic stack.
    #[inline]
    pub const fn private_segment_size(&self) -> u32 {
        self.descriptor.private_segment_fixed_size
    }

    /// The lanes in each wave.
    #[inline]
    pub const fn wave_size(&self) -> u32 {
        self.descriptor.wave_size()
    }

    /// The address of the first instruction before loading.
    pub const fn entry(&self) -> u64 {
        self.address.wrapping_add_signed(self.descriptor.entry_offset)
    }

    /// The defaults for whatever the metadata leaves out.
    pub(super) fn unstated() -> Self {
        Self { kernarg_align: 16, max_flat_workgroup_size: 1024, ..Self::default() }
    }

    /// Makes all arguments one run of bytes, for a kernel without metadata.
    pub(super) fn take_opaque_args(&mut self) -> Result<()> {
        let size = self.descriptor.kernarg_size;
        if size > 0 {
            let type_name = Some("all arguments; the kernel has no metadata");
            self.args.try_push(ArgInfo { type_name, size, ..ArgInfo::default() })?;
            self.explicit_args = 1;
        }
        Ok(())
    }

    /// Reconciles the metadata with the descriptor, and checks both.
    pub(super) fn settle(&mut self, gfx: Option<Gfx>) -> Result<()> {
        self.kernarg_size = self.kernarg_size.max(self.descriptor.kernarg_size);
        self.kernarg_align = self.kernarg_align.max(16);
        self.dynamic_stack |=
            self.descriptor.code_properties().contains(CodeProperties::DYNAMIC_STACK);
        let name = self.name;
        if let Some(flaw) = gfx.and_then(|gfx| self.descriptor_flaw(gfx)) {
            return Err(refusal!(Malformed, "the descriptor of kernel `{name}` {flaw}"));
        }
        let (size, limit) = (self.kernarg_size, limits::KERNARG_BYTES);
        if size > limit {
            return Err(refusal!(
                TooLarge,
                "kernel `{name}` takes {size} bytes of arguments; the limit is {limit}"
            ));
        }
        match self.argument_flaw() {
            Some(flaw) => Err(refusal!(Malformed, "the metadata of kernel `{name}` {flaw}")),
            None => Ok(()),
        }
    }

    /// The fields are in "Kernel Descriptor" of LLVM's AMDGPU usage guide.
    fn descriptor_flaw(&self, gfx: Gfx) -> Option<&'static str> {
        /// PRIORITY, PRIV, DEBUG_MODE, BULKY and CDBG_USER.
        const RSRC1_FORBIDDEN: u32 = 3 << 10 | 1 << 20 | 1 << 22 | 1 << 24 | 1 << 25;
        /// The address-watch and memory exceptions, and the LDS size.
        const RSRC2_FORBIDDEN: u32 = 3 << 13 | 0x1ff << 15;
        /// The SGPRs that each of the low bits of the properties asks for.
        const USER_SGPRS: [u32; 7] = [4, 2, 2, 2, 2, 2, 1];

        let d = &self.descriptor;
        let wanted = (0..).zip(USER_SGPRS).filter(|(bit, _)| d.properties >> bit & 1 != 0);
        let wanted = wanted.map(|(_, sgprs)| sgprs).sum::<u32>();
        let (preloaded, preload_start) = (d.kernarg_preload & 0x7f, d.kernarg_preload >> 7);
        let user_sgprs = d.rsrc2 >> 1 & if gfx >= Gfx::new(12, 5, 0) { 0x3f } else { 0x1f };
        Some(if !self.address.is_multiple_of(64) {
            "is not aligned to 64 bytes"
        } else if !self.entry().is_multiple_of(256) {
            "has an entry point that is not aligned to 256 bytes"
        } else if d.reserved0 != 0 || d.reserved1 != [0; 5] || d.reserved3 != 0 {
            "has reserved bytes that are not zero"
        } else if d.rsrc1 & RSRC1_FORBIDDEN != 0 || d.rsrc2 & RSRC2_FORBIDDEN != 0 {
            "sets privileged bits that only the command processor may set"
        } else if d.wave_size() == 32 && gfx.major < 10 {
            "asks for waves of 32 lanes, which need gfx10 or later"
        } else if wanted + u32::from(preloaded) > user_sgprs {
            "enables more user SGPRs than it counts"
        } else if preloaded > 0
            && u32::from(preload_start + preloaded) > self.kernarg_size.div_ceil(4)
        {
            "preloads more arguments than the kernel has"
        } else {
            return None;
        })
    }

    fn argument_flaw(&self) -> Option<&'static str> {
        if !self.kernarg_align.is_power_of_two() || self.kernarg_align > 4096 {
            return Some("has a .kernarg_segment_align that is not a power of two up to 4096");
        }
        self.args.iter().find_map(|arg| {
            Some(if u64::from(arg.offset) + u64::from(arg.size) > u64::from(self.kernarg_size) {
                "has an argument that ends past .kernarg_segment_size"
            } else if arg.kind > ArgKind::HiddenOther && arg.size > 8 {
                "has a hidden argument of more than 8 bytes"
            } else if arg.pointee_align.is_some_and(|align| !align.is_power_of_two()) {
                "has a .pointee_align that is not a power of two"
            } else {
                return None;
            })
        })
    }
}
