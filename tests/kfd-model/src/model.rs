//! The driver's state for this process.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use aqueduct_soft_gpu::device::Device;
use libc::c_void;
use serde_json::json;

use crate::board::CardBoard;
use crate::files::{Files, Mapped, OpenFile};
use crate::ioctl::Calls;
use crate::kfd::{self, Context, Resources};
use crate::log::Log;
use crate::machine::Machine;
use crate::pages::MapRequest;
use crate::smi::SmiClient;
use crate::{Result, give_up, interpose, lock, refusal, require, sysfs};

pub struct Model {
    pub machine: Machine,
    /// The root of the files that stand for `/sys` and `/dev`.
    pub tree: PathBuf,
    pub log: Log,
    pub device: Device,
    pub files: Files,
    pub calls: Mutex<Calls>,
    pub resources: Resources,
    /// It lives until the process ends, whatever is closed.
    primary: OnceLock<Arc<Context>>,
    contexts: Mutex<Vec<Weak<Context>>>,
    contexts_made: AtomicU32,
    smi_clients: Mutex<Vec<Weak<SmiClient>>>,
}

/// Made at the first use, and again in a forked child, which has none of its parent's threads.
static CURRENT: AtomicPtr<Model> = AtomicPtr::new(std::ptr::null_mut());

extern "C" fn forget_in_child() {
    CURRENT.store(std::ptr::null_mut(), SeqCst);
}

extern "C" fn log_at_exit() {
    interpose::as_driver(|| {
        let model = Model::if_started()?;
        model.log.record(|| json!({ "exit": model.statistics() }));
        Some(())
    });
}

