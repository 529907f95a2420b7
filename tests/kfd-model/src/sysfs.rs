//! The files that the driver publishes, as a real directory tree that paths are redirected to.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::machine::Machine;

pub const DRM_MAJOR: u32 = 226;

/// Each path that the model serves, and its place in the tree.
const ROOTS: &[(&str, &str)] = &[
    ("/sys/devices/virtual/kfd/kfd", "kfd"),
    ("/sys/class/kfd/kfd", "kfd"),
    ("/sys/module/amdgpu", "module"),
    ("/sys/class/drm", "drm"),
    ("/sys/dev/char", "char"),
    ("/dev/kfd", "dev/kfd"),
    ("/dev/dri", "dev/dri"),
];

/// The place of `path` in the tree, if the model serves it.
pub fn place_of(path: &CStr) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    ROOTS.iter().find_map(|(root, place)| {
        Some(
            Path::new(place)
                .components()
                .chain(path.strip_prefix(root).ok()?.components())
                .collect(),
        )
    })
}

pub fn render_node(machine: &Machine, gpu: usize) -> PathBuf {
    format!("dev/dri/renderD{}", machine.render_minor(gpu)).into()
}

pub fn node_folder(gpu: usize) -> PathBuf {
    format!("kfd/topology/nodes/{}", gpu + 1).into()
}

/// Whether reading the file at `place` needs the right to use `gpu`. A link to a peer is a copy of
/// that peer's own link (`kfd_add_peer_prop`), and keeps its owner.
pub fn belongs_to(machine: &Machine, place: &Path, gpu: usize) -> bool {
    let link_from =
        |from| node_folder(from).join(format!("p2p_links/{}", gpu - usize::from(from < gpu)));
    place.starts_with(node_folder(gpu))
        || (0..machine.gpus).any(|from| place.starts_with(link_from(from)))
}

/// Returns the root of the machine's tree. Trees lie beside this library and are named after their
/// contents, so processes share them and none has to clean up.
pub fn publish(machine: &Machine) -> io::Result<PathBuf> {
    let files = Tree::of(machine).0;
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    let root =
        own_path()?.with_file_name("kfd-model-machines").join(format!("{:x}", hasher.finish()));
    if root.exists() {
        return Ok(root);
    }
    // SAFETY: `gettid` has no preconditions. No two live threads of any processes share an id.
    let draft = root.with_extension(unsafe { libc::gettid() }.to_string());
    for (place, text) in files {
        let path = draft.join(place);
        match text {
            None => fs::create_dir_all(path)?,
            Some(text) => {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, text)?;
            }
        }
    }
    // To `stat`, the device nodes should look like character devices.
    let nodes = (0..machine.gpus).map(|gpu| render_node(machine, gpu));
    for node in nodes.chain(["dev/kfd".into()]) {
        std::os::unix::fs::symlink("/dev/null", draft.join(node))?;
    }
    if fs::rename(&draft, &root).is_err() {
        // Another thread or process was faster.
        fs::remove_dir_all(draft)?;
    }
    Ok(root)
}

fn own_path() -> io::Result<PathBuf> {
    // SAFETY: `dladdr` fills the structure with strings that live as long as this library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_path as *const _, &mut info);
        CStr::from_ptr(info.dli_fname)
    };
    fs::canonicalize(OsStr::from_bytes(name.to_bytes()))
}

/// Files with their text, and folders.
#[derive(Default)]
struct Tree(BTreeMap<PathBuf, Option<String>>);

