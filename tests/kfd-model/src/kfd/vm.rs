//! A context's address space on one GPU (`struct kfd_process_device`).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::platform::{DeviceInfo, Gfx};
use aqueduct_soft_gpu::device::{Chip, Space, SpaceSetup};
use libc::{EBUSY, EINVAL, ENOMEM};

use super::Context;
use super::interrupts::{InterruptHandler, Routing};
use crate::files::OpenFile;
use crate::ids::Ids;
use crate::machine::Machine;
use crate::pages::{PAGE, Pages};
use crate::{Result, lock, refusal, require, uapi};

pub const DOORBELL_BYTES: u64 = 8192;
const LDS_BASE: u64 = 1 << 48;
const SCRATCH_BASE: u64 = 2 << 48;

pub struct Vm {
    /// The open render node whose page tables these are.
    pub render: Arc<OpenFile>,
    pub space: Space,
    /// By first address.
    pub mappings: BTreeMap<u64, GpuMapping>,
    pub handles: Ids,
    pub doorbells: Arc<Pages>,
    pub doorbell_ids: Ids,
    pub hdp_page: Arc<Pages>,
    /// Whether the context keeps the GPU powered (`runtime_inuse`).
    pub is_bound: bool,
    pub has_memory_policy: bool,
    pub trap_handler: u64,
    pub routing: Arc<Routing>,
}

pub struct GpuMapping {
    pub handle: u64,
    pub bytes: u64,
    pub is_executable: bool,
}

impl Vm {
    /// The mapping that holds `address`, and its first address.
    pub fn mapping_at(&self, address: u64) -> Option<(u64, &GpuMapping)> {
        let (&start, mapping) = self.mappings.range(..=address).next_back()?;
        (address - start < mapping.bytes).then_some((start, mapping))
    }

    /// The model does not run the handler. It takes one that a wave could jump to for a good one.
    pub fn review_trap_handler(&self) {
        let is_code = self.mapping_at(self.trap_handler).is_some_and(|(_, it)| it.is_executable);
        self.routing.has_trap_handler.store(is_code && self.trap_handler.is_multiple_of(4), SeqCst);
    }
}

/// `kfd_init_apertures_v9`
pub fn apertures(gpu_id: u32) -> uapi::Apertures {
    uapi::Apertures {
        lds_base: LDS_BASE,
        lds_limit: LDS_BASE | u64::from(u32::MAX),
        scratch_base: SCRATCH_BASE,
        scratch_limit: SCRATCH_BASE | u64::from(u32::MAX),
        gpuvm_base: 1 << 16,
        gpuvm_limit: (1 << 47) - 1,
        gpu_id,
        pad: 0,
    }
}

/// The hardware of each of the machine's GPUs. From gfx10 on, only `SET_MEMORY_POLICY` programs
/// the apertures.
pub fn chip(machine: &Machine, has_memory_policy: bool) -> Chip {
    let (card, version) = (&machine.card, machine.card.gfx_target_version);
    let has_apertures = has_memory_policy || card.major() == 9;
    let info = DeviceInfo {
        gfx: Gfx::new(card.major() as u8, (version / 100 % 100) as u8, (version % 100) as u8),
        compute_units: card.compute_units(),
        shader_engines: card.engines_per_xcc() * card.xccs,
        xccs: card.xccs,
        waves_per_cu: card.waves_per_simd() * card.simd_per_cu(),
        scratch_slots_per_cu: 32,
        lds_bytes: card.lds_kb * 1024,
        group_aperture: if has_apertures { LDS_BASE } else { 0 },
        private_aperture: if has_apertures { SCRATCH_BASE } else { 0 },
        ..DeviceInfo::default()
    };
    Chip::new(0, &info, card.clock_khz * 1000)
}

impl Context {
    pub(super) fn acquire_vm(&self, args: &mut uapi::AcquireVm) -> Result {
        let (model, gpu) = (self.model, self.gpu(args.gpu_id)?);
        let not_render_node = refusal(EINVAL, "the descriptor is not this GPU's render node");
        let render = model.files.get(args.drm_fd as i32).ok_or(not_render_node)?;
        let mut state = lock(&self.state);
        if let Some(vm) = state.vms.get(&gpu) {
            return require(Arc::ptr_eq(&vm.render, &render), EBUSY, "another file holds the VM");
        }
        match &*render {
            OpenFile::Render { gpu: own, vm_is_acquired } if *own == gpu => {
                require(
                    !vm_is_acquired.swap(true, SeqCst),
                    EINVAL,
                    "a context has this file's VM",
                )?;
            }
            _ => return Err(not_render_node),
        }

        let routing = Arc::<Routing>::default();
        let (context, events) = (self.id, self.events.clone());
        let handler = InterruptHandler { model, context, gpu, events, routing: routing.clone() };
        let setup = SpaceSetup {
            gpus: 1,
            demands_invalidation: model.machine.strict_icache,
            shares_lds: !(model.machine.isolation && model.machine.card.has_cleaner_shader()),
        };
        let space = model.device.space(setup, Box::new(handler));
        let vm = Vm {
            render,
            space: space.map_err(|_| refusal(ENOMEM, "the host has no memory"))?,
            mappings: BTreeMap::new(),
            handles: Ids::from(0),
            doorbells: Arc::new(Pages::new(DOORBELL_BYTES)?),
            doorbell_ids: Ids::from(0),
            hdp_page: Arc::new(Pages::new(PAGE)?),
            is_bound: false,
            has_memory_policy: false,
            trap_handler: 0,
            routing,
        };
        state.vms.insert(gpu, vm);
        Ok(())
    }
}
