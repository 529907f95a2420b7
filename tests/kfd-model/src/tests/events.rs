use libc::{EINVAL, EIO, ENOMEM, ENOSPC};

use super::*;

fn id(event_id: u32) -> EventId {
    EventId { event_id, pad: 0 }
}

#[test]
fn there_are_4095_signal_events_and_only_with_a_page() {
    let client = Client::new("");
    assert_eq!(client.event(EVENT_SIGNAL), Err(ENOMEM));
    let page = client.give_event_page();
    let again = CreateEvent { event_page_offset: page.handle, ..Default::default() };
    assert_eq!(client.errno(CREATE_EVENT, again), EINVAL);
    assert!((1..4096).all(|expected| client.event(EVENT_SIGNAL) == Ok(expected)));
    assert_eq!(client.event(EVENT_SIGNAL), Err(ENOSPC));
    client.call(DESTROY_EVENT, id(77)).unwrap();
    assert_eq!(client.event(EVENT_SIGNAL), Ok(77));
    assert_eq!(client.errno(SET_EVENT, id(client.event(EVENT_MEMORY).unwrap())), EINVAL);
}

#[test]
fn a_second_waiter_misses_a_wake_up_unless_it_uses_ages() {
    for (abi, second_is_woken) in [("abi=1.13", false), ("abi=1.14", true)] {
        let client = Client::new(abi);
        client.give_event_page();
        let event = client.event(EVENT_SIGNAL).unwrap();
        assert_eq!(client.wait(event, 1, 0), Ok(None));
        client.call(SET_EVENT, id(event)).unwrap();
        assert!(client.wait(event, 0, 0).unwrap().is_some());
        assert_eq!(client.wait(event, 0, 1), Ok(None));
        assert_eq!(client.wait(event, 1, 0), Ok(second_is_woken.then_some([2, 0, 0, 0])));
        assert_eq!(client.wait(event, 2, 0), Ok(None));
    }
}

#[test]
fn a_destroyed_event_fails_its_waits() {
    let client = Client::new("");
    client.give_event_page();
    // The destruction may beat the wait, so this repeats until it has come second.
    let came_second = (0..1000).any(|delay_ms| {
        let event = client.event(EVENT_SIGNAL).unwrap();
        let outcome = std::thread::scope(|scope| {
            let waiter = scope.spawn(|| client.wait(event, 1, u32::MAX));
            std::thread::sleep(std::time::Duration::from_millis(delay_ms));
            client.call(DESTROY_EVENT, id(event)).unwrap();
            waiter.join().unwrap()
        });
        assert!(matches!(outcome, Err(EIO | EINVAL)));
        outcome == Err(EIO)
    });
    assert!(came_second);
}

#[test]
fn a_reset_reaches_hardware_exception_events() {
    let client = Client::new("gpus=2");
    let [hardware, memory] = [EVENT_HW_EXCEPTION, EVENT_MEMORY].map(|it| client.event(it).unwrap());
    client.model.obey("reset 1").unwrap();
    let memory_lost_and_id = u64::from(client.id(1)) << 32 | 1;
    assert_eq!(client.wait(hardware, 0, 0), Ok(Some([0, memory_lost_and_id, 0, 0])));
    assert_eq!(client.wait(memory, 0, 0), Ok(None));
}
