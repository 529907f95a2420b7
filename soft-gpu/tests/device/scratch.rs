//! Scratch memory: the handshake with the host, and each workgroup's own part.

use aqueduct_core::FaultKind;
use aqueduct_core::abi::*;
use aqueduct_soft_gpu::device::Progress;

use crate::kernels::Kernel;
use crate::rig::*;

const GROUPS: u32 = 100;

/// Room for waves of 32 lanes with 8 bytes each, in the layout of gfx11's `COMPUTE_TMPRING_SIZE`.
fn scratch(rig: &Rig, waves: u32) -> ScratchState {
    let address = rig.memory(u64::from(waves) * 256).address;
    ScratchState { tmpring_size: 1 << 12 | waves, address, ..ScratchState::default() }
}

/// Workgroups of two waves, which fill `out` with their numbers.
fn job(rig: &Rig, private_segment_size: u32) -> (DispatchPacket, Memory) {
    let out = rig.memory(u64::from(GROUPS) * 4);
    let packet = rig.dispatch(Kernel::ThroughScratch, GROUPS, 64, out);
    (DispatchPacket { private_segment_size, ..packet }, out)
}

#[test]
fn workgroups_never_share_scratch_however_little_there_is() {
    for waves in [2, 3, 4, 7, 8, 9, 16, 17, 40, 256] {
        let device = device(0);
        let rig = Rig::new(&device);
        let (ring, (packet, out)) = (rig.aql(), job(&rig, 8));
        ring.edit(|queue| queue.scratch = scratch(&rig, waves));
        rig.submit(&ring, packet);
        settle(&device);
        assert_eq!(
            (out.words(), rig.faults()),
            (Vec::from_iter(0..GROUPS), vec![]),
            "{waves} waves"
        );
    }
}

#[test]
fn the_queue_stalls_until_the_host_has_given_scratch_and_cleared_the_signal() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, inactive, (packet, out)) = (rig.aql(), rig.signal(0), job(&rig, 8));
    ring.edit(|queue| queue.inactive_signal = inactive.address);
    rig.submit(&ring, packet);
    assert_eq!((settle(&device), inactive.signal_value()), (Progress::Blocked, 0x400));
    ring.edit(|queue| (queue.scratch, queue.properties) = (scratch(&rig, 8), 0x10));
    assert_eq!((settle(&device), ring.state().read_index), (Progress::Blocked, 0));
    inactive.set_signal(0);
    settle(&device);
    assert_eq!(out.words(), Vec::from_iter(0..GROUPS));

    // That scratch was for one use, so the queue gives it back and waits again.
    assert_eq!(inactive.signal_value(), 0x200);
    let wave64 = rig.descriptor(Kernel::Empty, |descriptor| descriptor.properties &= !(1 << 10));
    rig.submit(&ring, DispatchPacket { kernel_object: wave64, ..packet });
    inactive.set_signal(0);
    assert_eq!((settle(&device), inactive.signal_value()), (Progress::Blocked, 0));
    ring.edit(|queue| (queue.scratch, queue.properties) = Default::default());
    assert_eq!((settle(&device), inactive.signal_value()), (Progress::Blocked, 1));
}

#[test]
fn scratch_that_a_card_would_hang_or_scribble_on_is_a_fault() {
    type Edit = fn(&Rig, &mut ScratchState, &mut DispatchPacket);
    let cases: [(Edit, &str); 6] = [
        (|_, _, packet| packet.private_segment_size = 12, "no signal to ask for more"),
        (|_, _, packet| packet.private_segment_size = 1 << 20, "no wave can have"),
        (|_, _, packet| packet.private_segment_size = 0, "outside the 0 bytes"),
        (|_, state, _| state.tmpring_size -= 7, "only 1 waves"),
        (|_, state, _| state.tmpring_size += 1, "runs past its mapping"),
        (
            |rig, _, packet| {
                packet.kernel_object =
                    rig.descriptor(Kernel::Empty, |d| d.private_segment_fixed_size = 12)
            },
            "needs 12 bytes",
        ),
    ];
    for (edit, mention) in cases {
        let device = device(0);
        let rig = Rig::new(&device);
        let (ring, mut state, (mut packet, _)) = (rig.aql(), scratch(&rig, 8), job(&rig, 8));
        edit(&rig, &mut state, &mut packet);
        ring.edit(|queue| queue.scratch = state);
        rig.submit(&ring, packet);
        settle(&device);
        assert_ne!(rig.fault(mention).report.kind, FaultKind::DeviceLost);
    }
}