type Properties = Vec<(&'static str, u64)>;

macro_rules! properties {
    ($($key:ident: $value:expr),* $(,)?) => { vec![$((stringify!($key), $value as u64)),*] };
}

const PCIE: u32 = 2;
const XGMI: u32 = 11;
const ENABLED: u32 = 1;
const NON_COHERENT: u32 = 2;
const NO_ATOMICS: u32 = 4 | 8;

impl Tree {
    fn of(machine: &Machine) -> Self {
        let mut tree = Self::default();
        tree.0.insert("dev/dri".into(), None);
        tree.line("module/initstate", "live");
        tree.line("module/parameters/cwsr_enable", u8::from(machine.cwsr));
        tree.line("kfd/topology/generation_id", machine.gpus + 1);
        let system = properties!(platform_oem: 0, platform_id: 0, platform_rev: 0);
        tree.table("kfd/topology/system_properties", &system);
        tree.add_cpu(machine);
        (0..machine.gpus).for_each(|gpu| tree.add_gpu(machine, gpu));
        tree
    }

    fn line(&mut self, place: impl Into<PathBuf>, value: impl std::fmt::Display) {
        self.0.insert(place.into(), Some(format!("{value}\n")));
    }

    fn table(&mut self, place: impl Into<PathBuf>, properties: &Properties) {
        let text = properties.iter().fold(String::new(), |mut text, (key, value)| {
            let _ = writeln!(text, "{key} {value}");
            text
        });
        self.0.insert(place.into(), Some(text));
    }

    /// `node_show`. Every node has every common key, with 0 where it means nothing.
    fn node(&mut self, folder: &Path, lists: [&[Properties]; 4], known: &Properties, abi: u32) {
        let names = ["mem_banks", "caches", "io_links", "p2p_links"];
        let counts = ["mem_banks_count", "caches_count", "io_links_count", "p2p_links_count"];
        let mut all = known.clone();
        for ((name, count), list) in names.into_iter().zip(counts).zip(lists) {
            all.push((count, list.len() as u64));
            self.0.insert(folder.join(name), None);
            for (index, properties) in list.iter().enumerate() {
                self.table(folder.join(format!("{name}/{index}/properties")), properties);
            }
        }
        let common = "cpu_cores_count simd_count mem_banks_count caches_count io_links_count \
            p2p_links_count cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb \
            gds_size_in_kb num_gws wave_front_size array_count simd_arrays_per_engine \
            cu_per_simd_array simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id \
            device_id location_id domain drm_render_minor hive_id num_sdma_engines \
            num_sdma_xgmi_engines num_sdma_queues_per_engine num_cp_queues cwsr_size ctl_stack_size";
        let mut ordered: Properties = (common.split(' '))
            .map(|key| (key, all.extract_if(.., |entry| entry.0 == key).next().map_or(0, |e| e.1)))
            .collect();
        ordered.append(&mut all);
        ordered.retain(|(key, _)| match *key {
            "cwsr_size" | "ctl_stack_size" => abi >= 17,
            "num_xcc" => abi >= 14,
            _ => true,
        });
        self.table(folder.join("properties"), &ordered);
    }

    fn add_cpu(&mut self, machine: &Machine) {
        let folder = Path::new("kfd/topology/nodes/0");
        self.line(folder.join("gpu_id"), 0);
        self.line(folder.join("name"), "");
        let links: Vec<_> =
            (1..=machine.gpus).map(|node| link(PCIE, 0, node, ENABLED | NON_COHERENT)).collect();
        // SAFETY: `sysconf` has no preconditions.
        let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        let known = properties!(cpu_cores_count: cores, max_engine_clk_ccompute: 3000);
        self.node(folder, [&[bank(0, machine.ram_bytes())], &[], &links, &[]], &known, machine.abi);
    }

    fn add_gpu(&mut self, machine: &Machine, gpu: usize) {
        let (folder, card, node) = (node_folder(gpu), &machine.card, gpu + 1);
        self.line(folder.join("gpu_id"), machine.gpu_id(gpu));
        self.line(folder.join("name"), "ip discovery");
        let minor = machine.render_minor(gpu);
        for name in [format!("card{}", gpu + 1), format!("renderD{minor}")] {
            self.0.insert(format!("char/{DRM_MAJOR}:{minor}/device/drm/{name}").into(), None);
        }
        let device = PathBuf::from(format!("drm/renderD{minor}/device"));
        self.line(device.join("enforce_isolation"), u8::from(machine.isolation));
        // `amdgpu_gfx_sysfs_isolation_shader_init`
        if card.has_cleaner_shader() || !machine.is_linux_7() {
            self.line(device.join("run_cleaner_shader"), "");
        }

        let atomics = if machine.pcie_atomics { 0 } else { NO_ATOMICS };
        let (mut io_links, mut p2p_links) = (vec![link(PCIE, node, 0, ENABLED | atomics)], vec![]);
        for peer in (1..=machine.gpus).filter(|&peer| peer != node) {
            if machine.has_xgmi() {
                io_links.push(link(XGMI, node, peer, ENABLED));
            } else if machine.large_bar {
                p2p_links.push(link(PCIE, node, peer, ENABLED | NON_COHERENT | atomics));
            }
        }
        let simd_id_base = 0x8000_1000 + gpu as u64 * 0x1000;
        let caches = [(1, 32), (2, 6144)].map(|(level, size)| {
            properties!(processor_id_low: simd_id_base, level: level, size: size,
                cache_line_size: 128, cache_lines_per_tag: 0, association: 0, latency: 0, type: 9)
        });
        let banks = [bank(if machine.large_bar { 1 } else { 2 }, machine.vram_bytes)];

        let (aql_doorbells, debug_firmware) = (2 << 12, 1 << 29);
        let sram_ecc = u32::from(card.major() == 9) << 26;
        let known = properties! {
            simd_count: card.simd_count,
            simd_id_base: simd_id_base,
            max_waves_per_simd: card.waves_per_simd(),
            lds_size_in_kb: card.lds_kb,
            num_gws: 64,
            wave_front_size: card.wave_front_size(),
            array_count: card.array_count * card.xccs,
            simd_arrays_per_engine: card.arrays_per_engine(),
            cu_per_simd_array: card.cu_per_array,
            simd_per_cu: card.simd_per_cu(),
            max_slots_scratch_cu: 32,
            gfx_target_version: card.gfx_target_version,
            vendor_id: 0x1002,
            device_id: card.device_id,
            location_id: (gpu + 3) << 8,
            drm_render_minor: machine.render_minor(gpu),
            hive_id: if machine.has_xgmi() { 0xc3a5_c85c_97cb_3127_u64 } else { 0 },
            num_sdma_engines: card.sdma_engines,
            num_sdma_xgmi_engines: card.xgmi_sdma_engines,
            num_sdma_queues_per_engine: card.sdma_queues_per_engine(),
            num_cp_queues: if card.major() == 9 { 24 } else { 8 },
            cwsr_size: card.save_area().cwsr,
            ctl_stack_size: card.save_area().control_stack,
            max_engine_clk_fcompute: 2100,
            local_mem_size: 0,
            fw_version: 2300,
            capability: aql_doorbells | debug_firmware | sram_ecc,
            debug_prop: 0,
            sdma_fw_version: 430,
            unique_id: 0x9b05_688c_2b3e_6c1f + gpu as u64,
            num_xcc: card.xccs,
            max_engine_clk_ccompute: 3000,
        };
        self.node(&folder, [&banks, &caches, &io_links, &p2p_links], &known, machine.abi);
    }
}

fn bank(heap_type: u32, bytes: u64) -> Properties {
    properties!(heap_type: heap_type, size_in_bytes: bytes, flags: 0, width: 256, mem_clk_max: 1250)
}

/// `iolink_show`
fn link(kind: u32, from: usize, to: usize, flags: u32) -> Properties {
    let (weight, bandwidth) = match kind {
        XGMI => (15, 64_000),
        _ if from == 0 || to == 0 => (20, 32_000),
        _ => (40, 32_000),
    };
    properties!(type: kind, version_major: 0, version_minor: 0, node_from: from, node_to: to,
        weight: weight, min_latency: 0, max_latency: 0, min_bandwidth: 312,
        max_bandwidth: bandwidth, recommended_transfer_size: 0, flags: flags)
}
