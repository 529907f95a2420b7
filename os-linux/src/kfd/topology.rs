//! The GPUs, as the driver describes them in sysfs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use aqueduct_core::platform::{DeviceInfo, Gfx, Link, LinkKind, MAX_DEVICES, Node};
use aqueduct_core::{Error, Result, Text};
use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode};

use super::file::{DeviceFile, errno_of, system};
use super::save_area::SaveArea;
use super::trap;
use super::uapi::{Apertures, GetApertures};

const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// The GPUs that this process can use.
pub struct Topology {
    /// What the core knows of each.
    pub devices: Vec<DeviceInfo>,
    /// What only the back end needs, in the same order.
    pub gpus: Vec<Gpu>,
    /// Whether the driver can take a running wave off the GPU.
    pub preempts_waves: bool,
}

pub struct Gpu {
    /// The driver's name for it.
    pub id: u32,
    /// Its place among the CPUs and GPUs.
    pub node: u64,
    pub render_node: String,
    pub save_area: SaveArea,
    pub trap_handler: &'static [u32],
}

impl Topology {
    pub fn read(kfd: &DeviceFile) -> Result<Self> {
        let mut cpus = Vec::new();
        let mut nodes = Vec::new();
        let mut obstacle = None;
        for index in 0.. {
            match TopologyNode::read(index) {
                Ok(node) if node.gpu_id == 0 => cpus.push(index),
                Ok(node) => nodes.push(node),
                Err(Error::System { errno, .. }) if errno == Errno::ENOENT as i32 => break,
                Err(Error::System { errno, .. }) if errno == Errno::EPERM as i32 => {
                    obstacle = Some("a GPU is hidden from this cgroup; allow it there".to_owned());
                }
                Err(error) => return Err(error),
            }
        }
        let mut apertures = vec![Apertures::default(); nodes.len()];
        kfd.call(&mut GetApertures::new(&mut apertures))?;

        let mut usable = Vec::new();
        for node in nodes {
            match node.check(&apertures) {
                Ok((gpu, apertures)) => usable.push((node, gpu, apertures)),
                Err(reason) => obstacle = Some(reason),
            }
        }
        usable.truncate(MAX_DEVICES);
        if usable.is_empty() {
            let reason = obstacle.as_deref().unwrap_or("the amdgpu driver lists none");
            return Err(Error::Device(Text::new(format_args!("no usable AMD GPU: {reason}"))));
        }

        let gpu_owners =
            usable.iter().zip(0..).map(|((node, ..), n)| (node.index, Node::Device(n)));
        let owners = cpus.into_iter().map(|index| (index, Node::Host)).chain(gpu_owners).collect();
        let describe = |(node, gpu, apertures): &(TopologyNode, Gpu, Apertures)| {
            node.describe(gpu, apertures, &owners)
        };
        let cwsr_enable = read(Path::new("/sys/module/amdgpu/parameters/cwsr_enable"));
        Ok(Self {
            devices: usable.iter().map(describe).collect::<Result<_>>()?,
            gpus: usable.into_iter().map(|(_, gpu, _)| gpu).collect(),
            preempts_waves: !cwsr_enable.is_ok_and(|text| text.trim() == "0"),
        })
    }

    pub fn gpu(&self, device: usize) -> Result<&Gpu> {
        self.gpus.get(device).ok_or_else(|| Error::invalid(format_args!("no GPU {device}")))
    }

    /// The index of the GPU that the driver calls `id`.
    pub fn device_of(&self, id: u32) -> Option<usize> {
        self.gpus.iter().position(|gpu| gpu.id == id)
    }
}

/// A CPU or a GPU.
pub struct TopologyNode {
    index: u64,
    folder: PathBuf,
    /// 0 for a CPU.
    gpu_id: u32,
    pub properties: Properties,
}

impl TopologyNode {
    pub fn read(index: u64) -> Result<Self> {
        let folder = Path::new(NODES).join(index.to_string());
        let gpu_id = read(&folder.join("gpu_id"))?.trim().parse().unwrap_or(0);
        let properties = if gpu_id == 0 { Properties::default() } else { Properties::of(&folder)? };
        Ok(Self { index, folder, gpu_id, properties })
    }

