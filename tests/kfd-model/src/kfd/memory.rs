//! Buffer objects and their mappings, after `amdgpu_amdkfd_gpuvm.c`.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Arc;

use aqueduct_soft_gpu::device::Mapping;
use libc::{EBUSY, EFAULT, EINVAL, ENODEV, ENOMEM, EOPNOTSUPP, EPERM};

use super::resources::{Offset, Share};
use super::vm::{DOORBELL_BYTES, GpuMapping};
use super::{Context, OFFSET_GPU_SHIFT, OFFSET_MMIO, State};
use crate::files::OpenFile;
use crate::pages::{PAGE, Pages};
use crate::uapi::{self, AllocMemory, ExportDmabuf, FreeMemory, ImportDmabuf, MapMemory};
use crate::{Result, lock, refusal, require, user};

pub struct Buffer {
    /// Whose memory it is.
    pub gpu: usize,
    pub bytes: u64,
    address: u64,
    flags: u32,
    backing: Backing,
    mapped_on: BTreeSet<usize>,
    share: Option<Arc<Share>>,
    _offset: Option<Offset>,
}

/// What a dma-buf keeps alive.
pub struct Exported {
    gpu: usize,
    bytes: u64,
    kind: u32,
    pages: Arc<Pages>,
    share: Option<Arc<Share>>,
}

enum Backing {
    Driver(Arc<Pages>),
    /// The program's own pages, at this address.
    User(u64),
}

impl Backing {
    fn pages(&self) -> Option<&Arc<Pages>> {
        match self {
            Self::Driver(pages) => Some(pages),
            Self::User(_) => None,
        }
    }
}

impl Buffer {
    /// Absent for user memory.
    pub fn pages(&self) -> Option<&Arc<Pages>> {
        self.backing.pages()
    }
}

const UNKNOWN_HANDLE: &str = "the handle is unknown";

impl Context {
    pub(super) fn allocate(&self, args: &mut AllocMemory) -> Result {
        let (machine, resources) = (&self.model.machine, &self.model.resources);
        let has = |flag: u32| args.flags & flag != 0;
        require(args.size != 0, EINVAL, "the size is 0")?;
        let is_allowed = self.is_primary() || !has(uapi::USERPTR);
        require(is_allowed, EOPNOTSUPP, "a secondary context cannot register user memory")?;
        let gpu = self.gpu(args.gpu_id)?;
        let is_visible_vram = has(uapi::VRAM) && has(uapi::PUBLIC);
        require(machine.large_bar || !is_visible_vram, EINVAL, "the CPU cannot see all of VRAM")?;
        require(!has(uapi::AQL_QUEUE_MEM), EINVAL, "doubly mapped rings are not modelled")?;
        let mut state = lock(&self.state);
        let vm = state.vm(gpu, ENODEV)?;

        let bytes =
            args.size.checked_next_multiple_of(PAGE).ok_or(refusal(EINVAL, "a vast size"))?;
        let exhausted = refusal(ENOMEM, "the memory is used up");
        let from_system =
            || resources.system_bytes.take(bytes, machine.ram_bytes()).ok_or(exhausted);
        let (share, backing) = if has(uapi::VRAM) {
            let share = resources.gpus[gpu].vram_bytes.take(bytes, machine.vram_bytes);
            (Some(share.ok_or(exhausted)?), Backing::Driver(Arc::new(Pages::new(bytes)?)))
        } else if has(uapi::GTT) {
            (Some(from_system()?), Backing::Driver(Arc::new(Pages::new(bytes)?)))
        } else if has(uapi::USERPTR) {
            let address = args.mmap_offset;
            require(address != 0 && address.is_multiple_of(PAGE), EINVAL, "no page's address")?;
            require(user::is_mapped(address, bytes), EFAULT, "the user memory is not mapped")?;
            (Some(from_system()?), Backing::User(address))
        } else if has(uapi::DOORBELL) {
            require(args.size == DOORBELL_BYTES, EINVAL, "the doorbells have 8192 bytes")?;
            (None, Backing::Driver(vm.doorbells.clone()))
        } else if has(uapi::MMIO_REMAP) {
            require(args.size == PAGE, EINVAL, "the remapped registers have one page")?;
            require(machine.hdp_page, ENOMEM, "this GPU remaps no registers")?;
            (None, Backing::Driver(vm.hdp_page.clone()))
        } else {
            return Err(refusal(EINVAL, "the flags name no kind of memory"));
        };

        let offset = resources.offer(&vm.render, backing.pages().cloned(), bytes);
        args.mmap_offset = match has(uapi::MMIO_REMAP) {
            true => OFFSET_MMIO | u64::from(args.gpu_id) << OFFSET_GPU_SHIFT,
            false => offset.value,
        };
        let buffer = Buffer {
            gpu,
            bytes,
            address: args.va_addr,
            flags: args.flags,
            backing,
            mapped_on: BTreeSet::new(),
            share: share.map(Arc::new),
            _offset: Some(offset),
        };
        args.handle = state.adopt(gpu, args.gpu_id, buffer)?;
        Ok(())
    }

    pub(super) fn export(&self, args: &mut ExportDmabuf) -> Result {
        let state = lock(&self.state);
        let buffer = state.buffers.get(&args.handle).ok_or(refusal(EINVAL, UNKNOWN_HANDLE))?;
        let exported = Exported {
            gpu: buffer.gpu,
            bytes: buffer.bytes,
            kind: buffer.flags & (uapi::VRAM | uapi::GTT),
            pages: buffer.pages().ok_or(refusal(EPERM, "user memory cannot be exported"))?.clone(),
            share: buffer.share.clone(),
        };
        let close_on_exec = args.flags as i32 & libc::O_CLOEXEC != 0;
        args.dmabuf_fd = self.model.files.open(OpenFile::DmaBuf(exported), close_on_exec)? as u32;
        Ok(())
    }

