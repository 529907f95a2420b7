//! The attributes of agents.

use aqueduct_linux::QueueOptions;
use aqueduct_linux::loader::Target;
use aqueduct_linux::platform::{DeviceDetails, DeviceInfo};

use super::{Agent, isa, uuid};
use crate::abi::{
    Answer, Opaque, Out, Outcome, Required, Status, agent, amd, amd_agent, extension, hsa,
    image_agent, later, queue_type, require, visit,
};
use crate::runtime::Runtime;
use crate::system::{VERSION, extension_mask};

/// What ROCR says. The driver allows more, but shares the hardware's few among them.
const MAX_QUEUES: u32 = 128;

/// Images are listed, with 0 for each of their limits, as ROCR does for the GPUs that have none.
/// Without that HIP never sets the alignment of rows, and `hipMallocPitch` fails.
fn gpu_extensions() -> [u8; 128] {
    let mut mask = extension_mask();
    mask[0] |= 1 << extension::IMAGES;
    mask
}

/// The attributes that the HSA specification defines. A CPU has 0 for each limit of kernels.
fn standard(rt: &Runtime, agent: Agent, attribute: u32, value: Answer) -> Outcome {
    let gpu = agent.device().map(|device| rt.info(device));
    let of_gpu = |number: u32| if gpu.is_some() { number } else { 0 };
    match attribute {
        agent::NAME => match gpu {
            Some(info) => value.put_name(&info.gfx.to_string()),
            None => value.put_name(&rt.topology.cpu().name),
        },
        agent::VENDOR_NAME => value.put_name(gpu.map_or("CPU", |_| "AMD")),
        agent::DEVICE => value.put(gpu.map_or(hsa::DEVICE_TYPE_CPU, |_| hsa::DEVICE_TYPE_GPU)),
        agent::PROFILE => value.put(gpu.map_or(hsa::PROFILE_FULL, |_| hsa::PROFILE_BASE)),
        agent::FEATURE => value.put(of_gpu(hsa::AGENT_FEATURE_KERNEL_DISPATCH)),
        agent::MACHINE_MODEL => value.put(hsa::MACHINE_MODEL_LARGE),
        agent::DEFAULT_FLOAT_ROUNDING_MODE | agent::BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => {
            value.put(hsa::DEFAULT_FLOAT_ROUNDING_MODE_NEAR)
        }
        agent::FAST_F16_OPERATION => value.put(gpu.is_some()),
        agent::WAVEFRONT_SIZE => value.put(gpu.map_or(0, |info| isa::wave_size(Target::of(info)))),
        agent::WORKGROUP_MAX_DIM => value.put([of_gpu(isa::MAX_WORKGROUP) as u16; 3]),
        agent::WORKGROUP_MAX_SIZE => value.put(of_gpu(isa::MAX_WORKGROUP)),
        agent::GRID_MAX_DIM => value.put([of_gpu(u32::MAX); 3]),
        agent::GRID_MAX_SIZE => value.put(of_gpu(u32::MAX)),
        agent::FBARRIER_MAX_SIZE => value.put(of_gpu(isa::MAX_FBARRIERS)),
        agent::QUEUES_MAX => value.put(of_gpu(MAX_QUEUES)),
        agent::QUEUE_MIN_SIZE => value.put(of_gpu(*QueueOptions::SLOTS.start())),
        agent::QUEUE_MAX_SIZE => value.put(of_gpu(*QueueOptions::SLOTS.end())),
        agent::QUEUE_TYPE => value.put(queue_type::MULTI),
        agent::NODE => value.put(rt.details(agent)?.node),
        agent::CACHE_SIZE => value.put(rt.details(agent)?.cache_bytes),
        agent::ISA => value.put(gpu.map_or(0, |info| isa::handle(Target::of(info)))),
        agent::EXTENSIONS => value.put(gpu.map_or([0; 128], |_| gpu_extensions())),
        agent::VERSION_MAJOR => value.put(VERSION.0),
        agent::VERSION_MINOR => value.put(VERSION.1),
        image_agent::IMAGE_2D_MAX_ELEMENTS..=image_agent::IMAGE_2DADEPTH_MAX_ELEMENTS => {
            value.put([0u32; 2])
        }
        image_agent::IMAGE_3D_MAX_ELEMENTS => value.put([0u32; 3]),
        image_agent::IMAGE_1D_MAX_ELEMENTS..=image_agent::MAX_SAMPLER_HANDLERS => value.put(0u32),
        _ => vendor(rt, agent, attribute, value),
    }
}

