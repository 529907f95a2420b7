//! What only tools ask about a GPU. A large card lists hundreds of caches, so this is read late.

use aqueduct_core::Result;
use aqueduct_core::platform::DeviceDetails;

use super::file::DeviceFile;
use super::sysfs::{Properties, TopologyNode};
use super::topology::Gpu;
use super::uapi::{AmdgpuDevice, AmdgpuInfo};

pub fn read(gpu: &Gpu) -> Result<DeviceDetails> {
    const DATA_CACHE: u32 = 1;
    const FIRMWARE_VERSION: u32 = 0x3ff;
    let node = TopologyNode::read(gpu.node)?;
    let (own, caches, banks) = (&node.properties, node.list("caches")?, node.list("mem_banks")?);
    let of_cache = |level: u32, name| {
        let is_it = |it: &&Properties| it.get("level") == level && it.get("type") & DATA_CACHE != 0;
        caches.iter().find(is_it).map_or(0, |cache| cache.get(name))
    };
    let of_memory = |name| banks.first().map_or(0, |bank| bank.get(name));
    Ok(DeviceDetails {
        node: gpu.node as u32,
        driver_id: gpu.id,
        unique_id: own.get_wide("unique_id"),
        chip_id: own.get("device_id"),
        revision: own.get("capability") >> 22 & 0xf,
        family: of_render_node(&DeviceFile::open(&gpu.render_node)?)?.family,
        pci_domain: own.get("domain"),
        pci_location: own.get("location_id"),
        simds_per_cu: own.get("simd_per_cu"),
        arrays_per_engine: own.get("simd_arrays_per_engine"),
        watch_points: 1 << (own.get("capability") >> 8 & 0xf),
        clock_mhz: own.get("max_engine_clk_fcompute"),
        memory_clock_mhz: of_memory("mem_clk_max"),
        memory_bits: of_memory("width"),
        cache_bytes: [1, 2, 3, 4].map(|level| of_cache(level, "size").saturating_mul(1024)),
        cache_line_bytes: of_cache(2, "cache_line_size"),
        copy_engines: own.get("num_sdma_engines"),
        peer_copy_engines: own.get("num_sdma_xgmi_engines"),
        firmware: own.get("fw_version") & FIRMWARE_VERSION,
        copy_firmware: own.get("sdma_fw_version") & FIRMWARE_VERSION,
    })
}

/// What the graphics side of the driver knows.
pub fn of_render_node(render: &DeviceFile) -> Result<AmdgpuDevice> {
    let mut device = AmdgpuDevice::default();
    render.call(&mut AmdgpuInfo::device(&mut device))?;
    Ok(device)
}
