//! The raw layer. The HSA library's tests drive the rest of it.

use std::collections::HashSet;
use std::sync::{atomic::AtomicU64, mpsc};
use std::thread;

use aqueduct_core::Condition::{Equal, Less};
use aqueduct_core::Ordering::SeqCst;
use aqueduct_core::platform::{BlockFlags, BlockRequest, ClockSample, Location};
use aqueduct_core::raw::{Notice, Patience, RawContext, RawCopy, Rights};
use aqueduct_core::{Error, Machine, Role};
use aqueduct_soft_gpu::{HostBoard, Options, SoftGpu};
use proptest::prelude::*;

use crate::probe::{self, Traits};
use crate::{MOMENT, assert_refused, gpu};

fn request(bytes: u64, location: Location) -> BlockRequest {
    BlockRequest { device: 0, bytes, location, flags: BlockFlags::empty() }
}

proptest! {
    #![proptest_config(crate::seeded(30))]

    #[test]
    fn only_live_signals_are_found(steps in prop::collection::vec((0..3u8, any::<usize>()), 0..2500)) {
        let raw = RawContext::new(gpu()).unwrap();
        let (mut made, mut live) = (Vec::new(), HashSet::new());
        for (kind, pick) in steps {
            if kind > 0 || made.is_empty() {
                let handle = raw.create_signal(7, Notice::Interrupt).unwrap().handle();
                prop_assert!(live.insert(handle) && raw.signal(handle + 8).is_none());
                made.push(handle);
            } else {
                let handle = made[pick % made.len()];
                prop_assert_eq!(raw.destroy_signal(handle), live.remove(&handle));
            }
        }
        for handle in made {
            prop_assert_eq!(raw.signal(handle).map(|it| it.acquire()), live.get(&handle).map(|_| 7));
        }
    }
}

#[test]
fn converters_follow_the_system_clock_when_it_jumps() {
    static SYSTEM_NS: AtomicU64 = AtomicU64::new(0);
    let board = HostBoard::with_system_clock(|| SYSTEM_NS.load(SeqCst));
    let machine = Machine::new(SoftGpu::on_board(board, Options::default()).unwrap()).unwrap();
    let raw = RawContext::new(machine.open(0).unwrap()).unwrap();
    for system_ns in [1 << 40, 1 << 50] {
        SYSTEM_NS.store(system_ns, SeqCst);
        let before = machine.clocks(0).unwrap().gpu_ticks;
        let converter = raw.converter(0, u64::MAX).unwrap();
        let after = machine.clocks(0).unwrap().gpu_ticks;
        assert!((converter.convert(before)..=converter.convert(after)).contains(&system_ns));
    }
}

#[test]
fn time_that_a_counter_once_lost_never_passes_for_drift() {
    const HZ: u64 = 100_000_000;
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let raw = RawContext::new(gpu).unwrap();
    // The counter stands still for 50 s, which is under a hundredth of the whole in the end.
    for (seconds, counted) in [(10, 10), (70, 20), (100_000, 99_950), (200_000, 199_950)] {
        let (gpu_ticks, ns) = (counted * HZ, seconds * 1_000_000_000);
        let sample = ClockSample { gpu_ticks, gpu_hz: HZ, cpu_ns: ns, system_ns: ns };
        *calls.clocks.lock().unwrap() = Some(sample);
        assert_eq!(raw.converter(0, gpu_ticks).unwrap().duration_ns(HZ), 1_000_000_000);
    }
}

#[test]
fn a_counter_that_restarted_gets_a_new_snapshot() {
    const HZ: u64 = 100_000_000;
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let raw = RawContext::new(gpu).unwrap();
    for (gpu_ticks, system_ns) in [(500 * HZ, 1 << 40), (3 * HZ, 1 << 50)] {
        let sample = ClockSample { gpu_ticks, gpu_hz: HZ, cpu_ns: 0, system_ns };
        *calls.clocks.lock().unwrap() = Some(sample);
        assert_eq!(raw.converter(0, gpu_ticks).unwrap().convert(gpu_ticks), system_ns);
        // Longer than a snapshot is trusted.
        thread::sleep(4 * MOMENT);
    }
}

