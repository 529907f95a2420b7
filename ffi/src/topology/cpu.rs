//! What Linux says of the CPU. It is only for reports, so what cannot be read is left out.

use std::fs::read_to_string;

use aqueduct_linux::platform::DeviceDetails;

pub struct Cpu {
    pub name: String,
    pub cores: u32,
    pub details: DeviceDetails,
}

impl Cpu {
    pub fn read() -> Self {
        let all = read_to_string("/proc/cpuinfo").unwrap_or_default();
        let field = |name: &str| {
            let line = all.lines().find(|line| line.starts_with(name))?;
            Some(line.split_once(':')?.1.trim())
        };
        let megahertz = field("cpu MHz").and_then(|it| it.parse::<f32>().ok());
        let mut details = DeviceDetails {
            clock_mhz: megahertz.unwrap_or(0.0) as u32,
            cache_line_bytes: 64,
            watch_points: 1,
            ..DeviceDetails::default()
        };
        for (level, bytes) in (0..8).filter_map(data_cache) {
            details.cache_bytes[level - 1] = bytes;
        }
        let name = field("model name").unwrap_or("CPU").to_owned();
        Self { name, cores: setting(libc::_SC_NPROCESSORS_ONLN) as u32, details }
    }
}

/// The level and size of one of the first core's caches, unless it holds only instructions.
fn data_cache(index: u32) -> Option<(usize, u32)> {
    let folder = format!("/sys/devices/system/cpu/cpu0/cache/index{index}");
    let read = |name| read_to_string(format!("{folder}/{name}")).ok();
    read("type").filter(|kind| kind.trim() != "Instruction")?;
    let level = read("level")?.trim().parse().ok().filter(|level| (1..=4).contains(level))?;
    Some((level, read("size")?.trim().strip_suffix('K')?.parse::<u32>().ok()?.checked_mul(1024)?))
}

/// The size of the host's memory.
pub fn memory_bytes() -> u64 {
    setting(libc::_SC_PHYS_PAGES) * setting(libc::_SC_PAGESIZE)
}

fn setting(name: i32) -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(name) }.try_into().unwrap_or(0)
}
