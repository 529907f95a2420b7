//! Failing each ioctl of a whole job in turn.

use aqueduct_linux::{
    BufferOptions, Condition::Equal, Error, Grid, Location, Priority, Result, Transfer, Trust,
};
use nix::libc::{EINVAL, ENOMEM};
use serde_json::{Value, json};

use crate::{assert_fails, gpu, kernel, model, open};

/// The calls whose failure need not be reported: releases are repeated, and signals share events.
const RECOVERABLE: [&str; 4] =
    ["UNMAP_MEMORY_FROM_GPU", "FREE_MEMORY_OF_GPU", "SET_EVENT", "CREATE_EVENT"];

/// From opening the driver to dropping the context, through every kind of call.
fn job(trust: Trust) -> Result<()> {
    let gpu = open(trust)?;
    let (queue, copies) = (gpu.queue()?, gpu.copy_queue()?);
    queue.set_priority(Priority::High)?;
    queue.set_cu_mask(&[u32::MAX])?;
    let mut data = gpu.buffer_from(&[2u32; 64])?;
    let sum = kernel(&gpu, "small_scratch")?;
    // SAFETY: the kernel touches one element for each work-item.
    unsafe { queue.launch(&sum, Grid::new([64], [64]), (&mut data,)) }?;
    queue.synchronize()?;

    let location =
        if gpu.info().memory_is_visible { Location::VisibleDevice } else { Location::Host };
    let mut result = gpu.buffer::<u32>(64, BufferOptions { location, read_only: false })?;
    copies.submit(Transfer::copy(&data, &mut result)?)?;
    assert_eq!(result.to_vec()?, [(2..10).sum::<u32>(); 64]);
    match gpu.signal(1)?.wait(Equal(0), Some(Default::default())) {
        Err(Error::Timeout) => gpu.clocks().map(drop),
        outcome => outcome.map(drop),
    }
}

/// Runs the job under the model's `order` to fail a call, and then again undisturbed.
fn fail_once(trust: Trust, errno: i32, order: &str) {
    model::command(order);
    let outcome = job(trust);
    model::command("disarm");
    let calls = model::command("stats")["ioctls_by_name"].take();
    let failed = model::log().into_iter().find(|entry| entry["reason"] == "injected");
    let call = failed.map(|mut entry| entry["ioctl"].take());
    let name = call.as_ref().and_then(Value::as_str);
    let short_of_memory = (name, errno) == (Some("ALLOC_MEMORY_OF_GPU"), ENOMEM);
    match (outcome, name) {
        (outcome, None) => outcome.unwrap(),
        // The core frees what it can and asks again, or for less.
        (Ok(()) | Err(Error::OutOfMemory { .. }), _) if short_of_memory => {}
        // It may be the service thread's, after the job's last call. A test below has the job's own.
        (Ok(()), Some("WAIT_EVENTS")) => {}
        (Ok(()), Some(name)) => assert!(RECOVERABLE.contains(&name), "{name} failed silently"),
        (Err(error), Some(name)) => {
            let message = error.to_string();
            let named = message.contains(name) && message.contains(&format!("errno {errno}"));
            assert!(named, "{name}: {message}");
        }
    }
    job(trust).unwrap();
    model::answer(
        json!({ "failed": name.is_some(), "calls": calls, "holdings": model::holdings() }),
    );
}

fn fail_each_call(machine: &str, trust: Trust, errno: i32, kinds_of_call: usize) {
    if let Some(order) = model::case() {
        return fail_once(trust, errno, &order);
    }
    let undisturbed = model::run(machine, "disarm");
    assert_eq!(undisturbed["holdings"]["queues"], 0);
    // Calls are counted by name, since timing decides how many waits lie between them.
    let mut kinds = 0;
    // A queue that cannot be destroyed spoils its context for good; `faults` has that case.
    let calls = undisturbed["calls"].as_object().unwrap();
    for (name, count) in calls.iter().filter(|(name, _)| *name != "DESTROY_QUEUE") {
        let failed = (1..=count.as_u64().unwrap()).filter(|nth| {
            let answer = model::run(machine, &format!("fail {nth} {errno} {name}"));
            assert_eq!(answer["holdings"], undisturbed["holdings"], "after call {nth} of {name}");
            answer["failed"] == true
        });
        kinds += usize::from(failed.count() > 0);
    }
    assert!(kinds >= kinds_of_call, "{undisturbed}");
}

#[test]
fn each_failure_is_named_and_leaks_nothing() {
    fail_each_call("abi=1.14", Trust::Trusted, EINVAL, 19);
}

#[test]
fn each_failure_in_a_secondary_context_is_named_and_leaks_nothing() {
    fail_each_call("abi=1.19", Trust::Untrusted, EINVAL, 19);
}

#[test]
fn each_shortage_of_memory_is_named_and_leaks_nothing() {
    fail_each_call("bar=small", Trust::Trusted, ENOMEM, 19);
}

#[test]
fn a_failed_wait_ends_the_context_unless_memory_was_short() {
    model::on(&["gfx1100"], |_| {
        let signal = gpu().signal(1).unwrap();
        let wait = |errno| {
            model::command(format!("fail 1 {errno} WAIT_EVENTS"));
            let outcome = signal.wait(Equal(0), Some(Default::default()));
            assert_eq!(model::command("disarm"), false);
            outcome
        };
        assert_eq!(wait(ENOMEM), Err(Error::Timeout));
        assert_fails(wait(EINVAL), &["GPU was lost", "WAIT_EVENTS", "errno 22"]);
    });
}
