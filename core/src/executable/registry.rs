//! The code that a context holds, by address.

use alloc::vec::Vec;
use core::fmt;

use super::LoadedObject;
use crate::context::{Lock, Space};
use crate::heap::{self, TryVec};
use crate::loader::{limits, refusal};
use crate::{Context, ContextOptions, Result, Role};

pub(crate) struct LoadedCode {
    lists: Lock<Lists>,
    pub(super) options: ContextOptions,
}

#[derive(Default)]
struct Lists {
    /// Sorted by address.
    live: Vec<LoadedObject>,
    /// Code that was dropped while queued work still used it, and so may yet fault.
    retiring: Vec<LoadedObject>,
    /// The sizes of the live objects' files, which the host keeps.
    file_bytes: u64,
}

impl Lists {
    fn position_after(&self, address: u64) -> usize {
        self.live.partition_point(|object| object.range().start <= address)
    }
}

impl LoadedCode {
    pub fn new(options: &ContextOptions) -> Self {
        Self { lists: Lock::default(), options: *options }
    }

    /// The most bytes that the file of one more code object may have. The files of a context are
    /// together held to its memory limit, or a guest could fill the host with bloated ones.
    pub(super) fn room(&self, space: &Space) -> u64 {
        let limit = self.options.memory_limit.unwrap_or(u64::MAX);
        limit.saturating_sub(space.lock(&self.lists).file_bytes)
    }

    pub(super) fn check_room(&self, space: &Space, bytes: usize) -> Result<()> {
        match self.room(space) {
            room if room >= bytes as u64 => Ok(()),
            room => Err(refusal!(
                TooLarge,
                "a code object of {bytes} bytes would pass the memory limit, which leaves {room}"
            )),
        }
    }

    pub(super) fn room_to_expand(&self, space: &Space) -> u64 {
        self.room(space).min(limits::EXPANDED_BYTES)
    }

    pub(super) fn add(&self, space: &Space, object: &LoadedObject) -> Result<()> {
        let mut lists = space.lock(&self.lists);
        let range = object.range();
        let is_apart =
            |old: &LoadedObject| old.range().end <= range.start || range.end <= old.range().start;
        lists.retiring.retain(|old| is_apart(old) && has_memory(space, old));
        let position = lists.position_after(range.start);
        lists.live.try_push(object.clone())?;
        lists.live[position..].rotate_right(1);
        lists.file_bytes += object.object().bytes().len() as u64;
        Ok(())
    }

    /// Call it once the object's memory has been dropped.
    pub(super) fn remove(&self, space: &Space, object: &LoadedObject) {
        if space.is_forked() {
            return;
        }
        let mut lists = space.lock(&self.lists);
        // New code may have taken the address already.
        let end = lists.position_after(object.range().start);
        if let Some(position) = lists.live[..end].iter().rposition(|other| other == object) {
            lists.live.remove(position);
            lists.file_bytes -= object.object().bytes().len() as u64;
        }
        lists.retiring.retain(|old| has_memory(space, old));
        if has_memory(space, object) {
            let _only_for_reports = lists.retiring.try_push(object.clone());
        }
    }

    fn at(&self, space: &Space, address: u64) -> Option<LoadedObject> {
        let lists = space.lock(&self.lists);
        let live = lists.live[..lists.position_after(address)].last();
        let mut candidates = live.into_iter().chain(lists.retiring.iter().rev());
        candidates.find(|object| object.range().contains(&address)).cloned()
    }

    /// Says where a fault was, in words that follow its kind.
    pub fn describe(
        &self,
        space: &Space,
        kernel_object: Option<u64>,
        pc: Option<u64>,
        f: &mut fmt::Formatter,
    ) -> fmt::Result {
        let find = |address: Option<u64>| Some((self.at(space, address?)?, address?));
        let (at_descriptor, at_pc) = (find(kernel_object), find(pc));
        let function = at_pc.as_ref().and_then(|(code, pc)| code.function_at(*pc).ok()?);
        let kernel = at_descriptor.as_ref().and_then(|(code, descriptor)| {
            let address = descriptor.wrapping_sub(code.load_offset());
            code.object().kernels().iter().find(|kernel| kernel.address == address)
        });
        let running = function.filter(|(it, _)| it.kernel.is_some()).map(|(it, _)| it.name);
        if let Some(name) = kernel.map(|kernel| kernel.name).or(running) {
            write!(f, " in kernel `{name}`")?;
        }
        let Some(pc) = pc else { return Ok(()) };
        write!(f, " at pc {pc:#x}")?;
        let Some((function, offset)) = function else { return Ok(()) };
        write!(f, " ({}+{offset:#x}", function.name)?;
        #[cfg(feature = "source-lines")]
        if let Some((code, _)) = &at_pc
            && let Some(line) = code.object().source_line(function.address + offset)
        {
            write!(f, ", {line}")?;
        }
        f.write_str(")")
    }
}

fn has_memory(space: &Space, object: &LoadedObject) -> bool {
    space.find(object.range().start).is_some_and(|allocation| allocation.role == Role::Code)
}

impl Context {
    /// The code objects that are loaded, by address.
    pub fn code_objects(&self) -> Result<Vec<LoadedObject>> {
        let state = self.state();
        if state.space.is_forked() {
            return Ok(Vec::new());
        }
        heap::copied(&state.space.lock(&state.code.lists).live)
    }

    /// The code object that holds the GPU `address`. It takes logarithmic time.
    pub fn code_object_at(&self, address: u64) -> Option<LoadedObject> {
        let state = self.state();
        if state.space.is_forked() { None } else { state.code.at(&state.space, address) }
    }
}
