//! Work that can take long, and cannot be interrupted.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

/// Does `work` on a thread of its own. After `limit` this returns `None`, and leaves the thread for
/// the end of the process to stop.
pub fn within<T: Send + 'static>(
    limit: Duration,
    activity: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Option<T>> {
    const TICK: Duration = Duration::from_millis(100);
    let (start, (finish, finished)) = (Instant::now(), mpsc::channel());
    thread::Builder::new().spawn(move || finish.send(work()).is_ok())?;
    let mut notice = Notice { activity, terminal: io::stderr().is_terminal(), shown: 0 };
    while let Some(left) = limit.checked_sub(start.elapsed()) {
        match finished.recv_timeout(left.min(TICK)) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Timeout) => notice.update(start.elapsed()),
            Err(RecvTimeoutError::Disconnected) => bail!("{activity} failed"),
        }
    }
    Ok(None)
}

/// Shows slow work on stderr: with a running clock on a terminal, where the line is erased
/// afterwards, and once elsewhere.
struct Notice<'a> {
    activity: &'a str,
    terminal: bool,
    shown: usize,
}

impl Notice<'_> {
    fn update(&mut self, elapsed: Duration) {
        const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
        let (activity, frame) = (self.activity, FRAMES[self.shown % FRAMES.len()]);
        let _nobody_listens = match (self.terminal, elapsed.as_millis()) {
            (true, 500..) => write!(io::stderr(), "\r{frame} {activity} ({} s)", elapsed.as_secs()),
            (false, 2000..) if self.shown == 0 => writeln!(io::stderr(), "note: {activity}"),
            _ => return,
        };
        self.shown += 1;
    }
}

impl Drop for Notice<'_> {
    fn drop(&mut self) {
        if self.terminal && self.shown > 0 {
            let _nobody_listens = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
