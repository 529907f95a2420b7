//! The machine that `KFD_MODEL` describes.

use std::str::FromStr;

use crate::cards::{CARDS, Card};

pub struct Machine {
    pub card: Card,
    pub gpus: usize,
    /// A GPU that the process's cgroup forbids.
    pub hidden: Option<usize>,
    /// The minor version of the ioctl interface.
    pub abi: u32,
    pub large_bar: bool,
    pub pcie_atomics: bool,
    pub vram_bytes: u64,
    /// The most signal events that a context can have.
    pub max_signal_events: u32,
    /// `CONFIG_HSA_AMD_SVM`, without which the XNACK mode can be neither set nor read.
    pub svm: bool,
    /// Whether contexts start with XNACK on, as they do on gfx9 under `noretry=0`.
    pub xnack: bool,
    /// The module parameter `cwsr_enable`.
    pub cwsr: bool,
    /// The module parameter `enforce_isolation`, which clears LDS between contexts.
    pub isolation: bool,
    pub hdp_page: bool,
    /// Whether refused packets are reported in the inactive signal, as older firmware does.
    pub status_in_signal: bool,
    /// Whether new code must be followed by an invalidation of the instruction cache.
    pub strict_icache: bool,
    /// The errno of opening `/dev/kfd`, or 0.
    pub open_errno: i32,
}

impl FromStr for Machine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let card = |name: &str| CARDS.iter().find(|card| card.name == name).copied();
        let words = || text.split(',').filter(|word| !word.is_empty());
        let card_chosen = words().find_map(card).or_else(|| card("gfx1100"));
        let mut machine = Self::with(card_chosen.ok_or("no default card")?);
        for word in words().filter(|word| card(word).is_none()) {
            machine.set(word).ok_or_else(|| format!("KFD_MODEL: cannot understand {word:?}"))?;
        }
        Ok(machine)
    }
}

impl Machine {
    fn with(card: Card) -> Self {
        Self {
            card,
            gpus: 1,
            hidden: None,
            abi: 19,
            large_bar: true,
            pcie_atomics: true,
            vram_bytes: card.vram_gib << 30,
            max_signal_events: u32::MAX,
            svm: true,
            xnack: false,
            cwsr: true,
            isolation: false,
            hdp_page: true,
            status_in_signal: false,
            strict_icache: true,
            open_errno: 0,
        }
    }

    fn set(&mut self, setting: &str) -> Option<()> {
        match setting.split_once('=')? {
            ("gpus", count) => self.gpus = count.parse().ok().filter(|&count| count <= 128)?,
            ("hidden", gpu) => self.hidden = Some(gpu.parse().ok()?),
            ("abi", version) => self.abi = version.strip_prefix("1.")?.parse().ok()?,
            ("bar", "small") => self.large_bar = false,
            ("atomics", "off") => self.pcie_atomics = false,
            ("vram_mib", size) => {
                self.vram_bytes = size.parse::<u64>().ok()?.checked_mul(1 << 20)?
            }
            ("clock_khz", rate) => {
                self.card.clock_khz = rate.parse().ok().filter(|&r| r < 4_000_000)?
            }
            ("events", count) => self.max_signal_events = count.parse().ok()?,
            ("svm", "off") => self.svm = false,
            ("xnack", "on") if self.card.major() == 9 => self.xnack = true,
            ("cwsr", "off") => self.cwsr = false,
            ("isolation", "on") => self.isolation = true,
            ("hdp", "off") => self.hdp_page = false,
            ("firmware", "old") => self.status_in_signal = true,
            ("icache", "lax") => self.strict_icache = false,
            ("open_errno", errno) => self.open_errno = errno.parse().ok()?,
            _ => return None,
        }
        Some(())
    }

    /// Whether to follow Linux 7.3 where it differs from 6.12.
    pub fn is_linux_7(&self) -> bool {
        self.abi >= 19
    }

    /// The indices of the GPUs that the process may use.
    pub fn visible_gpus(&self) -> impl Iterator<Item = usize> {
        (0..self.gpus).filter(|&gpu| self.hidden != Some(gpu))
    }

    /// The id that ioctls know a GPU by. The kernel's is a 16-bit hash, so these are in no order.
    pub fn gpu_id(&self, gpu: usize) -> u32 {
        (0xd00d + gpu as u32 * 0x9e37) & 0xffff
    }

    pub fn gpu_with_id(&self, id: u32) -> Option<usize> {
        self.visible_gpus().find(|&gpu| self.gpu_id(gpu) == id)
    }

    /// Render nodes are numbered from 128, where an integrated GPU of another maker often sits.
    pub fn render_minor(&self, gpu: usize) -> usize {
        129 + gpu
    }

    pub fn has_xgmi(&self) -> bool {
        self.card.xgmi_sdma_engines > 0 && self.gpus > 1
    }

    /// `amdgpu_device_is_peer_accessible`, or the same hive.
    pub fn peers_reach_vram(&self) -> bool {
        self.has_xgmi() || self.large_bar
    }

    pub fn ram_bytes(&self) -> u64 {
        // SAFETY: `sysconf` has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * 4096 }
    }
}
