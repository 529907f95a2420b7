//! Telling the user about work that takes long.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout},
    thread,
    time::{Duration, Instant},
};

/// Does `work`. If it is slow, stderr shows `activity`: with a running clock on a terminal, where
/// the line is erased afterwards, and once elsewhere.
pub fn while_showing<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    let (busy, done) = mpsc::channel();
    thread::scope(|scope| {
        let _dropped_when_done = busy;
        let _without_a_thread_it_is_silent =
            thread::Builder::new().spawn_scoped(scope, move || show(activity, &done));
        work()
    })
}

fn show(activity: &str, done: &Receiver<()>) -> io::Result<()> {
    let (start, mut stderr) = (Instant::now(), io::stderr());
    let still_busy_after = |ms| done.recv_timeout(Duration::from_millis(ms)) == Err(Timeout);
    if !stderr.is_terminal() {
        return if still_busy_after(2000) { writeln!(stderr, "note: {activity}") } else { Ok(()) };
    }
    if !still_busy_after(500) {
        return Ok(());
    }
    for frame in "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏".chars().cycle() {
        write!(stderr, "\r{frame} {activity} ({} s)", start.elapsed().as_secs())?;
        if !still_busy_after(100) {
            break;
        }
    }
    write!(stderr, "\r\x1b[K")
}
