//! Making, changing and ending queues.

mod described;
mod doorbell;
mod index;

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use aqueduct_linux::raw::BareRing;
use aqueduct_linux::{Priority, QueueOptions, RawQueue};
pub use doorbell::Doorbell;
use hashbrown::HashMap;

use crate::abi::{Answer, Array, Opaque, Out, Outcome, Required, Status, amd, queue_type, require};
use crate::memory::Pool;
use crate::runtime::{Runtime, lock};
use crate::topology::Agent;

type Callback = extern "C" fn(u32, *mut c_void, *mut c_void);

/// The parameters of a new queue.
struct Request {
    agent: u64,
    size: u32,
    kind: u32,
    priority: Priority,
    ring_in_device_memory: bool,
    callback: Option<(Callback, Opaque)>,
}

struct GpuQueue {
    doorbell: Doorbell,
    device: usize,
    callback: Option<(Callback, Opaque)>,
    /// Empty until the program sets one.
    cu_mask: Mutex<Vec<u32>>,
}

enum Queue {
    Gpu(Arc<GpuQueue>),
    /// One that the program serves itself.
    Soft {
        _ring: Box<BareRing>,
    },
}

/// By the address of their `hsa_queue_t`.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<u64, Queue>>);

impl Queues {
    fn get(&self, address: u64) -> Outcome<Option<Arc<GpuQueue>>> {
        require(address != 0, Status::INVALID_ARGUMENT)?;
        match lock(&self.0).get(&address).ok_or(Status::INVALID_QUEUE)? {
            Queue::Gpu(queue) => Ok(Some(queue.clone())),
            Queue::Soft { .. } => Ok(None),
        }
    }

    fn of_gpu(&self, address: u64) -> Outcome<Arc<GpuQueue>> {
        self.get(address)?.ok_or(Status::INVALID_QUEUE)
    }

    fn destroy(&self, address: u64) -> Outcome {
        require(address != 0, Status::INVALID_ARGUMENT)?;
        let queue = lock(&self.0).remove(&address);
        require(queue.is_some(), Status::INVALID_QUEUE)
    }

    /// Tells each queue's callback that a fault has ended it, and says whether there was any.
    pub fn report(&self, status: Status) -> bool {
        let addresses: Vec<u64> = lock(&self.0).keys().copied().collect();
        // A callback may destroy queues.
        let tell = |address: u64| {
            let (callback, data) = self.of_gpu(address).ok()?.callback?;
            callback(status.0, address as _, data.0 as _);
            Some(())
        };
        addresses.into_iter().filter_map(tell).count() > 0
    }
}

impl GpuQueue {
    fn raw(&self) -> &RawQueue {
        &self.doorbell.queue
    }

    fn all_units(&self, rt: &Runtime) -> Vec<u32> {
        let units = rt.info(self.device).compute_units;
        (0..units)
            .step_by(32)
            .map(|first| u32::MAX >> 32u32.saturating_sub(units - first))
            .collect()
    }
}

impl Runtime {
    /// Returns the address of the `hsa_queue_t`.
    fn create_queue(&self, request: Request) -> Outcome<u64> {
        let Request { agent, size, kind, priority, ring_in_device_memory, callback } = request;
        require(
            size.is_power_of_two() && kind <= queue_type::COOPERATIVE,
            Status::INVALID_ARGUMENT,
        )?;
        let device = self.agent(agent)?.device().filter(|_| kind != queue_type::COOPERATIVE);
        let device = device.ok_or(Status::INVALID_QUEUE_CREATION)?;
        require(size <= *QueueOptions::SLOTS.end(), Status::OUT_OF_RESOURCES)?;
        self.watch_faults()?;
        let options = QueueOptions { slots: size, priority, ring_in_device_memory };
        let doorbell = Doorbell::new(self.raw.queue(device, options)?);
        let queue = Arc::new(GpuQueue { doorbell, device, callback, cu_mask: Mutex::default() });
        queue.raw().describe(kind, queue.doorbell.handle());
        let address = queue.raw().address();
        lock(&self.queues.0).insert(address, Queue::Gpu(queue));
        Ok(address)
    }

