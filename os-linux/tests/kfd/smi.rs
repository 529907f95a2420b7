//! The driver's stream of events.

use std::time::Duration;

use aqueduct_linux::smi::{Event, Monitor, Origin, Record};

use crate::{gpu, model, store_at};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

#[test]
fn events_arrive_from_each_gpu_even_in_pieces() {
    model::on(&["gpus=3"], |_| {
        let mut monitor = Monitor::open(None).unwrap();
        model::command("smi-raw 2 a 1500 -7 be");
        assert_eq!(monitor.next(Some(Duration::from_millis(5))), Ok(None));
        model::command(r"smi-raw 2 ef \0\n");
        let origin = Origin { boottime_ns: 1500, pid: 7 };
        let event = Event::QueueRestore { origin, rescheduled: false };
        assert_eq!(monitor.next(Some(Duration::ZERO)), Ok(Some(Record { device: 2, event })));

        model::command("smi 1 2 4:2");
        let event = Event::Throttle { reasons: 4, count: 2 };
        assert_eq!(monitor.next(None), Ok(Some(Record { device: 1, event })));
    });
}

#[test]
fn a_fault_and_a_reset_show_on_their_own_gpu_only() {
    model::on(&["gpus=2"], |_| {
        let [mut own, mut other] = [0, 1].map(|device| Monitor::open(Some(device)).unwrap());
        let queue = gpu().queue().unwrap();
        store_at(&queue, 0x2000);
        let mut next = || own.next(PATIENCE).unwrap().unwrap().event;
        assert!(matches!(next(), Event::VmFault { pid, .. } if pid == std::process::id()));
        model::command("reset 0");
        assert!(matches!([next(), next()], [Event::ResetStart { .. }, Event::ResetEnd { .. }]));
        assert_eq!(other.next(Some(Duration::ZERO)), Ok(None));
    });
}
