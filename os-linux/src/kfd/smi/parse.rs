//! From the driver's text to events. The formats are `KFD_EVENT_FMT_*` in `linux/kfd_ioctl.h`.

use aqueduct_core::Text;
use aqueduct_core::platform::PAGE_BYTES;

use super::Cause::{self, *};
use super::{Event, Origin, Pages, Place};

/// Finds the index of the GPU that the driver knows by an id.
type DeviceOf<'a> = &'a dyn Fn(u32) -> Option<usize>;

const MIGRATION_CAUSES: &[Cause] = &[Prefetch, GpuFault, CpuFault, MemoryPressure];
const EVICTION_CAUSES: &[Cause] =
    &[SharedMemory, RegisteredMemory, MemoryPressure, Suspend, Checkpoint, Restore];
const UNMAP_CAUSES: &[Cause] = &[PageTables, Migration, Unmapped];

/// What has been read from one stream. A read may end anywhere in a line.
#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Takes the first whole line.
    pub fn next_event(&mut self, device_of: DeviceOf<'_>) -> Option<Event> {
        let end = self.0.iter().position(|&byte| byte == b'\n')?;
        let line = String::from_utf8_lossy(&self.0[..end]);
        let event = parse(&line, device_of).unwrap_or_else(|| Event::Unknown(Text::new(&line)));
        self.0.drain(..=end);
        Some(event)
    }
}

fn parse(line: &str, device_of: DeviceOf<'_>) -> Option<Event> {
    let (id, rest) = line.split_once(' ')?;
    let named = |separator| {
        let (number, name) = rest.split_once(separator).unwrap_or((rest, ""));
        Some((u32::from_str_radix(number, 16).ok()?, Text::new(name)))
    };
    let mut fields = Fields(rest);
    match u32::from_str_radix(id, 16).ok()? {
        1 => named(':').map(|(pid, name)| Event::VmFault { pid, name }),
        2 => Some(Event::Throttle { reasons: fields.hex()?, count: fields.hex()? }),
        3 => named(' ').map(|(sequence, cause)| Event::ResetStart { sequence, cause }),
        4 => named(' ').map(|(sequence, cause)| Event::ResetEnd { sequence, cause }),
        12 => named(' ').map(|(pid, name)| Event::ProcessStart { pid, name }),
        13 => named(' ').map(|(pid, name)| Event::ProcessEnd { pid, name }),
        id => parse_timed(id, fields, device_of),
    }
}

/// The events that start with a time and a process. The GPU's id in them is that of the stream.
fn parse_timed(id: u32, mut fields: Fields<'_>, device_of: DeviceOf<'_>) -> Option<Event> {
    let boottime_ns = fields.word()?.parse().ok()?;
    let origin = Origin { boottime_ns, pid: fields.word()?.strip_prefix('-')?.parse().ok()? };
    Some(match id {
        5 => {
            let (pages, (from, to)) = (fields.pages()?, fields.route(device_of)?);
            let _prefetch_and_preferred_gpus = (fields.hex()?, fields.hex()?);
            Event::MigrationStart {
                origin,
                pages,
                from,
                to,
                cause: fields.cause(MIGRATION_CAUSES)?,
            }
        }
        6 => {
            let (pages, (from, to)) = (fields.pages()?, fields.route(device_of)?);
            let cause = fields.cause(MIGRATION_CAUSES)?;
            let error = fields.word().map_or(Ok(0), str::parse).ok()?;
            Event::MigrationEnd { origin, pages, from, to, cause, error }
        }
        7 | 8 => match (id, fields.page_count()?, fields.hex()?, fields.word()?) {
            (7, address, _, access) => {
                Event::PageFaultStart { origin, address, write: access == "W" }
            }
            (_, address, _, cure) => Event::PageFaultEnd { origin, address, migrated: cure == "M" },
        },
        9 => Event::QueueEviction { origin, cause: fields.skip_gpu()?.cause(EVICTION_CAUSES)? },
        // For a success, kernels have written nothing, a NUL byte and the digit 0.
        10 => Event::QueueRestore { origin, rescheduled: fields.skip_gpu()?.word() == Some("R") },
        11 => {
            let pages = fields.pages()?;
            Event::Unmap { origin, pages, cause: fields.skip_gpu()?.cause(UNMAP_CAUSES)? }
        }
        _ => return None,
    })
}

