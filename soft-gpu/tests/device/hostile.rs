//! Whatever the rings and structures hold, the device neither panics nor leaves its mappings.

use aqueduct_core::abi::{DispatchPacket, Packet, ScratchState};
use aqueduct_core::platform::QueueKind;
use aqueduct_soft_gpu::device::Halt;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::kernels::Kernel;
use crate::rig::*;

/// Which structure to damage, which of its words, and the bits to flip there.
fn damage() -> impl Strategy<Value = Vec<(usize, usize, u32)>> {
    let flips = prop_oneof![(0..32).prop_map(|bit| 1u32 << bit), any::<u32>(), Just(u32::MAX)];
    prop::collection::vec((0..7usize, 0..64usize, flips), 1..5)
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn damaged_work_harms_nothing_else(damage in damage()) {
        let device = device(0);
        let rig = Rig::with(&device, SETUP, Halt::QueueWithStatus);
        let (aql, sdma) = (rig.aql(), rig.ring(QueueKind::Copy, |_| {}));
        let (data, scratch, inactive) = (rig.memory(256), rig.memory(2048), rig.signal(0));
        aql.edit(|queue| {
            let address = scratch.address;
            queue.scratch = ScratchState { tmpring_size: 1 << 12 | 8, address, ..Default::default() };
            queue.inactive_signal = inactive.address;
        });
        let packet = DispatchPacket { private_segment_size: 8, ..rig.dispatch(Kernel::ThroughScratch, 8, 64, data) };
        let descriptor = rig.space.unmap(packet.kernel_object).unwrap();
        rig.map(descriptor);
        let descriptor = Memory { address: descriptor.address, bytes: 64, host: descriptor.host };
        let done = rig.submit(&aql, packet);
        rig.submit(&aql, Packet::from(rig.invalidation()));
        let (low, high) = (data.address as u32, (data.address >> 32) as u32);
        sdma.send(&[1, 63, 0, low, high, low + 128, high, 11, low, high, 7, 255, 5, low, high, 1]);
        sdma.send(&[1 | 4 << 8, low, high, 0, 15 << 13, 63, low + 128, high, 0, 15 << 13, 63, 3 | 1 << 16, 1]);

        let targets = [aql.slots, aql.control, sdma.slots, sdma.control, descriptor, done, inactive];
        for (target, word, flips) in damage {
            let word = word % (targets[target].bytes as usize / 4);
            targets[target].word(word).fetch_xor(flips, std::sync::atomic::Ordering::SeqCst);
        }
        (0..30).for_each(|_| _ = device.step(10_000));

        for memory in targets.into_iter().chain([data, scratch]) {
            prop_assert_eq!(memory.get::<[u8; 4096]>(memory.bytes as usize), [0; 4096]);
        }
        prop_assert_eq!(rig.code.to_vec(), crate::kernels::CODE);
    }
}
