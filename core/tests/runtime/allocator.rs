//! The allocator against a map of live ranges.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::{Buffer, BufferOptions, ContextOptions, Error, Location, Trust};
use aqueduct_soft_gpu::Options;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::probe::{self, Traits};

#[derive(Clone, Debug)]
enum Step {
    Allocate { bytes: usize, host: bool, read_only: bool },
    Free(Index),
    Trim,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let bytes = prop_oneof![1..130usize, 4000..4200usize, 200_000..300_000usize, Just(1 << 20)];
    let allocate = (bytes, any::<bool>(), prop::bool::weighted(0.1))
        .prop_map(|(bytes, host, read_only)| Step::Allocate { bytes, host, read_only });
    let step = prop_oneof![12 => allocate, 10 => any::<Index>().prop_map(Step::Free), 1 => Just(Step::Trim)];
    prop::collection::vec(step, 1..100)
}

/// Both ends of each buffer hold a tag, so that an overlap or a stale byte shows.
fn ends(buffer: &Buffer<u8>) -> [u8; 2] {
    [0, buffer.len() - 1].map(|at| buffer.view(at..=at).unwrap().to_vec().unwrap()[0])
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn agrees_with_a_map_of_live_ranges(
        steps in steps(), shares_blocks: bool, untrusted: bool, cache_mib in 0..6u64, limit_mib in 3..40u64,
    ) {
        let (machine, calls) = probe::machine(Options::default(), Traits { shares_blocks, ..Traits::default() });
        let (cache_bytes, limit) = (cache_mib << 20, limit_mib << 20);
        let trust = if untrusted { Trust::Untrusted } else { Trust::Trusted };
        let context = machine.context(ContextOptions { trust, cache_bytes, memory_limit: Some(limit) }).unwrap();
        let gpu = context.device(0).unwrap();
        let mut live = BTreeMap::<u64, (Buffer<u8>, u8)>::new();

        for (step, tag) in steps.into_iter().zip(1..) {
            match step {
                Step::Allocate { bytes, host, read_only } => {
                    let location = if host { Location::Host } else { Location::Device };
                    let mut buffer = match gpu.buffer::<u8>(bytes, BufferOptions { location, read_only }) {
                        Err(Error::MemoryLimit { .. }) => {
                            let usage = context.memory_usage();
                            prop_assert!(usage.cached_bytes == 0 && usage.reserved_bytes + bytes as u64 > limit);
                            continue;
                        }
                        buffer => buffer.unwrap(),
                    };
                    prop_assert_eq!(ends(&buffer), [0, 0]);
                    prop_assert_eq!(buffer.address() % if read_only { 4096 } else { 64 }, 0);
                    for at in [0, bytes - 1] {
                        buffer.view_mut(at..=at).unwrap().write(&[tag]).unwrap();
                    }
                    prop_assert!(live.insert(buffer.address(), (buffer, tag)).is_none());
                }
                Step::Free(index) if !live.is_empty() => {
                    let address = *live.keys().nth(index.index(live.len())).unwrap();
                    live.remove(&address);
                    prop_assert_eq!(context.find(address), None);
                }
                Step::Free(_) => {}
                Step::Trim => context.trim(),
            }

            let (mut previous_end, mut page_is_private) = (0u64, false);
            for (address, (buffer, tag)) in &live {
                let unit = if page_is_private || buffer.is_read_only() { 4096 } else { 1 };
                prop_assert!(*address >= previous_end.next_multiple_of(unit));
                (previous_end, page_is_private) = (address + buffer.len() as u64, buffer.is_read_only());
                prop_assert_eq!(ends(buffer), [*tag; 2]);
                let found = context.find(previous_end - 1).map(|info| (info.address, info.end()));
                prop_assert_eq!(found, Some((*address, previous_end)));
            }
            let usage = context.memory_usage();
            prop_assert_eq!(usage.used_bytes, live.values().map(|(buffer, _)| buffer.len() as u64).sum::<u64>());
            prop_assert!(usage.cached_bytes <= cache_bytes && usage.reserved_bytes <= limit);
            prop_assert!(calls.live_bytes.load(SeqCst) <= usage.reserved_bytes);
        }

        live.clear();
        prop_assert_eq!(context.memory_usage().cached_bytes, calls.live_bytes.load(SeqCst));
        drop((gpu, context));
        prop_assert_eq!(calls.live_bytes.load(SeqCst), 0);
    }
}

#[test]
fn impossible_sizes_are_errors() {
    let gpu = crate::gpu();
    for len in [usize::MAX, usize::MAX / 4, 1 << 45] {
        assert!(matches!(gpu.zeros::<u32>(len), Err(Error::OutOfMemory { .. })), "{len}");
    }
    assert_eq!(gpu.zeros::<u32>(0).unwrap().to_vec().unwrap(), [0u32; 0]);
}

#[test]
fn ranges_outside_a_buffer_are_refused() {
    let mut buffer = crate::gpu().zeros::<u32>(4).unwrap();
    crate::assert_refused(buffer.view(2..5), "2..5");
    crate::assert_refused(buffer.view(..=usize::MAX), "4 elements");
    crate::assert_refused(buffer.view(1..).unwrap().view(4..), "3 elements");
    crate::assert_refused(buffer.write(&[0; 3]), "4 elements and 3");
}
