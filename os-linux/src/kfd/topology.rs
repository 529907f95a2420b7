//! Which GPUs can be used, and what they are like.

use std::collections::HashMap;
use std::path::Path;

use aqueduct_core::platform::{DeviceInfo, Gfx, Link, LinkKind, MAX_DEVICES, Node};
use aqueduct_core::{Error, Result, Text};
use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode};

use super::file::{DeviceFile, has_errno};
use super::save_area::SaveArea;
use super::sysfs::{Properties, TopologyNode, read};
use super::trap;
use super::uapi::{Apertures, GetApertures};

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
    pub fn read(kfd: &DeviceFile, version: (u32, u32)) -> Result<Self> {
        let mut cpus = Vec::new();
        let mut nodes = Vec::new();
        let mut obstacle = None;
        for index in 0.. {
            match TopologyNode::read(index) {
                Ok(node) if node.gpu_id == 0 => cpus.push(index),
                Ok(node) => nodes.push(node),
                Err(error) if has_errno(&error, Errno::ENOENT) => break,
                Err(error) if has_errno(&error, Errno::EPERM) => {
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
            node.describe(gpu, apertures, &owners, version)
        };
        let cwsr_enable = read("/sys/module/amdgpu/parameters/cwsr_enable");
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

impl TopologyNode {
    /// Says why the GPU cannot be used, if it cannot.
    fn check(&self, apertures: &[Apertures]) -> Result<(Gpu, Apertures), String> {
        let gfx = self.properties.gfx();
        let trap_handler = trap::handler(gfx).ok_or_else(|| {
            format!("{gfx} is not supported (gfx9, gfx10.3, gfx11 and gfx12.0 are)")
        })?;
        if !forgets_unmapped_pages(&self.properties) {
            return Err(format!("the driver leaves freed memory within reach of this {gfx}"));
        }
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
        version: (u32, u32),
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
            clears_lds: self.runs_cleaner_shader(version),
            group_aperture: apertures.lds_base,
            private_aperture: apertures.scratch_base,
            memory_bytes: banks.iter().map(|bank| bank.get_wide("size_in_bytes")).sum(),
            memory_is_visible: banks.iter().any(|bank| bank.get("heap_type") == VISIBLE_VRAM),
            queue_overhead_bytes: gpu.save_area.total_bytes(),
            links: self.links(owners)?,
        })
    }

    /// Whether the driver clears LDS and registers between processes. It takes the order to do so
    /// even where the chip or its firmware cannot, and only newer kernels show which can.
    fn runs_cleaner_shader(&self, version: (u32, u32)) -> bool {
        const SHOWS_THE_SHADER: (u32, u32) = (1, 19);
        let minor = self.properties.get("drm_render_minor");
        let device = Path::new("/sys/class/drm").join(format!("renderD{minor}/device"));
        // The file has a mode for each partition, and only mode 1 cleans.
        let is_ordered = |modes: String| modes.trim().split(' ').all(|mode| mode == "1");
        version >= SHOWS_THE_SHADER
            && read(device.join("enforce_isolation")).is_ok_and(is_ordered)
            && device.join("run_cleaner_shader").exists()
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
}

/// Whether the driver flushes the GPU's TLBs when memory is unmapped
/// (`kfd_flush_tlb_after_unmap`). If not, kernels can still reach pages that have been freed.
fn forgets_unmapped_pages(node: &Properties) -> bool {
    match node.gfx() {
        Gfx { major: 9, minor: 0, stepping: 8 } => node.get("sdma_fw_version") >= 18,
        Gfx { major: 9, minor: 0, stepping } => matches!(stepping, 6 | 10),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chips_whose_tlbs_outlive_an_unmapping_are_told_apart() {
        let forgets = |(target, firmware)| {
            let text = format!("gfx_target_version {target}\nsdma_fw_version {firmware}\n");
            forgets_unmapped_pages(&Properties(text))
        };
        assert!([(90006, 0), (90008, 18), (90010, 0), (110000, 0)].into_iter().all(forgets));
        assert!(![(90000, 434), (90008, 17), (90012, 40)].into_iter().any(forgets));
    }
}
