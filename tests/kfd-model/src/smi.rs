//! System-management event streams (`kfd_smi_events.c`), each a pair of sockets.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::{Result, lock, refusal};

pub struct SmiClient {
    pub gpu: usize,
    socket: UnixStream,
    /// Bit `n - 1` enables event `n`.
    mask: Mutex<u64>,
}

impl SmiClient {
    /// Also returns the program's end, which never blocks.
    pub fn new(gpu: usize) -> Result<(Self, OwnedFd)> {
        let pair = || {
            let (socket, theirs) = UnixStream::pair()?;
            socket.set_nonblocking(true)?;
            theirs.set_nonblocking(true)?;
            std::io::Result::Ok((Self { gpu, socket, mask: Mutex::new(0) }, theirs.into()))
        };
        pair().map_err(|_| refusal(libc::EMFILE, "no descriptor is left"))
    }

    /// Sends `text`, if the program has enabled `event` or there is none. A full stream drops it.
    pub fn send(&self, event: Option<u32>, text: &[u8]) {
        let (mut mask, mut written) = (lock(&self.mask), [0; 8]);
        while (&self.socket).read(&mut written).is_ok_and(|bytes| bytes == 8) {
            *mask = u64::from_ne_bytes(written);
        }
        if event.is_none_or(|event| (1..=64).contains(&event) && *mask >> (event - 1) & 1 != 0) {
            let _dropped = (&self.socket).write(text);
        }
    }
}
