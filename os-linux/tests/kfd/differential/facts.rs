//! What the driver and the hardware saw of a job, in terms that do not depend on addresses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub type Facts = BTreeMap<String, String>;

/// The size of the ring of the job's own queue.
const RING_BYTES: u64 = 1024 * 64;
const COPY_BYTES: u64 = 4 << 16;

/// The words of `amd_queue_t` that hold indices or an id, and so depend on timing.
const VARYING_WORDS: [usize; 6] = [8, 9, 14, 15, 32, 33];
/// The words of its scratch fields.
pub const SCRATCH_WORDS: std::ops::Range<usize> = 35..45;

pub fn words(entry: &Value) -> Vec<u32> {
    serde_json::from_value(entry["words"].clone()).unwrap()
}

pub fn wide(words: &[u32], index: usize) -> u64 {
    u64::from(words[index]) | u64::from(words[index + 1]) << 32
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub struct Reader<'a> {
    log: &'a [Value],
    facts: Facts,
}

impl<'a> Reader<'a> {
    pub fn new(log: &'a [Value]) -> Self {
        Self { log, facts: Facts::new() }
    }

    pub fn facts(mut self) -> Facts {
        self.start_up();
        self.queues();
        self.queue_state();
        self.aql_packets();
        self.sdma_packets();
        self.facts
    }

    /// The job's `amd_queue_t` once it has scratch.
    pub fn state_with_scratch(&self) -> (usize, Vec<u32>) {
        self.on_job_queue("amd_queue").find(|(_, words)| words[SCRATCH_WORDS.start] != 0).unwrap()
    }

    fn find(&self, is_it: impl Fn(&Value) -> bool) -> (usize, &'a Value) {
        self.log.iter().enumerate().find(|(_, entry)| is_it(entry)).unwrap()
    }

    fn job_queue(&self) -> (usize, &'a Value) {
        let is_aql = |args: &Value| args["queue_type"] == 2 && args["ring_size"] == RING_BYTES;
        self.find(|entry| entry["ioctl"] == "CREATE_QUEUE" && is_aql(&entry["args"]))
    }

    fn seen(&self, what: &'a str) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
        self.log.iter().enumerate().filter(move |(_, entry)| entry["seen"] == what)
    }

