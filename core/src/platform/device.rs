//! What a platform says about its devices.

use alloc::vec::Vec;
use core::fmt;

use crate::Text;

/// The most devices that a platform may list.
pub const MAX_DEVICES: usize = 64;

/// A version of the instruction set, such as gfx1100 or gfx90a.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gfx {
    /// The generation.
    pub major: u8,
    /// The revision within it.
    pub minor: u8,
    /// The chip within that.
    pub stepping: u8,
}

impl Gfx {
    /// The version with these three parts.
    pub const fn new(major: u8, minor: u8, stepping: u8) -> Self {
        Self { major, minor, stepping }
    }
}

impl fmt::Display for Gfx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}{:x}{:x}", self.major, self.minor, self.stepping)
    }
}

/// The fixed facts about one GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceInfo {
    /// A name for people.
    pub name: Text,
    /// Whether this is the software GPU.
    pub software: bool,
    /// Its instruction set.
    pub gfx: Gfx,
    /// Whether page faults are retried. Code must be built to match.
    pub xnack: bool,
    /// Whether SRAM ECC is on. Code must be built to match.
    pub sramecc: bool,
    /// Compute units, over all XCCs.
    pub compute_units: u32,
    /// Shader engines, over all XCCs.
    pub shader_engines: u32,
    /// Compute dies; 1 on most devices.
    pub xccs: u32,
    /// Waves that one compute unit holds.
    pub waves_per_cu: u32,
    /// Waves with scratch that one compute unit holds.
    pub scratch_slots_per_cu: u32,
    /// The most LDS that a workgroup can have.
    pub lds_bytes: u32,
    /// Whether LDS and registers are wiped between contexts, so that no kernel can read what a
    /// stranger's left there.
    pub clears_lds: bool,
    /// The first flat address that reaches LDS.
    pub group_aperture: u64,
    /// The first flat address that reaches scratch.
    pub private_aperture: u64,
    /// The size of the device's own memory.
    pub memory_bytes: u64,
    /// Whether the CPU can map that memory, as with a large BAR.
    pub memory_is_visible: bool,
    /// What the platform itself allocates for each compute queue. It counts toward memory limits.
    pub queue_overhead_bytes: u64,
    /// The ways to other memory. A device reaches no peer that is not listed.
    pub links: Vec<Link>,
}

impl DeviceInfo {
    /// The link to `node`, if there is one.
    pub fn link_to(&self, node: Node) -> Option<&Link> {
        self.links.iter().find(|link| link.to == node)
    }
}

/// Something that owns memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The CPU.
    Host,
    /// The device with this index.
    Device(usize),
}

/// The path from a device to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// Whose memory it reaches.
    pub to: Node,
    /// What it is made of.
    pub kind: LinkKind,
    /// The connections crossed: 0 to a device's own memory.
    pub hops: u32,
    /// Whether 64-bit atomic operations cross it.
    pub atomics: bool,
    /// Whether caches stay coherent across it.
    pub coherent: bool,
    /// Its greatest bandwidth in MB/s, or 0 if unknown.
    pub bandwidth_mb_s: u32,
}

/// The kinds of [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// No bus lies between the device and the memory.
    Local,
    /// PCI Express.
    Pcie,
    /// AMD's Infinity Fabric.
    Xgmi,
    /// Any other interconnect.
    Other,
}
