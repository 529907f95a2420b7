//! Memory on several GPUs, and what it costs.

use std::time::Duration;

use aqueduct_linux::raw::{Notice, Patience, RawContext, RawCopy};
use aqueduct_linux::{
    BufferOptions, Condition::Equal, Error, Grid, Location, Ordering::SeqCst, Transfer,
};

use crate::{assert_fails, gpu, kernel, machine, model};

/// Long enough for work that is not held back to show itself.
const MOMENT: Option<Duration> = Some(Duration::from_millis(20));

#[test]
fn small_allocations_make_no_ioctl() {
    model::on(&["gfx1100"], |_| {
        let gpu = gpu();
        for location in [Location::Host, Location::Device, Location::VisibleDevice] {
            let options = BufferOptions { location, ..BufferOptions::default() };
            let allocate = || gpu.buffer::<u8>(4096, options).unwrap();
            // Clearing device memory may wait for the copy engine, which is not allocating.
            let count = || model::ioctls() - model::calls("WAIT_EVENTS");
            let (_first, before) = (allocate(), count());
            let _more = [(); 200].map(|()| allocate());
            assert_eq!(count(), before);
        }
    });
}

#[test]
fn a_full_card_is_out_of_memory_until_some_is_freed() {
    model::on(&["vram_mib=64"], |_| {
        let gpu = gpu();
        let first = gpu.zeros::<u8>(40 << 20).unwrap();
        assert!(matches!(gpu.zeros::<u8>(36 << 20), Err(Error::OutOfMemory { .. })));
        assert!(matches!(gpu.zeros::<u8>(1 << 47), Err(Error::OutOfMemory { .. })));
        drop(first);
        gpu.zeros::<u8>(36 << 20).unwrap();
    });
}

#[test]
fn a_gpu_works_on_its_peers_memory_where_it_has_a_link() {
    model::on(&["gpus=2", "gpus=2,bar=small"], |description| {
        let first = machine().open(0).unwrap();
        let second = first.context().device(1).unwrap();
        let mut data = first.buffer_from(&[1u32; 64]).unwrap();
        let allowed = data.allow_access(&second);
        if description.contains("bar=small") {
            return assert_fails(allowed, &["no link", "host memory"]);
        }
        let (queue, mix) = (second.queue().unwrap(), kernel(&second, "mix").unwrap());
        // SAFETY: the kernel touches one element for each work-item.
        unsafe { queue.launch(&mix, Grid::new([64], [64]), (&mut data, 2u32)) }.unwrap();
        assert_eq!(data.to_vec().unwrap(), [33; 64]);
    });
}

#[test]
fn copies_from_many_threads_wrap_the_ring() {
    model::on(&["gfx906", "gfx1200"], |_| {
        let gpu = gpu();
        let copies = gpu.copy_queue().unwrap();
        let work = |thread: u8| {
            let source = gpu.buffer_from(&Vec::from_iter((0..=250).map(|n| n ^ thread))).unwrap();
            let mut target = gpu.zeros::<u8>(251).unwrap();
            for n in 0..251 {
                let copy =
                    Transfer::copy(source.view(n..=n).unwrap(), target.view_mut(n..=n).unwrap());
                copies.submit(copy.unwrap()).unwrap();
            }
            assert_eq!(target.to_vec(), source.to_vec());
        };
        std::thread::scope(|scope| (0..4).for_each(|n| drop(scope.spawn(move || work(n)))));
    });
}

#[test]
fn an_engine_whose_polls_end_early_is_given_none() {
    model::on(&["gfx906", "gfx90a"], |card| {
        let gpu = gpu();
        let (copies, mut data) = (gpu.copy_queue().unwrap(), gpu.zeros::<u8>(8).unwrap());
        let gates = [(); 2].map(|()| gpu.signal(1).unwrap());
        let tickets = gates.each_ref().map(|gate| {
            copies.wait_for(gate).unwrap();
            copies.submit(Transfer::fill(&mut data, 9).unwrap()).unwrap()
        });
        for (gate, ticket) in gates.iter().zip(tickets) {
            assert_eq!(copies.wait(ticket, MOMENT), Err(Error::Timeout));
            gate.store(0, SeqCst);
            copies.wait(ticket, None).unwrap();
        }
        assert_eq!(data.to_vec().unwrap(), [9; 8]);
        assert_eq!(has_polled(), card == "gfx90a");
    });
}

#[test]
fn raw_copies_wait_on_the_host_there_too() {
    model::on(&["gfx906"], |_| {
        let gpu = gpu();
        let (source, target) = (gpu.buffer_from(&[9u8; 8]).unwrap(), gpu.zeros::<u8>(8).unwrap());
        let raw = RawContext::new(gpu).unwrap();
        let [gate, done] = [(); 2].map(|()| raw.create_signal(1, Notice::Interrupt).unwrap());
        let copy = RawCopy::linear(source.address(), target.address(), 8);
        // SAFETY: the buffers are left alone until the copy has ended.
        unsafe { raw.copy_async(0, copy, [gate].into_iter(), done, false) }.unwrap();
        let wait = |timeout| raw.wait(done, Equal(0), Patience { timeout, ..Patience::default() });
        assert_eq!(wait(MOMENT), Err(Error::Timeout));
        gate.update(|value| value.swap(0, SeqCst));
        wait(None).unwrap();
        assert_eq!(target.to_vec().unwrap(), [9; 8]);
        assert!(!has_polled());
    });
}

fn has_polled() -> bool {
    const POLL_MEMORY: u64 = 1 << 31 | 3 << 28 | 8;
    model::log().iter().any(|entry| entry["words"][0] == POLL_MEMORY)
}
