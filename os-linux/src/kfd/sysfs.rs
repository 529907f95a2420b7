//! Reading the files in which the driver describes CPUs and GPUs.

use std::path::{Path, PathBuf};

use aqueduct_core::Result;
use aqueduct_core::platform::Gfx;
use nix::errno::Errno;

use super::file::{errno_of, has_errno, system};

const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// A CPU or a GPU.
pub struct TopologyNode {
    pub index: u64,
    folder: PathBuf,
    /// 0 for a CPU.
    pub gpu_id: u32,
    pub properties: Properties,
}

impl TopologyNode {
    pub fn read(index: u64) -> Result<Self> {
        let folder = Path::new(NODES).join(index.to_string());
        let gpu_id = read(folder.join("gpu_id"))?.trim().parse().unwrap_or(0);
        let properties = if gpu_id == 0 { Properties::default() } else { Properties::of(&folder)? };
        Ok(Self { index, folder, gpu_id, properties })
    }

    /// The numbered entries of a subfolder, less the links to GPUs that the cgroup hides.
    pub fn list(&self, name: &str) -> Result<Vec<Properties>> {
        (0..self.properties.get(&format!("{name}_count")))
            .map(|n| Properties::of(&self.folder.join(name).join(n.to_string())))
            .filter(|entry| !entry.as_ref().is_err_and(|error| has_errno(error, Errno::EPERM)))
            .collect()
    }
}

/// A file of `name number` lines. Which names it has depends on the kernel; absent ones read as 0.
#[derive(Default)]
pub struct Properties(pub String);

impl Properties {
    fn of(folder: &Path) -> Result<Self> {
        read(folder.join("properties")).map(Self)
    }

    pub fn get(&self, name: &str) -> u32 {
        self.get_wide(name) as u32
    }

    pub fn get_wide(&self, name: &str) -> u64 {
        let mut values =
            self.0.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        values.next().and_then(|value| value.parse().ok()).unwrap_or(0)
    }

    pub fn gfx(&self) -> Gfx {
        let version = self.get("gfx_target_version");
        Gfx::new((version / 10_000) as u8, (version / 100 % 100) as u8, (version % 100) as u8)
    }

    pub fn compute_units(&self) -> u32 {
        self.get("simd_count") / self.get("simd_per_cu").max(1)
    }

    pub fn shader_engines(&self) -> u32 {
        self.get("array_count") / self.get("simd_arrays_per_engine").max(1)
    }

    pub fn xccs(&self) -> u32 {
        self.get("num_xcc").max(1)
    }
}

pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    std::fs::read_to_string(path).map_err(|error| {
        let errno = errno_of(&error);
        system("read", errno, format_args!("{}: {}", path.display(), errno.desc()))
    })
}
