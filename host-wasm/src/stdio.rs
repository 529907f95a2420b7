//! The process's own stdout and stderr, lent to a guest.
//!
//! wasmtime's streams block for as long as a pipe is full, and pass every byte to a terminal.
//! These give up at the guest's deadline, and filter what a terminal gets.

use std::{
    io,
    os::fd::AsFd,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    time::Instant,
};

use bytes::Bytes;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};
use tokio::io::AsyncWrite;
use wasmtime::Trap;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

use crate::terminal::Filter;

/// A pipe that polls as writable takes this much without blocking.
const PIPE_BUF: usize = 4096;

#[derive(Clone)]
pub(crate) struct HostStream(Arc<Sink>);

struct Sink {
    file: Box<dyn AsFd + Send + Sync>,
    /// Shared by every handle to the stream, or a guest could split a sequence between two.
    filter: Option<Mutex<Filter>>,
    deadline: Instant,
}

impl HostStream {
    pub(crate) fn new(file: impl AsFd + Send + Sync + 'static, deadline: Instant) -> Self {
        let filter = io::IsTerminal::is_terminal(&file.as_fd()).then(Mutex::default);
        Self(Arc::new(Sink { file: Box::new(file), filter, deadline }))
    }
}

impl Sink {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let Some(filter) = &self.filter else { return self.write_all(bytes) };
        self.write_all(filter.lock().unwrap_or_else(PoisonError::into_inner).pass(bytes).as_bytes())
    }

    fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        let file = self.file.as_fd();
        while !bytes.is_empty() {
            let left = self.deadline.saturating_duration_since(Instant::now());
            let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
            let written = match poll(&mut [PollFd::new(file, PollFlags::POLLOUT)], timeout) {
                Ok(0) if left.is_zero() => return Err(io::ErrorKind::TimedOut.into()),
                Ok(0) => Ok(0),
                Ok(_) => nix::unistd::write(file, &bytes[..bytes.len().min(PIPE_BUF)]),
                Err(errno) => Err(errno),
            };
            match written {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::EINTR | Errno::EAGAIN) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Some(Ok(mut filter)) = self.filter.take().map(Mutex::into_inner) {
            let _terminal_gone = self.write_all(filter.finish().as_bytes());
        }
    }
}

impl IsTerminal for HostStream {
    fn is_terminal(&self) -> bool {
        self.0.filter.is_some()
    }
}

impl StdoutStream for HostStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for HostStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // A guest need not keep to `check_write`, so one write can outlast the deadline.
        bytes.chunks(16 * PIPE_BUF).try_for_each(|chunk| match self.0.send(chunk) {
            _ if Instant::now() >= self.0.deadline => {
                Err(StreamError::Trap(Trap::Interrupt.into()))
            }
            Ok(()) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(StreamError::Closed),
            Err(error) => Err(StreamError::LastOperationFailed(error.into())),
        })
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(16 * PIPE_BUF)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for HostStream {
    async fn ready(&mut self) {}
}

impl AsyncWrite for HostStream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.send(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