#[test]
fn a_sleeper_finds_a_store_that_did_not_wake_it() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let raw = RawContext::new(gpu).unwrap();
    // The store must land before the second look, which a busy machine may not allow each time.
    let mut attempts = (0..50).map(|_| {
        let handle = raw.create_signal(1, Notice::Interrupt).unwrap().handle();
        let signal = || raw.signal(handle).unwrap();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| raw.wait(signal(), Equal(0), Patience::default()));
            calls.wait_for_sleepers(1);
            signal().release_silently(0);
            thread::sleep(3 * MOMENT);
            let found = waiter.is_finished();
            signal().release(0);
            found
        })
    });
    assert!(attempts.any(|found| found));
}

#[test]
fn a_watched_signal_is_not_reused_until_its_handler_has_run() {
    let raw = RawContext::new(gpu()).unwrap();
    let (signal, (sender, values)) =
        (raw.create_signal(1, Notice::Interrupt).unwrap(), mpsc::channel());
    raw.on(signal, Less(1), move |value| sender.send(value).is_err()).unwrap();
    assert!(raw.destroy_signal(signal.handle()));
    for _ in 0..2000 {
        let other = raw.create_signal(0, Notice::Polling).unwrap().handle();
        assert!(other != signal.handle() && raw.destroy_signal(other));
    }
    signal.release(-4);
    assert_eq!(values.recv(), Ok(-4));
}

#[test]
fn raw_memory_is_whole_pages_and_goes_with_the_context() {
    for shares_blocks in [false, true] {
        let (gpu, calls) =
            probe::gpu(Options::default(), Traits { shares_blocks, ..Traits::default() });
        let (buffer, raw) = (gpu.zeros::<u8>(1).unwrap(), RawContext::new(gpu).unwrap());
        let [first, second] =
            [1, 5000].map(|bytes| raw.allocate(request(bytes, Location::Host), 9).unwrap());
        assert_eq!((first % 4096, second % 4096), (0, 0));
        let found = raw.context().find(second + 4999).unwrap();
        assert_eq!((found.address, found.bytes, found.role), (second, 5000, Role::Raw { tag: 9 }));
        let frees = [second + 1, buffer.address(), first, first].map(|it| unsafe { raw.free(it) });
        assert_eq!(frees, [false, false, true, false]);
        drop((buffer, raw));
        assert_eq!(calls.live_bytes.load(SeqCst), 0);
    }
}

#[test]
fn copies_reach_allocated_locked_and_mapped_memory() {
    let options = Options { memory_is_visible: false, ..Options::default() };
    let machine = aqueduct_core::Machine::new(SoftGpu::new(options).unwrap()).unwrap();
    let raw = RawContext::new(machine.open(0).unwrap()).unwrap();
    let (mut own, mut back) = (Vec::from_iter(0..2048u32), vec![0u32; 2048]);
    let host = std::ptr::NonNull::new(own.as_mut_ptr().cast()).unwrap();
    let locked = unsafe { raw.lock(host, 8192, &[0], 0) }.unwrap();
    let mapped = raw.reserve(8192, 4096).unwrap();
    raw.map(mapped, 8192, &raw.physical(request(8192, Location::Device), 0).unwrap()).unwrap();

    let done = raw.create_signal(1, Notice::Interrupt).unwrap();
    let upload = |bytes| unsafe {
        raw.copy_async(0, RawCopy::linear(locked, mapped, bytes), [].into_iter(), done, false)
    };
    assert_refused(upload(8192), "cannot reach");
    raw.set_rights(mapped, 8192, 0, Rights::ReadWrite).unwrap();
    assert_refused(upload(8193), "cannot reach");
    upload(8192).unwrap();
    assert_eq!(raw.wait(done, Less(1), Patience::default()), Ok(0));
    unsafe { raw.copy(mapped, back.as_mut_ptr() as u64, 8192) }.unwrap();
    assert_eq!(own, back);

    raw.set_rights(mapped, 8192, 0, Rights::Read).unwrap();
    assert!(matches!(unsafe { raw.fill(mapped, 0, 1) }, Err(Error::Fault(_))));
}

#[test]
fn a_service_thread_that_starts_before_any_signal_can_be_woken() {
    let (gpu, calls) = probe::gpu(Options::default(), Traits::default());
    let (raw, (sender, ran)) = (RawContext::new(gpu).unwrap(), mpsc::channel());
    raw.on_fault(drop).unwrap();
    calls.wait_for_sleepers(1);
    raw.defer(move || sender.send(()).unwrap()).unwrap();
    ran.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
}
