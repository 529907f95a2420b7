//! User queues, after `kfd_queue.c` and `kfd_process_queue_manager.c`.

use std::ptr::NonNull;

use aqueduct_core::platform::{Priority, QueueKind};
use aqueduct_soft_gpu::device::{Doorbell, Queue, QueueSetup};
use libc::{EFAULT, EINVAL, ENOMEM, ENOSPC, EPERM, ESRCH};
use serde_json::json;

use super::resources::Share;
use super::vm::{self, Vm};
use super::{Context, OFFSET_DOORBELLS, OFFSET_GPU_SHIFT};
use crate::cards::Card;
use crate::pages::PAGE;
use crate::uapi::{self, CreateQueue, DestroyQueue, SetCuMask, UpdateQueue};
use crate::{Result, lock, refusal, require, user};

/// The kernel's own errno for an unknown queue type, which leaks to user space.
const ENOTSUPP: i32 = 524;
const UNKNOWN_QUEUE: &str = "the queue id is unknown";

pub struct UserQueue {
    hardware: Queue,
    gpu: usize,
    doorbell_id: u32,
    ring: (u64, u32),
    /// The handles of the buffers that cannot be unmapped while it lives.
    buffers: Vec<u64>,
    _sdma_slot: Option<Share>,
}

impl UserQueue {
    pub fn uses(&self, gpu: usize, handle: u64) -> bool {
        self.gpu == gpu && self.buffers.contains(&handle)
    }

    fn apply(&self, percentage: u32, priority: u32, has_ring: bool) {
        // `pipe_priority_map`
        self.hardware.set_priority(match priority {
            ..=6 => Priority::Low,
            7..=10 => Priority::Normal,
            _ => Priority::High,
        });
        self.hardware.set_paused(percentage & 0xff == 0 || !has_ring);
    }
}

/// The checks that `CREATE_QUEUE` and `UPDATE_QUEUE` share.
fn check_properties(percentage: u32, priority: u32, ring_size: &mut u32) -> Result {
    require(percentage & 0xff <= 100, EINVAL, "the percentage is over 100")?;
    require(priority <= 15, EINVAL, "the priority is over 15")?;
    require(*ring_size == 0 || ring_size.is_power_of_two(), EINVAL, "the ring is no power of two")?;
    *ring_size = (*ring_size).max(1024);
    Ok(())
}

/// `kfd_queue_buffer_get`: the handle of the mapping that starts at `address`'s page and has
/// exactly `bytes`.
fn exact_buffer(vm: &Vm, address: u64, bytes: u64, reason: &'static str) -> Result<u64> {
    vm.mapping_at(address)
        .filter(|(start, it)| *start == address / PAGE * PAGE && it.bytes == bytes)
        .map(|(_, mapping)| mapping.handle)
        .ok_or(refusal(EINVAL, reason))
}

/// `kfd_queue_acquire_buffers`. The write pointer's buffer comes first.
fn acquire_buffers(vm: &Vm, card: &Card, args: &CreateQueue) -> Result<Vec<u64>> {
    let get = |address, bytes, reason| exact_buffer(vm, address, bytes, reason);
    let ring_bytes = u64::from(args.ring_size).next_multiple_of(PAGE);
    let mut buffers = vec![
        get(args.write_pointer_address, PAGE, "the write pointer is in no one-page mapping")?,
        get(args.read_pointer_address, PAGE, "the read pointer is in no one-page mapping")?,
        get(args.ring_base_address, ring_bytes, "the ring is no mapping of its size")?,
    ];
    if args.queue_type != uapi::QUEUE_AQL {
        return Ok(buffers);
    }
    if args.eop_buffer_address != 0 {
        let bytes = u64::from(args.eop_buffer_size as u32).next_multiple_of(PAGE);
        require(args.eop_buffer_size as u32 >= 4096, EINVAL, "the EOP buffer is too small")?;
        buffers.push(get(
            args.eop_buffer_address,
            bytes,
            "the EOP buffer is no mapping of its size",
        )?);
    }
    let area = card.save_area();
    require(
        args.ctl_stack_size == area.control_stack,
        EINVAL,
        "the control stack's size is wrong",
    )?;
    require(args.ctx_save_restore_size >= area.cwsr, EINVAL, "the save area is too small")?;
    let bytes =
        (u64::from(args.ctx_save_restore_size) + u64::from(area.debug)) * u64::from(card.xccs);
    let reason = "the save area is no mapping of its size";
    buffers.push(get(args.ctx_save_restore_address, bytes.next_multiple_of(PAGE), reason)?);
    Ok(buffers)
}

