//! Who gets which of the driver's contexts.

use aqueduct_linux::Trust::{Trusted, Untrusted};
use aqueduct_linux::{BufferOptions, FaultKind, Grid, Location};

use crate::{assert_fails, compute, fault_of, gpu, kernel, model, open, store_at};

#[test]
fn with_secondary_contexts_nobody_reaches_or_ends_another() {
    model::on(&["abi=1.19"], |_| {
        for (victim, intruder) in [(Trusted, Untrusted), (Untrusted, Untrusted), (Trusted, Trusted)]
        {
            let (victim, intruder) = (open(victim).unwrap(), open(intruder).unwrap());
            let secret = victim.buffer_from(&[7u32]).unwrap();
            let queue = intruder.queue().unwrap();
            store_at(&queue, secret.address());
            assert!(matches!(fault_of(queue.synchronize()), FaultKind::Memory { .. }));
            assert_eq!(secret.to_vec().unwrap(), [7]);
            compute(&victim).unwrap();
        }
    });
}

#[test]
fn without_them_a_guest_is_alone_or_refused() {
    model::on(&["abi=1.14"], |_| {
        for (holder, newcomer) in
            [(Untrusted, Untrusted), (Untrusted, Trusted), (Trusted, Untrusted)]
        {
            let holder = open(holder).unwrap();
            assert_fails(open(newcomer), &["only one GPU address space", "Linux 7.0"]);
            compute(&holder).unwrap();
        }
    });
}

#[test]
fn without_them_trusted_contexts_share_their_fate() {
    model::on(&["abi=1.14"], |_| {
        let (first, second) = (gpu(), gpu());
        compute(&first).and(compute(&second)).unwrap();
        let queue = first.queue().unwrap();
        store_at(&queue, 0x2000);
        assert_eq!(fault_of(queue.synchronize()), fault_of(compute(&second)));
    });
}

#[test]
fn after_a_fault_that_nobody_saw_the_primary_context_is_not_used_again() {
    model::on(&["abi=1.14", "abi=1.19"], |machine| {
        compute(&gpu()).unwrap();
        model::command("reset 0");
        match machine {
            "abi=1.14" => assert_fails(open(Trusted), &["a fault has ended it", "another process"]),
            _ => compute(&gpu()).unwrap(),
        }
    });
}

#[test]
fn a_guest_gets_neither_xnack_nor_a_way_into_host_memory() {
    model::on(&["gfx90a,xnack=on,abi=1.14", "gfx90a,xnack=on,abi=1.19"], |_| {
        // On the old kernel, the guest then inherits a context that was set up for trusted code.
        drop(gpu().queue().unwrap());
        let _queue = open(Untrusted).unwrap().queue().unwrap();
        let log = model::log();
        let created = log.iter().rposition(|entry| entry["ioctl"] == "CREATE_QUEUE").unwrap();
        let last_before = |name: &str| {
            let mut own =
                log[..created].iter().filter(|it| it["context"] == log[created]["context"]);
            own.rfind(|entry| entry["ioctl"] == name).map(|entry| &entry["args"])
        };
        assert_eq!(last_before("SET_XNACK_MODE").unwrap()["xnack_enabled"], 0);
        assert!(last_before("RUNTIME_ENABLE").is_none_or(|args| args["mode_mask"] == 0));
    });
}

#[test]
fn a_driver_that_cannot_preempt_waves_runs_no_guest() {
    model::on(&["cwsr=off"], |_| {
        assert_fails(open(Untrusted), &["cwsr_enable=0"]);
        compute(&gpu()).unwrap();
        assert_eq!(model::calls("SET_TRAP_HANDLER"), 0);
    });
}

#[test]
fn a_guest_that_finds_no_copy_queue_is_told_both_cures() {
    model::on(&["gfx1100"], |_| {
        let mut holders = Vec::from_iter((0..12).map(|_| open(Untrusted)?.zeros::<u8>(1)));
        assert!(holders.iter().all(Result::is_ok));
        let late = open(Untrusted).unwrap();
        assert_fails(late.zeros::<u8>(1), &["copy queues", "close a context", "host memory"]);

        let in_host = BufferOptions { location: Location::Host, read_only: false };
        let mut data = late.buffer_with(&[1u32; 64], in_host).unwrap();
        let (queue, mix) = (late.queue().unwrap(), kernel(&late, "mix").unwrap());
        // SAFETY: the kernel touches one element for each work-item.
        unsafe { queue.launch(&mix, Grid::new([64], [64]), (&mut data, 2u32)) }.unwrap();
        assert_eq!(data.to_vec().unwrap(), [33; 64]);
        holders.pop();
        compute(&late).unwrap();
    });
}
