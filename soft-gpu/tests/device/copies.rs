//! The SDMA engine. Packets are spelt in words, by ROCR's `sdma_registers.h`.

use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::platform::Gfx;
use aqueduct_core::{Access, FaultKind};
use aqueduct_soft_gpu::device::{Mapping, Progress};

use crate::rig::*;

fn low(address: u64) -> u32 {
    address as u32
}

fn high(address: u64) -> u32 {
    (address >> 32) as u32
}

fn copy(from: u64, to: u64, bytes: u32) -> [u32; 7] {
    [1, bytes - 1, 0, low(from), high(from), low(to), high(to)]
}

fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes as u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8 | 1).collect()
}

#[test]
fn copies_and_fills_are_exact_at_any_alignment_across_the_end_of_the_ring() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, source, target) = (rig.sdma(), rig.holding(&noise(300)[..]), rig.memory(300));
    let mut expected = vec![0; 300];
    for n in 1..100 {
        let (at, to) = (n * 7 % 101, target.address + (n * 7 % 101) as u64);
        ring.send(&copy(source.address + n as u64, to, n as u32 * 2));
        expected[at..][..n * 2].copy_from_slice(&noise(300)[n..][..n * 2]);
        ring.send(&[11, low(to + 1), high(to), 0xaabb_cc00 | n as u32, n as u32 - 1]);
        expected[at + 1..][..n].fill(n as u8);
        ring.send(&[11 | 2 << 30, low(to & !3), high(to), 0x0403_0201, 4]);
        expected[at & !3..][..8].copy_from_slice(&[1, 2, 3, 4, 1, 2, 3, 4]);
        ring.send(&[2 << 16, u32::MAX, u32::MAX, 0]);
        ring.send(&vec![0u32; n][..]);
        while device.step(1) != Progress::Idle {}
        assert_eq!(target.to_vec(), expected);
    }
    assert_eq!(ring.state().read_index, ring.state().write_index);
}

#[test]
fn a_long_copy_takes_many_steps_and_may_span_adjacent_mappings() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, source) = (rig.sdma(), rig.holding(&noise(1 << 20)[..]));
    let halves = [rig.memory(1 << 19), Memory::new(1 << 19)];
    rig.map(Mapping { address: halves[0].address + (1 << 19), ..halves[1].mapping() });
    ring.send(&copy(source.address, halves[0].address, 1 << 20));
    device.step(1000);
    assert_eq!((halves[0].get::<u8>(0), halves[1].get::<u8>(0)), (source.get(0), 0));
    settle(&device);
    assert_eq!(halves.map(Memory::to_vec).concat(), source.to_vec());
}

#[test]
fn a_box_is_copied_in_the_packet_layout_of_each_generation() {
    for (major, pitch_shift) in [(11, 13), (12, 16)] {
        let device = device(0);
        let mut rig = Rig::new(&device);
        rig.info.gfx = Gfx::new(major, 0, 0);
        let (ring, source, target) = (rig.sdma(), rig.holding(&noise(480)[..]), rig.memory(48));
        // Two-byte elements: 3 x 2 x 2 of them from (1, 2, 1), out of rows of 10 and slices of 60.
        ring.send(&[1 | 4 << 8 | 1 << 29, low(source.address), high(source.address)]);
        ring.send(&[1 | 2 << 16, 1 | 9 << pitch_shift, 59]);
        ring.send(&[
            low(target.address),
            high(target.address),
            0,
            3 << pitch_shift,
            11,
            2 | 1 << 16,
            1,
        ]);
        settle(&device);
        let mut expected = [0; 48];
        for (y, z) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            let from = (1 + (2 + y) * 10 + (1 + z) * 60) * 2;
            expected[y * 8 + z * 24..][..6].copy_from_slice(&noise(480)[from..][..6]);
        }
        assert_eq!(target.to_vec(), expected);
    }
}

#[test]
fn a_poll_holds_back_a_timestamp_an_atomic_a_fence_and_a_trap() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, data) = (rig.sdma(), rig.holding(&[0u64, 0, 10, 0]));
    let (at, top) = (low(data.address), high(data.address));
    ring.send(&[8 | 3 << 28 | 1 << 31, at, top, 0x20, 0xf0, 0xfff_0004]);
    ring.send(&[13 | 2 << 8, at + 8, top]);
    ring.send(&[10 | 47 << 25, at + 16, top, u32::MAX, u32::MAX, 0, 0, 0]);
    ring.send(&[5 | 3 << 16, at + 24, top, 77, 6, 3]);
    assert_eq!((settle(&device), data.get::<[u64; 4]>(0)), (Progress::Blocked, [0, 0, 10, 0]));
    data.word(0).store(0x2f, SeqCst);
    let before = device.board().now_ns() / 10;
    assert_eq!((settle(&device), data.get::<[u64; 2]>(16)), (Progress::Idle, [9, 77]));
    assert!([before, data.get(8), device.board().now_ns() / 10].is_sorted());
    assert_eq!(rig.heard.lock().unwrap().interrupts, [3]);
}

#[test]
fn a_copy_one_byte_too_long_faults_at_that_byte() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, source, target) = (rig.sdma(), rig.holding(&noise(100)[..]), rig.memory(99));
    ring.send(&copy(source.address, target.address, 100));
    settle(&device);
    let kind = FaultKind::Memory { address: target.address + 99, access: Access::Write };
    assert_eq!((rig.fault("destination of a copy").report.kind, target.get::<u8>(99)), (kind, 0));
}

#[test]
fn each_malformed_packet_is_refused_with_its_cause() {
    type Send = fn(&Ring, u64);
    let cases: [(Send, &str); 10] = [
        (|ring, _| ring.send(&0x63u32), "starts no SDMA packet"),
        (|ring, at| ring.send(&copy(at, at + 32, 8)[..6]), "cuts an SDMA packet short"),
        (|ring, at| ring.send(&copy(at, at + 7, 8)), "overlaps itself"),
        (|ring, at| ring.send(&copy(at, 0, 1 << 31)), "cannot move"),
        (|ring, at| ring.send(&[5, low(at + 2), high(at), 0]), "4-byte aligned"),
        (|ring, at| ring.send(&[11 | 2 << 30, low(at + 1), high(at), 0, 0]), "4-byte aligned"),
        (|ring, at| ring.send(&[8 | 1 << 31, low(at), high(at), 0, 0, 4]), "for ever"),
        (|ring, _| ring.send(&[8u32, 4, 0, 0, 0, 0]), "registers"),
        (|ring, _| ring.queue.ring(4), "past write index"),
        (|ring, _| ring.queue.ring(RING_BYTES + 4), "no index into"),
    ];
    for (send, mention) in cases {
        let device = device(0);
        let rig = Rig::new(&device);
        let ring = rig.sdma();
        send(&ring, rig.memory(64).address);
        assert_eq!(settle(&device), Progress::Idle);
        assert_eq!(rig.fault(mention).report.kind, FaultKind::Packet);
    }
}
