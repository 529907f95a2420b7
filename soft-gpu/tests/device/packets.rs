//! The command processor: what it does with good packets, and that it refuses bad ones.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use aqueduct_core::abi::pm4::IndirectPacket;
use aqueduct_core::abi::*;
use aqueduct_core::platform::QueueKind;
use aqueduct_core::{Access, FaultKind};
use aqueduct_soft_gpu::device::{Doorbell, Halt, Progress, SpaceSetup};
use zerocopy::transmute;

use crate::kernels::Kernel;
use crate::rig::*;

fn barrier(kind: PacketType, dependencies: [u64; 5]) -> BarrierPacket {
    BarrierPacket { header: Header::ordered(kind), dependencies, ..BarrierPacket::default() }
}

fn no_op() -> BarrierPacket {
    barrier(PacketType::BarrierAnd, [0; 5])
}

/// `hsa_amd_barrier_value_packet_t`
fn barrier_value(signal: u64, value: i64, mask: i64, condition: u64) -> Packet {
    transmute!([2 << 16, signal, value as u64, mask as u64, condition, 0, 0, 0])
}

#[test]
fn a_finished_packet_frees_its_slot_and_interrupts_through_the_mailbox() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, mailbox) = (rig.aql(), rig.holding(&u64::MAX));
    let signal = AmdSignal {
        kind: 1,
        value: 40,
        event_mailbox: mailbox.address,
        event_id: 9,
        ..Default::default()
    };
    let done = rig.holding(&signal);
    for _ in 0..40 {
        ring.queue.ring(ring.write(BarrierPacket { completion_signal: done.address, ..no_op() }));
        assert_eq!(settle(&device), Progress::Idle);
    }
    assert_eq!((done.signal_value(), ring.state().read_index, mailbox.get::<u64>(0)), (0, 40, 9));
    assert!(ring.slots.words().chunks(16).all(|slot| slot[0] == 1));
    assert_eq!(rig.heard.lock().unwrap().interrupts, [9; 40]);
}

#[test]
fn a_packet_waits_for_both_its_doorbell_and_its_header() {
    let device = device(0);
    let rig = Rig::new(&device);
    let ring = rig.aql();
    ring.write(no_op());
    assert_eq!((settle(&device), ring.state().read_index), (Progress::Idle, 0));
    ring.queue.ring(1);
    ring.queue.ring(0);
    assert_eq!((settle(&device), ring.state().read_index), (Progress::Blocked, 1));
    ring.write(no_op());
    assert_eq!((settle(&device), ring.state().read_index), (Progress::Idle, 2));
}

#[test]
fn plain_stores_ring_a_watched_doorbell_in_any_order() {
    let device = device(0);
    let (rig, register) = (Rig::new(&device), AtomicU64::new(0));
    let doorbell = unsafe { Doorbell::new(NonNull::from(&register).cast()) };
    let ring = rig.ring(QueueKind::Compute, |setup| setup.doorbell = Some(doorbell));
    let (first, second) = (ring.write(no_op()), ring.write(no_op()));
    settle(&device);
    assert_eq!(ring.state().read_index, 0);
    register.store(second, SeqCst);
    register.store(first, SeqCst);
    settle(&device);
    assert_eq!(ring.state().read_index, 2);
}

#[test]
fn barriers_hold_their_queue_until_their_condition_is_met() {
    type Make = fn(u64, u64) -> Packet;
    let cases: [(Make, [i64; 2], [i64; 2]); 6] = [
        (|a, b| barrier(PacketType::BarrierAnd, [a, 0, 0, 0, b]).into(), [0, -1], [0, 0]),
        (|a, b| barrier(PacketType::BarrierOr, [0, a, b, 0, 0]).into(), [1, -1], [1, 0]),
        (|a, _| barrier_value(a, 2, 0xf, 0), [0x13, 0], [0x12, 0]),
        (|a, _| barrier_value(a, 2, -1, 1), [2, 0], [3, 0]),
        (|a, _| barrier_value(a, 1, -1, 2), [1, 0], [-4, 0]),
        (|a, _| barrier_value(a, 1, -1, 3), [-4, 0], [1, 0]),
    ];
    for (make, closed, open) in cases {
        let device = device(0);
        let rig = Rig::new(&device);
        let (ring, signals) = (rig.aql(), closed.map(|value| rig.signal(value)));
        rig.submit(&ring, make(signals[0].address, signals[1].address));
        let behind = rig.submit(&ring, no_op());
        assert_eq!((settle(&device), behind.signal_value()), (Progress::Blocked, 1));
        signals.iter().zip(open).for_each(|(signal, value)| signal.set_signal(value));
        assert_eq!((settle(&device), behind.signal_value()), (Progress::Idle, 0));
    }
}

#[test]
fn profiling_is_latched_at_the_first_dispatch_until_a_remap() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, data) = (rig.aql(), rig.memory(16));
    let ticks_of_a_dispatch = || {
        let done = rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, data));
        settle(&device);
        let signal: AmdSignal = done.get(0);
        [signal.start_tick, signal.end_tick]
    };
    assert_eq!(ticks_of_a_dispatch(), [0, 0]);
    ring.edit(|queue| queue.properties = QueueProperties::PROFILING.bits());
    assert_eq!(ticks_of_a_dispatch(), [0, 0]);
    ring.queue.set_paused(false);
    let before = device.board().now_ns() / 10;
    let [start, end] = ticks_of_a_dispatch();
    assert!([before, start, end, device.board().now_ns() / 10].is_sorted());
}