    /// `import_obj_create`, which grants every right, whatever the original has.
    pub(super) fn import(&self, args: &mut ImportDmabuf) -> Result {
        let file = self.model.files.get(args.dmabuf_fd as i32);
        let Some(OpenFile::DmaBuf(exported)) = file.as_deref() else {
            return Err(refusal(EINVAL, "the descriptor is no dma-buf"));
        };
        let buffer = Buffer {
            gpu: exported.gpu,
            bytes: exported.bytes,
            address: args.va_addr,
            flags: exported.kind | uapi::WRITABLE | uapi::EXECUTABLE,
            backing: Backing::Driver(exported.pages.clone()),
            mapped_on: BTreeSet::new(),
            share: exported.share.clone(),
            _offset: None,
        };
        args.handle = lock(&self.state).adopt(self.gpu(args.gpu_id)?, args.gpu_id, buffer)?;
        Ok(())
    }

    pub(super) fn free(&self, args: &mut FreeMemory) -> Result {
        let mut state = lock(&self.state);
        require(state.event_page != Some(args.handle), EPERM, "this is the event page")?;
        let buffer = state.buffers.get(&args.handle).ok_or(refusal(EINVAL, UNKNOWN_HANDLE))?;
        require(buffer.mapped_on.is_empty(), EBUSY, "the buffer is still mapped on a GPU")?;
        let gpu = self.gpu((args.handle >> 32) as u32)?;
        state.buffers.remove(&args.handle);
        state.vm(gpu, EINVAL)?.handles.give_back(args.handle as u32);
        Ok(())
    }

    /// The loop of both `MAP` and `UNMAP`, which resumes at `n_success`.
    pub(super) fn for_each_gpu(
        &self,
        args: &mut MapMemory,
        act: fn(&Self, &mut State, u64, usize) -> Result,
    ) -> Result {
        require(args.n_devices != 0, EINVAL, "no GPU is named")?;
        require(args.n_success <= args.n_devices, EINVAL, "n_success is past n_devices")?;
        let gpu_ids: Vec<u32> = user::read_array(args.device_ids_array_ptr, args.n_devices)?;
        self.gpu((args.handle >> 32) as u32)?;
        let mut state = lock(&self.state);
        require(state.buffers.contains_key(&args.handle), ENOMEM, UNKNOWN_HANDLE)?;
        for &gpu_id in &gpu_ids[args.n_success as usize..] {
            act(self, &mut state, args.handle, self.gpu(gpu_id)?)?;
            args.n_success += 1;
        }
        Ok(())
    }

    pub(super) fn map_on(&self, state: &mut State, handle: u64, gpu: usize) -> Result {
        state.vm(gpu, ENODEV)?;
        let (Some(vm), Some(buffer)) = (state.vms.get_mut(&gpu), state.buffers.get_mut(&handle))
        else {
            return Err(refusal(ENOMEM, UNKNOWN_HANDLE));
        };
        if buffer.mapped_on.contains(&gpu) {
            return Ok(());
        }
        let Buffer { address, bytes, flags, .. } = *buffer;
        let is_on_card = flags & (uapi::VRAM | uapi::DOORBELL | uapi::MMIO_REMAP) != 0;
        let is_reachable =
            buffer.gpu == gpu || !is_on_card || self.model.machine.peers_reach_vram();
        require(is_reachable, EINVAL, "this GPU cannot reach its peer's memory")?;
        let is_in_vm = address != 0 && address.checked_add(bytes).is_some_and(|end| end <= 1 << 48);
        require(is_in_vm && address.is_multiple_of(PAGE), EINVAL, "no page of the VM is there")?;

        let host = match &buffer.backing {
            Backing::Driver(pages) => pages.start(),
            Backing::User(address) => NonNull::new(*address as *mut u8).expect("checked at ALLOC"),
        };
        let (writable, executable) = (flags & uapi::WRITABLE != 0, flags & uapi::EXECUTABLE != 0);
        // SAFETY: a mapped buffer cannot be freed, and a context stops its queues before it drops
        // its buffers. The program keeps its own pages mapped while a GPU uses them.
        unsafe { vm.space.map(Mapping { address, bytes, host, writable, executable, gpus: 1 }) }
            .map_err(|_| refusal(EINVAL, "the range overlaps another mapping"))?;
        vm.mappings.insert(address, GpuMapping { handle, bytes, is_executable: executable });
        vm.review_trap_handler();
        buffer.mapped_on.insert(gpu);
        Ok(())
    }

    pub(super) fn unmap_from(&self, state: &mut State, handle: u64, gpu: usize) -> Result {
        let not_mapped = refusal(EINVAL, "the buffer is not mapped on this GPU");
        let buffer = state.buffers.get_mut(&handle).filter(|it| it.mapped_on.contains(&gpu));
        let (buffer, vm) = buffer.zip(state.vms.get_mut(&gpu)).ok_or(not_mapped)?;
        let is_in_use = state.queues.values().any(|queue| queue.uses(gpu, handle));
        require(!is_in_use, EBUSY, "a live queue uses the buffer")?;
        vm.space.unmap(buffer.address);
        vm.mappings.remove(&buffer.address);
        vm.review_trap_handler();
        buffer.mapped_on.remove(&gpu);
        Ok(())
    }
}
