//! Hardware queues.

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use aqueduct_core::abi::AmdQueue;
use aqueduct_core::platform::{
    BlockFlags, Gfx, HardwareQueue, Location, PAGE_BYTES, Priority, QueueKind, QueueRequest, Trust,
};
use aqueduct_core::{Error, Result};
use nix::errno::Errno;

use super::context::Attached;
use super::driver::Lease;
use super::file::{failure, system};
use super::flush::store_barrier;
use super::health::Health;
use super::memory::Allocation;
use super::region::{Backing, Region};
use super::uapi::{CreateQueue, DestroyQueue, Request, SaveAreaHeader, SetCuMask, UpdateQueue};
use super::{inherited, lock};

/// The size of a context's doorbells on one GPU, which can only be mapped whole.
const DOORBELLS_BYTES: u64 = 8192;
/// The share of the GPU that a queue may use, in percent. 0 would pause it.
const RUNNING: u32 = 100;

pub struct Queue {
    doorbell: NonNull<AtomicU64>,
    /// Each queue maps the doorbells for itself. Stopping it can then cut off the threads that are
    /// about to ring, before the driver gives its doorbell to another queue.
    doorbells: Region,
    /// `None` once stopped.
    live: Mutex<Option<Live>>,
    device: usize,
    health: Arc<Health>,
    lease: Arc<Lease>,
}

struct Live {
    id: u32,
    ring: u64,
    ring_bytes: u32,
    /// What the driver needs beside the ring.
    _buffers: [Option<Allocation>; 2],
}

// SAFETY: the pointer is to an atomic in the queue's own region.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(lease: &Arc<Lease>, health: &Arc<Health>, request: &QueueRequest) -> Result<Self> {
        let context = &lease.context;
        let attached = context.attach(request.device)?;
        let gfx = context.topology.devices[request.device].gfx;
        context.set_up_exceptions(lease.trust)?;
        let mut create = CreateQueue {
            ring: request.ring.address,
            ring_bytes: u32::try_from(request.ring.bytes)
                .map_err(|_| Error::invalid("a ring must be smaller than 4 GiB"))?,
            write_pointer: request.control.address + offset_of!(AmdQueue, write_index) as u64,
            read_pointer: request.control.address + offset_of!(AmdQueue, read_index) as u64,
            gpu_id: attached.gpu.id,
            kind: CreateQueue::SDMA,
            percentage: RUNNING,
            priority: level(request.priority),
            ..CreateQueue::default()
        };
        let (mut save_area, mut end_of_pipe) = (None, None);
        if request.kind == QueueKind::Compute {
            create.kind = CreateQueue::AQL;
            attached.install_trap_handler()?;
            save_area = Some(add_save_area(&mut create, &attached, lease.trust, health)?);
            // gfx94x needs none for AQL.
            if (gfx.major, gfx.minor) != (9, 4) {
                end_of_pipe = Some(add_end_of_pipe_buffer(&mut create, &attached, lease.trust)?);
            }
        }
        let doorbells = Region::reserve(DOORBELLS_BYTES)?;
        let refused = |errno| refusal(errno, request.kind, &attached, gfx);
        context.kfd.try_call(&mut create).map_err(refused)?;

        let CreateQueue { queue_id: id, ring, ring_bytes, doorbell_offset, .. } = create;
        let mut queue = Self {
            doorbell: NonNull::dangling(),
            doorbells,
            live: Mutex::new(Some(Live {
                id,
                ring,
                ring_bytes,
                _buffers: [save_area, end_of_pipe],
            })),
            device: request.device,
            health: health.clone(),
            lease: lease.clone(),
        };
        let within = doorbell_offset % DOORBELLS_BYTES;
        queue.doorbells.back_with(Backing::Registers, &context.kfd, doorbell_offset - within)?;
        queue.doorbell = queue.doorbells.cell(within)?;
        Ok(queue)
    }

    fn live(&self) -> Result<MutexGuard<'_, Option<Live>>> {
        if self.health.is_inherited() { Err(inherited()) } else { Ok(lock(&self.live)) }
    }
}

