//! A minimal driver.

use std::alloc::{Layout, alloc_zeroed};
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use aqueduct_core::abi::pm4::{IndirectPacket, invalidate_code_caches};
use aqueduct_core::abi::*;
use aqueduct_core::platform::{DeviceInfo, Gfx, QueueKind};
use aqueduct_soft_gpu::HostBoard;
use aqueduct_soft_gpu::device::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::kernels::{CODE, Kernel};

pub const BUDGET: u64 = 100_000;
pub const RING_BYTES: u64 = 1024;

pub fn gfx1100() -> DeviceInfo {
    DeviceInfo {
        gfx: Gfx::new(11, 0, 0),
        compute_units: 8,
        shader_engines: 1,
        xccs: 1,
        waves_per_cu: 32,
        scratch_slots_per_cu: 32,
        lds_bytes: 65536,
        group_aperture: 1 << 48,
        private_aperture: 2 << 48,
        ..DeviceInfo::default()
    }
}

pub fn device(workers: usize) -> Device {
    Device::new(HostBoard::default(), workers).unwrap()
}

/// Steps until no queue can go on, which must happen soon.
pub fn settle(device: &Device) -> Progress {
    let mut steps = std::iter::repeat_with(|| device.step(BUDGET)).take(20_000);
    steps.find(|&progress| progress <= Progress::Blocked).expect("the device never came to rest")
}

/// Memory at a GPU address, which differs from its host address.
#[derive(Clone, Copy)]
pub struct Memory {
    pub address: u64,
    pub bytes: u64,
    pub host: NonNull<u8>,
}

unsafe impl Send for Memory {}
unsafe impl Sync for Memory {}