#[test]
fn each_malformed_packet_is_refused_with_its_status_and_its_cause() {
    use QueueStatus as Status;
    fn dispatch(rig: &Rig, edit: impl FnOnce(&mut DispatchPacket)) -> Packet {
        let mut packet = rig.dispatch(Kernel::Empty, 1, 1, rig.memory(16));
        edit(&mut packet);
        packet.into()
    }
    fn described(rig: &Rig, edit: impl FnOnce(&mut KernelDescriptor)) -> Packet {
        dispatch(rig, |packet| packet.kernel_object = rig.descriptor(Kernel::Empty, edit))
    }
    type Make = fn(&Rig) -> Packet;
    let cases: &[(Make, Status, &str)] = &[
        (|r| dispatch(r, |p| p.header.0 = 9), Status::PACKET_FORMAT, "type 9"),
        (|r| dispatch(r, |p| p.header.0 = 4), Status::PACKET_FORMAT, "type 4"),
        (|r| dispatch(r, |p| p.header.0 |= 3 << 9), Status::PACKET_FORMAT, "no packet header"),
        (|r| dispatch(r, |p| p.dimensions = 0), Status::DIMENSIONS, "0 dimensions"),
        (|r| dispatch(r, |p| p.grid_size[2] = 2), Status::DIMENSIONS, "not 1-dimensional"),
        (|r| dispatch(r, |p| p.workgroup_size[0] = 0), Status::WORKGROUP_SIZE, "1 to 1024"),
        (|r| dispatch(r, |p| p.workgroup_size[0] = 1025), Status::WORKGROUP_SIZE, "1 to 1024"),
        (|r| dispatch(r, |p| p.group_segment_size = 65537), Status::GROUP_SEGMENT, "65537"),
        (|r| dispatch(r, |p| p.kernarg_address += 8), Status::PACKET_FORMAT, "16-byte"),
        (|r| dispatch(r, |p| p.kernel_object += 8), Status::PACKET_FORMAT, "64-byte"),
        (|r| described(r, |d| d.entry_offset += 4), Status::CODE, "256-byte"),
        (|r| described(r, |d| d.rsrc1 |= 1 << 20), Status::CODE, "privileged"),
        (|r| described(r, |d| d.rsrc2 = 0), Status::CODE, "user SGPRs"),
        (|r| described(r, |d| d.kernarg_preload = 1), Status::CODE, "preload"),
        (|r| described(r, |d| d.group_segment_fixed_size = 4), Status::GROUP_SEGMENT, "gets 0"),
        (|_| barrier(PacketType::BarrierOr, [0; 5]).into(), Status::PACKET_FORMAT, "never opens"),
        (|r| barrier_value(r.memory(64).address, 0, 0, 0), Status::PACKET_FORMAT, "is no signal"),
        (|r| barrier_value(r.signal(0).address, 0, 0, 4), Status::VENDOR_FORMAT, "condition"),
        (|_| transmute!([0u64; 8]), Status::VENDOR_FORMAT, "format 0"),
        (
            |r| IndirectPacket { control: 8, ..r.invalidation() }.into(),
            Status::VENDOR_FORMAT,
            "valid",
        ),
        (|r| r.pm4(&[0xc001_3700, 0, 0]).into(), Status::VENDOR_FORMAT, "0x37"),
        (|r| r.pm4(&[0xc006_5800, 0]).into(), Status::VENDOR_FORMAT, "fits"),
        (|r| r.pm4(&[0xc005_5800, 0, 0, 0, 0, 0, 0]).into(), Status::VENDOR_FORMAT, "8 words"),
    ];
    for &(make, status, mention) in cases {
        let device = device(0);
        let rig = Rig::with(&device, SETUP, Halt::QueueWithStatus);
        let (ring, inactive) = (rig.aql(), rig.signal(0));
        ring.edit(|queue| queue.inactive_signal = inactive.address);
        let done = rig.submit(&ring, make(&rig));
        assert_eq!((settle(&device), done.signal_value()), (Progress::Idle, 1), "{mention}");
        assert_eq!(rig.fault(mention).report.kind, FaultKind::Packet);
        assert_eq!(inactive.signal_value() as u64, status.bits(), "{mention}");
    }
}

#[test]
fn new_code_runs_only_after_an_invalidation_of_the_instruction_cache() {
    let without_the_instruction_cache = [0xc006_5800, 0, u32::MAX, 0xff, 0, 0, 0, 0x4380];
    for invalidates in [false, true] {
        let device = device(0);
        let rig =
            Rig::with(&device, SpaceSetup { demands_invalidation: true, ..SETUP }, Halt::Space);
        let ring = rig.aql();
        let flush =
            if invalidates { rig.invalidation() } else { rig.pm4(&without_the_instruction_cache) };
        rig.submit(&ring, flush);
        let done = rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, rig.memory(16)));
        settle(&device);
        assert_eq!(done.signal_value(), i64::from(!invalidates));
        if !invalidates {
            let kind = FaultKind::Memory { address: rig.code.address, access: Access::Execute };
            assert_eq!(rig.fault("has not been invalidated").report.kind, kind);
        }
    }
}

#[test]
fn rewritten_code_takes_effect_at_the_next_invalidation() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, data) = (rig.aql(), rig.memory(16));
    rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, data));
    settle(&device);
    rig.code.put(0, &rig.code.get::<[u8; 256]>(Kernel::Count as usize * 256));
    rig.submit(&ring, rig.invalidation());
    rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 7, data));
    settle(&device);
    assert_eq!(data.words(), [7, 0, 0, 0]);
}