impl Context {
    pub(super) fn create_queue(&self, args: &mut CreateQueue) -> Result {
        let (machine, card) = (&self.model.machine, &self.model.machine.card);
        check_properties(args.queue_percentage, args.queue_priority, &mut args.ring_size)?;
        let sdma_engines = self.sdma_engines_for(args)?;
        let gpu = self.gpu(args.gpu_id)?;
        let mut state = lock(&self.state);
        let buffers = acquire_buffers(state.vm(gpu, ESRCH)?, card, args)?;
        let queue_count = state.queues.values().filter(|queue| queue.gpu == gpu).count();
        require(queue_count < card.max_queues(), ENOSPC, "the context has all its queues here")?;
        require(state.queues.len() < 1024, ENOMEM, "the context has all its queues")?;
        if card.uses_mes() {
            // `init_user_queue` pins the write pointer's page.
            let page = &state.buffers[&buffers[0]];
            require(page.gpu == gpu, EINVAL, "the write pointer's page belongs to another GPU")?;
            require(page.pages().is_some(), EPERM, "the write pointer's page is user memory")?;
        }
        let sdma_slot =
            sdma_engines.map(|engines| self.take_sdma_slot(gpu, engines)).transpose()?;

        let vm = state.vm(gpu, ESRCH)?;
        let doorbell_id = vm.doorbell_ids.take_lowest();
        // The register's place is arbitrary, so that no program can guess it from the queue's id.
        let register_index = (doorbell_id as usize * 37 + 520) % vm.doorbells.words().len();
        let register = NonNull::from(&vm.doorbells.words()[register_index]).cast();
        let setup = QueueSetup {
            chip: vm::chip(machine, vm.has_memory_policy),
            kind: if sdma_slot.is_some() { QueueKind::Copy } else { QueueKind::Compute },
            id: doorbell_id,
            ring: args.ring_base_address,
            ring_bytes: args.ring_size.into(),
            read_index: args.read_pointer_address,
            write_index: args.write_pointer_address,
            // SAFETY: the context drops its queues before the VMs that own the doorbells.
            doorbell: Some(unsafe { Doorbell::new(register) }),
        };
        let hardware =
            vm.space.attach(&setup).map_err(|_| refusal(ENOMEM, "the host has no memory"))?;
        let routing = vm.routing.clone();

        args.queue_id = state.queue_ids.take_lowest();
        args.doorbell_offset = OFFSET_DOORBELLS
            | u64::from(args.gpu_id) << OFFSET_GPU_SHIFT
            | (register_index as u64 * 8);
        lock(&routing.queues).insert(doorbell_id, *args);
        let ring = (args.ring_base_address, args.ring_size);
        let queue = UserQueue { hardware, gpu, doorbell_id, ring, buffers, _sdma_slot: sdma_slot };
        queue.apply(args.queue_percentage, args.queue_priority, true);
        state.queues.insert(args.queue_id, queue);
        if args.queue_type == uapi::QUEUE_AQL {
            self.log_save_area_headers(gpu, args);
        }
        Ok(())
    }

    fn log_save_area_headers(&self, gpu: usize, args: &CreateQueue) {
        self.model.log.record(|| {
            let header = |xcc: u32| {
                let offset = u64::from(xcc) * u64::from(args.ctx_save_restore_size);
                user::read::<[u32; 10]>(args.ctx_save_restore_address + offset).ok()
            };
            let headers: Vec<_> = (0..self.model.machine.card.xccs).map(header).collect();
            json!({ "seen": "save_area_headers", "context": self.id, "gpu": gpu,
                "queue": args.queue_id, "words": headers })
        });
    }