/// The rest of a line.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn word(&mut self) -> Option<&'a str> {
        const SEPARATORS: [char; 5] = [' ', '@', '(', ')', ':'];
        let rest = self.0.trim_start_matches(SEPARATORS);
        let word;
        (word, self.0) = rest.split_once(SEPARATORS).unwrap_or((rest, ""));
        (!word.is_empty()).then_some(word)
    }

    fn hex(&mut self) -> Option<u64> {
        u64::from_str_radix(self.word()?, 16).ok()
    }

    fn skip_gpu(&mut self) -> Option<&mut Self> {
        self.hex().map(|_| self)
    }

    /// A number of pages, as bytes.
    fn page_count(&mut self) -> Option<u64> {
        self.hex()?.checked_mul(PAGE_BYTES)
    }

    fn pages(&mut self) -> Option<Pages> {
        Some(Pages { address: self.page_count()?, bytes: self.page_count()? })
    }

    fn route(&mut self, device_of: DeviceOf<'_>) -> Option<(Place, Place)> {
        let place = |id| match u32::from_str_radix(id, 16).ok()? {
            0 => Some(Place::Host),
            id => Some(device_of(id).map_or(Place::OtherGpu, Place::Device)),
        };
        let (from, to) = self.word()?.split_once("->")?;
        Some((place(from)?, place(to)?))
    }

    fn cause(&mut self, known: &[Cause]) -> Option<Cause> {
        let number: u32 = self.word()?.parse().ok()?;
        Some(known.get(number as usize).copied().unwrap_or(Other(number)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGIN: Origin = Origin { boottime_ns: 5_000_123_456, pid: 42 };

    fn events<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
        let (mut lines, mut events) = (Lines::default(), Vec::new());
        for bytes in reads {
            lines.push(bytes);
            events
                .extend(std::iter::from_fn(|| lines.next_event(&|id| (id == 0xbeef).then_some(3))));
        }
        events
    }

    /// Lines as the formats of Linux 6.1, 6.12 and 7.3 give them.
    fn samples() -> Vec<(&'static str, Event)> {
        let (origin, address) = (ORIGIN, 0x7f12_3456_7000);
        let pages = Pages { address, bytes: 2 << 20 };
        let (from, to, text) = (Place::Host, Place::Device(3), Text::new);
        let moved =
            |to, error| Event::MigrationEnd { origin, pages, from, to, cause: CpuFault, error };
        let restored = |rescheduled| Event::QueueRestore { origin, rescheduled };
        vec![
            ("1 2a:a: b", Event::VmFault { pid: 42, name: text("a: b") }),
            ("2 10:1f", Event::Throttle { reasons: 16, count: 31 }),
            ("3 a", Event::ResetStart { sequence: 10, cause: text("") }),
            ("4 a MES HANG", Event::ResetEnd { sequence: 10, cause: text("MES HANG") }),
            (
                "5 5000123456 -42 @7f1234567(200) 0->beef ffffffff:beef 1",
                Event::MigrationStart { origin, pages, from, to, cause: GpuFault },
            ),
            ("6 5000123456 -42 @7f1234567(200) 0->beef 2", moved(to, 0)),
            ("6 5000123456 -42 @7f1234567(200) 0->1 2 -12", moved(Place::OtherGpu, -12)),
            (
                "7 5000123456 -42 @7f1234567(beef) W",
                Event::PageFaultStart { origin, address, write: true },
            ),
            (
                "8 5000123456 -42 @7f1234567(beef) U",
                Event::PageFaultEnd { origin, address, migrated: false },
            ),
            ("9 5000123456 -42 beef 3", Event::QueueEviction { origin, cause: Suspend }),
            ("9 5000123456 -42 beef 17", Event::QueueEviction { origin, cause: Other(17) }),
            ("a 5000123456 -42 beef", restored(false)),
            ("a 5000123456 -42 beef \0", restored(false)),
            ("a 5000123456 -42 beef 0", restored(false)),
            ("a 5000123456 -42 beef R", restored(true)),
            (
                "b 5000123456 -42 @7f1234567(200) beef 2",
                Event::Unmap { origin, pages, cause: Unmapped },
            ),
            ("c 2a my job", Event::ProcessStart { pid: 42, name: text("my job") }),
            ("d 2a my job", Event::ProcessEnd { pid: 42, name: text("my job") }),
            ("2f 5000123456 -42 new", Event::Unknown(text("2f 5000123456 -42 new"))),
            ("9 5000123456", Event::Unknown(text("9 5000123456"))),
            ("", Event::Unknown(text(""))),
        ]
    }

    #[test]
    fn every_form_parses_wherever_reads_split_it() {
        let (lines, expected): (Vec<_>, Vec<_>) = samples().into_iter().unzip();
        let text = lines.join("\n") + "\n";
        for read_size in 1..=text.len() {
            assert_eq!(events(text.as_bytes().chunks(read_size)), expected);
        }
    }

    #[test]
    fn a_process_name_cannot_command_the_terminal() {
        let events = events([&b"1 2a:\x1b[2J\xff\n"[..]]);
        assert_eq!(events[0].to_string(), "memory fault in process 42 (\\u{1b}[2J\u{fffd})");
    }
}
