//! What all ioctls share: copying the struct, counting, logging and injected faults.

use std::collections::BTreeMap;

use libc::{EINTR, EINVAL, ENOTTY};
use serde_json::{Map, Value, json};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::files::OpenFile;
use crate::model::Model;
use crate::uapi::{self, Call, IOCTLS, Ioctl};
use crate::{Result, drm, lock, refusal, require, user};

pub struct Calls {
    pub by_name: BTreeMap<&'static str, u64>,
    /// The calls that name a GPU, or memory that belongs to it.
    pub by_gpu: Vec<u64>,
    pub injection: Option<Injection>,
    /// Every this many interruptible calls, one gets `EINTR`; 0 for never.
    pub interrupt_period: u64,
    interruptible: u64,
}

/// Something that happens when `countdown` more calls have begun.
pub struct Injection {
    pub countdown: u64,
    pub only: Option<Call>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy)]
pub enum Outcome {
    /// The call fails with this errno.
    Fail(i32),
    /// A signal arrives during the call.
    Interrupt,
    /// This GPU is reset just before the call.
    Reset(usize),
}

impl Calls {
    pub fn new(gpus: usize) -> Self {
        let (by_name, by_gpu) = (BTreeMap::new(), vec![0; gpus]);
        Self { by_name, by_gpu, injection: None, interrupt_period: 0, interruptible: 0 }
    }

    fn count(&mut self, ioctl: &Ioctl, gpu: Option<usize>) -> Option<Outcome> {
        *self.by_name.entry(ioctl.name).or_default() += 1;
        if let Some(gpu) = gpu {
            self.by_gpu[gpu] += 1;
        }
        let is_due = |injection: &mut Injection| {
            injection.countdown -= u64::from(injection.only.is_none_or(|call| call == ioctl.call));
            injection.countdown == 0
        };
        if let Some(injection) = self.injection.take_if(is_due) {
            return Some(injection.outcome);
        }
        use Call::*;
        let can_sleep = matches!(
            ioctl.call,
            WAIT_EVENTS
                | ALLOC_MEMORY_OF_GPU
                | MAP_MEMORY_TO_GPU
                | UNMAP_MEMORY_FROM_GPU
                | CREATE_QUEUE
        );
        self.interruptible += u64::from(can_sleep);
        (can_sleep && self.interruptible.is_multiple_of(self.interrupt_period))
            .then_some(Outcome::Interrupt)
    }
}

/// The kernel's copy of an ioctl's struct.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
pub struct Arguments([u64; 16]);

impl Arguments {
    pub fn view<T: FromBytes + IntoBytes + KnownLayout>(&mut self) -> &mut T {
        T::mut_from_prefix(self.as_mut_bytes()).expect("no struct is larger or more aligned").0
    }

    fn fields(&self, ioctl: &Ioctl) -> impl Iterator<Item = (&'static str, u64)> {
        let shown = ioctl.layout.fields.iter().filter(|(name, ..)| !name.starts_with('_'));
        shown.map(|&(name, offset, size)| {
            let mut value = 0u64;
            value.as_mut_bytes()[..size].copy_from_slice(&self.as_bytes()[offset..][..size]);
            (name, value)
        })
    }

    fn gpu_id(&self, ioctl: &Ioctl) -> Option<u32> {
        let field = |names: &[&str]| self.fields(ioctl).find(|(name, _)| names.contains(name));
        let direct = field(&["gpu_id", "gpuid"]).map(|(_, id)| id);
        direct.or_else(|| field(&["handle"]).map(|(_, handle)| handle >> 32)).map(|id| id as u32)
    }
}

impl Model {
    /// `kfd_ioctl` and `drm_ioctl`: the low byte alone picks the handler, and a struct of another
    /// size is cut or extended with zeros.
    pub fn ioctl(&'static self, file: &OpenFile, request: u32, address: u64) -> Result {
        let (family, render_gpu) = match *file {
            OpenFile::Kfd(_) => (uapi::KFD, None),
            OpenFile::Render { gpu, .. } => (uapi::DRM, Some(gpu)),
            _ => return Err(refusal(ENOTTY, "this file has no ioctls")),
        };
        let is_asked_for =
            |ioctl: &&Ioctl| (ioctl.family, ioctl.number) == (family, request & 0xff);
        let Some(ioctl) = IOCTLS.iter().find(is_asked_for).filter(|i| i.since <= self.machine.abi)
        else {
            let errno = if family == uapi::KFD { ENOTTY } else { EINVAL };
            self.log.record(|| json!({ "ioctl": request, "errno": errno, "reason": "unknown" }));
            return Err(refusal(errno, "unknown"));
        };

        let mut arguments = Arguments([0; 16]);
        let size = ((request >> 16 & 0x3fff) as usize).min(size_of::<Arguments>());
        if ioctl.direction & uapi::IN != 0 {
            user::read_into(address, &mut arguments.as_mut_bytes()[..size])?;
        }
        let gpu = render_gpu.or_else(|| self.machine.gpu_with_id(arguments.gpu_id(ioctl)?));
        let injected = lock(&self.calls).count(ioctl, gpu);
        let result = self.perform(file, ioctl.call, &mut arguments, injected);

        self.log.record(|| {
            let args: Map<_, _> =
                arguments.fields(ioctl).map(|(k, v)| (k.into(), v.into())).collect();
            let context = match file {
                OpenFile::Kfd(context) => lock(context).id.into(),
                _ => Value::Null,
            };
            let (errno, reason) = result.map_or_else(|r| (r.errno, Some(r.reason)), |()| (0, None));
            json!({ "ioctl": ioctl.name, "context": context, "gpu": gpu, "args": args,
                "errno": errno, "reason": reason })
        });
        if ioctl.direction & uapi::OUT != 0 {
            user::write(address, &arguments.as_bytes()[..size])?;
        }
        result
    }

    fn perform(
        &'static self,
        file: &OpenFile,
        call: Call,
        arguments: &mut Arguments,
        injected: Option<Outcome>,
    ) -> Result {
        const INJECTED: &str = "injected";
        const INTERRUPTED: &str = "an injected signal";
        match injected {
            // `destroy_queue_cpsch` frees the queue even if the hardware does not give it up.
            Some(Outcome::Fail(errno)) if call == Call::DESTROY_QUEUE => {
                return self
                    .perform(file, call, arguments, None)
                    .and(Err(refusal(errno, INJECTED)));
            }
            Some(Outcome::Fail(errno)) => return Err(refusal(errno, INJECTED)),
            // These sleep only after their work, to wait for the page tables.
            Some(Outcome::Interrupt)
                if matches!(call, Call::MAP_MEMORY_TO_GPU | Call::UNMAP_MEMORY_FROM_GPU) =>
            {
                return self
                    .perform(file, call, arguments, None)
                    .and(Err(refusal(EINTR, INTERRUPTED)));
            }
            Some(Outcome::Interrupt) => return Err(refusal(EINTR, INTERRUPTED)),
            Some(Outcome::Reset(gpu)) => self.reset(gpu),
            None => {}
        }
        match (file, call) {
            (OpenFile::Kfd(context), Call::CREATE_PROCESS) => {
                let mut context = lock(context);
                require(context.is_primary(), EINVAL, "the file has a secondary context already")?;
                *context = self.new_context();
                Ok(())
            }
            (OpenFile::Kfd(context), _) => {
                let context = lock(context).clone();
                context.ioctl(call, arguments)
            }
            (_, Call::VERSION) => drm::version(arguments.view()),
            (_, Call::GET_CLIENT) => drm::client(arguments.view()),
            _ => drm::info(&self.machine.card, arguments.view()),
        }
    }
}