    /// Says why the GPU cannot be used, if it cannot.
    fn check(&self, apertures: &[Apertures]) -> Result<(Gpu, Apertures), String> {
        let gfx = self.properties.gfx();
        let trap_handler = trap::handler(gfx).ok_or_else(|| {
            format!("{gfx} is not supported (gfx9, gfx10.3, gfx11 and gfx12.0 are)")
        })?;
        let render_node = format!("/dev/dri/renderD{}", self.properties.get("drm_render_minor"));
        // A container may be given only some render nodes. O_PATH looks without waking the GPU.
        nix::fcntl::open(render_node.as_str(), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
            .map_err(|errno| {
                format!("{render_node}: {}; a container needs that device too", errno.desc())
            })?;
        let apertures = apertures.iter().find(|apertures| apertures.gpu_id == self.gpu_id);
        let apertures = apertures.ok_or_else(|| format!("the driver withholds its {gfx}"))?;
        let save_area = SaveArea::of(&self.properties);
        Ok((
            Gpu { id: self.gpu_id, node: self.index, render_node, save_area, trap_handler },
            *apertures,
        ))
    }

    fn describe(
        &self,
        gpu: &Gpu,
        apertures: &Apertures,
        owners: &HashMap<u64, Node>,
    ) -> Result<DeviceInfo> {
        const SRAM_ECC: u32 = 1 << 26;
        const VISIBLE_VRAM: u32 = 1;
        let node = &self.properties;
        let banks = self.list("mem_banks")?;
        let (gfx, location) = (node.gfx(), node.get("location_id"));
        Ok(DeviceInfo {
            name: Text::new(format_args!(
                "AMD {gfx} (device {:04x} at {:04x}:{:02x}:{:02x}.{})",
                node.get("device_id"),
                node.get("domain"),
                location >> 8,
                location >> 3 & 0x1f,
                location & 7,
            )),
            software: false,
            gfx,
            xnack: false,
            sramecc: node.get("capability") & SRAM_ECC != 0,
            compute_units: node.compute_units(),
            shader_engines: node.shader_engines(),
            xccs: node.xccs(),
            waves_per_cu: node.get("max_waves_per_simd") * node.get("simd_per_cu"),
            scratch_slots_per_cu: node.get("max_slots_scratch_cu"),
            lds_bytes: node.get("lds_size_in_kb") * 1024,
            clears_lds: self.enforces_isolation(),
            group_aperture: apertures.lds_base,
            private_aperture: apertures.scratch_base,
            memory_bytes: banks.iter().map(|bank| bank.get_wide("size_in_bytes")).sum(),
            memory_is_visible: banks.iter().any(|bank| bank.get("heap_type") == VISIBLE_VRAM),
            queue_overhead_bytes: gpu.save_area.total_bytes(),
            links: self.links(owners)?,
        })
    }

    /// Whether the driver runs its cleaner shader between processes. The file has a mode for each
    /// partition, and only mode 1 means that.
    fn enforces_isolation(&self) -> bool {
        let minor = self.properties.get("drm_render_minor");
        let path = format!("/sys/class/drm/renderD{minor}/device/enforce_isolation");
        read(Path::new(&path)).is_ok_and(|modes| modes.trim().split(' ').all(|mode| mode == "1"))
    }

    /// The shortest link to each owner of memory.
    fn links(&self, owners: &HashMap<u64, Node>) -> Result<Vec<Link>> {
        const NON_COHERENT: u32 = 1 << 1;
        const NO_64_BIT_ATOMICS: u32 = 1 << 3;
        const NO_DMA: u32 = 1 << 4;
        let local = |&to| Link {
            to,
            kind: LinkKind::Local,
            hops: 0,
            atomics: true,
            coherent: true,
            bandwidth_mb_s: 0,
        };
        let mut links = Vec::from_iter(owners.get(&self.index).map(local));
        for (list, hops) in [("io_links", 1), ("p2p_links", 2)] {
            for link in self.list(list)? {
                let Some(&to) = owners.get(&link.get_wide("node_to")) else { continue };
                let flags = link.get("flags");
                if flags & NO_DMA != 0 || links.iter().any(|known| known.to == to) {
                    continue;
                }
                links.push(Link {
                    to,
                    kind: match link.get("type") {
                        2 => LinkKind::Pcie,
                        11 => LinkKind::Xgmi,
                        _ => LinkKind::Other,
                    },
                    hops,
                    atomics: flags & NO_64_BIT_ATOMICS == 0,
                    coherent: flags & NON_COHERENT == 0,
                    bandwidth_mb_s: link.get("max_bandwidth"),
                });
            }
        }
        Ok(links)
    }

    /// The numbered entries of a subfolder.
    pub fn list(&self, name: &str) -> Result<Vec<Properties>> {
        let count = self.properties.get(&format!("{name}_count"));
        (0..count).map(|n| Properties::of(&self.folder.join(name).join(n.to_string()))).collect()
    }
}

/// A file of `name number` lines. Which names it has depends on the kernel; absent ones read as 0.
#[derive(Default)]
pub struct Properties(pub String);

impl Properties {
    fn of(folder: &Path) -> Result<Self> {
        read(&folder.join("properties")).map(Self)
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

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| {
        let errno = errno_of(&error);
        system("read", errno, format_args!("{}: {}", path.display(), errno.desc()))
    })
}
