//! Turning operations into the SDMA packets that each target needs.

use zerocopy::IntoBytes;

use super::Operation;
use crate::abi::{AmdSignal, sdma};
use crate::platform::{DeviceInfo, Gfx, LinkKind, Node};

/// One packet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Copy(sdma::Copy),
    Fill(sdma::Fill),
    Fence(sdma::Fence),
    Trap(sdma::Trap),
    Poll(sdma::Poll),
    Atomic(sdma::Atomic),
    Timestamp(sdma::Timestamp),
    Cache(sdma::CacheRequest),
}

impl Command {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Copy(packet) => packet.as_bytes(),
            Self::Fill(packet) => packet.as_bytes(),
            Self::Fence(packet) => packet.as_bytes(),
            Self::Trap(packet) => packet.as_bytes(),
            Self::Poll(packet) => packet.as_bytes(),
            Self::Atomic(packet) => packet.as_bytes(),
            Self::Timestamp(packet) => packet.as_bytes(),
            Self::Cache(packet) => packet.as_bytes(),
        }
    }

    pub fn timestamp(address: u64) -> Self {
        Self::Timestamp(sdma::Timestamp { header: sdma::Timestamp::OPCODE, address })
    }

    /// Needs [`Dialect::atomics`].
    pub fn decrement(signal: u64) -> Self {
        let (header, address) = (sdma::Atomic::OPCODE | sdma::Atomic::ADD_64, value_of(signal));
        Self::Atomic(sdma::Atomic {
            header,
            address,
            value: u64::MAX,
            compare: 0,
            loop_interval: 0,
        })
    }
}

fn value_of(signal: u64) -> u64 {
    signal + core::mem::offset_of!(AmdSignal, value) as u64
}

/// The ways in which devices' engines differ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    fence_flags: u32,
    flushes_hdp: bool,
    manages_caches: bool,
    /// Whether a poll sometimes ends before the memory has the value.
    pub polls_end_early: bool,
    /// Whether an atomic operation can reach host memory.
    pub atomics: bool,
}

impl Dialect {
    pub fn of(device: &DeviceInfo) -> Self {
        let (gfx, host) = (device.gfx, device.link_to(Node::Host));
        Self {
            fence_flags: match gfx.major {
                ..=9 => 0,
                10 | 11 => sdma::Fence::UNCACHED,
                _ => sdma::Fence::UNCACHED | sdma::Fence::SYSTEM,
            },
            flushes_hdp: (gfx.major, gfx.minor) != (10, 1)
                && host.is_none_or(|link| link.kind != LinkKind::Xgmi),
            manages_caches: gfx.major >= 10,
            polls_end_early: (gfx.major, gfx.minor) == (9, 0) && gfx != Gfx::new(9, 0, 10),
            atomics: host.is_some_and(|link| link.atomics),
        }
    }

    /// Waits for the signal at `signal` to be 0: first its high word, then its low one. A poll
    /// that may end early is repeated, which makes that rarer.
    pub fn wait_for_zero(self, signal: u64) -> impl Iterator<Item = Command> + Clone {
        let header = sdma::Poll::OPCODE | sdma::Poll::MEMORY_EQUALS;
        [4, 0].into_iter().flat_map(move |half| {
            let (address, timing) = (value_of(signal) + half, sdma::Poll::FOR_EVER);
            let poll = sdma::Poll { header, address, value: 0, mask: u32::MAX, timing };
            core::iter::repeat_n(Command::Poll(poll), if self.polls_end_early { 2 } else { 1 })
        })
    }

    /// Makes earlier writes by the CPU and by kernels visible to the engine.
    pub fn acquire(self) -> impl Iterator<Item = Command> + Clone {
        let hdp = self.flushes_hdp.then_some(Command::Poll(sdma::Poll::HDP_FLUSH));
        hdp.into_iter()
            .chain(self.manages_caches.then_some(Command::Cache(sdma::CacheRequest::INVALIDATE)))
    }

    /// Makes the engine's writes visible to others.
    pub fn release(self) -> Option<Command> {
        self.manages_caches.then_some(Command::Cache(sdma::CacheRequest::WRITE_BACK))
    }

    fn store(self, address: u64, value: u32) -> Command {
        Command::Fence(sdma::Fence {
            header: sdma::Fence::OPCODE | self.fence_flags,
            address,
            value,
        })
    }

    /// Stores the low word of a signal that nobody else writes, which needs no atomics.
    pub fn set_low_word(self, signal: u64, value: u32) -> Command {
        self.store(value_of(signal), value)
    }

    /// Raises the event of a signal that looks like `image`.
    pub fn interrupt(self, image: &AmdSignal) -> impl Iterator<Item = Command> + Clone + use<> {
        let trap = sdma::Trap { header: sdma::Trap::OPCODE, event_id: image.event_id };
        let commands = [self.store(image.event_mailbox, image.event_id), Command::Trap(trap)];
        (image.event_mailbox != 0).then_some(commands).into_iter().flatten()
    }
}

impl Operation {
    /// The number of packets that move the data.
    pub(super) fn len(&self) -> u64 {
        match *self {
            Self::Copy { rows, .. } => rows.count * pieces(rows.len),
            Self::Fill { target, bytes, .. } => {
                let (head, words, tail) = split_at_words(target, bytes);
                head + pieces(words) + tail
            }
        }
    }

    /// The packet with this `index`.
    pub(super) fn command(&self, index: u64) -> Command {
        match *self {
            Self::Copy { source, target, rows } => {
                let (row, (offset, bytes)) =
                    (index / pieces(rows.len), piece(rows.len, index % pieces(rows.len)));
                Command::Copy(sdma::Copy {
                    header: sdma::Copy::OPCODE,
                    count: bytes - 1,
                    parameters: 0,
                    source: source + row * rows.source_stride + offset,
                    destination: target + row * rows.target_stride + offset,
                })
            }
            Self::Fill { target, bytes, pattern } => {
                let (head, words, _) = split_at_words(target, bytes);
                let header = sdma::Fill::OPCODE;
                let offset = match index.checked_sub(head) {
                    None => index,
                    Some(nth) if nth < pieces(words) => {
                        let (offset, bytes) = piece(words, nth);
                        let (header, destination) =
                            (header | sdma::Fill::WORDS, target + head + offset);
                        return Command::Fill(sdma::Fill {
                            header,
                            destination,
                            value: pattern,
                            count: bytes - 4,
                        });
                    }
                    Some(nth) => head + words + nth - pieces(words),
                };
                let destination = target + offset;
                let value =
                    u32::from_le_bytes([pattern.to_le_bytes()[(destination % 4) as usize]; 4]);
                Command::Fill(sdma::Fill { header, destination, value, count: 0 })
            }
        }
    }
}

fn pieces(bytes: u64) -> u64 {
    bytes.div_ceil(sdma::MAX_BYTES.into())
}

/// The offset and size of one of the [`pieces`] of `bytes`.
fn piece(bytes: u64, index: u64) -> (u64, u32) {
    let offset = index * u64::from(sdma::MAX_BYTES);
    (offset, (bytes - offset).min(sdma::MAX_BYTES.into()) as u32)
}

/// The bytes of a range before its first whole word, in its whole words, and after them.
fn split_at_words(start: u64, bytes: u64) -> (u64, u64, u64) {
    let head = (start.wrapping_neg() % 4).min(bytes);
    let tail = (bytes - head) % 4;
    (head, bytes - head - tail, tail)
}
