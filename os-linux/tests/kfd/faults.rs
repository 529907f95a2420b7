//! Whatever goes wrong ends every wait with a typed error, and the process lives.

use std::thread;
use std::time::Duration;

use aqueduct_linux::abi::{DispatchPacket, Header, PacketType};
use aqueduct_linux::{
    Access, Args, BufferOptions, Condition::Equal, Device, FaultKind, Grid, Location, Queue,
    QueueOptions, Trust,
};

use crate::{assert_fails, compute, fault_of, gpu, kernel, model, open, store_at};

/// Starts one of the kernels in `faults.cl`.
fn launch(queue: &Queue, name: &str, args: impl Args) {
    let program = queue.device().load(include_bytes!("faults.hsaco")).unwrap();
    // SAFETY: they touch no memory but their own scratch.
    unsafe { queue.launch(&program.kernel(name).unwrap(), Grid::new([1], [1]), args) }.unwrap();
}

/// Causes a fault while other threads sleep, and returns what all of them are told.
fn ending(gpu: &Device, cause: impl FnOnce(&Queue)) -> FaultKind {
    let (queue, never) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
    let kinds = thread::scope(|scope| {
        let before = model::calls("WAIT_EVENTS");
        let waiters = [(); 3].map(|()| scope.spawn(|| fault_of(never.wait(Equal(0), None))));
        while model::calls("WAIT_EVENTS") < before + 3 {
            thread::sleep(Duration::from_millis(1));
        }
        cause(&queue);
        waiters.map(|waiter| waiter.join().unwrap())
    });
    assert_eq!(kinds, [fault_of(queue.synchronize()); 3]);
    assert_eq!(model::command("stats")["live"]["queues"], 0);
    kinds[0]
}

#[test]
fn a_memory_fault_names_its_page() {
    model::on(&["abi=1.14", "abi=1.19"], |_| {
        let kind = ending(&gpu(), |queue| store_at(queue, 0x12_3458));
        assert_eq!(kind, FaultKind::Memory { address: 0x12_3000, access: Access::Unknown });
    });
}

#[test]
fn a_read_only_buffer_holds_against_machine_code() {
    model::on(&["gfx1100", "bar=small"], |_| {
        let gpu = gpu();
        let options = BufferOptions { read_only: true, ..BufferOptions::default() };
        let buffer = gpu.buffer_with(&[5u32], options).unwrap();
        buffer.set_label("constants");
        let kind = ending(&gpu, |queue| store_at(queue, buffer.address()));
        assert_eq!(kind, FaultKind::Memory { address: buffer.address(), access: Access::Write });
        assert_fails(gpu.signal(0), &["constants"]);
    });
}

#[test]
fn the_exceptions_of_waves_are_reported_and_spare_the_next_context() {
    model::on(&["abi=1.14"], |_| {
        assert_eq!(ending(&gpu(), |queue| launch(queue, "trap", ())), FaultKind::Trap);
        assert_eq!(ending(&gpu(), |queue| launch(queue, "illegal", ())), FaultKind::Instruction);
        assert_eq!(ending(&gpu(), |queue| store_at(queue, 1 << 60)), FaultKind::Violation);
        compute(&gpu()).unwrap();
    });
}

#[test]
fn a_malformed_packet_is_reported() {
    model::on(&["gfx906", "gfx942", "gfx1100", "gfx1200", "firmware=old"], |_| {
        let gpu = gpu();
        let raw = gpu.raw_queue(QueueOptions::default()).unwrap();
        let header = Header::ordered(PacketType::KernelDispatch);
        let kind = ending(&gpu, |_| {
            let index = raw.reserve(1, None).unwrap();
            // SAFETY: the index was just reserved, and a packet of no dimensions runs nothing.
            unsafe { raw.publish(index, DispatchPacket { header, ..DispatchPacket::default() }) };
            raw.ring(index);
        });
        assert_eq!(kind, FaultKind::Packet);
    });
}