    fn on_job_queue(&self, what: &'a str) -> impl Iterator<Item = (usize, Vec<u32>)> + use<'a> {
        let id = &self.job_queue().1["args"]["queue_id"];
        self.seen(what).filter(move |(_, it)| it["queue"] == *id).map(|(at, it)| (at, words(it)))
    }

    fn note(&mut self, name: impl Into<String>, value: impl ToString) {
        self.facts.insert(name.into(), value.to_string());
    }

    /// Notes the flags of the allocation that held `address` at entry `at` of the log.
    fn memory(&mut self, name: &str, at: usize, address: u64) {
        let allocations = self.log[..at].iter().filter(|it| it["ioctl"] == "ALLOC_MEMORY_OF_GPU");
        let holds = |args: &&Value| {
            address.checked_sub(number(&args["va_addr"])).is_some_and(|n| n < number(&args["size"]))
        };
        let Some(args) = allocations.map(|entry| &entry["args"]).rfind(holds) else {
            return self.note(name, if address == 0 { "null" } else { "not GPU memory" });
        };
        let flags = number(&args["flags"]);
        self.note(name, "GPU memory");
        self.note(
            format!("{name}: heap"),
            ["VRAM", "GTT", "USERPTR"][(flags & 7).ilog2() as usize],
        );
        let names =
            ["uncached", "coherent", "doubled", "exact", "public", "executable", "writable"];
        for (flag, bit) in names.into_iter().zip(25..) {
            self.note(format!("{name}: {flag}"), flags >> bit & 1 == 1);
        }
    }

    fn start_up(&mut self) {
        let fields = [
            ("SET_MEMORY_POLICY", "default_policy"),
            ("SET_MEMORY_POLICY", "alternate_policy"),
            ("SET_XNACK_MODE", "xnack_enabled"),
            ("RUNTIME_ENABLE", "mode_mask"),
            ("SET_TRAP_HANDLER", "tma_addr"),
        ];
        for (call, field) in fields {
            let (_, entry) = self.find(|entry| entry["ioctl"] == call);
            self.note(format!("{call} {field}"), number(&entry["args"][field]));
        }
        let (at, entry) = self.find(|entry| entry["ioctl"] == "SET_TRAP_HANDLER");
        self.memory("trap handler", at, number(&entry["args"]["tba_addr"]));
        // Whether a run waits, or raises an event, depends on timing.
        for call in self.log.iter().filter_map(|entry| entry["ioctl"].as_str()) {
            if !["WAIT_EVENTS", "SET_EVENT"].contains(&call) {
                self.note(format!("calls {call}"), true);
            }
        }
    }

    fn queues(&mut self) {
        let copy_queue =
            self.find(|it| it["ioctl"] == "CREATE_QUEUE" && it["args"]["queue_type"] != 2);
        for (queue, (at, entry)) in [("AQL queue", self.job_queue()), ("SDMA queue", copy_queue)] {
            for (field, value) in entry["args"].as_object().unwrap() {
                let name = format!("{queue} {field}");
                match field.as_str() {
                    "queue_id" | "doorbell_offset" => {}
                    _ if field.ends_with("_address") => self.memory(&name, at, number(value)),
                    _ => self.note(name, value),
                }
            }
        }
        let args = &self.job_queue().1["args"];
        for field in ["read_pointer_address", "write_pointer_address"] {
            self.note(format!("AQL queue {field}: offset"), number(&args[field]) % 4096);
        }
        let (_, entry) = self.seen("save_area_headers").next().unwrap();
        let headers: Vec<Vec<u32>> = serde_json::from_value(entry["words"].clone()).unwrap();
        for (xcc, header) in headers.iter().enumerate() {
            let reports = wide(header, 6) != 0 && header[8] != 0;
            self.note(format!("save area header {xcc}"), format!("{:x?} {reports}", &header[..6]));
        }
    }

    fn queue_state(&mut self) {
        let pointers = [(2, "ring"), (4, "doorbell signal"), (48, "inactive signal")];
        let (at, first) = self.on_job_queue("amd_queue").next().unwrap();
        for (index, word) in first.iter().enumerate() {
            match pointers.iter().find(|(start, _)| *start == index & !1) {
                Some(&(start, name)) => {
                    self.memory(&format!("amd_queue_t {name}"), at, wide(&first, start))
                }
                None if VARYING_WORDS.contains(&index) => {}
                None => self.note(format!("amd_queue_t {:#04x}", index * 4), format!("{word:#x}")),
            }
        }
        let (at, grown) = self.state_with_scratch();
        self.memory("scratch", at, wide(&grown, 40));
        self.note("scratch wave size", grown[35] >> 12);
        self.note("scratch lane bytes", grown[44]);
        match grown[45] & 0x10 {
            0 => self.note("scratch waves", grown[35] & 0xfff),
            _ => self.note("scratch waves", "enough for one use"),
        }
    }

    fn aql_packets(&mut self) {
        let kind = |words: &[u32]| words[0] & 0xff;
        let dispatches = self.on_job_queue("aql").filter(|(_, words)| kind(words) == 2);
        for (at, words) in dispatches.collect::<Vec<_>>() {
            let name = if words[6] == 0 { "dispatch" } else { "dispatch with scratch" };
            self.note(name, format!("{:x?} {:x?}", &words[..8], &words[12..14]));
            for (index, name) in [(8, "code"), (10, "kernel arguments"), (14, "signal")] {
                self.memory(name, at, wide(&words, index));
            }
        }
        let mut packets = self.seen("aql").map(|(at, entry)| (at, words(entry)));
        let (at, vendor) = packets.find(|(_, words)| kind(words) == 0).unwrap();
        self.note("invalidation header", format!("{:#x}", vendor[0]));
        self.note("invalidation packet", format!("{:x} {:x?}", vendor[1], &vendor[4..14]));
        self.memory("invalidation buffer", at, wide(&vendor, 2));
        let (_, commands) = self.seen("pm4").next().unwrap();
        self.note("invalidation commands", format!("{:x?}", words(commands)));
    }

    /// The packets around the first timed copy, and every form of those that complete one.
    fn sdma_packets(&mut self) {
        let packets = Vec::from_iter(self.seen("sdma").map(|(at, entry)| (at, words(entry))));
        let is_stamp = |words: &[u32]| words[0] & 0xff == 13;
        let stamps = Vec::from_iter((0..packets.len()).filter(|&n| is_stamp(&packets[n].1)));
        let timed = &packets[stamps[0]..=stamps[1]];
        let shapes = timed.iter().filter_map(|(_, words)| shape(words));
        self.note("SDMA timed copy", Vec::from_iter(shapes).join(" "));
        let aligned = stamps.iter().all(|&n| packets[n].1[1] % 32 == 0);
        self.note("SDMA timestamps are aligned to 32 bytes", aligned);

        let (at, copy) = timed.iter().find(|(_, words)| words[0] == 1).unwrap();
        assert_eq!(u64::from(copy[1]) + 1, COPY_BYTES);
        self.memory("host buffer", *at, wide(copy, 3));
        self.memory("device buffer", *at, wide(copy, 5));
        for (opcode, name) in [(5, "fence"), (6, "trap"), (10, "atomic")] {
            let all = packets.iter().filter(|(_, words)| words[0] & 0xff == opcode);
            let shapes = BTreeSet::from_iter(all.filter_map(|(_, words)| shape(words)));
            self.note(format!("SDMA {name}"), Vec::from_iter(shapes).join(" "));
        }
        let trap = packets.iter().position(|(_, words)| words[0] == 6).unwrap();
        let before = packets[..trap].iter().rfind(|(_, words)| shape(words).is_some());
        let (at, fence) = before.unwrap();
        self.note("SDMA trap follows its id's store", fence[3] == packets[trap].1[1]);
        self.memory("event page", *at, wide(fence, 1));
    }
}

/// An SDMA packet without its addresses and event ids; `None` for a no-op.
fn shape(words: &[u32]) -> Option<String> {
    let kept = match words[0] & 0xff {
        0 => return None,
        1 => words[..3].to_vec(),
        5 | 6 | 13 => words[..1].to_vec(),
        10 => [&words[..1], &words[3..]].concat(),
        _ => words.to_vec(),
    };
    Some(format!("{kept:x?}"))
}