impl Memory {
    /// Zeroed, unmapped, and with a spare page after it on the host.
    pub fn new(bytes: u64) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1 << 32);
        let layout = Layout::from_size_align(bytes as usize + 4096, 64).unwrap();
        let host = NonNull::new(unsafe { alloc_zeroed(layout) }).unwrap();
        Self { address: NEXT.fetch_add(1 << 28, SeqCst), bytes, host }
    }

    pub fn mapping(self) -> Mapping {
        let Self { address, bytes, host } = self;
        Mapping { address, bytes, host, writable: true, executable: false, gpus: 1 }
    }

    pub fn get<T: FromBytes>(&self, offset: usize) -> T {
        unsafe { self.host.add(offset).cast::<T>().read_volatile() }
    }

    pub fn put<T: IntoBytes + Immutable + ?Sized>(&self, offset: usize, value: &T) {
        let bytes = value.as_bytes();
        assert!(offset + bytes.len() <= self.bytes as usize);
        unsafe { self.host.as_ptr().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub fn word(&self, index: usize) -> &AtomicU32 {
        unsafe { self.host.cast().add(index).as_ref() }
    }

    pub fn words(&self) -> Vec<u32> {
        (0..self.bytes as usize / 4).map(|index| self.word(index).load(SeqCst)).collect()
    }

    pub fn to_vec(self) -> Vec<u8> {
        (0..self.bytes as usize).map(|offset| self.get(offset)).collect()
    }

    pub fn signal_value(&self) -> i64 {
        self.get::<AmdSignal>(0).value
    }

    pub fn set_signal(&self, value: i64) {
        self.put(offset_of!(AmdSignal, value), &value);
    }
}

#[derive(Default)]
pub struct Heard {
    pub interrupts: Vec<u32>,
    pub faults: Vec<Fault>,
}

struct Listener(Arc<Mutex<Heard>>, Halt);

impl Driver for Listener {
    fn interrupt(&self, event_id: u32) {
        self.0.lock().unwrap().interrupts.push(event_id);
    }

    fn fault(&self, _queue: u32, fault: &Fault) -> Halt {
        self.0.lock().unwrap().faults.push(fault.clone());
        self.1
    }
}

/// An address space with the kernels loaded.
pub struct Rig {
    pub space: Space,
    pub heard: Arc<Mutex<Heard>>,
    pub info: DeviceInfo,
    pub code: Memory,
}

pub const SETUP: SpaceSetup =
    SpaceSetup { gpus: 2, demands_invalidation: false, shares_lds: false };

impl Rig {
    pub fn new(device: &Device) -> Self {
        Self::with(device, SETUP, Halt::Space)
    }

    pub fn with(device: &Device, setup: SpaceSetup, halt: Halt) -> Self {
        let heard = Arc::<Mutex<Heard>>::default();
        let space = device.space(setup, Box::new(Listener(heard.clone(), halt))).unwrap();
        let rig = Self { space, heard, info: gfx1100(), code: Memory::new(CODE.len() as u64) };
        rig.code.put(0, CODE);
        rig.map(Mapping { executable: true, writable: false, ..rig.code.mapping() });
        rig
    }

    pub fn map(&self, mapping: Mapping) {
        unsafe { self.space.map(mapping) }.unwrap();
    }

    pub fn memory(&self, bytes: u64) -> Memory {
        let memory = Memory::new(bytes);
        self.map(memory.mapping());
        memory
    }

    pub fn holding<T: IntoBytes + Immutable + ?Sized>(&self, value: &T) -> Memory {
        let memory = self.memory(size_of_val(value) as u64);
        memory.put(0, value);
        memory
    }

    pub fn executable(&self, bytes: u64) -> Memory {
        let memory = Memory::new(bytes);
        self.map(Mapping { executable: true, ..memory.mapping() });
        memory
    }

    pub fn signal(&self, value: i64) -> Memory {
        self.holding(&AmdSignal { kind: AmdSignal::USER, value, ..AmdSignal::default() })
    }

    /// Asks for the argument pointer, the workgroup's number, 8 VGPRs, and denormals.
    pub fn descriptor(&self, kernel: Kernel, edit: impl FnOnce(&mut KernelDescriptor)) -> u64 {
        let memory = self.memory(64);
        let mut descriptor = KernelDescriptor {
            entry_offset: (self.code.address + kernel as u64 * 256).wrapping_sub(memory.address)
                as i64,
            rsrc1: 0xf << 16,
            rsrc2: 2 << 1 | 1 << 7,
            properties: (CodeProperties::KERNARG_SEGMENT_PTR | CodeProperties::WAVE32).bits(),
            ..KernelDescriptor::default()
        };
        edit(&mut descriptor);
        memory.put(0, &descriptor);
        memory.address
    }

    pub fn dispatch(&self, kernel: Kernel, groups: u32, size: u16, data: Memory) -> DispatchPacket {
        DispatchPacket {
            header: Header::ordered(PacketType::KernelDispatch),
            dimensions: 1,
            workgroup_size: [size, 1, 1],
            grid_size: [groups * u32::from(size), 1, 1],
            kernel_object: self.descriptor(kernel, |_| {}),
            kernarg_address: data.address,
            ..DispatchPacket::default()
        }
    }

    pub fn pm4(&self, words: &[u32]) -> IndirectPacket {
        let buffer = self.executable(size_of_val(words) as u64);
        buffer.put(0, words);
        IndirectPacket::new(buffer.address, words.len() as u32)
    }

    pub fn invalidation(&self) -> IndirectPacket {
        self.pm4(invalidate_code_caches(self.info.gfx))
    }

    pub fn ring(&self, kind: QueueKind, edit: impl FnOnce(&mut QueueSetup)) -> Ring {
        let slots = self.executable(RING_BYTES);
        if kind == QueueKind::Compute {
            (0..RING_BYTES as usize).step_by(64).for_each(|at| slots.put(at, &Header::INVALID));
        }
        let control = self.holding(&AmdQueue { read_index_offset: 0x80, ..AmdQueue::default() });
        let mut setup = QueueSetup {
            chip: Chip::new(0, &self.info, 100_000_000),
            kind,
            id: 0,
            ring: slots.address,
            ring_bytes: RING_BYTES,
            read_index: control.address + 0x80,
            write_index: control.address + 0x38,
            doorbell: None,
        };
        edit(&mut setup);
        Ring { queue: self.space.attach(&setup).unwrap(), slots, control }
    }

    pub fn aql(&self) -> Ring {
        self.ring(QueueKind::Compute, |_| {})
    }

    pub fn sdma(&self) -> Ring {
        self.ring(QueueKind::Copy, |_| {})
    }

    /// Submits a packet with a new completion signal, and returns that.
    pub fn submit(&self, ring: &Ring, packet: impl Into<Packet>) -> Memory {
        let done = self.signal(1);
        ring.queue.ring(ring.write(Packet { completion_signal: done.address, ..packet.into() }));
        done
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.heard.lock().unwrap().faults.clone()
    }

    /// The one fault so far, whose detail must hold `mention`.
    #[track_caller]
    pub fn fault(&self, mention: &str) -> Fault {
        let faults = self.faults();
        assert!(
            matches!(&faults[..], [fault] if fault.report.detail.as_str().contains(mention)),
            "expected one fault about {mention:?}, and got {faults:?}"
        );
        faults[0].clone()
    }
}

pub struct Ring {
    pub queue: Queue,
    pub slots: Memory,
    pub control: Memory,
}

impl Ring {
    pub fn state(&self) -> AmdQueue {
        self.control.get(0)
    }

    pub fn edit(&self, edit: impl FnOnce(&mut AmdQueue)) {
        let mut state = self.state();
        edit(&mut state);
        self.control.put(0, &state);
    }

    fn advance(&self, by: u64) -> u64 {
        let index = self.state().write_index;
        self.control.put(offset_of!(AmdQueue, write_index), &(index + by));
        index
    }

    /// Publishes an AQL packet without ringing, and returns its index.
    pub fn write(&self, packet: impl Into<Packet>) -> u64 {
        let (packet, index) = (packet.into(), self.advance(1));
        let at = (index * 64 % RING_BYTES) as usize;
        self.slots.put(at + 4, &packet.as_bytes()[4..]);
        self.slots.word(at / 4).store(u32::read_from_prefix(packet.as_bytes()).unwrap().0, SeqCst);
        index
    }

    /// Appends SDMA words, wrapping anywhere, and rings.
    pub fn send<T: IntoBytes + Immutable + ?Sized>(&self, packet: &T) {
        for word in packet.as_bytes().chunks(4) {
            self.slots.put((self.advance(4) % RING_BYTES) as usize, word);
        }
        self.queue.ring(self.state().write_index);
    }
}
