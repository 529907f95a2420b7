//! Address spaces: bounds, rights, and what one can learn of another.

use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::abi::DispatchPacket;
use aqueduct_core::{Access, FaultKind};
use aqueduct_soft_gpu::device::{Device, Halt, Mapping, SpaceSetup};

use crate::kernels::Kernel;
use crate::rig::*;

#[test]
fn a_store_one_byte_past_the_end_is_reported_in_full() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, data) = (rig.aql(), rig.memory(37));
    rig.submit(&ring, rig.dispatch(Kernel::StoreBytes, 1, 37, data));
    settle(&device);
    assert_eq!(data.to_vec(), Vec::from_iter(0..37));

    let packet = rig.dispatch(Kernel::StoreBytes, 1, 38, data);
    rig.submit(&ring, packet);
    settle(&device);
    let report =
        rig.fault("`global_store_b8 v0, v0, s[0:1]`, workgroup (0, 0, 0), wave 1, lane 5").report;
    assert_eq!(
        report.kind,
        FaultKind::Memory { address: data.address + 37, access: Access::Write }
    );
    assert_eq!(report.pc, Some(rig.code.address + Kernel::StoreBytes as u64 * 256));
    assert_eq!((report.kernel_object, report.device), (Some(packet.kernel_object), Some(0)));
    assert_eq!(data.get::<u8>(37), 0);
}

#[test]
fn a_mapping_grants_only_its_rights_and_only_to_its_gpus() {
    let read_only: fn(&mut Mapping) = |mapping| mapping.writable = false;
    for (edit, is_mapped) in [(read_only, true), (|mapping| mapping.gpus = 2, false)] {
        let device = device(0);
        let (rig, data) = (Rig::new(&device), Memory::new(16));
        let (ring, mut mapping) = (rig.aql(), data.mapping());
        edit(&mut mapping);
        rig.map(mapping);
        rig.submit(&ring, rig.dispatch(Kernel::Count, 1, 1, data));
        settle(&device);
        assert_eq!((rig.fault("global_atomic_add_u32").is_mapped, data.words()[0]), (is_mapped, 0));
    }
}

#[test]
fn overlapping_and_empty_mappings_are_refused() {
    let device = device(0);
    let rig = Rig::new(&device);
    let base = rig.memory(128).mapping();
    let fits = |offset: i64, bytes| {
        let mapping = Mapping { address: base.address.wrapping_add_signed(offset), bytes, ..base };
        unsafe { rig.space.map(mapping) }.is_ok()
    };
    assert!(!fits(0, 1) && !fits(64, 1) && !fits(-64, 65) && !fits(-64, 512) && !fits(256, 0));
    assert!(!fits(256, u64::MAX) && !fits(257, 1));
    assert!(fits(-64, 64) && fits(128, 1));
}

#[test]
fn each_of_100_000_regions_is_found_and_none_after_its_removal() {
    let device = device(0);
    let (rig, all) = (Rig::new(&device), Memory::new(100_000 * 64));
    let region = |n: usize| Memory {
        address: all.address + n as u64 * 64,
        bytes: 4,
        host: unsafe { all.host.add(n * 64) },
    };
    // A stride that is coprime with the count visits every region, in no order.
    (0..100_000).for_each(|n| rig.map(region(n * 7919 % 100_000).mapping()));
    let (ring, mut packet) = (rig.aql(), rig.dispatch(Kernel::Count, 1, 1, all));
    let mut count_in = |n| {
        packet.kernarg_address = region(n).address;
        ring.queue.ring(ring.write(packet));
        settle(&device);
    };
    (0..100_000).for_each(&mut count_in);
    assert!(all.words().chunks(16).all(|words| words[0] == 1));
    assert!(rig.space.unmap(region(99_999).address).is_some());
    count_in(99_999);
    rig.fault("out of bounds");
}

#[test]
fn a_fault_ends_its_own_address_space_and_no_other() {
    let device = device(0);
    let [faulty, healthy] = [(); 2].map(|()| Rig::new(&device));
    let rings = [faulty.aql(), faulty.aql(), healthy.aql()];
    faulty.submit(&rings[0], faulty.dispatch(Kernel::Trap, 1, 1, faulty.memory(16)));
    settle(&device);
    assert_eq!(faulty.fault("s_trap 2").report.kind, FaultKind::Trap);
    let late = faulty.submit(&rings[1], faulty.dispatch(Kernel::Empty, 1, 1, faulty.memory(16)));
    let other =
        healthy.submit(&rings[2], healthy.dispatch(Kernel::Empty, 1, 1, healthy.memory(16)));
    settle(&device);
    assert_eq!((late.signal_value(), other.signal_value(), healthy.faults()), (1, 0, vec![]));
}

/// What a kernel finds in LDS and in a register, where it then leaves `secret`.
fn leftovers(device: &Device, rig: &Rig, ring: &Ring, secret: u32) -> Vec<u32> {
    let data = rig.holding(&[secret, 1, 1]);
    let packet = rig.dispatch(Kernel::Leftovers, 1, 1, data);
    rig.submit(ring, DispatchPacket { group_segment_size: 4, ..packet });
    settle(device);
    data.words()[1..].to_vec()
}

#[test]
fn lds_and_registers_cross_address_spaces_only_when_asked_to() {
    for (shares_lds, seen_by_stranger) in [(false, 0), (true, 0x5ec2e7)] {
        let device = device(0);
        let setup = SpaceSetup { shares_lds, ..SETUP };
        let [owner, stranger] = [(); 2].map(|()| Rig::with(&device, setup, Halt::Space));
        let ring = owner.aql();
        leftovers(&device, &owner, &ring, 0x5ec2e7);
        assert_eq!(leftovers(&device, &owner, &ring, 0x5ec2e7), [0x5ec2e7; 2]);
        drop(ring);
        assert_eq!(leftovers(&device, &stranger, &stranger.aql(), 1), [seen_by_stranger; 2]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_thread_that_flushes_denormals_does_not_make_kernels_do_so() {
    use std::arch::asm;
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, data) = (rig.aql(), rig.holding(&[6u32, 0, 0, 0]));
    rig.submit(&ring, rig.dispatch(Kernel::Halve, 1, 1, data));
    let (fast_math, mut after) = (0x9fc0u32, 0u32);
    unsafe { asm!("ldmxcsr [{}]", in(reg) &fast_math) };
    settle(&device);
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut after, in(reg) &0x1f80u32) };
    assert_eq!((data.word(0).load(SeqCst), after), (3, fast_math));
}
