//! The commands by which a test injects faults and counts what is alive.

use std::ffi::{CStr, c_char};

use serde_json::{Value, json};

use crate::ioctl::{Injection, Outcome};
use crate::model::Model;
use crate::uapi::IOCTLS;
use crate::{give_up, interpose, lock};

/// Runs a command, and puts its answer in `answer` as JSON without a terminator. Returns the
/// answer's length. A bad command, or too little room, aborts the program.
///
/// # Safety
/// `command` is a C string, and `answer` has room for `room` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn kfd_model_command(
    command: *const c_char,
    answer: *mut u8,
    room: usize,
) -> usize {
    // SAFETY: the caller passes a C string.
    let command = unsafe { CStr::from_ptr(command) }.to_string_lossy();
    let result = interpose::as_driver(|| Some(Model::get().obey(&command)));
    let text = result.unwrap_or(Ok(Value::Null)).unwrap_or_else(|error| give_up(error)).to_string();
    if text.len() > room {
        give_up(format_args!("the answer to {command:?} needs {} bytes", text.len()));
    }
    // SAFETY: the text fits.
    unsafe { answer.copy_from(text.as_ptr(), text.len()) };
    text.len()
}

impl Model {
    pub fn obey(&self, command: &str) -> Result<Value, String> {
        self.try_to_obey(command)
            .ok_or_else(|| format!("cannot understand the command {command:?}"))
    }

    fn try_to_obey(&self, command: &str) -> Option<Value> {
        let gpu = |word: &str| word.parse().ok().filter(|&gpu| gpu < self.machine.gpus);
        let inject = |outcome, count: &str, only: &[&str]| {
            let only = match only {
                [] => None,
                [name] => Some(IOCTLS.iter().find(|ioctl| ioctl.name == *name)?.call),
                _ => return None,
            };
            let countdown = count.parse().ok().filter(|&count| count > 0)?;
            lock(&self.calls).injection = Some(Injection { countdown, only, outcome });
            Some(())
        };
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["stats"] => return Some(self.statistics()),
            ["fail", n, errno, ref only @ ..] => {
                inject(Outcome::Fail(errno.parse().ok()?), n, only)?
            }
            ["reset-at", n, index, ref only @ ..] => inject(Outcome::Reset(gpu(index)?), n, only)?,
            ["interrupt", period] => lock(&self.calls).interrupt_period = period.parse().ok()?,
            ["disarm"] => return Some(lock(&self.calls).injection.take().is_some().into()),
            ["reset", index] => self.reset(gpu(index)?),
            ["smi", index, event, ..] => {
                let line = command.splitn(3, ' ').last()?.replace("\\0", "\0") + "\n";
                let event = u32::from_str_radix(event, 16).ok()?;
                self.send_smi(gpu(index)?, Some(event), line.as_bytes());
            }
            ["smi-raw", index, _, ..] => {
                let text = command.splitn(3, ' ').last()?.replace("\\0", "\0").replace("\\n", "\n");
                self.send_smi(gpu(index)?, None, text.as_bytes());
            }
            _ => return None,
        }
        Some(Value::Null)
    }

    pub fn statistics(&self) -> Value {
        let contexts = self.contexts();
        let censuses: Vec<_> = contexts.iter().map(|context| context.census()).collect();
        let total = |count: fn(&crate::kfd::Census) -> u64| censuses.iter().map(count).sum::<u64>();
        let calls = lock(&self.calls);
        json!({
            "ioctls": calls.by_name.values().sum::<u64>(),
            "ioctls_by_name": calls.by_name,
            "ioctls_by_gpu": calls.by_gpu,
            "live": {
                "contexts": contexts.len(),
                "descriptors": self.files.descriptor_count(),
                "cpu_mappings": self.files.mapping_count(),
                "vms": total(|census| census.vms),
                "allocations": total(|census| census.allocations),
                "allocated_bytes": total(|census| census.allocated_bytes),
                "gpu_mappings": total(|census| census.gpu_mappings),
                "queues": total(|census| census.queues),
                "events": total(|census| census.events),
            },
        })
    }
}
