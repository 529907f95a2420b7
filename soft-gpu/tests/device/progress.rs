//! Fairness and forward progress, on one thread and one step at a time.

use std::sync::atomic::Ordering::SeqCst;

use aqueduct_core::platform::Priority;
use aqueduct_soft_gpu::device::{Device, Progress};

use crate::kernels::Kernel;
use crate::rig::*;

fn steps(device: &Device, count: usize) {
    (0..count).for_each(|_| _ = device.step(BUDGET));
}

#[test]
fn every_workgroup_runs_exactly_once_under_any_budget() {
    for budget in [0, 1, 37, 5000, u64::MAX] {
        for size in [1, 33, 256, 1024] {
            let device = device(0);
            let rig = Rig::new(&device);
            let (ring, counts) = (rig.aql(), rig.memory(4 * 333));
            let done = rig.submit(&ring, rig.dispatch(Kernel::Count, 333, size, counts));
            assert!((0..1_000_000).any(|_| device.step(budget) == Progress::Idle));
            assert_eq!((counts.words(), done.signal_value()), (vec![size.into(); 333], 0));
        }
    }
}

#[test]
fn as_many_workgroups_as_fit_on_the_chip_can_wait_for_each_other() {
    for (groups, size) in [(256, 32), (85, 96), (32, 256), (8, 1024)] {
        let device = device(0);
        let rig = Rig::new(&device);
        let (ring, meeting) = (rig.aql(), rig.holding(&[0, groups * u32::from(size)]));
        let done = rig.submit(&ring, rig.dispatch(Kernel::Rendezvous, groups, size, meeting));
        settle(&device);
        assert_eq!(done.signal_value(), 0);
    }
}

#[test]
fn a_cu_mask_bounds_the_workgroups_under_way() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, meeting) = (rig.aql(), rig.holding(&[0, u32::MAX]));
    assert!(ring.queue.set_cu_mask(&[0xff00]).is_err());
    ring.queue.set_cu_mask(&[0b11]).unwrap();
    rig.submit(&ring, rig.dispatch(Kernel::Rendezvous, 1000, 1024, meeting));
    steps(&device, 200);
    assert_eq!(meeting.words()[0], 2 * 1024);
}

#[test]
fn kernels_in_two_queues_can_wait_for_each_other() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (rings, meeting) = ([rig.aql(), rig.aql()], rig.holding(&[0u32, 2]));
    let done = rings
        .each_ref()
        .map(|ring| rig.submit(ring, rig.dispatch(Kernel::Rendezvous, 1, 1, meeting)));
    settle(&device);
    assert_eq!(done.map(|signal| signal.signal_value()), [0, 0]);
}

#[test]
fn a_kernel_can_call_the_host_and_wait_for_the_answer() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, answer) = (rig.aql(), rig.memory(16));
    let done = rig.submit(&ring, rig.dispatch(Kernel::CallHost, 1, 1, answer));
    steps(&device, 10);
    assert_eq!(rig.heard.lock().unwrap().interrupts, [5]);
    assert_eq!((device.step(BUDGET), done.signal_value()), (Progress::Polled, 1));
    answer.word(0).store(1, SeqCst);
    assert_eq!((settle(&device), done.signal_value()), (Progress::Idle, 0));
}

#[test]
fn endless_kernels_share_the_device_by_priority_and_starve_nobody() {
    let device = device(0);
    let hogs = [Priority::Low, Priority::Normal, Priority::High].map(|priority| {
        let rig = Rig::new(&device);
        let (ring, counter) = (rig.aql(), rig.memory(16));
        ring.queue.set_priority(priority);
        rig.submit(&ring, rig.dispatch(Kernel::Endless, 1, 1, counter));
        (ring, counter)
    });
    steps(&device, 30);
    let [low, normal, high] = hogs.each_ref().map(|(_, counter)| counter.words()[0]);
    assert!(0 < low && low * 2 < normal && normal * 2 < high, "{low} {normal} {high}");

    let rig = Rig::new(&device);
    let ring = rig.aql();
    let done = rig.submit(&ring, rig.dispatch(Kernel::Empty, 1, 1, rig.memory(16)));
    steps(&device, 4);
    assert_eq!(done.signal_value(), 0);
}

#[test]
fn a_paused_kernel_goes_on_and_a_stopped_one_never_does() {
    let device = device(0);
    let rig = Rig::new(&device);
    let (ring, counter) = (rig.aql(), rig.memory(16));
    rig.submit(&ring, rig.dispatch(Kernel::Endless, u32::MAX, 1, counter));
    let advances = || {
        let before = counter.words()[0];
        steps(&device, 2);
        counter.words()[0] != before
    };
    assert!(advances());
    ring.queue.set_paused(true);
    assert!(!advances());
    ring.queue.set_paused(false);
    assert!(advances());
    ring.queue.stop();
    ring.queue.ring(5);
    assert!(!advances());
}