#[test]
fn scratch_that_cannot_be_had_ends_the_context() {
    model::on(&["vram_mib=256"], |_| {
        assert_eq!(ending(&gpu(), |queue| launch(queue, "hoard", (0u32,))), FaultKind::Scratch);
    });
}

#[test]
fn a_reset_ends_every_wait() {
    model::on(&["gfx906", "gfx1100"], |_| {
        let gpu = gpu();
        assert_eq!(ending(&gpu, |_| drop(model::command("reset 0"))), FaultKind::DeviceLost);
        assert_fails(gpu.signal(0), &["reset"]);
    });
}

#[test]
fn a_reset_takes_away_the_registers_but_not_the_process() {
    model::on(&["abi=1.19"], |_| {
        let gpu = gpu();
        let (queue, done) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
        let options = BufferOptions { location: Location::VisibleDevice, read_only: false };
        let mut visible = gpu.buffer::<u32>(1, options).unwrap();
        model::command("reset 0");
        // Nobody waits, so nobody knows yet. These store to the HDP page and to a doorbell.
        visible.write(&[1]).unwrap();
        queue.signal(&done).unwrap();
        assert_eq!(fault_of(queue.synchronize()), FaultKind::DeviceLost);
    });
}

#[test]
fn a_reset_at_any_point_of_a_job_is_an_error_or_harmless() {
    model::on(&["abi=1.19"], |_| {
        let mut lost = 0;
        for nth in 1.. {
            model::command(format!("reset-at {nth} 0"));
            let outcome = open(Trust::Untrusted).and_then(|gpu| compute(&gpu));
            if model::command("disarm") == true {
                break;
            }
            if let Err(error) = outcome {
                assert!(!error.to_string().contains("timed out"), "call {nth}: {error}");
                lost += 1;
            }
        }
        assert!(lost > 10);
    });
}

#[test]
fn a_queue_that_cannot_be_stopped_ends_its_context() {
    use nix::libc::{ENOMEM, ENOTRECOVERABLE, ETIME, ETIMEDOUT};
    model::on(&["abi=1.19"], |_| {
        for (calls, errno) in (1..).zip([ETIME, ETIMEDOUT, ENOTRECOVERABLE, ENOMEM]) {
            let gpu = gpu();
            model::command(format!("fail 1 {errno} DESTROY_QUEUE"));
            drop(gpu.queue().unwrap());
            let errno = format!("errno {errno}");
            assert_fails(gpu.signal(0), &["GPU was lost", "DESTROY_QUEUE", &errno]);
            assert_eq!(model::calls("DESTROY_QUEUE"), calls);
        }
    });
}

#[test]
fn the_deadline_kills_an_endless_kernel_while_another_guest_works() {
    model::on(&["abi=1.19"], |_| {
        let [looping, honest] = [(); 2].map(|()| open(Trust::Untrusted).unwrap());
        let (queue, flag) = (looping.queue().unwrap(), looping.zeros::<u32>(1).unwrap());
        let endless = kernel(&looping, "wait_for_flag").unwrap();
        // SAFETY: the kernel only reads its flag.
        unsafe { queue.launch(&endless, Grid::new([1], [1]), (&flag,)) }.unwrap();
        compute(&honest).unwrap();
        looping.context().set_timeout(Some(Duration::from_millis(10)));
        assert_eq!(fault_of(queue.synchronize()), FaultKind::Deadline);
        compute(&honest).unwrap();
    });
}

#[test]
fn a_guests_trap_is_not_reported_so_its_deadline_ends_it() {
    model::on(&["abi=1.14", "abi=1.19"], |_| {
        let gpu = open(Trust::Untrusted).unwrap();
        let queue = gpu.queue().unwrap();
        launch(&queue, "trap", ());
        gpu.context().set_timeout(Some(Duration::from_millis(100)));
        assert_eq!(fault_of(queue.synchronize()), FaultKind::Deadline);
    });
}