/// AMD's attributes that every agent has.
fn vendor(rt: &Runtime, agent: Agent, attribute: u32, value: Answer) -> Outcome {
    let gpu = agent.device().map(|device| rt.info(device));
    let count = |pick: fn(&DeviceInfo) -> u32| value.put(gpu.map_or(0, pick));
    let detail = |pick: fn(DeviceDetails) -> u32| value.put(pick(rt.details(agent)?));
    match (attribute, agent) {
        (amd_agent::PRODUCT_NAME, Agent::Cpu) => value.put_name(&rt.topology.cpu().name),
        (amd_agent::UUID, Agent::Cpu) => value.put_string("CPU-XX"),
        (amd_agent::COMPUTE_UNIT_COUNT, Agent::Cpu) => value.put(rt.topology.cpu().cores),
        (amd_agent::TIMESTAMP_FREQUENCY, Agent::Cpu) => value.put(aqueduct_linux::Clocks::HOST_HZ),
        (amd_agent::NEAREST_CPU, _) => value.put(gpu.map_or(0, |_| Agent::Cpu.handle())),
        (amd_agent::SVM_DIRECT_HOST_ACCESS, _) => value.put(gpu.is_none()),
        (amd_agent::MAX_WAVES_PER_CU, _) => count(|it| it.waves_per_cu),
        (amd_agent::NUM_SHADER_ENGINES, _) => count(|it| it.shader_engines),
        (amd_agent::NUM_XCC, _) => count(|it| it.xccs),
        (amd_agent::CHIP_ID, _) => detail(|it| it.chip_id),
        (amd_agent::CACHELINE_SIZE, _) => detail(|it| it.cache_line_bytes.max(64)),
        (amd_agent::MAX_CLOCK_FREQUENCY, _) => detail(|it| it.clock_mhz),
        (amd_agent::DRIVER_NODE_ID, _) => detail(|it| it.node),
        (amd_agent::DRIVER_UID, _) => detail(|it| it.driver_id),
        (amd_agent::MAX_ADDRESS_WATCH_POINTS, _) => detail(|it| it.watch_points),
        (amd_agent::BDFID, _) => detail(|it| it.pci_location),
        (amd_agent::DOMAIN, _) => detail(|it| it.pci_domain),
        (amd_agent::NUM_SIMDS_PER_CU, _) => detail(|it| it.simds_per_cu),
        (amd_agent::NUM_SHADER_ARRAYS_PER_SE, _) => detail(|it| it.arrays_per_engine),
        (amd_agent::ASIC_REVISION, _) => detail(|it| it.revision),
        (amd_agent::ASIC_FAMILY_ID, _) => detail(|it| it.family),
        (amd_agent::UCODE_VERSION, _) => detail(|it| it.firmware),
        (amd_agent::SDMA_UCODE_VERSION, _) => detail(|it| it.copy_firmware),
        (amd_agent::NUM_SDMA_ENG, _) => detail(|it| it.copy_engines),
        (amd_agent::NUM_SDMA_XGMI_ENG, _) => detail(|it| it.peer_copy_engines),
        (amd_agent::IOMMU_SUPPORT, _) => value.put(0u32),
        // Without these registers HIP flushes by reading back, or keeps arguments in host memory.
        (amd_agent::HDP_FLUSH, _) => value.put([0usize; 2]),
        (amd_agent::MEMORY_PROPERTIES | amd_agent::AQL_EXTENSIONS, _) => value.put([0u8; 8]),
        (_, Agent::Gpu(device)) => of_gpu(rt, device, attribute, value),
        (_, Agent::Cpu) => Err(Status::INVALID_ARGUMENT),
    }
}

/// AMD's attributes of GPUs.
fn of_gpu(rt: &Runtime, device: usize, attribute: u32, value: Answer) -> Outcome {
    let details = || rt.details(Agent::Gpu(device));
    match attribute {
        amd_agent::PRODUCT_NAME => value.put_name(rt.info(device).name.as_str()),
        amd_agent::UUID => value.put_string(&uuid(&details()?)),
        amd_agent::COMPUTE_UNIT_COUNT | amd_agent::COOPERATIVE_COMPUTE_UNIT_COUNT => {
            value.put(rt.info(device).compute_units)
        }
        amd_agent::COOPERATIVE_QUEUES => value.put(false),
        amd_agent::MEMORY_WIDTH => value.put(details()?.memory_bits),
        amd_agent::MEMORY_MAX_FREQUENCY => value.put(details()?.memory_clock_mhz),
        amd_agent::MEMORY_AVAIL => value.put(rt.raw.available_bytes(device)?),
        amd_agent::TIMESTAMP_FREQUENCY => value.put(rt.machine().clocks(device)?.gpu_hz),
        later::AGENT_INFO_CLOCK_COUNTERS => value.put(rt.clock_counters(device)?),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_iterate_agents(
        rt: &Runtime,
        callback: Option<extern "C" fn(u64, Opaque) -> Status>,
        data: Opaque,
    ) -> Outcome {
        let callback = callback.required()?;
        visit(rt.topology.agents(), |agent| callback(agent.handle(), data))
    }

    fn hsa_agent_get_info(rt: &Runtime, agent: u64, attribute: u32, value: Answer) -> Outcome {
        let value = value.required()?;
        standard(rt, rt.agent(agent)?, attribute, value)
    }

    fn hsa_agent_get_exception_policies(
        rt: &Runtime,
        agent: u64,
        profile: u32,
        mask: Out<u16>,
    ) -> Outcome {
        isa::no_exception_policies(profile, mask)?;
        rt.agent(agent).map(drop)
    }

    fn hsa_amd_coherency_get_type(rt: &Runtime, agent: u64, kind: Out<u32>) -> Outcome {
        rt.gpu(agent)?;
        kind.required()?.write(amd::COHERENCY_TYPE_NONCOHERENT);
        Ok(())
    }

    fn hsa_amd_coherency_set_type(rt: &Runtime, agent: u64, kind: u32) -> Outcome {
        require(kind <= amd::COHERENCY_TYPE_NONCOHERENT, Status::INVALID_ARGUMENT)?;
        rt.gpu(agent)?;
        require(kind == amd::COHERENCY_TYPE_NONCOHERENT, Status::NOT_SUPPORTED)
    }
);