    /// The engines that may serve the queue, or none for a compute queue.
    fn sdma_engines_for(&self, args: &CreateQueue) -> Result<Option<std::ops::Range<u32>>> {
        let card = &self.model.machine.card;
        let (plain, all) = (card.sdma_engines, card.sdma_engines + card.xgmi_sdma_engines);
        match args.queue_type {
            uapi::QUEUE_AQL => Ok(None),
            uapi::QUEUE_PM4 => Err(refusal(EINVAL, "PM4 queues are not modelled")),
            uapi::QUEUE_SDMA => Ok(Some(0..plain)),
            uapi::QUEUE_SDMA_XGMI => Ok(Some(plain..all)),
            uapi::QUEUE_SDMA_BY_ENGINE if self.model.machine.abi >= 17 => {
                require(args.sdma_engine_id < all, EINVAL, "there is no such SDMA engine")?;
                Ok(Some(args.sdma_engine_id..args.sdma_engine_id + 1))
            }
            _ => Err(refusal(ENOTSUPP, "the queue type is unknown")),
        }
    }

    /// `allocate_sdma_queue`. SDMA queues are never oversubscribed, and all contexts share them.
    fn take_sdma_slot(&self, gpu: usize, engines: std::ops::Range<u32>) -> Result<Share> {
        let pools = &self.model.resources.gpus[gpu].sdma_queues;
        let emptiest = engines.map(|engine| &pools[engine as usize]).min_by_key(|pool| pool.used());
        let slot = emptiest
            .and_then(|pool| pool.take(1, self.model.machine.card.sdma_queues_per_engine().into()));
        slot.ok_or(refusal(ENOMEM, "the GPU has no SDMA queue left"))
    }

    pub(super) fn destroy_queue(&self, args: &mut DestroyQueue) -> Result {
        let mut state = lock(&self.state);
        let queue = state.queues.remove(&args.queue_id).ok_or(refusal(EINVAL, UNKNOWN_QUEUE))?;
        queue.hardware.stop();
        state.queue_ids.give_back(args.queue_id);
        let vm = state.vm(queue.gpu, EINVAL)?;
        lock(&vm.routing.queues).remove(&queue.doorbell_id);
        vm.doorbell_ids.give_back(queue.doorbell_id);
        Ok(())
    }

    pub(super) fn update_queue(&self, args: &mut UpdateQueue) -> Result {
        check_properties(args.queue_percentage, args.queue_priority, &mut args.ring_size)?;
        let state = lock(&self.state);
        let queue = state.queues.get(&args.queue_id).ok_or(refusal(EFAULT, UNKNOWN_QUEUE))?;
        let has_ring = args.ring_base_address != 0;
        let keeps_ring = !has_ring || queue.ring == (args.ring_base_address, args.ring_size);
        require(keeps_ring, EFAULT, "the ring is not the queue's; moving one is not modelled")?;
        queue.apply(args.queue_percentage, args.queue_priority, has_ring);
        Ok(())
    }

    pub(super) fn set_cu_mask(&self, args: &mut SetCuMask) -> Result {
        let bits = args.num_cu_mask;
        require(bits != 0 && bits.is_multiple_of(32), EINVAL, "the mask is not in whole words")?;
        let mask: Vec<u32> = user::read_array(args.cu_mask_ptr, bits.min(1024) / 32)?;
        let state = lock(&self.state);
        let queue = state.queues.get(&args.queue_id).ok_or(refusal(EFAULT, UNKNOWN_QUEUE))?;
        let is_pairwise = mask.iter().all(|word| (word ^ word >> 1) & 0x5555_5555 == 0);
        let is_valid = is_pairwise || self.model.machine.card.major() < 10;
        require(is_valid, EINVAL, "compute units must be enabled in pairs")?;
        if queue.hardware.set_cu_mask(&mask).is_err() {
            // The kernel takes a mask that enables nothing, and the queue then never runs.
            queue.hardware.set_paused(true);
        }
        Ok(())
    }
}