impl HardwareQueue for Queue {
    #[inline]
    fn ring(&self, value: u64) {
        store_barrier();
        // SAFETY: something is mapped there for as long as the queue lives.
        unsafe { self.doorbell.as_ref() }.store(value, Relaxed);
    }

    fn set_priority(&self, priority: Priority) -> Result<()> {
        let live = self.live()?;
        let Some(Live { id: queue_id, ring, ring_bytes, .. }) = *live else { return Ok(()) };
        let (percentage, priority) = (RUNNING, level(priority));
        let mut request = UpdateQueue { ring, queue_id, ring_bytes, percentage, priority };
        self.lease.context.kfd.call(&mut request)
    }

    fn set_cu_mask(&self, mask: &[u32]) -> Result<()> {
        let live = self.live()?;
        let Some(Live { id, .. }) = *live else { return Ok(()) };
        self.lease.context.kfd.call(&mut SetCuMask::new(id, mask))
    }

    fn stop(&self) {
        // The lock is kept to the end, so that a second caller waits for the first.
        let Ok(mut guard) = self.live() else { return };
        let Some(live) = guard.take() else { return };
        let context = &self.lease.context;
        let silenced = self.doorbells.disconnect();
        // Even when it fails, the driver has taken the queue apart. A second call would drop its
        // references twice, or hit another queue that has got the id.
        let destroyed = context.kfd.release_once(&mut DestroyQueue { queue_id: live.id, pad: 0 });
        if let Err(error) = destroyed.and(silenced) {
            // Waves that resist preemption make the driver reset the queue or the whole GPU.
            self.health.lose(context, Some(self.device), error);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The driver's priorities run from 0 to 15.
fn level(priority: Priority) -> u32 {
    match priority {
        Priority::Low => 0,
        Priority::Normal => 7,
        Priority::High => 11,
    }
}

fn add_save_area(
    create: &mut CreateQueue,
    attached: &Attached<'_>,
    trust: Trust,
    health: &Health,
) -> Result<Allocation> {
    let layout = &attached.gpu.save_area;
    let mut area =
        attached.allocate(layout.total_bytes(), Location::Host, BlockFlags::EXECUTABLE)?;
    let (exception_word, exception_event) = match trust {
        Trust::Trusted => (health.exception_word(), attached.events.alarm()?.id),
        Trust::Untrusted => (0, 0),
    };
    for (offset, header) in layout.headers() {
        area.write(offset, SaveAreaHeader { exception_word, exception_event, ..header })?;
    }
    create.save_area = area.region().address();
    create.save_area_bytes = layout.xcc_bytes;
    create.control_stack_bytes = layout.control_stack_bytes;
    Ok(area)
}

fn add_end_of_pipe_buffer(
    create: &mut CreateQueue,
    attached: &Attached<'_>,
    trust: Trust,
) -> Result<Allocation> {
    // Device memory is nearer, but on older kernels it would show a stranger what it last held.
    let location = if trust == Trust::Trusted { Location::Device } else { Location::Host };
    let buffer = attached.allocate(PAGE_BYTES, location, BlockFlags::EXECUTABLE)?;
    (create.eop_buffer, create.eop_bytes) = (buffer.region().address(), PAGE_BYTES);
    Ok(buffer)
}

fn refusal(errno: Errno, kind: QueueKind, attached: &Attached<'_>, gfx: Gfx) -> Error {
    let may_miscount = gfx == Gfx::new(11, 5, 1) && !attached.gpu.save_area.published;
    let reason = match (kind, errno) {
        (QueueKind::Copy, Errno::ENOMEM) => {
            "the GPU's few copy queues are all taken; close a context or a copy queue, in this \
             process or another, or keep buffers in host memory"
        }
        // Some kernels insist on a save area that is too small for this chip's registers. A queue
        // made to suit them would hang the GPU when it is preempted.
        (QueueKind::Compute, Errno::EINVAL) if may_miscount => {
            "this kernel miscounts gfx1151's registers; update it to one that lists `cwsr_size` \
             in the GPU's topology properties"
        }
        _ => return failure::<CreateQueue>(errno),
    };
    system(CreateQueue::NAME, errno, reason)
}
