//! What all contexts draw from: memory, SDMA queues, and offsets into the render nodes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use libc::{EACCES, EINVAL, EPERM};

use crate::files::OpenFile;
use crate::pages::Pages;
use crate::{Result, lock, refusal, require};

pub struct Resources {
    pub(super) gpus: Vec<GpuResources>,
    pub(super) system_bytes: Pool,
    offsets: Mutex<BTreeMap<u64, Mappable>>,
    next_offset: AtomicU64,
}

#[derive(Default)]
pub(super) struct GpuResources {
    pub vram_bytes: Pool,
    /// For each SDMA engine.
    pub sdma_queues: [Pool; 16],
}

/// A count of something that is in use.
#[derive(Default)]
pub(super) struct Pool(AtomicU64);

/// A share of a [`Pool`], given back when dropped.
pub(super) struct Share(&'static Pool, u64);

impl Pool {
    pub fn used(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub fn take(&'static self, amount: u64, limit: u64) -> Option<Share> {
        let add = |used: u64| used.checked_add(amount).filter(|&sum| sum <= limit);
        self.0.fetch_update(SeqCst, SeqCst, add).ok().map(|_| Share(self, amount))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, SeqCst);
    }
}

struct Mappable {
    /// The only open file that may map it (`drm_vma_node_allow`).
    render: Weak<OpenFile>,
    /// Absent for user memory.
    pages: Option<Arc<Pages>>,
}

/// A buffer's place in the render nodes, withdrawn when dropped.
pub(super) struct Offset {
    resources: &'static Resources,
    pub value: u64,
}

impl Drop for Offset {
    fn drop(&mut self) {
        lock(&self.resources.offsets).remove(&self.value);
    }
}

impl Resources {
    pub fn new(gpus: usize) -> Self {
        Self {
            gpus: (0..gpus).map(|_| GpuResources::default()).collect(),
            system_bytes: Pool::default(),
            offsets: Mutex::default(),
            // `DRM_FILE_PAGE_OFFSET_START`
            next_offset: AtomicU64::new(1 << 32),
        }
    }

    pub fn vram_used(&self, gpu: usize) -> u64 {
        self.gpus[gpu].vram_bytes.used()
    }

    pub(super) fn offer(
        &'static self,
        render: &Arc<OpenFile>,
        pages: Option<Arc<Pages>>,
        bytes: u64,
    ) -> Offset {
        let value = self.next_offset.fetch_add(bytes, SeqCst);
        lock(&self.offsets).insert(value, Mappable { render: Arc::downgrade(render), pages });
        Offset { resources: self, value }
    }

    /// `drm_gem_mmap` and `amdgpu_gem_object_mmap`
    pub fn pages_at(&self, render: &Arc<OpenFile>, offset: u64) -> Result<Arc<Pages>> {
        let offsets = lock(&self.offsets);
        let object =
            offsets.get(&offset).ok_or(refusal(EINVAL, "no buffer starts at this offset"))?;
        let is_allowed = object.render.as_ptr() == Arc::as_ptr(render);
        require(is_allowed, EACCES, "the buffer belongs to another open file")?;
        object.pages.clone().ok_or(refusal(EPERM, "user memory cannot be mapped"))
    }
}