    fn set_cu_mask(&self, queue: u64, bits: u32, mask: Array<u32>) -> Outcome {
        let queue = self.queues.of_gpu(queue)?;
        require(bits.is_multiple_of(32), Status::INVALID_ARGUMENT)?;
        let mut words = queue.all_units(self);
        if bits > 0 {
            let wanted = mask.slice(bits / 32)?.iter().chain(std::iter::repeat(&0));
            words.iter_mut().zip(wanted).for_each(|(word, wanted)| *word &= wanted);
        }
        let mut current = lock(&queue.cu_mask);
        queue.raw().set_cu_mask(&words)?;
        *current = words;
        Ok(())
    }
}

fn to_priority(number: u32) -> Outcome<Priority> {
    match number {
        amd::QUEUE_PRIORITY_LOW => Ok(Priority::Low),
        amd::QUEUE_PRIORITY_NORMAL => Ok(Priority::Normal),
        amd::QUEUE_PRIORITY_HIGH => Ok(Priority::High),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

export!(
    /// Scratch grows when a dispatch needs it, so the sizes of the segments are no use as hints.
    fn hsa_queue_create(
        rt: &Runtime,
        agent: u64,
        size: u32,
        kind: u32,
        callback: Option<Callback>,
        data: Opaque,
        _private_bytes: u32,
        _group_bytes: u32,
        queue: Out<u64>,
    ) -> Outcome {
        let ring_in_device_memory =
            std::env::var_os("HSA_ALLOCATE_QUEUE_DEV_MEM").is_some_and(|value| value == "1");
        let callback = callback.zip(Some(data));
        let priority = Priority::Normal;
        let request = Request { agent, size, kind, priority, ring_in_device_memory, callback };
        queue.required()?.write(rt.create_queue(request)?);
        Ok(())
    }

    fn hsa_soft_queue_create(
        rt: &Runtime,
        region: u64,
        size: u32,
        kind: u32,
        features: u32,
        doorbell: u64,
        queue: Out<u64>,
    ) -> Outcome {
        let is_sound = region != 0 && kind <= queue_type::SINGLE && features != 0;
        let queue = queue.filter(|_| is_sound && size.is_power_of_two()).required()?;
        let (doorbell, pool) = (rt.signal(doorbell)?, Pool::find(rt, region));
        pool.ok_or(Status::INVALID_REGION)?;
        let ring = rt.raw.bare_ring(size, kind, features, doorbell)?;
        rt.topology.gpus().try_for_each(|device| ring.allow_access(device))?;
        lock(&rt.queues.0).insert(*queue.write(ring.address()), Queue::Soft { _ring: ring.into() });
        Ok(())
    }

    fn hsa_queue_destroy(rt: &Runtime, queue: u64) -> Outcome {
        rt.queues.destroy(queue)
    }

    fn hsa_queue_inactivate(rt: &Runtime, queue: u64) -> Outcome {
        rt.queues.get(queue)?.inspect(|queue| queue.raw().stop());
        Ok(())
    }

    /// A card decides at a queue's first dispatch whether to time them all, so ours always do.
    fn hsa_amd_profiling_set_profiler_enabled(rt: &Runtime, queue: u64, _enable: i32) -> Outcome {
        rt.queues.get(queue).map(drop)
    }

    fn hsa_amd_queue_set_priority(rt: &Runtime, queue: u64, priority: u32) -> Outcome {
        let queue = rt.queues.of_gpu(queue)?;
        Ok(queue.raw().set_priority(to_priority(priority)?)?)
    }

    fn hsa_amd_queue_cu_set_mask(rt: &Runtime, queue: u64, bits: u32, mask: Array<u32>) -> Outcome {
        rt.set_cu_mask(queue, bits, mask)
    }

    fn hsa_amd_queue_cu_get_mask(rt: &Runtime, queue: u64, bits: u32, mask: Array<u32>) -> Outcome {
        let queue = rt.queues.of_gpu(queue)?;
        require(bits > 0 && bits.is_multiple_of(32) && !mask.is_null(), Status::INVALID_ARGUMENT)?;
        let set = lock(&queue.cu_mask).clone();
        let words = if set.is_empty() { queue.all_units(rt) } else { set };
        (0..bits as usize / 32).for_each(|n| mask.set(n, words.get(n).copied().unwrap_or(0)));
        Ok(())
    }

    fn hsa_amd_queue_get_info(rt: &Runtime, queue: u64, attribute: u32, value: Answer) -> Outcome {
        let queue = rt.queues.of_gpu(queue)?;
        match attribute {
            amd::QUEUE_INFO_AGENT => value.put(Agent::Gpu(queue.device).handle()),
            amd::QUEUE_INFO_DOORBELL_ID => value.put(queue.doorbell.handle()),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
);