impl Model {
    pub fn if_started() -> Option<&'static Self> {
        // SAFETY: a published model is never freed.
        unsafe { CURRENT.load(SeqCst).as_ref() }
    }

    pub fn get() -> &'static Self {
        Self::if_started().unwrap_or_else(|| {
            let model = Self::start(&std::env::var("KFD_MODEL").unwrap_or_default());
            let commands = std::env::var("KFD_MODEL_DO").unwrap_or_default();
            for command in commands.split(';').filter(|command| !command.trim().is_empty()) {
                model.obey(command.trim()).unwrap_or_else(|error| give_up(error));
            }
            if CURRENT.compare_exchange(std::ptr::null_mut(), model, SeqCst, SeqCst).is_ok() {
                // SAFETY: a preloaded library stays loaded, and so do these handlers.
                unsafe {
                    libc::pthread_atfork(None, None, Some(forget_in_child));
                    libc::atexit(log_at_exit);
                }
            }
            Self::get()
        })
    }

    /// A model of the machine with these settings, which lasts for good.
    pub fn start(settings: &str) -> &'static mut Self {
        Box::leak(Box::new(Self::new(settings).unwrap_or_else(|error| give_up(error))))
    }

    fn new(settings: &str) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let machine: Machine = settings.parse()?;
        let workers = std::thread::available_parallelism()?.get();
        Ok(Self {
            tree: sysfs::publish(&machine)?,
            log: Log::from_environment(),
            device: Device::new(CardBoard::default(), workers)?,
            files: Files::default(),
            calls: Mutex::new(Calls::new(machine.gpus)),
            resources: Resources::new(machine.gpus),
            machine,
            primary: OnceLock::new(),
            contexts: Mutex::default(),
            contexts_made: AtomicU32::new(0),
            smi_clients: Mutex::default(),
        })
    }

    pub fn new_context(&'static self) -> Arc<Context> {
        let context = Arc::new(Context::new(self, self.contexts_made.fetch_add(1, SeqCst)));
        enrol(&self.contexts, &context);
        context
    }

    pub fn contexts(&self) -> Vec<Arc<Context>> {
        lock(&self.contexts).iter().filter_map(Weak::upgrade).collect()
    }

    /// A GPU without a display is switched off a few seconds after its last use, and here at once.
    pub fn is_powered(&self, gpu: usize) -> bool {
        self.contexts().iter().any(|context| context.is_bound_to(gpu))
    }

    /// Opens the file at `place` in the tree, if it is more than a plain file there.
    pub fn open(&'static self, place: &Path, flags: i32) -> Option<Result<i32>> {
        let machine = &self.machine;
        let is_render_node = |&gpu: &usize| place == sysfs::render_node(machine, gpu);
        let is_hidden = |gpu| sysfs::belongs_to(machine, place, gpu);
        let file = if flags & libc::O_PATH != 0 {
            return None;
        } else if place == Path::new("dev/kfd") {
            self.open_kfd()
        } else if let Some(gpu) = (0..machine.gpus).find(is_render_node) {
            require(machine.hidden != Some(gpu), libc::EPERM, "the cgroup forbids this GPU")
                .map(|()| OpenFile::Render { gpu, vm_is_acquired: false.into() })
        } else if machine.hidden.is_some_and(is_hidden) && self.tree.join(place).is_file() {
            Ok(OpenFile::Forbidden)
        } else {
            return None;
        };
        let fd = file.and_then(|file| self.files.open(file, flags & libc::O_CLOEXEC != 0));
        self.log.record(|| json!({ "open": place, "errno": fd.map_or_else(|r| r.errno, |_| 0) }));
        Some(fd)
    }

    fn open_kfd(&'static self) -> Result<OpenFile> {
        require(self.machine.open_errno == 0, self.machine.open_errno, "as the machine is set up")?;
        require(self.machine.gpus > 0, libc::EINVAL, "there is no GPU node")?;
        Ok(OpenFile::Kfd(Mutex::new(self.primary.get_or_init(|| self.new_context()).clone())))
    }

    /// # Safety
    /// As for `mmap`.
    pub unsafe fn map(&self, file: Arc<OpenFile>, request: &MapRequest) -> Result<*mut c_void> {
        let pages = match &*file {
            OpenFile::Kfd(context) => lock(context).clone().pages_at(request),
            OpenFile::Render { .. } => self.resources.pages_at(&file, request.offset),
            _ => Err(refusal(libc::ENODEV, "this file cannot be mapped")),
        };
        let survives_fork = matches!(*file, OpenFile::Render { .. });
        // SAFETY: the caller answers for the address.
        let result = pages.and_then(|pages| unsafe { pages.map(request, survives_fork) });
        let registers_of = match *file {
            OpenFile::Kfd(_) => self.machine.gpu_with_id(kfd::gpu_id_in(request.offset)),
            _ => None,
        };
        let mapped = Mapped { _file: file, registers_of };
        match result {
            Ok(start) => self.files.note_mapping(start.addr()..start.addr() + request.bytes, mapped),
            Err(refusal) => self.log.record(|| {
                json!({ "mmap": request.offset, "errno": refusal.errno, "reason": refusal.reason })
            }),
        }
        result
    }

    pub fn open_smi(&self, gpu: usize) -> Result<i32> {
        let (client, fd) = SmiClient::new(gpu)?;
        let client = Arc::new(client);
        enrol(&self.smi_clients, &client);
        Ok(self.files.adopt(fd, OpenFile::Smi(client)))
    }

    /// See [`SmiClient::send`].
    pub fn send_smi(&self, gpu: usize, event: Option<u32>, text: &[u8]) {
        let clients: Vec<_> = lock(&self.smi_clients).iter().filter_map(Weak::upgrade).collect();
        clients
            .iter()
            .filter(|client| client.gpu == gpu)
            .for_each(|client| client.send(event, text));
    }

    /// Resets a GPU, which every context loses for good.
    pub fn reset(&self, gpu: usize) {
        self.log.record(|| json!({ "reset": gpu }));
        if self.machine.is_linux_7() {
            self.files.withdraw_registers(gpu);
        }
        self.send_smi(gpu, Some(3), b"3 1 job hang\n");
        self.contexts().iter().for_each(|context| context.suffer_reset(gpu));
        self.send_smi(gpu, Some(4), b"4 1 job hang\n");
    }
}

fn enrol<T>(list: &Mutex<Vec<Weak<T>>>, member: &Arc<T>) {
    let mut list = lock(list);
    list.retain(|other| other.strong_count() > 0);
    list.push(Arc::downgrade(member));
}
